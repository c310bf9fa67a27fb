-- Ops that work along the dims that they are given: reductions, scans, sorts, softmax, gather and scatter, and joins.
-- An example that has no dims counts as a vector of one element.
local core = require "tycho.core"
local ops = require("tycho.ops.builtin").ops
local shapes = require "tycho.ops.shapes"

---The tensors all have the same dims, and the result has them too.
---@type tycho.BatchingRule
local function along(call, ...)
  local args, ndim = table.pack(...), (...).ndim
  for i, parameter in ipairs(call.facts.parameters) do
    if parameter.dim then args[i] = call:dim(args[i], ndim) end
    if core.is_tensor(args[i]) then
      if args[i].ndim ~= ndim then return end
      args[i] = call:each(args[i], 1)
    end
  end
  if ndim > 0 then return call:run(table.unpack(args, 1, args.n)) end
  local results = { call:run(table.unpack(args, 1, args.n)) }
  for i, result in ipairs(results) do results[i] = result:view(call.size) end
  return table.unpack(results)
end

---The dims of the batch for those of an example. No list, or an empty one, names them all.
---@param call tycho.BatchedCall
---@param x tycho.Tensor
---@param dims integer[]?
---@return integer[]
local function reduced_dims(call, x, dims)
  local ndim, moved = x.ndim, {}
  for i, dim in ipairs(dims or {}) do moved[i] = call:dim(dim, ndim) end
  for dim = 1, moved[1] and 0 or math.max(ndim, 1) do moved[dim] = dim + 1 end
  return moved
end

---@type tycho.BatchingRule
local function over_dims(call, self, dims, keepdim, ...)
  return call:run(call:each(self, 1), reduced_dims(call, self, dims), keepdim and self.ndim > 0, ...)
end

---@type tycho.BatchingRule
local function over_a_dim(call, self, dim, keepdim)
  return call:run(call:each(self, 1), call:dim(dim, self.ndim), keepdim and self.ndim > 0)
end

---@type tycho.BatchingRule
local function join(call, tensors, dim)
  local ndim, each = tensors[1].ndim, {}
  for i, x in ipairs(tensors) do
    if x.ndim ~= ndim then return end
    each[i] = call:each(x)
  end
  if call.facts.word == "stack" then return call:run(each, call:dim(dim, ndim + 1)) end
  if ndim > 0 then return call:run(each, call:dim(dim, ndim)) end
end

return {
  [ [[softmax log_softmax _softmax_backward _log_softmax_backward argsort _argtopk cumsum _reverse_cumsum cumprod
      logcumsumexp _running_max _running_min _recurrence gather scatter_ scatter_add_ _scatter_combine]] ] = along,

  ["_argkth cummax cummin _resample _resample_pixels linalg_cross"] = along,

  _bisect = function(call, sorted, values, right)
    if sorted.ndim == 1 and not call:is_batched(sorted) then return call:run(sorted, call:each(values), right) end
    if sorted.ndim == 0 or sorted.ndim > 1 and values.ndim ~= sorted.ndim then return end
    local rows = sorted.ndim == 1 and values:reshape(-1) or values
    return call:run(call:each(sorted), call:each(rows), right):view(call:shape(values.shape))
  end,

  ["sum mean amax amin _nansum _spread"] = over_dims,

  _pad_borders = function(call, input, pad, ...)
    if #pad <= 2 * input.ndim then return call:run(call:each(input), pad, ...) end
  end,

  flip = function(call, self, dims)
    if dims[1] and self.ndim > 0 then return call:run(call:each(self), reduced_dims(call, self, dims)) end
  end,

  -- For these an empty list does not name every dim.
  ["all any logsumexp"] = function(call, self, dims, keepdim)
    if not dims or dims[1] then return over_dims(call, self, dims, keepdim) end
  end,

  ["_product max.dim min.dim"] = over_a_dim,

  ["max min"] = function(call, self) return ops["a" .. call.facts.word](self) end,

  ["argmax argmin"] = function(call, self, dim, keepdim)
    if dim then return over_a_dim(call, self, dim, keepdim) end
    local found = call:run(call:each(self):reshape(call.size, self:numel()), 2, false)
    return keepdim and found:view(shapes.along(call.size, 1, self.ndim + 1)) or found
  end,

  ["cat stack"] = join,
}
