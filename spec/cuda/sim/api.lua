-- The driver and NVRTC as Lua functions that raise the name of an error, for the specs of the stand-in.
local foreign = require "foreign"

local api = { new = foreign.new, read = foreign.read, write = foreign.write }

local DRIVER, NVRTC = "libcuda.so.1", "libnvrtc.so.13"

local function word_at(address) return (string.unpack("j", foreign.read(address, 8))) end

local function new_words(words) return foreign.new(string.pack(("j"):rep(#words), table.unpack(words))) end

local function new_strings(strings)
  local addresses = {}
  for i, text in ipairs(strings) do addresses[i] = foreign.new(text) end
  return new_words(addresses)
end

local function check(status)
  if status == 0 then return end
  local name = new_words { 0 }
  foreign.call(DRIVER, "cuGetErrorName", status, name)
  error(string.unpack("z", foreign.read(word_at(name), 40)), 0)
end

function api.call(name, ...) check(foreign.call(DRIVER, name, ...)) end

function api.call_on_new_thread(name, ...) check(foreign.call_on_new_thread(DRIVER, name, ...)) end

---Calls a function whose first parameter is its result.
function api.get(name, ...)
  local result = new_words { 0 }
  api.call(name, result, ...)
  return word_at(result)
end

---Makes a device's context current, and returns it.
function api.use(device)
  api.call("cuInit", 0)
  local context = api.get("cuDevicePrimaryCtxRetain", device)
  api.call("cuCtxSetCurrent", context)
  return context
end

function api.alloc(bytes) return api.get("cuMemAlloc_v2", bytes) end

---Returns the cubin, or with `kind` the "PTX". Raises the log.
function api.compile(source, options, headers, kind)
  options = options or { "--gpu-architecture=sm_90", "-default-device" }
  local names, texts, result = {}, {}, new_words { 0 }
  for name, text in pairs(headers or {}) do names[#names + 1], texts[#texts + 1] = name, text end
  foreign.call(NVRTC, "nvrtcCreateProgram", result, source, "spec.cu", #names, new_strings(texts), new_strings(names))
  local program = word_at(result)
  local function fetch(part)
    foreign.call(NVRTC, "nvrtcGet" .. part .. "Size", program, result)
    local buffer = foreign.new((" "):rep(word_at(result)))
    foreign.call(NVRTC, "nvrtcGet" .. part, program, buffer)
    return foreign.read(buffer, word_at(result))
  end
  if foreign.call(NVRTC, "nvrtcCompileProgram", program, #options, new_strings(options)) ~= 0 then
    error(fetch "ProgramLog", 0)
  end
  return fetch(kind or "CUBIN")
end

---The function `k` of an image.
function api.load(image) return api.get("cuModuleGetFunction", api.get("cuModuleLoadData", image), "k") end

---`shape` has grid, block (each a count or a sequence), shared and stream. A parameter is an address, or its bytes.
function api.launch(kernel, shape, ...)
  local function extent(sizes)
    sizes = type(sizes) == "table" and sizes or { sizes }
    return { sizes[1] or 1, sizes[2] or 1, sizes[3] or 1 }
  end
  local grid, block, parameters = extent(shape.grid), extent(shape.block), {}
  for i, value in ipairs { ... } do parameters[i] = type(value) == "string" and value or string.pack("j", value) end
  api.call("cuLaunchKernel", kernel, grid[1], grid[2], grid[3], block[1], block[2], block[3], shape.shared or 0,
    shape.stream or 0, new_strings(parameters), 0)
end

---Waits for a stream, and returns `count` values from device memory. `format` is that of one, for string.unpack.
function api.download(address, count, format, stream)
  format = (format or "i4"):rep(count)
  local bytes = string.packsize(format)
  local buffer = foreign.new((" "):rep(bytes))
  api.call("cuMemcpyDtoHAsync_v2", buffer, address, bytes, stream or 0)
  api.call("cuStreamSynchronize", stream or 0)
  return table.move({ string.unpack(format, foreign.read(buffer, bytes)) }, 1, count, 1, {})
end

return api
