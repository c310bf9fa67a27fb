-- Ops that treat each element alone, and those that only make or describe a tensor.
local core = require "tycho.core"
local levels = require "tycho.func.batching.levels"
local ops = require("tycho.ops.builtin").ops
local shapes = require "tycho.ops.shapes"

local is_tensor, dtypes, bool = core.is_tensor, core.dtypes, core.dtypes.bool

---@type tycho.BatchingRule
local function broadcast(call, ...)
  local args, count, ndim = { ... }, select("#", ...), 0
  for i = 1, count do
    if is_tensor(args[i]) then ndim = math.max(ndim, args[i].ndim) end
  end
  if call.facts.mutates and args[1].ndim < ndim then return end
  for i = 1, count do args[i] = call:aligned(args[i], ndim) end
  return call:run(table.unpack(args, 1, count))
end

---The dtype that the tensors among the arguments promote to; nil if a batch of them would do the same.
---@param call tycho.BatchedCall
---@param ... any
---@return tycho.dtype?
local function common_dtype(call, ...)
  local args, first, mixed, single = { ... }, nil, false, false
  for i = 1, select("#", ...) do
    local dtype = is_tensor(args[i]) and args[i].dtype
    if dtype and dtype ~= bool then
      first, mixed = first or dtype, mixed or first and dtype ~= first
      single = single or args[i].ndim == 0 and call:is_batched(args[i])
    end
  end
  if not (mixed and single) then return nil end
  local ranks = { [true] = bool, [false] = bool }
  for _, x in pairs(args) do
    if is_tensor(x) then ranks[x.ndim > 0] = core.result_dtype(ranks[x.ndim > 0], x.dtype) end
  end
  return ranks[ranks[true] ~= bool and (ranks[true].is_floating_point or not ranks[false].is_floating_point)]
end

---A 0-dim tensor gives way in promotion, but a batch of them would not, so it is converted first: to the dtype in which
---the kernel reads it, since a scale of 1e5 is no float16.
---@param reads fun(dtype: tycho.dtype, ...: any): tycho.dtype from the common dtype and the arguments
---@return tycho.BatchingRule
local function promoting(reads)
  return function(call, ...)
    local dtype = common_dtype(call, ...)
    if not dtype then return broadcast(call, ...) end
    local args, read = table.pack(...), reads(dtype, ...)
    for i = call.facts.mutates and 2 or 1, args.n do
      local x = args[i]
      if is_tensor(x) and x.ndim == 0 and x.dtype ~= bool then args[i] = levels.wrap(call:each(x:to(read)), call.id) end
    end
    local result = broadcast(call, table.unpack(args, 1, args.n))
    return result and dtype.is_floating_point and read ~= dtype and result:to(dtype) or result
  end
end

---@param dtype tycho.dtype
---@return tycho.dtype
local function computed_as(dtype)
  return (dtype == dtypes.float16 or dtype == dtypes.bfloat16) and dtypes.float32 or dtype
end

---For an op that gives fractions of integers too, unless it has a rounding mode.
---@param dtype tycho.dtype
---@param ... any the arguments
---@return tycho.dtype
local function lifted(dtype, ...)
  if dtype.is_floating_point or select(3, ...) then return computed_as(dtype) end
  return core.result_dtype(0, 0.5)
end

---@type tycho.BatchingRule
local function unary(call, self, ...) return call:run(call:each(self), ...) end

---@type tycho.BatchingRule
local function replaced(call, self, src)
  if src.ndim <= self.ndim then return call:run(call:each(self), call:aligned(src, self.ndim)) end
end

return {
  [ [[abs_ acos_ acosh_ asin_ asinh_ atan_ atanh_ bitwise_not_ ceil_ cos_ cosh_ digamma_ elu_ erf_ erfc_ erfinv_ exp_
      exp2_ expm1_ floor_ frac_ gelu_ hardsigmoid_ hardswish_ hardtanh_ isfinite isinf isnan leaky_relu_ lgamma_ log_
      log10_ log1p_ log2_ logical_not_ logit_ logsigmoid mish_ nan_to_num_ neg_ _polygamma reciprocal_ relu_ relu6_
      round_ rsqrt_ selu_ sigmoid_ sign_ silu_ sin_ sinh_ softplus sqrt_ tan_ tanh_ trunc_
      _huber clone _row_major_copy _to_copy empty_like full_like ones_like zeros_like zero_ fill_.Scalar]] ] = unary,

  [ [[add_ addcdiv_ addcmul_ bitwise_and_ bitwise_left_shift_ bitwise_or_ bitwise_right_shift_ bitwise_xor_ clamp_
      floor_divide_ fmod_ hypot_ logaddexp maximum minimum mul_ pow_ remainder_ sub_ where _binary_cross_entropy
      _masked_scale_ _rescale _scale_below_zero _gelu_backward _leaky_relu_backward _maximum_backward _relu_backward
      _sigmoid_backward _silu_backward _tanh_backward]] ] = promoting(computed_as),
  ["atan2_ div_ xlogy_"] = promoting(lifted),
  ["eq_ ge_ gt_ le_ lt_ ne_"] = promoting(function(dtype) return dtype end),

  -- Only a weight without dims may have another dtype.
  lerp_ = function(call, self, target, weight)
    if call:is_batched(weight) and weight.ndim == 0 and self:element_size() > 2 then weight = weight:to(self.dtype) end
    return broadcast(call, self, target, weight)
  end,

  ["copy_ isclose logical_and_ logical_or_ logical_xor_ masked_fill_.Scalar"] = broadcast,
  ["_copy _revalue"] = replaced,

  fill_ = function(call, self, value)
    if value.ndim == 0 then return (call.facts.mutates and ops.copy_ or ops._copy)(self, value) end
  end,

  masked_fill = function(call, self, mask, value)
    if not call:is_batched(value) then return broadcast(call, self, mask, value) end
    if value.ndim == 0 then return ops.where(mask, value:to(self.dtype), self) end
  end,

  ["new_empty new_full new_ones new_zeros"] = function(call, self, size, ...)
    return call:run(call:each(self), call:shape(size), ...)
  end,

  _copy_strided = function(call, self, stride)
    return call:run(call:each(self), { shapes.span(self.shape, stride), table.unpack(stride) })
  end,

  -- It asks about the strides of one example.
  _viewable = function(call, ...) return core.redispatch(call.op, 0, ...) end,

  resize_ = function(_, self, size)
    if self.shape == size then return self end
    return nil, levels.FIXED_SIZE
  end,
}
