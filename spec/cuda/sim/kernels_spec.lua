-- How the stand-in compiles and runs kernels.
local api = require "spec.cuda.sim.api"
local isolated = require "spec.cuda.sim.isolated"

local HEAD = 'extern "C" __global__ void k(int *out) '

local function run(source, shape, count, format, ...)
  api.use(0)
  local kernel, out = api.load(api.compile(source)), api.alloc(8 * count)
  api.launch(kernel, shape, out, ...)
  return api.download(out, count, format), kernel, out
end

local function sequence(count, value_at)
  local values = {}
  for i = 0, count - 1 do values[i + 1] = value_at(i) end
  return values
end

describe("the stand-in runs #sim", function()
  it("every thread of a grid in three dims", function()
    local counts = run(HEAD .. [[{
      int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
      int i = ((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
      out[i] = i;
    }]], { grid = { 2, 3, 2 }, block = { 3, 2, 2 } }, 144)
    assert.same(sequence(144, function(i) return i end), counts)
  end)

  it("a kernel named by a macro, with a struct by value", function()
    local values, kernel = run([[
      struct Pair { char tag; double x; };
      #define KERNEL(name) extern "C" __global__ void __launch_bounds__(2 * 32, 1) name
      KERNEL(k)(double *__restrict__ out, char c, const __grid_constant__ Pair p) {
        *out = p.x + p.tag + c + sizeof "}";
      }
    ]], {}, 1, "d", "\1", string.pack("!8bd", 10, 0.5))
    assert.same({ 13.5 }, values)
    local offset, size = api.new "12345678", api.new "12345678"
    api.call("cuFuncGetParamInfo", kernel, 2, offset, size)
    assert.same(string.pack("jj", 16, 16), api.read(offset, 8) .. api.read(size, 8))
    assert.equal(64, api.get("cuFuncGetAttribute", 0, kernel))
  end)

  it("barriers over static and dynamic shared memory, in both orders", function()
    local values, kernel, out = run([[
      template <class T> T mirror(T value) {
        extern __shared__ __align__(16) T dynamic[];
        dynamic[threadIdx.x] = value;
        __syncthreads();
        return dynamic[blockDim.x - 1 - threadIdx.x];
      }
      ]] .. HEAD .. [[{
        __shared__ int next[1024];
        next[threadIdx.x] = mirror<int>(threadIdx.x);
        int odd = __syncthreads_count(threadIdx.x % 2);
        out[threadIdx.x] = next[(threadIdx.x + 1) % 1024] + odd;
      }]], { grid = 2, block = 1024, shared = 4096 }, 1024)
    local expected = sequence(1024, function(i) return 1023 - (i + 1) % 1024 + 512 end)
    assert.same(expected, values)
    api.launch(kernel, { block = 1024, shared = 4096 }, out)
    assert.same(expected, api.download(out, 1024))
  end)

  it("shuffles and votes, also in part of a warp", function()
    local values = run(HEAD .. [[{
      int i = threadIdx.x;
      out[i] = __shfl_down_sync(~0u, i, 3, 8);
      out[40 + i] = __shfl_up_sync(~0u, double(i), 1);
      out[80 + i] = __shfl_xor_sync(~0u, (long long)i, 4) + __shfl_sync(~0u, i, 2, 4);
      out[120 + i] = i % 32 < 4 ? int(__ballot_sync(0xf, i % 2)) : -2;
      out[160 + i] = __all_sync(~0u, i < 39) + 2 * __any_sync(~0u, i == 39);
    }]], { block = 40 }, 200)
    assert.same(sequence(200, function(n)
      local i = n % 40
      return ({ i % 8 < 5 and i + 3 or i, i % 32 > 0 and i - 1 or i, (i ~ 4) + i // 4 * 4 + 2, i % 32 < 4 and 10 or -2,
        i < 32 and 1 or 2 })[n // 40 + 1]
    end), values)
  end)

  it("the maths functions that the C library lacks", function()
    local values = run([[extern "C" __global__ void k(double *out) {
      double sine, cosine;
      sincospi(1e9 + 0.5, &sine, &cosine);
      double values[] = {erf(erfinv(0.3)), erf(erfinv(-0.9999)), erfc(erfcinv(1e-300)) * 1e300,
                         normcdf(normcdfinv(0.1)), erfcx(1.0) / exp(1.0) + erf(1.0), erfcx(1e9) * 1e9, sine, cosine,
                         rsqrt(0.25f), 1 / erfinv(1.0), cyl_bessel_i0(1.0), cyl_bessel_i1(-1.0)};
      memcpy(out, values, sizeof values);
    }]], {}, 12, "d")
    local expected = { 0.3, -0.9999, 1, 0.1, 1, math.pi ^ -0.5, 1, 0, 2, 0, 1.2660658777520, -0.5651591039925 }
    for i = 1, #expected do assert.near(expected[i], values[i], 1e-12) end
  end)

  it("a missing barrier to a wrong result in one of its two orders", function()
    local first, kernel, out = run(HEAD .. [[{
      __shared__ int value;
      if (threadIdx.x == 0) value = 7;
      out[threadIdx.x] = value;
    }]], { block = 2 }, 2)
    api.launch(kernel, { block = 2 }, out)
    assert.same({ { 7, 7 }, { 7, -1 } }, { first, api.download(out, 2) })
  end)
end)

describe("the stand-in's NVRTC #sim", function()
  it("takes headers and macros, and makes PTX", function()
    api.use(0)
    local out = api.alloc(4)
    local ptx = api.compile('#include "a/b.cuh"\n' .. HEAD .. "{ *out = A + B; }",
      { "-DA=1", "-arch=compute_80", "-std=c++17", "-default-device" }, { ["a/b.cuh"] = "#define B 2" }, "PTX")
    api.launch(api.load(ptx), {}, out)
    assert.same({ 3 }, api.download(out, 1))
  end)

  for what, case in pairs {
    ["an error, with its line"] = { "\n" .. HEAD .. "{ *out = unknown; }", "spec.cu:2:.*unknown" },
    ["a standard header"] = { "#include <stdint.h>", "stdint.h" },
    ["an atomic that CUDA lacks"] = { HEAD .. "{ atomicAdd((long long *)out, 1ll); }", "atomicAdd" },
    ["an unknown option"] = { "", "%-%-fast", { "--fast" } },
  } do
    it("refuses " .. what, function() assert.matches(case[2], (select(2, pcall(api.compile, case[1], case[3])))) end)
  end
end)

describe("the stand-in faults, for good, on #sim", function()
  local cases = {
    { "a write just past an allocation", "out[10] = 0;", "ILLEGAL_ADDRESS", "offset 40 of an allocation of 40 bytes" },
    { "a read before one", "*out = out[-1];", "ILLEGAL_ADDRESS", "read of 4 bytes at offset -4" },
    { "a copy that ends past one", "memset(out, 0, 41);", "ILLEGAL_ADDRESS", "write of 41 bytes" },
    { "pageable memory", "*pageable = 0;", "ILLEGAL_ADDRESS", "neither device nor pinned" },
    { "pinned memory that is not mapped", "*pinned = 0;", "ILLEGAL_ADDRESS", "in pinned memory" },
    { "another device's memory", "*other = 0;", "ILLEGAL_ADDRESS", "in device 1" },
    { "freed memory", "*out = *freed;", "ILLEGAL_ADDRESS", "freed" },
    { "dynamic shared memory past its size", "extern __shared__ int s[]; s[threadIdx.x] = 0;", "ILLEGAL_ADDRESS",
      "offset 16 of 16 bytes of shared memory" },
    { "an index past a shared array", "__shared__ int s[63]; s[threadIdx.x] = 0;", "ILLEGAL_ADDRESS", "spec.cu:1" },
    { "a misaligned vector", "float4 v = *(float4 *)(out + 2); *out = v.x;", "MISALIGNED_ADDRESS", "offset 8" },
    { "a barrier that some threads skip", "if (threadIdx.x < 5) __syncthreads();", "LAUNCH_FAILED", "only 5 of 64" },
    { "two barriers", "if (threadIdx.x) __syncthreads();\nelse __syncthreads();", "LAUNCH_FAILED", "lines 2 and 1" },
    { "a shuffle that some lanes skip", "if (threadIdx.x % 2) __shfl_sync(~0u, 1, 1);", "LAUNCH_FAILED", "divergent" },
    { "a mask without the caller", "__syncwarp(1);", "ILLEGAL_INSTRUCTION", "thread (1, 0, 0)" },
    { "a division by zero", "*out /= threadIdx.x;", "LAUNCH_FAILED", "division by zero" },
    { "a shift by the whole width", "*out = 1 << threadIdx.x;", "LAUNCH_FAILED", "thread (32, 0, 0)" },
    { "an assertion", "assert(*out == 0);", "ASSERT", "*out == 0" },
  }
  for _, case in ipairs(cases) do
    it(case[1], function()
      local result = isolated(function(driver, body)
        driver.use(1)
        local other = driver.alloc(4)
        driver.use(0)
        local head = 'extern "C" __global__ void k(int *out, int *pageable, int *pinned, int *other, int *freed) {'
        local kernel, out, freed = driver.load(driver.compile(head .. body .. "}")), driver.alloc(40), driver.alloc(1e6)
        driver.call("cuMemFree_v2", freed)
        driver.launch(kernel, { block = 64, shared = 16 }, out, driver.new "1234", driver.get("cuMemHostAlloc", 4, 0),
          other, freed)
        print(select(2, pcall(driver.call, "cuStreamSynchronize", 0)), select(2, pcall(driver.alloc, 4)))
        driver.use(1)
        driver.launch(driver.load(driver.compile(head .. "*other = __syncthreads_count(1); }", { "-arch=sm_90" })),
          { block = 64 }, 0, 0, 0, other, 0)
        print(driver.download(other, 1)[1])
      end, case[2])
      assert.equal(("CUDA_ERROR_%s\tCUDA_ERROR_%s\n64\n"):format(case[3], case[3]), result.out, result.err)
      assert.matches(case[4], result.err, 1, true)
    end)
  end
end)
