-- The losses of tycho.nn.functional.
local builtin = require "tycho.ops.builtin"
local core = require "tycho.core"
local errors = require "tycho.errors"
local shapes = require "tycho.ops.shapes"
local op, ops = builtin.op, builtin.ops
local widened = require("tycho.ops.reduced").widened

---Declares a function of tycho.nn.functional that is made of other ops.
---@param schema string
---@param composite function
---@param fuse boolean?
local function loss(schema, composite, fuse)
  op(schema .. " -> Tensor") { composite = composite, fuse = fuse, expose = "functional" }
end

---The same for a chain of elementwise ops that a reduction ends.
---@param schema string
---@param composite function
local function chain_loss(schema, composite) loss(schema, composite, true) end

---@param reduction string
local function check_reduction(reduction)
  if reduction ~= "mean" and reduction ~= "sum" and reduction ~= "none" then
    errors.raise([['reduction': expected "none", "mean" or "sum", got "%s"]], reduction)
  end
end

---@param losses tycho.Tensor
---@param reduction string
---@param weights tycho.Tensor? a mean divides by their sum, in place of the count
---@return tycho.Tensor
local function reduced(losses, reduction, weights)
  check_reduction(reduction)
  if reduction == "none" then return losses end
  if reduction == "sum" then return losses:sum() end
  if not weights then return losses:mean() end
  local wide = widened(losses) -- in float16, a sum of many would overflow
  local mean = wide:sum() / widened(weights):sum()
  return wide == losses and mean or mean:to(losses.dtype)
end

-- Classification.

op "_nll_loss(Tensor input, IndexTensor target, int ignore_index, str reduction) -> Tensor" {
  backward = {
    input = function(grad, input_shape, target, ignore_index, reduction)
      return ops._nll_loss_backward(grad, target, ignore_index, reduction, input_shape)
    end,
    target = false,
  },
  jvp = "linear",
}

op "_nll_loss_backward(Tensor grad_output, IndexTensor target, int ignore_index, str reduction, int[] size) -> Tensor" {
  backward = {
    grad_output = function(grad, target, ignore_index, reduction)
      -- The mean of no losses is NaN, but its gradient is zero whatever comes in.
      if reduction ~= "mean" then return ops._nll_loss(grad, target, ignore_index, reduction) end
      return ops._nll_loss(widened(grad), target, ignore_index, "sum") / target:long():ne(ignore_index):sum():clamp(1)
    end,
    target = false,
  },
  jvp = "linear",
}

---The dim of `input` that counts the classes.
---@param input tycho.Tensor
---@return integer
local function class_dim(input)
  local ndim = input.ndim
  if ndim == 0 then errors.raise("argument 1 'input': expected a dim of classes, got a 0-dim tensor") end
  return ndim == 1 and 1 or 2
end

---The weights of the classes, shaped to broadcast against `input`.
---@param weight tycho.Tensor
---@param input tycho.Tensor
---@return tycho.Tensor
local function class_weights(weight, input)
  local dim = class_dim(input)
  local classes = input:size(dim)
  if weight.ndim ~= 1 or #weight ~= classes then
    errors.raise("argument 3 'weight': expected shape {%d}, one for each class, got %s", classes,
      shapes.text(weight.shape))
  end
  return weight:view(shapes.along(classes, dim, input.ndim))
end

---@param target tycho.Tensor
---@param alternative string what else the caller takes
local function check_labels(target, alternative)
  if target:is_floating_point() or target.dtype == core.dtypes.bool then
    errors.raise("argument 2 'target': expected integer class positions%s, got %s of shape %s; "
      .. "if these are labels, write target:long(), and count the classes from 1",
      alternative, tostring(target.dtype), shapes.text(target.shape))
  end
end

---The loss of each label, and the weight of each, which is zero where the label is ignored.
---@param log_probabilities tycho.Tensor
---@param target tycho.Tensor
---@param weights tycho.Tensor broadcasts against `log_probabilities`
---@param ignore_index integer
---@return tycho.Tensor losses
---@return tycho.Tensor weights
local function weighted_losses(log_probabilities, target, weights, ignore_index)
  local losses = ops._nll_loss(log_probabilities, target, ignore_index, "none")
  local chosen = ops._nll_loss((-weights):expand(log_probabilities.shape), target, ignore_index, "none")
  return losses * chosen, chosen
end

loss([[nll_loss(Tensor input, Tensor target, Tensor? weight=None, *, int ignore_index=-100, str reduction="mean")]],
  function(input, target, weight, ignore_index, reduction)
    check_reduction(reduction)
    check_labels(target, "")
    if not weight then return ops._nll_loss(input, target, ignore_index, reduction) end
    local losses, chosen = weighted_losses(input, target, class_weights(weight, input), ignore_index)
    return reduced(losses, reduction, chosen)
  end)

