-- `x[key]` and `x[key] = value`, in terms of ops. Integers and ranges give views; tensors pick elements.
local core = require "tycho.core"
local errors = require "tycho.errors"
local modes = require "tycho.modes"
local ops = require("tycho.ops.builtin").ops

local is_tensor = core.is_tensor

local indexing = {
  ---In an index, a new dim of size 1.
  newaxis = setmetatable({}, {
    __name = "tycho.newaxis", __metatable = "tycho.newaxis", __tostring = function() return "tycho.newaxis" end,
  }),
}

---A whole number, or the value of an integer tensor of one element.
---@param value any
---@param what string
---@return integer
local function whole(value, what)
  if is_tensor(value) and value:numel() == 1 and not value:is_floating_point() then value = modes.assume(value) end
  local is_number = type(value) == "number"
  local integer = is_number and math.tointeger(value)
  if not integer then
    errors.raise("index: expected an integer as %s, got %s", what, is_number and value or core.type(value))
  end
  return integer --[[@as integer]]
end

---Whether `value` is a plain table or a shape, rather than some object.
---@param value any
---@return boolean
local function is_sequence(value)
  if type(value) ~= "table" then return false end
  local metatable = getmetatable(value)
  return metatable == nil or metatable == core.shape_metatable
end

---@param x tycho.Tensor
---@param dim integer
---@param range table
---@return tycho.Tensor
local function take_range(x, dim, range)
  if next(range) == nil then return x end
  for key in next, range do
    if key ~= 1 and key ~= 2 and key ~= 3 then
      errors.raise("index: a range is { first, last [, step] }: to pick several positions, use a tensor of them")
    end
  end
  if range[2] == nil then
    errors.raise("index: a range needs its last position too, as in { %s, -1 }; an integer picks one", range[1])
  end
  local first, last = whole(range[1], "the first of a range"), whole(range[2], "the last of a range")
  if first == 0 then errors.raise("index: a range starts at 0, but positions start at 1: 0:n is { 1, n }") end
  local step = whole(range[3] or 1, "the step of a range")
  if step < 1 then errors.raise("index: expected a positive step in a range, got %d: x:flip reverses a dim", step) end
  return ops.slice(x, dim, first, last ~= -1 and last < math.maxinteger and last + 1 or nil, step)
end

---@return boolean
local function is_under_ipairs()
  local step = ipairs {}
  for level = 2, 8 do
    if (debug.getinfo(level, "f") or {}).func == step then return true end
  end
  return false
end

---@param x tycho.Tensor
---@param dim integer
---@param position integer
---@param source integer the dim of the tensor that is being indexed
---@return tycho.Tensor
local function take_position(x, dim, position, source)
  local size = x:size(dim)
  if position == 0 then errors.raise("index: got index 0, but positions start at 1: the first is x[1]") end
  if position > size or position < -size then
    errors.raise("index: index %d is out of range for dim %d, whose size is %d%s", position, source, size,
      is_under_ipairs() and ": ipairs cannot tell where a tensor ends, so write `for i = 1, #x do`" or "")
  end
  return ops.select(x, dim, position)
end

---How many of the tensor's dims an entry stands for.
---@param entry any
---@return integer
local function dims_used(entry)
  if is_tensor(entry) then return entry.dtype == core.dtypes.bool and entry.ndim or 1 end
  if entry == "..." or rawequal(entry, indexing.newaxis) then return 0 end
  if type(entry) == "number" or is_sequence(entry) then return 1 end
  if type(entry) == "boolean" then
    errors.raise("index: a boolean is no index: == and ~= compare identity, so for a mask write x:eq(y) or x:ne(y)")
  end
  if type(entry) == "string" and entry:find(":", 1, true) then
    errors.raise("index: a range is a table, got %q: write x[{ {}, 1 }] for x[:, 0], and x[{ { 1, 3 } }] for x[0:3]",
      entry)
  end
  errors.raise("index: expected an integer, a range, a tensor, \"...\" or tycho.newaxis, got %s",
    type(entry) == "string" and ("%q"):format(entry) or type(entry) == "table" and "an object" or core.type(entry))
  return 0
end

