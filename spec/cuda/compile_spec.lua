local check = require "spec.support.check"
local tycho = require "tycho"
local compile = tycho.cuda.compile

local GPU, ONE = { device = "cuda" }, { grid = 1, block = 32 }

local SOURCE = [[
float scaled(float x, double by) { return x * by; }

extern "C" __global__ void scale(float *__restrict__ out, const float *x, double by, unsigned char n, bool negate) {
  if (threadIdx.x < n) out[threadIdx.x] = scaled(x[threadIdx.x], negate ? -by : by);
}

extern "C" __global__ void mirror(long long *rows) {
  extern __shared__ long long row[];
  rows += (blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x;
  row[threadIdx.x] = rows[threadIdx.x];
  __syncthreads();
  rows[threadIdx.x] = row[blockDim.x - 1 - threadIdx.x];
}]]

describe("cuda.compile", function()
  local scale, mirror = compile(SOURCE, "scale"), compile(SOURCE, "mirror")

  it("passes each argument in the type of its parameter", function()
    local x, out = tycho.tensor({ 1.0, 2.0, 3.0 }, GPU), tycho.zeros(3, GPU)
    scale(out, x, 2, 2, true, ONE)
    assert.same({ -2, -4, 0 }, out:tolist())
    assert.same({ 0, 1 }, { x._version, out._version })
    assert.equal(scale, compile(SOURCE, "scale"))
  end)

  it("launches grids of several dims, with shared memory", function()
    local rows = tycho.arange(24, GPU):view(3, 2, 4)
    mirror(rows, { grid = { 2, 3 }, block = 4, shared = 60000 })
    mirror(rows, { grid = 0, block = 4 })
    assert.same(tycho.arange(24):view(3, 2, 4):flip(3):tolist(), rows:tolist())
  end)

  it("refuses what the kernel would misread", function()
    local x = tycho.ones(4, GPU)
    check.raises(function() scale(x, x:double(), 1, 4, false, ONE) end, "scale: argument 2", "float32", "float64")
    check.raises(function() scale(x, x:cpu(), 1, 4, false, ONE) end, "cuda:0", "cpu")
    check.raises(function() scale(x[{ { 1, 4, 2 } }], x, 1, 2, false, ONE) end, "contiguous")
    check.raises(function() scale(x, x, 1, 256, false, ONE) end, "8 bits cannot hold 256")
    check.raises(function() scale(x, x, 1, 1.5, false, ONE) end, "argument 4")
    check.raises(function() scale(x, x, 1, 4, false) end, "grid")
    check.raises(function() scale(x, x, 1, 4, false, { grid = 1, block = { 64, 64 } }) end, "at most")
    check.raises(function() scale(x, x, 1, 4, false, { grid = { 1, 70000 }, block = 1 }) end, "'grid'")
    check.raises(function() scale(x, x, 1, 4, false, { grid = 1, block = 1, shared = 1 << 30 }) end, "'shared'")
    assert.same({ 1, 1, 1, 1 }, x:tolist())
  end)

  it("makes a derivative through a bare launch an error", function()
    local x, out = tycho.ones(3, GPU):requires_grad_(), tycho.zeros(3, GPU)
    scale(out, x, 2, 3, false, ONE)
    check.raises(function() (out + x):sum():backward() end, "cuda_kernel::scale")
  end)

  it("shows the compiler's message", function()
    local message = check.raises(function() compile('\nextern "C" __global__ void f(int *x) { missing_name(); }', "f")
    end,
      "does not compile", "missing_name")
    assert.matches("source%.cu[:(]2", message)
    check.raises(function() compile("__global__ void f(int *x) { *x = 1; }", "f") end, 'extern "C"')
    check.raises(function() compile(SOURCE, "f\n#error") end, "expected an identifier")
    check.raises(function() compile('extern "C" __global__ void f(int *x, float2 y) { *x = y.x; }', "f") end,
      "parameter 2")
  end)
end)