---Cross entropy against probabilities.
local function soft_cross_entropy(log_probabilities, target, weight, reduction, smoothing)
  local dim = class_dim(log_probabilities)
  if smoothing > 0 then target = target * (1 - smoothing) + smoothing / log_probabilities:size(dim) end
  if weight then target = target * class_weights(weight, log_probabilities) end
  return reduced(log_probabilities:mul(target):sum(dim):neg(), reduction)
end

---Cross entropy against labels that give up a share of their probability, evenly, to all classes.
local function smoothed_cross_entropy(log_probabilities, target, weight, ignore_index, reduction, smoothing)
  local dim = class_dim(log_probabilities)
  local weights = weight and class_weights(weight, log_probabilities) or log_probabilities:new_ones({})
  local losses, chosen = weighted_losses(log_probabilities, target, weights, ignore_index)
  local uniform = (weight and log_probabilities * weights or log_probabilities):mean(dim)
  local counted = target:long():ne(ignore_index):reshape(losses.shape)
  return reduced(losses * (1 - smoothing) - ops.where(counted, uniform, 0) * smoothing, reduction, chosen)
end

loss([[cross_entropy(Tensor input, Tensor target, Tensor? weight=None, *, int ignore_index=-100, ]]
  .. [[str reduction="mean", float label_smoothing=0.0)]],
  function(input, target, weight, ignore_index, reduction, label_smoothing)
    if not (label_smoothing >= 0 and label_smoothing <= 1) then
      errors.raise("'label_smoothing': expected a number from 0 to 1, got %s", label_smoothing)
    end
    local log_probabilities = input:log_softmax(class_dim(input))
    if target:is_floating_point() and target.shape == input.shape then
      if ignore_index >= 0 then errors.raise("'ignore_index' needs labels as the target, got probabilities") end
      return soft_cross_entropy(log_probabilities, target, weight, reduction, label_smoothing)
    end
    check_labels(target, " or probabilities of the input's shape")
    if label_smoothing > 0 then
      return smoothed_cross_entropy(log_probabilities, target, weight, ignore_index, reduction, label_smoothing)
    end
    if weight then
      return ops.nll_loss(log_probabilities, target, weight, { ignore_index = ignore_index, reduction = reduction })
    end
    check_reduction(reduction)
    return ops._nll_loss(log_probabilities, target, ignore_index, reduction)
  end)

---@param input tycho.Tensor
---@param other tycho.Tensor
---@param name string of `other`
local function check_same_shape(input, other, name)
  if other.shape ~= input.shape then
    errors.raise("'%s': expected the input's shape %s, got %s", name, shapes.text(input.shape),
      shapes.text(other.shape))
  end
end

---@param tensor tycho.Tensor
---@param name string
local function check_probabilities(tensor, name)
  if not ops.logical_and(tensor:ge(0), tensor:le(1)):all():item() then
    errors.raise("'%s': expected probabilities from 0 to 1, got values from %s to %s", name, tensor:min():item(),
      tensor:max():item())
  end
end

---log(p), but at least -100.
local function bounded_log(log) return log:clamp(-100) end

-- Its own op, since the bound on the logarithms must not stop the gradient where a prediction is certain and wrong.
op "_binary_cross_entropy(Tensor input, Tensor target) -> Tensor" {
  forward = function(input, target)
    check_probabilities(input, "input")
    check_probabilities(target, "target")
    return (target - 1) * bounded_log(input:neg():log1p()) - target * bounded_log(input:log())
  end,
  backward = {
    input = function(grad, input, target)
      input = widened(input) -- in float16, the bound would be 0
      return grad * (input - target) / ((1 - input) * input):clamp(1e-12)
    end,
    target = function(grad, input) return grad * (bounded_log(input:neg():log1p()) - bounded_log(input:log())) end,
  },
  jvp = "elementwise",
}

chain_loss([[binary_cross_entropy(Tensor input, Tensor target, Tensor? weight=None, *, str reduction="mean")]],
  function(input, target, weight, reduction)
    check_same_shape(input, target, "target")
    local losses = ops._binary_cross_entropy(input, target)
    return reduced(weight and losses * weight:expand(input.shape) or losses, reduction)
  end)

chain_loss([[binary_cross_entropy_with_logits(Tensor input, Tensor target, Tensor? weight=None, *, ]]
  .. [[str reduction="mean", Tensor? pos_weight=None)]],
  function(input, target, weight, reduction, pos_weight)
    check_same_shape(input, target, "target")
    local positive = ops.logsigmoid(input)
    if pos_weight then positive = positive * ((pos_weight:expand(input.shape) - 1) * target + 1) end
    local losses = (1 - target) * input - positive
    return reduced(weight and losses * weight:expand(input.shape) or losses, reduction)
  end)

