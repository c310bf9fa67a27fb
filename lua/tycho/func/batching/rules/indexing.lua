-- Reading and writing by tensors of positions.
local core = require "tycho.core"
local ops = require("tycho.ops.builtin").ops
local shapes = require "tycho.ops.shapes"

local bool = core.dtypes.bool

local UNKNOWN_SHAPE = require("tycho.func.batching.levels").UNKNOWN_SHAPE

-- Several dims at once

---@param order integer[]
---@param first integer
---@param count integer
local function append(order, first, count)
  for dim = first, first + count - 1 do order[#order + 1] = dim end
end

---The indices for the whole batch, and where the examples and then each of their dims lie in what those select.
---@param call tycho.BatchedCall
---@param ndim integer of an example of the indexed tensor
---@param indices tycho.Row
---@param with_examples boolean whether that tensor has a first dim of examples
---@return tycho.Row? entries nil if a mask is batched
---@return integer[] order
local function selection(call, ndim, indices, with_examples)
  local joint, kept, first, last, count, batched, device = 0, ndim, nil, 0, 0, false, nil
  for i, entry in ipairs(indices) do
    if entry then
      local is_mask = entry.dtype == bool
      if is_mask and call:is_batched(entry) then return nil, {} end
      joint, kept = math.max(joint, is_mask and 1 or entry.ndim), kept - (is_mask and entry.ndim or 1)
      first, last, count, batched, device = first or i, i, count + 1, batched or call:is_batched(entry), entry.device
    end
  end
  local adjacent, entries, order = last - first + 1 == count, {}, {}
  local before = adjacent and first - 1 or 0 -- the kept dims that come before those of the positions
  if with_examples then
    local column = shapes.along(call.size, 1, joint + 1)
    entries[1] = batched and ops.arange(1, call.size + 1, { device = device }):view(column)
  end
  for _, entry in ipairs(indices) do entries[#entries + 1] = entry and call:aligned(entry, joint) end
  if not batched then
    order[1] = adjacent and 1 or joint + 1
    append(order, 1, adjacent and 0 or joint)
  elseif with_examples then
    order[1] = 1
    append(order, joint + 2, before)
    append(order, 2, joint)
  else
    order[1] = before + 1
    append(order, 1, before)
  end
  append(order, #order + 1, 1 + joint + kept - #order)
  return entries, order
end

---@type tycho.BatchingRule
local function index(call, self, indices)
  local all = core.unwrap(self, call.id)
  local entries, order = selection(call, self.ndim, indices, all ~= nil)
  if not entries then return nil, UNKNOWN_SHAPE end
  return call:run(all or self, entries):permute(order):contiguous()
end

---One value wherever a batched mask is true.
---@type tycho.BatchingRule
local function put_by_mask(call, self, indices, value, accumulate)
  local mask, shape = indices[#indices], {}
  for dim = 1, self.ndim do shape[dim] = dim >= #indices and mask.shape[dim - #indices + 1] or 1 end
  for dim = 1, #indices - 1 do
    if indices[dim] then return end
  end
  if value.ndim > 0 or value.dtype ~= self.dtype or mask.ndim + #indices - 1 > self.ndim then return end
  if mask.shape ~= table.move(self.shape, #indices, #indices + mask.ndim - 1, 1, {}) then return end
  local result = ops.where(mask:view(shape), accumulate and self + value or value, self)
  return call.facts.mutates and self:copy_(result) or result
end

---@type tycho.BatchingRule
local function index_put(call, self, indices, values, accumulate)
  local entries, order = selection(call, self.ndim, indices, true)
  if not entries then return put_by_mask(call, self, indices, values, accumulate) end
  local all, inverse = core.unwrap(values, call.id) or values:unsqueeze(1), {}
  for _ = all.ndim + 1, #order do all = all:unsqueeze(2) end
  for position, dim in ipairs(order) do inverse[dim] = position end
  return call:run(call:each(self), entries, all:permute(inverse), accumulate)
end

-- Whole slices along one dim

---A vector of positions as the index of a gather or a scatter that does the same to `self`.
---@param self tycho.Tensor
---@param dim integer
---@param positions tycho.Tensor
---@return tycho.Tensor
local function by_element(self, dim, positions)
  local shape, at = shapes.copy(self.shape), shapes.dim(dim, self.ndim)
  shape[at] = positions:numel()
  return positions:view(shapes.along(shape[at], at, #shape)):expand(shape)
end

---@type tycho.BatchingRule
local function index_select(call, self, dim, positions)
  if self.ndim == 0 or positions.ndim > 1 then return end
  if not call:is_batched(positions) then return call:run(call:each(self), call:dim(dim, self.ndim), positions) end
  if call:is_batched(self) then return self:gather(dim, by_element(self, dim, positions)) end
  local picked = call:run(self, dim, call:each(positions):reshape(call.size * positions:numel()))
  return picked:unflatten(dim, { call.size, positions:numel() }):movedim(shapes.dim(dim, self.ndim), 1):contiguous()
end

---@type tycho.BatchingRule
local function put_slices(call, self, dim, positions, source, ...)
  if self.ndim == 0 or positions.ndim > 1 or source.ndim ~= self.ndim then return end
  if not call:is_batched(positions) then
    return call:run(call:each(self), call:dim(dim, self.ndim), positions, call:each(source), ...)
  end
  local elements, alpha = by_element(self, dim, positions), ...
  if elements.shape ~= source.shape then return end
  if not alpha then return call:like "scatter"(self, dim, elements, source) end
  return call:like "scatter_add"(self, dim, elements, alpha == 1 and source or source * alpha)
end

---@type tycho.BatchingRule
local function index_fill(call, self, dim, positions, value)
  if self.ndim == 0 or positions.ndim > 1 then return end
  if not (call:is_batched(positions) or call:is_batched(value)) then
    return call:run(call:each(self), call:dim(dim, self.ndim), positions, value)
  end
  if not core.is_tensor(value) then value = ops.full({}, value, { dtype = self.dtype, device = self.device }) end
  local indices = { [shapes.dim(dim, self.ndim)] = positions }
  for before = 1, shapes.dim(dim, self.ndim) - 1 do indices[before] = false end
  if value.ndim == 0 then return call:like "index_put"(self, indices, value) end
end

return {
  index = index,
  take = function(_, self, positions) return ops.index(self:reshape(-1), { positions }) end,
  index_put_ = index_put,
  index_select = index_select,
  ["index_add_ index_copy_"] = put_slices,
  index_fill_ = index_fill,
  ["nonzero _unique"] = function() return nil, UNKNOWN_SHAPE end,
}
