-- NumPy's npy files, and npz archives of them.
local tycho = require "tycho"
local core = require "tycho.core"
local errors = require "tycho.errors"
local signature = require "tycho.signature"
local file = require "tycho.io.file"
local zip = require "tycho.io.zip"

local check, refuse = file.check, file.refuse

local MAGIC = "\x93NUMPY"
local MAX_HEADER_BYTES, MAX_DIMS, ALIGNMENT = 1 << 20, 16, 64

local DTYPES = { b1 = tycho.bool, u1 = tycho.uint8, i1 = tycho.int8, i2 = tycho.int16, i4 = tycho.int32,
  i8 = tycho.int64, f2 = tycho.float16, f4 = tycho.float32, f8 = tycho.float64 }
local WIDENED = { u2 = tycho.int32, u4 = tycho.int64, u8 = tycho.int64 }
local REFUSED = { O = "Python objects, which only pickle can read", c = "complex numbers", U = "strings",
  S = "strings", M = "dates", m = "durations", V = "raw bytes", f = "long doubles" }

local CODES = {}
for code, dtype in pairs(DTYPES) do CODES[dtype] = (code:find "1" and "|" or "<") .. code end

local numpy = {}

---@param input tycho.io.Input
---@param bytes integer
---@return string
local function read_part(input, bytes)
  local text = check(input:read(bytes))
  if #text < bytes then refuse "the file is truncated: it ends in its header" end
  return text
end

