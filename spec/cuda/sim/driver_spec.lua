-- The stand-in's memory, streams and limits.
local api = require "spec.cuda.sim.api"
local isolated = require "spec.cuda.sim.isolated"

local NON_BLOCKING, PORTABLE_AND_MAPPED, MAX_DYNAMIC_SHARED_SIZE_BYTES = 1, 3, 8

describe("the stand-in's streams #sim", function()
  local memory, stream, other, event

  before_each(function()
    api.use(0)
    memory, event = api.alloc(4), api.get("cuEventCreate", 0)
    stream, other = api.get("cuStreamCreate", NON_BLOCKING), api.get("cuStreamCreate", NON_BLOCKING)
  end)

  it("leave garbage where no wait orders the work", function()
    api.call("cuMemsetD8Async", memory, 0, 4, stream)
    assert.same({ -1 }, api.download(memory, 1, "i4", other))
    assert.same({ -1 }, api.download(memory, 1))
    api.call("cuEventRecord", event, stream)
    api.call("cuMemsetD8Async", memory, 1, 4, stream)
    api.call("cuStreamWaitEvent", other, event, 0)
    assert.same({ 0 }, api.download(memory, 1, "i4", other))
  end)

  it("are ordered with the default stream if they block", function()
    api.call("cuMemsetD8Async", memory, 0, 4, api.get("cuStreamCreate", 0))
    assert.same({ 0 }, api.download(memory, 1))
  end)

  it("read pageable memory at once, and pinned memory late", function()
    for expected, source in pairs { kept = api.new "    ", lost = api.get("cuMemHostAlloc", 4, 0) } do
      api.write(source, "kept")
      api.call("cuMemcpyHtoDAsync_v2", memory, source, 4, stream)
      api.write(source, "lost")
      assert.same({ expected }, api.download(memory, 1, "c4", stream))
    end
  end)

  it("write to the host only when something waits", function()
    local pinned = api.get("cuMemHostAlloc", 4, PORTABLE_AND_MAPPED)
    local kernel = api.load(api.compile 'extern "C" __global__ void k(char *out) { *out = 65; }')
    api.launch(kernel, { stream = stream }, api.get("cuMemHostGetDevicePointer_v2", pinned, 0))
    api.call("cuEventRecord", event, stream)
    assert.has_error(function() api.call("cuEventQuery", event) end, "CUDA_ERROR_NOT_READY")
    assert.equal("\255", api.read(pinned, 1))
    api.call("cuEventQuery", event)
    assert.equal("A", api.read(pinned, 1))
  end)

  it("run their work on whichever thread waits", function()
    local kernel = api.load(api.compile [[extern "C" __global__ void k(int *out) {
      __shared__ int last;
      if (threadIdx.x == 63) last = 63;
      __syncthreads();
      atomicAdd(out, last);
    }]])
    api.call("cuMemsetD8Async", memory, 0, 4, stream)
    for _, call in ipairs { api.call, api.call_on_new_thread, api.call } do
      api.launch(kernel, { block = 64, stream = stream }, memory)
      call("cuStreamSynchronize", stream)
    end
    assert.same({ 3 * 64 * 63 }, api.download(memory, 1))
  end)

  it("copy between devices", function()
    local first, second = api.use(0), api.use(1)
    local copy = api.alloc(4)
    api.use(0)
    api.call("cuMemsetD8Async", memory, 0, 4, stream)
    api.call("cuMemcpyPeerAsync", copy, second, memory, first, 4, stream)
    api.call("cuEventRecord", event, stream)
    api.use(1)
    api.call("cuStreamWaitEvent", 0, event, 0)
    assert.same({ 0 }, api.download(copy, 1))
  end)
end)