---The entries of a key, and how many dims they leave to a "...".
---@param x tycho.Tensor
---@param key any
---@return any[] entries
---@return integer spare
local function entries_of(x, key)
  local entries = is_sequence(key) and key or { key }
  local used, count, ellipses = 0, 0, 0
  for at, entry in next, entries do
    if type(at) ~= "number" then errors.raise("index: expected one entry for each dim, got the name '%s'", at) end
    used, count, ellipses = used + dims_used(entry), count + 1, ellipses + (entry == "..." and 1 or 0)
  end
  for i = 1, math.max(count, key == nil and 1 or 0) do
    if rawget(entries, i) == nil then
      errors.raise("index: expected an index as entry %d, got nil: {} takes a whole dim, and tycho.newaxis adds one", i)
    end
  end
  if ellipses > 1 then errors.raise("index: an index can have only one \"...\"") end
  if used > x.ndim then
    errors.raise("index: too many indices, %d, for the shape %s%s", used, x.shape,
      x.ndim == 0 and ": x:item() gives the value" or "")
  end
  return entries, x.ndim - used
end

---An integer drops its dim, and does not send those of other tensors to the front as a distant tensor does.
---@param indices (tycho.Tensor|false)[]
local function check_mapped_positions(indices)
  local single, several, apart = false, false, false
  for _, entry in ipairs(indices) do
    apart = apart or not entry and (single or several)
    if entry then single, several = single or entry.ndim == 0, several or entry.ndim > 0 end
  end
  if single and several and apart then
    errors.raise("index: under vmap a position that differs among the examples must stand beside the other tensors")
  end
end

---Applies the entries that give a view.
---@param x tycho.Tensor
---@param key any
---@return tycho.Tensor view
---@return (tycho.Tensor|false)[]? indices for the view, if there are tensors among the entries
local function narrow_down(x, key)
  local entries, spare = entries_of(x, key)
  local view, dim, source, indices, picks = x, 1, 1, {}, false
  for _, entry in ipairs(entries) do
    local used, kept = entry == "..." and spare or dims_used(entry), 1
    -- Under vmap one position for each example cannot be read, so it picks as a tensor does.
    if is_tensor(entry) and (entry.ndim > 0 or used == 0 or core.batch_of(entry)) then
      if used == 0 then view, entry = ops.unsqueeze(view, dim), entry:view(1) end
      indices[#indices + 1], picks, dim, kept = entry, true, dim + math.max(used, 1), 0
    elseif is_tensor(entry) or type(entry) == "number" then
      if is_tensor(entry) and entry:is_floating_point() then
        errors.raise("index: expected an integer or a bool tensor, got %s: x:long() converts it", entry.dtype)
      end
      view, kept = take_position(view, dim, whole(entry, "a position"), source), 0
    elseif entry == "..." then
      kept = spare
    else
      view = used == 0 and ops.unsqueeze(view, dim) or take_range(view, dim, entry)
    end
    for _ = 1, kept do indices[#indices + 1] = false end
    dim, source = dim + kept, source + used
  end
  while indices[#indices] == false do indices[#indices] = nil end
  if picks then check_mapped_positions(indices) end
  return view, picks and indices or nil
end

---Positions without dims come this far only under vmap. Elsewhere they give a view, so a write must not be lost here.
---@param view tycho.Tensor
---@param indices (tycho.Tensor|false)[]
---@return tycho.Tensor
local function pick(view, indices)
  local picked = ops.index(view, indices)
  for _, entry in ipairs(indices) do
    if entry and entry.ndim > 0 then return picked end
  end
  core.helpers.stands_for_view(picked)
  return picked
end

---@param x tycho.Tensor
---@param key any
---@return tycho.Tensor
function indexing.get(x, key)
  local view, indices = narrow_down(x, key)
  if indices then return pick(view, indices) end
  return rawequal(view, x) and ops.view(x, x.shape) or view
end

---`value` without the leading dims of size 1 that it has beyond `ndim`.
---@param value tycho.Tensor
---@param ndim integer
---@return tycho.Tensor
local function trimmed(value, ndim)
  while value.ndim > ndim and value:size(1) == 1 do value = ops.select(value, 1, 1) end
  return value
end

---@param x tycho.Tensor
---@param key any
---@param value any
function indexing.set(x, key, value)
  local is_number = type(value) == "number" or type(value) == "boolean"
  if not is_number and not is_tensor(value) then
    errors.raise("index: expected a Tensor or a number to assign, got %s", core.type(value))
  end
  local view, indices = narrow_down(x, key)
  if indices then
    ops.index_put_(view, indices, is_number and view:new_empty({}):fill_(value) or trimmed(value, 0):to(view.dtype))
  elseif is_number then
    ops.fill_(view, value)
  else
    ops.copy_(view, trimmed(value, view.ndim))
  end
end

return indexing
