-- Tensors from Lua's tables, numbers and strings.
local core = require "tycho.core"
local errors = require "tycho.errors"
local modes = require "tycho.modes"
local ops = require("tycho.ops.builtin").ops
local signature = require "tycho.signature"

local create = {}

local OPTIONS = "dtype?: dtype, device?: string, requires_grad?: boolean"
local TO_COPY = "x:clone() keeps it, and x:detach():clone() says that it is to go"

---The position of `data` among the arguments of each function.
local DATA_AT = { tensor = 1, as_tensor = 1, new_tensor = 2 }

---The fields of `data` that are no elements, if it has any. `next` promises no order, so every key is looked at.
---@param name string for messages
---@param data table
---@return table?
local function keywords_in(name, data)
  local keywords, following = nil, 1
  for key, value in next, data do
    if key == following then
      following = following + 1
    elseif math.type(key) ~= "integer" then
      keywords = keywords or {}
      keywords[key] = value
    elseif key < 1 then
      errors.raise("%s: argument %d 'data': got a table with the key %d, but positions start at 1", name, DATA_AT[name],
        key)
    end
  end
  return keywords
end

---Makes the reader of a function that takes `data`. One table may hold both the data and keywords.
---@param name string
---@param parameters string
---@return fun(...: any): ...
local function data_signature(name, parameters)
  local read, position = signature(name, parameters), DATA_AT[name]
  return function(...)
    local data = select(position, ...)
    local keywords = type(data) == "table" and keywords_in(name, data)
    if not keywords then return read(...) end
    errors.refuse_namespace(name, data)
    if select(position + 1, ...) ~= nil then
      errors.raise("%s: argument %d 'data': expected a sequence, got a table with names", name, position)
    end
    local args = { ... }
    args[position], args[position + 1] = (keywords.data == nil or #data > 0) and data or nil, keywords
    return read(table.unpack(args, 1, position + 1))
  end
end

---Sets `requires_grad` on a new tensor, for the function `name`.
---@param name string
---@param tensor tycho.Tensor
---@param requires_grad boolean?
---@return tycho.Tensor tensor
function create.leaf(name, tensor, requires_grad)
  if not requires_grad then return tensor end
  if not tensor:is_floating_point() then
    errors.raise("%s: 'requires_grad': only floating-point tensors can require grad, got %s: "
      .. "write 1.0 for 1, or give dtype = tycho.float32", name, (core.dtype_facts(tensor.dtype)))
  end
  tensor.requires_grad = true
  return tensor
end

---Has the traces note the tensors that stand for numbers in nested sequences.
---@param data any
local function assume_entries(data)
  for _, entry in ipairs(type(data) == "table" and data or {}) do
    if core.is_tensor(entry) then modes.assume(entry) else assume_entries(entry) end
  end
end

---@param name string for messages
---@param data any
---@param dtype tycho.dtype?
---@param device string?
---@param requires_grad boolean?
---@return tycho.Tensor
local function copy_of(name, data, dtype, device, requires_grad)
  if core.is_tensor(data) and data.requires_grad and core.mode_flags() & core.NO_GRAD == 0 then
    errors.warn("%s: the copy of a tensor has no history, so no gradient will reach the original: %s", name, TO_COPY)
  elseif core.is_tensor(data) and core.has_tangent(data) then
    errors.warn("%s: the copy of a tensor has no tangent: %s", name, TO_COPY)
  end
  local result = core.is_tensor(data) and ops._to_copy(data:detach(), { dtype = dtype })
    or core.from_table(data, dtype, name, DATA_AT[name])
  if modes.tracers[1] then assume_entries(data) end
  return create.leaf(name, device and result:to(device) or result, requires_grad)
end

local read_tensor = data_signature("tensor", "data: any, *, " .. OPTIONS)

---A new tensor with the values of a number, a boolean, nested sequences or a tensor. It has no history.
---Keywords: `dtype`, `device`, `requires_grad`.
---@param ... any
---@return tycho.Tensor
function create.tensor(...) return copy_of("tensor", read_tensor(...)) end

local read_as_tensor = data_signature("as_tensor", "data: any, dtype?: dtype, device?: string")

---As `tensor`, but a tensor is converted only if it must be, and keeps its history.
---@param ... any
---@return tycho.Tensor
function create.as_tensor(...)
  local data, dtype, device = read_as_tensor(...)
  if core.is_tensor(data) then return data:to { dtype = dtype, device = device } end
  return copy_of("as_tensor", data, dtype, device)
end

local read_new_tensor = data_signature("new_tensor", "self: Tensor, data: any, *, " .. OPTIONS)

---As `tensor`, with the dtype and the device of `self` unless others are given.
---@param ... any
---@return tycho.Tensor
function create.new_tensor(...)
  local self, data, dtype, device, requires_grad = read_new_tensor(...)
  return copy_of("new_tensor", data, dtype or self.dtype, device or self.device, requires_grad)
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
  return create.leaf("frombuffer", result, requires_grad)
end

return create