---@param input tycho.io.Input
---@return string text a Python dictionary
---@return integer bytes up to the first element
local function read_header(input)
  local start = check(input:read(#MAGIC))
  if start ~= MAGIC:sub(1, #start) then
    refuse("expected an npy file, got %s",
      start:find "^PK" and "a zip archive, which read_npz reads" or "another format")
  end
  local major, minor = read_part(input, 2):byte(1, 2)
  if major < 1 or major > 3 or minor ~= 0 then refuse("expected npy version 1.0 to 3.0, got %d.%d", major, minor) end
  local length_bytes = major == 1 and 2 or 4
  local length = ("<I" .. length_bytes):unpack(read_part(input, length_bytes))
  if length > MAX_HEADER_BYTES then refuse("expected an npy header of at most 1 MB, got one of %d bytes", length) end
  return read_part(input, length), #MAGIC + 2 + length_bytes + length
end

---Reads the three entries of the dictionary, and evaluates nothing.
---@param text string
---@return string descr
---@return boolean fortran_order
---@return integer[] shape
local function parse_header(text)
  text = text:gsub("%s+", " "):gsub('"', "'")
  if text:find "'descr' ?: ?%[" then refuse "expected an array of numbers, got one of records" end
  ---@return string
  local function take(key, pattern)
    local first, last, value = text:find("'" .. key .. "' ?: ?" .. pattern)
    if not first then refuse("the header is damaged: it has no valid '%s'", key) end
    text = text:sub(1, first - 1) .. text:sub(last + 1)
    return value
  end
  local descr, order = take("descr", "'([^']*)'"), take("fortran_order", "(%a+)")
  local sizes = take("shape", "%(([%dL, ]*)%)"):gsub(", ?$", "")
  if order ~= "True" and order ~= "False" then refuse "the header is damaged: it has no valid 'fortran_order'" end
  if not text:find "^ ?{[ ,]*} ?$" then refuse "the header is damaged: it holds more than its three entries" end

  local shape = {}
  for size in (sizes:find "%S" and sizes .. "," or ""):gmatch "([^,]*)," do
    shape[#shape + 1] = math.tointeger(tonumber(size:match "^ ?(%d+)L? ?$" or ""))
      or refuse "the header is damaged: it has no valid 'shape'"
  end
  if #shape > MAX_DIMS then refuse("expected at most %d dims, got %d", MAX_DIMS, #shape) end
  return descr, order == "True", shape
end

---@param input tycho.io.Input
---@param bytes integer of the whole array, with its header
---@return tycho.Tensor
local function read_array(input, bytes)
  local text, header_bytes = read_header(input)
  local descr, fortran_order, shape = parse_header(text)
  local code = descr:gsub("^[<>|=]", "")
  local dtype = DTYPES[code] or WIDENED[code]
  if not dtype then
    refuse("expected booleans, integers or floats, got the dtype '%s': %s", descr:sub(1, 20),
      REFUSED[code:sub(1, 1)] or "an unknown one")
  end

  local element_size = tonumber(code:sub(2)) --[[@as integer]]
  local needed, got = element_size + 0.0, bytes - header_bytes -- a float cannot wrap around
  local stored_shape, dims = {}, {}
  for dim, size in ipairs(shape) do
    dims[dim] = #shape + 1 - dim
    needed, stored_shape[fortran_order and dims[dim] or dim] = needed * size, size
  end
  if needed ~= got then
    refuse("the file %s: expected %.0f bytes for the shape {%s} of '%s', got %d",
      needed > got and "is truncated" or "goes on after its elements", needed, table.concat(shape, ", "), descr, got)
  end
  local tensor = check(input:tensor(dtype, stored_shape, descr:find "^>" ~= nil, WIDENED[code] and element_size))
  return fortran_order and #shape > 1 and tensor:permute(dims).data or tensor
end

---@param output tycho.io.Output
---@param tensor tycho.Tensor
---@return integer bytes
local function write_array(output, tensor)
  tensor = tensor:detach():cpu()
  if tensor.dtype == tycho.bfloat16 then tensor = tensor:to(tycho.float32) end
  local text = ("{'descr': '%s', 'fortran_order': False, 'shape': (%s%s), }"):format(CODES[tensor.dtype],
    table.concat(tensor.shape, ", "), tensor.ndim == 1 and "," or "")
  local padding = (" "):rep(-(#MAGIC + 4 + #text + 1) % ALIGNMENT)
  local header = MAGIC .. ("<BB s2"):pack(1, 0, text .. padding .. "\n")
  check(output:write(header))
  check(output:write(tensor))
  return #header + tensor:numel() * tensor:element_size()
end

---Reads an npy file. uint16 becomes int32, and uint32 and uint64 become int64. Runs no code.
---@type fun(path: string): tycho.Tensor
numpy.read_npy = file.reader("read_npy", function(input) return read_array(input, input:size()) end)

---Reads an npz file, compressed or not, into a table of tensors by name.
---@type fun(path: string): table<string, tycho.Tensor>
numpy.read_npz = file.reader("read_npz", function(input)
  local arrays = {}
  for _, member in ipairs(zip.members(input)) do
    local name = member.name:gsub("%.npy$", "")
    if arrays[name] then refuse("it holds two arrays named '%s'", name) end
    if not member.name:find "/$" then -- a folder
      arrays[name] = file.within(("'%s'"):format(member.name), zip.read, input, member, read_array)
    end
  end
  return arrays
end)

local npy_arguments = signature("write_npy", "input: Tensor, path: string")

---Writes an npy file. NumPy has no bfloat16, so that becomes float32. Atomic.
---@param ... any input, path
function numpy.write_npy(...)
  local input, path = npy_arguments(file.value_first(...))
  file.check_path("write_npy", 2, "path", path)
  file.write("write_npy", path, function(output) write_array(output, input) end)
end

local npz_arguments = signature("write_npz", "tensors: table, path: string, *, compressed?: boolean")

---Writes a table of tensors as an npz file. A sequence gets NumPy's names `arr_0`, `arr_1` and so on. Atomic.
---@param ... any tensors, path, and the keyword `compressed`
function numpy.write_npz(...)
  local tensors, path, compressed = npz_arguments(file.value_first(...))
  file.check_path("write_npz", 2, "path", path)
  local function bad(format, ...) errors.raise("write_npz: argument 1 'tensors': " .. format, ...) end
  local names, by_name = {}, {}
  for key, tensor in pairs(tensors) do
    local name = math.type(key) == "integer" and key >= 1 and "arr_" .. key - 1 or key
    if type(name) ~= "string" or not file.is_text(name) then
      bad("expected names in UTF-8 or positions as keys, got %s", type(key) == "string" and ("%q"):format(key) or key)
    end
    if not core.is_tensor(tensor) then bad("expected a Tensor for '%s', got %s", name, core.type(tensor)) end
    if by_name[name .. ".npy"] then bad("two tensors would be named '%s'", name) end
    names[#names + 1], by_name[name .. ".npy"] = name .. ".npy", tensor
  end
  table.sort(names)
  file.write("write_npz", path, function(output)
    zip.write(output, names, compressed == true, function(i) return write_array(output, by_name[names[i]]) end)
  end)
end

return numpy