describe("the stand-in refuses #sim", function()
  local function refuses(what, code, reason, fn, argument, settings)
    it(what, function()
      local result = isolated(fn, argument, settings)
      assert.matches("CUDA_ERROR_" .. code, result.err, 1, true)
      assert.matches(reason, result.err, 1, true)
    end)
  end

  refuses("a call before cuInit", "NOT_INITIALIZED", "cuInit", function(driver) driver.alloc(4) end)
  refuses("to start without devices", "NO_DEVICE", "", function(driver) driver.use(0) end, nil, "TYCHO_SIM_DEVICES=0")

  refuses("a thread without a context", "INVALID_CONTEXT", "each thread sets its own", function(driver)
    driver.use(0)
    driver.call_on_new_thread("cuMemAlloc_v2", driver.new "12345678", 4)
  end)

  refuses("more memory than is free", "OUT_OF_MEMORY", "two fitted", function(driver)
    driver.use(0)
    driver.call("cuMemFree_v2", driver.alloc(1000))
    driver.alloc(600)
    io.stderr:write "two fitted"
    driver.alloc(600)
  end, nil, "TYCHO_SIM_MEMORY=1000")

  refuses("a copy past an allocation", "INVALID_VALUE", "expected 8 bytes of device 0", function(driver)
    driver.use(0)
    driver.download(driver.alloc(7), 2)
  end)

  refuses("a second free", "INVALID_VALUE", "freed", function(driver)
    driver.use(0)
    local memory = driver.alloc(4)
    for _ = 1, 2 do driver.call("cuMemFree_v2", memory) end
  end)

  refuses("a kernel of another context", "INVALID_HANDLE", "not of the current context", function(driver)
    driver.use(0)
    local kernel = driver.load(driver.compile 'extern "C" __global__ void k() {}')
    driver.use(1)
    driver.launch(kernel, {})
  end)

  refuses("a cubin for another architecture", "NO_BINARY_FOR_GPU", "architecture", function(driver)
    driver.use(0)
    driver.load(driver.compile("", { "-arch=sm_80" }))
  end)

  it("an image that is damaged or from another prelude, and a mangled name", function()
    api.use(0)
    local image = api.compile "__global__ void k() {}"
    assert.has_error(function() api.load(image) end, "CUDA_ERROR_NOT_FOUND")
    for _, at in ipairs { 12, #image } do
      local changed = image:sub(1, at - 1) .. "?" .. image:sub(at + 1)
      assert.has_error(function() api.load(changed) end, "CUDA_ERROR_INVALID_IMAGE")
    end
  end)

  it("a launch beyond a limit", function()
    local result = isolated(function(driver, attribute)
      driver.use(0)
      local kernel = driver.load(driver.compile [[extern "C" __global__ __launch_bounds__(128) void k() {
        __shared__ volatile char bytes[1024];
        bytes[threadIdx.x] = 0;
      }]])
      local large = driver.compile 'struct S { char bytes[4097]; }; extern "C" __global__ void k(S) {}'
      for _, shape in ipairs { { grid = 0 }, { grid = { 1, 65536 } }, { block = { 1, 1, 65 } }, { block = 129 },
        { shared = 47 * 1024 + 1 } } do
        assert(not pcall(driver.launch, kernel, shape))
      end
      assert(not pcall(driver.launch, driver.load(large), {}, (" "):rep(4097)))
      assert(not pcall(driver.call, "cuFuncSetAttribute", kernel, attribute, 227 * 1024))
      driver.call("cuFuncSetAttribute", kernel, attribute, 226 * 1024)
      driver.launch(kernel, { block = 128, shared = 226 * 1024 })
    end, MAX_DYNAMIC_SHARED_SIZE_BYTES)
    assert.equal(0, result.status, result.err)
    assert.matches("at most 4096 bytes of parameters", result.err)
  end)

  it("the host's access to device memory, with a crash", function()
    local result = isolated(function(driver)
      driver.use(0)
      local memory = driver.alloc(4)
      driver.download(memory, 1)
      driver.read(memory, 4)
    end)
    assert.equal(128 + 11, result.status)
    assert.matches("the host touched device memory", result.err)
  end)
end)