chain_loss([[kl_div(Tensor input, Tensor target, *, str reduction="mean", bool log_target=False)]],
  function(input, target, reduction, log_target)
    if not (input:is_floating_point() and target:is_floating_point()) then
      errors.raise("'%s': expected floating-point tensors, got %s and %s",
        input:is_floating_point() and "target" or "input", input.dtype, target.dtype)
    end
    local losses = log_target and target:exp() * (target - input) or ops.xlogy(target, target) - target * input
    if reduction ~= "batchmean" then return reduced(losses, reduction) end
    return input.ndim == 0 and losses:sum() or losses:sum() / #input
  end)

-- Regression.

---`input` and `target` may broadcast, but that is so often a mistake that it draws a warning.
---@param input tycho.Tensor
---@param target tycho.Tensor
local function warn_of_broadcast(input, target)
  if input.shape == target.shape then return end
  local both = shapes.broadcast(input.shape, target.shape)
  if not both then
    return errors.raise("argument 2 'target': expected the input's shape %s, got %s", shapes.text(input.shape),
      shapes.text(target.shape))
  end
  errors.warn("the target's shape %s is not the input's %s, so the loss is taken over shape %s",
    shapes.text(target.shape), shapes.text(input.shape), shapes.text(both))
end

---@param input tycho.Tensor
---@param target tycho.Tensor
---@return tycho.Tensor
local function difference(input, target)
  warn_of_broadcast(input, target)
  return input - target
end

---@param losses tycho.Tensor
---@param weight tycho.Tensor?
---@return tycho.Tensor
local function weighted(losses, weight)
  if not weight then return losses end
  check_same_shape(losses, weight, "weight")
  return losses * weight
end

---The gradient of `x`. In float16, the gap could overflow, and a mean's share of `grad` underflow.
local function squared_error_slope(grad, x, y, reduction)
  local gap = widened(x) - widened(y)
  return gap * (widened(grad) * (reduction == "mean" and 2 / math.max(gap:numel(), 1) or 2))
end

-- One node, which saves nothing but its inputs.
op "_mse_loss(Tensor input, Tensor target, str reduction) -> Tensor" {
  forward = function(input, target, reduction)
    local gap = input - target
    if not gap:is_floating_point() then errors.raise("expected floating-point tensors, got %s", tostring(gap.dtype)) end
    return reduced(gap:mul_(gap), reduction)
  end,
  backward = {
    input = function(grad, input, target, reduction) return squared_error_slope(grad, input, target, reduction) end,
    target = function(grad, input, target, reduction) return squared_error_slope(grad, target, input, reduction) end,
  },
}

chain_loss([[mse_loss(Tensor input, Tensor target, *, str reduction="mean", Tensor? weight=None)]],
  function(input, target, reduction, weight)
    warn_of_broadcast(input, target)
    if not weight then return ops._mse_loss(input, target, reduction) end
    return reduced(weighted(ops._mse_loss(input, target, "none"), weight), reduction, weight)
  end)

chain_loss([[l1_loss(Tensor input, Tensor target, *, str reduction="mean", Tensor? weight=None)]],
  function(input, target, reduction, weight)
    return reduced(weighted(difference(input, target):abs(), weight), reduction, weight)
  end)

-- Half the square of `gap` up to `delta`, and a straight line from there on.
op "_huber(Tensor gap, float delta) -> Tensor" {
  backward = { gap = function(grad, gap, delta) return grad * gap:clamp(-delta, delta) end },
  jvp = "elementwise",
}

chain_loss([[smooth_l1_loss(Tensor input, Tensor target, *, str reduction="mean", float beta=1.0)]],
  function(input, target, reduction, beta)
    if beta < 0 or beta ~= beta then errors.raise("'beta': expected 0 or more, got %s", beta) end
    local gap = difference(input, target)
    local losses = beta == 0 and gap:abs() or ops._huber(gap, beta)
    return reduced((beta == 0 or beta == 1) and losses or losses / beta, reduction)
  end)

chain_loss([[huber_loss(Tensor input, Tensor target, str reduction="mean", float delta=1.0, Tensor? weight=None)]],
  function(input, target, reduction, delta, weight)
    if delta <= 0 or delta ~= delta then errors.raise("'delta': expected a positive number, got %s", delta) end
    return reduced(weighted(ops._huber(difference(input, target), delta), weight), reduction)
  end)
