-- The norms of tycho.nn.functional. Each checks its arguments and describes its input to `_standardize`.
local builtin = require "tycho.ops.builtin"
local errors = require "tycho.errors"
local modes = require "tycho.modes"
local reduced = require "tycho.ops.reduced"
local shapes = require "tycho.ops.shapes"
local op, ops = builtin.op, builtin.ops
local dtypes = require("tycho.core").dtypes

-- On a GPU, pooled groups whose runs in memory are shorter than this are gathered into rows first.
local SHORT_RUN = 16

---@param schema string
---@param composite function
local function norm(schema, composite)
  op(schema .. " -> Tensor") { composite = composite, expose = "functional" }
end

---The product of the sizes from dim `first` to dim `last`.
---@param shape integer[]
---@param first integer
---@param last integer
---@return integer
local function elements(shape, first, last)
  local count = 1
  for dim = first, last do count = count * shape[dim] end
  return count
end

---@param input tycho.Tensor
---@param least integer dims
---@return integer[] shape
local function checked_shape(input, least)
  local shape = input.shape
  if not input:is_floating_point() then
    errors.raise("argument 1 'input': expected a floating-point dtype, got %s", input.dtype)
  end
  if #shape < least then errors.raise("argument 1 'input': expected at least %d dims, got shape %s", least, shape) end
  return shape
end

---Checks a weight, a bias or a running statistic, if it is given. Beside 16-bit input it may be float32.
---@param argument string
---@param tensor tycho.Tensor?
---@param shape integer[]
---@param input tycho.Tensor? absent if any floating dtype will do
local function check_operand(argument, tensor, shape, input)
  if not tensor then return end
  if tensor.shape ~= shape then
    errors.raise("argument %s: expected shape %s, got %s", argument, shapes.text(shape), tensor.shape)
  end
  if input and tensor.dtype ~= input.dtype and not (tensor.dtype == dtypes.float32 and input:element_size() == 2) then
    errors.raise("argument %s: expected dtype %s, as the input has, got %s", argument, input.dtype, tensor.dtype)
  end
end

---@param input tycho.Tensor
---@param weight tycho.Tensor?
---@param bias tycho.Tensor?
---@param layout integer[]
---@param kind string
---@param eps number
---@return tycho.Tensor
local function standardize(input, weight, bias, layout, kind, eps)
  return ops._standardize({ input, weight or false, bias or false }, layout, kind, eps)
end

-- Over the last dims.

