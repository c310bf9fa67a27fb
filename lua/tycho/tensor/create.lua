-- Tensors from Lua's tables, numbers and strings.
local core = require "tycho.core"
local errors = require "tycho.errors"
local ops = require("tycho.ops.builtin").ops
local signature = require "tycho.signature"

local create = {}

local OPTIONS = "dtype?: dtype, device?: string, requires_grad?: boolean"

---Makes the reader of a function whose first parameter is `data`. One table may hold both the data and keywords.
---@param name string
---@param rest string
---@return fun(...: any): ...
local function data_signature(name, rest)
  local read = signature(name, "data: any, " .. rest)
  return function(...)
    local data, keywords = ..., nil
    if type(data) ~= "table" then return read(...) end
    for key, value in next, data, data[1] ~= nil and #data or nil do
      if math.type(key) ~= "integer" then
        keywords = keywords or {}
        keywords[key] = value
      end
    end
    if not keywords then return read(...) end
    if select("#", ...) > 1 then errors.raise("%s: argument 1 'data': expected a sequence, got a table with names", name) end
    return read(keywords.data == nil and data or nil, keywords)
  end
end

---@param data any
---@param dtype tycho.dtype?
---@param device string?
---@param requires_grad boolean?
---@return tycho.Tensor
local function copy_of(data, dtype, device, requires_grad)
  local result = core.is_tensor(data) and ops._to_copy(data:detach(), { dtype = dtype }) or core.from_table(data, dtype)
  if device then result = result:to(device) end
  if requires_grad then result.requires_grad = true end
  return result
end

local read_tensor = data_signature("tensor", "*, " .. OPTIONS)

---A new tensor with the values of a number, a boolean, nested sequences or a tensor. It has no history.
---Keywords: `dtype`, `device`, `requires_grad`.
---@param ... any
---@return tycho.Tensor
function create.tensor(...)
  local data, dtype, device, requires_grad = read_tensor(...)
  if core.is_tensor(data) and data.requires_grad and core.mode_flags() & core.NO_GRAD == 0 then
    errors.warn("tensor: the copy of a tensor has no history, so no gradient will reach the original: "
      .. "x:clone() keeps it, and x:detach():clone() says that it is to go")
  end
  return copy_of(data, dtype, device, requires_grad)
end

local read_as_tensor = data_signature("as_tensor", "dtype?: dtype, device?: string")

---As `tensor`, but a tensor is converted only if it must be, and keeps its history.
---@param ... any
---@return tycho.Tensor
function create.as_tensor(...)
  local data, dtype, device = read_as_tensor(...)
  return core.is_tensor(data) and data:to { dtype = dtype, device = device } or copy_of(data, dtype, device)
end

local read_new_tensor = data_signature("new_tensor", "*, " .. OPTIONS)

---As `tensor`, with the dtype and the device of `self` unless others are given.
---@param self tycho.Tensor
---@param ... any
---@return tycho.Tensor
function create.new_tensor(self, ...)
  if not core.is_tensor(self) then errors.argument("new_tensor", 1, "self", "Tensor", self) end
  local data, dtype, device, requires_grad = read_new_tensor(...)
  return create.tensor(data, { dtype = dtype or self.dtype, device = device or self.device, requires_grad = requires_grad })
end

local read_frombuffer = signature("frombuffer",
  "buffer: string, *, dtype: dtype, count?: integer, offset?: integer, requires_grad?: boolean")

---A vector with a copy of the bytes, in this machine's byte order. Keywords: `dtype`, `count` (elements), `offset`
---(bytes to skip), `requires_grad`.
---@param ... any
---@return tycho.Tensor
function create.frombuffer(...)
  local buffer, dtype, count, offset, requires_grad = read_frombuffer(...)
  offset = offset or 0
  if offset < 0 or offset > #buffer then
    errors.raise("frombuffer: argument 4 'offset': expected 0 to %d, got %d", #buffer, offset)
  end
  local size, left = dtype.itemsize, #buffer - offset
  if (count or -1) < 0 then
    if left % size ~= 0 then errors.raise("frombuffer: %d bytes are no whole number of %s", left, dtype) end
    count = left // size
  elseif count > left // size then
    errors.raise("frombuffer: argument 3 'count': %d bytes hold %d of %s, not %d", left, left // size, dtype, count)
  end
  local whole = count * size == #buffer
  local result = core.from_bytes(whole and buffer or buffer:sub(offset + 1, offset + count * size), dtype)
  if requires_grad then result.requires_grad = true end
  return result
end

return create