---@param input tycho.Tensor
---@param normalized_shape integer[]
---@return integer[] layout
local function rows_of(input, normalized_shape)
  local shape = checked_shape(input, 0)
  local leading = #shape - #normalized_shape
  if #normalized_shape == 0 then errors.raise("argument 2 'normalized_shape': expected at least one size") end
  for dim = 1, #normalized_shape do
    if leading < 0 or shape[leading + dim] ~= normalized_shape[dim] then
      errors.raise("argument 1 'input': expected a shape that ends in %s, got %s", shapes.text(normalized_shape), shape)
    end
  end
  return { elements(shape, 1, leading), 1, elements(shape, leading + 1, #shape), 1 }
end

norm("layer_norm(Tensor input, int[1] normalized_shape, Tensor? weight=None, Tensor? bias=None, float eps=1e-05)",
  function(input, normalized_shape, weight, bias, eps)
    local layout = rows_of(input, normalized_shape)
    check_operand("3 'weight'", weight, normalized_shape, input)
    check_operand("4 'bias'", bias, normalized_shape, input)
    return standardize(input, weight, bias, layout, "groups", eps)
  end)

norm("rms_norm(Tensor input, int[1] normalized_shape, Tensor? weight=None, float? eps=None)",
  function(input, normalized_shape, weight, eps)
    local layout = rows_of(input, normalized_shape)
    check_operand("3 'weight'", weight, normalized_shape)
    local epsilon = input.dtype == dtypes.float64 and 2 ^ -52 or 2 ^ -23 -- of the dtype of the arithmetic
    return standardize(input, weight, nil, layout, "rms", eps or epsilon)
  end)

-- By channel.

norm("group_norm(Tensor input, int num_groups, Tensor? weight=None, Tensor? bias=None, float eps=1e-05)",
  function(input, num_groups, weight, bias, eps)
    local shape = checked_shape(input, 2)
    local batch, channels, inner = shape[1], shape[2], elements(shape, 3, #shape)
    if channels == 0 or inner == 0 then
      errors.raise("argument 1 'input': expected no size of 0 but that of the batch, got shape %s", shape)
    end
    if num_groups < 1 or channels % num_groups ~= 0 then
      errors.raise("argument 2 'num_groups': expected a divisor of the %d channels, got %d", channels, num_groups)
    end
    if input:numel() == num_groups and batch == 1 then
      errors.raise("argument 1 'input': expected more than 1 value in a group, got shape %s", shape)
    end
    check_operand("3 'weight'", weight, { channels }, input)
    check_operand("4 'bias'", bias, { channels }, input)
    return standardize(input, weight, bias, { batch, num_groups, channels // num_groups, inner }, "groups", eps)
  end)

---Checks what batch_norm and instance_norm share.
---@param input tycho.Tensor
---@param running_mean tycho.Tensor?
---@param running_var tycho.Tensor?
---@param weight tycho.Tensor?
---@param bias tycho.Tensor?
---@param measures boolean whether the statistics come from the input
---@return integer[] layout with a group for each channel
local function channels_of(input, running_mean, running_var, weight, bias, measures)
  local shape = checked_shape(input, 2)
  local vector = { shape[2] }
  if not (running_mean and running_var) and (running_mean or running_var or not measures) then
    errors.raise("expected both 'running_mean' and 'running_var'%s",
      measures and ", or neither" or ", since the statistics are not to come from the input")
  end
  if running_mean and running_var and (running_mean.requires_grad or running_var.requires_grad) then
    errors.raise("'%s': expected statistics that do not require grad",
      running_mean.requires_grad and "running_mean" or "running_var")
  end
  check_operand("2 'running_mean'", running_mean, vector, input)
  check_operand("3 'running_var'", running_var, vector, input)
  check_operand("4 'weight'", weight, vector, input)
  check_operand("5 'bias'", bias, vector, input)
  return { shape[1], shape[2], 1, elements(shape, 3, #shape) }
end

---Normalises by the running statistics, in one pass over the input.
---@param input tycho.Tensor
---@param mean tycho.Tensor
---@param var tycho.Tensor
---@param weight tycho.Tensor?
---@param bias tycho.Tensor?
---@param eps number
---@return tycho.Tensor
local function by_running(input, mean, var, weight, bias, eps)
  local along = shapes.along(#mean, 1, input.ndim - 1)
  local scale = (reduced.widened(var) + eps):rsqrt()
  if weight then scale = scale * weight end
  bias = bias or ops.zeros_like(scale)
  -- A copy of the mean is saved, since a pass in training may move it before the backward pass.
  return ops._rescale(input, mean:clone():view(along), scale:view(along), bias:view(along))
end

---Normalises by the input's own statistics, and moves any running ones towards the mean and the unbiased variance of
---each channel.
---@param input tycho.Tensor
---@param running_mean tycho.Tensor?
---@param running_var tycho.Tensor?
---@param weight tycho.Tensor?
---@param bias tycho.Tensor?
---@param momentum number
---@param layout integer[]
---@param kind string
---@param eps number
---@return tycho.Tensor
local function by_measured(input, running_mean, running_var, weight, bias, momentum, layout, kind, eps)
  if not (running_mean and running_var) or input:numel() == 0 then
    return standardize(input, weight, bias, layout, kind, eps)
  end
  local mean, var = ops._moments(input, layout, kind)
  local output = ops._standardize({ input, weight or false, bias or false }, layout, kind, eps, mean, var)
  if modes.is_recomputing() then return output end
  local count = input:numel() // mean:numel()
  running_mean:lerp_(mean:mean(1):to(running_mean.dtype), momentum)
  running_var:lerp_((var:mean(1) * (count / (count - 1))):to(running_var.dtype), momentum)
  return output
end

norm("batch_norm(Tensor input, Tensor(a!)? running_mean, Tensor(b!)? running_var, Tensor? weight=None, "
  .. "Tensor? bias=None, bool training=False, float momentum=0.1, float eps=1e-05)",
  function(input, running_mean, running_var, weight, bias, training, momentum, eps)
    if input.ndim == 1 and #input == 0 then return input:clone() end
    local layout = channels_of(input, running_mean, running_var, weight, bias, training)
    if eps < 0 or training and eps == 0 then
      errors.raise("argument 8 'eps': expected %s, got %s", training and "more than 0 in training" or "0 or more", eps)
    end
    local channels_last = shapes.is_channels_last(input)
    if not training then
      local output = by_running(input, running_mean, running_var, weight, bias, eps)
      return channels_last and output or output:contiguous()
    end
    local batch, channels, inner = layout[1], layout[2], layout[4]
    if batch * inner == 1 then
      errors.raise("argument 1 'input': expected more than 1 value in a channel in training, got shape %s", input.shape)
    end
    local on_cpu = input.device == "cpu"
    local gathered = not on_cpu and inner < SHORT_RUN
    local turned = on_cpu and not input:is_contiguous() and input:movedim(2, -1):is_contiguous()
    if gathered then input, layout = input:transpose(1, 2):contiguous(), { 1, channels, 1, batch * inner } end
    if turned then input, layout = input:movedim(2, -1), { batch * inner, channels, 1, 1 } end
    local output = by_measured(input, running_mean, running_var, weight, bias, momentum, layout, "pooled", eps)
    if gathered then return output:transpose(1, 2):contiguous() end
    if not turned then return output end
    return channels_last and output:movedim(-1, 2) or output:movedim(-1, 2):contiguous()
  end)

norm("instance_norm(Tensor input, Tensor(a!)? running_mean=None, Tensor(b!)? running_var=None, Tensor? weight=None, "
  .. "Tensor? bias=None, bool use_input_stats=True, float momentum=0.1, float eps=1e-05)",
  function(input, running_mean, running_var, weight, bias, use_input_stats, momentum, eps)
    local layout = channels_of(input, running_mean, running_var, weight, bias, use_input_stats)
    if not use_input_stats then return by_running(input:contiguous(), running_mean, running_var, weight, bias, eps) end
    if layout[4] == 1 then
      errors.raise("argument 1 'input': expected more than 1 value in a channel of a sample, got shape %s", input.shape)
    end
    return by_measured(input, running_mean, running_var, weight, bias, momentum, layout, "groups", eps)
  end)
