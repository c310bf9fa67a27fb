-- The fused kernels of the norms and of the class loss. The other losses are made of ops.
local float32 = require("tycho.core").dtypes.float32

-- Norms, whose layout is outer x groups x channels x inner. Each example gets groups of its own.

---@param call tycho.BatchedCall
---@param layout integer[]
---@return integer[]
local function more_groups(call, layout) return { layout[1], call.size * layout[2], layout[3], layout[4] } end

---@param call tycho.BatchedCall
---@param x tycho.Tensor like the input
---@param layout integer[]
---@return tycho.Tensor
local function as_groups(call, x, layout)
  return call:each(x):reshape(call.size, layout[1], layout[2] * layout[3] * layout[4]):transpose(1, 2)
end

---@param call tycho.BatchedCall
---@param x tycho.Tensor with the outer dim first, and then the examples
---@param shape integer[] of one example
---@return tycho.Tensor
local function from_groups(call, x, shape) return x:transpose(1, 2):contiguous():view(call:shape(shape)) end

---@type tycho.BatchingRule
local function standardize(call, operands, layout, kind, eps)
  local input, weight, bias = table.unpack(operands)
  if kind ~= "pooled" and not (call:is_batched(weight) or call:is_batched(bias)) then
    return call:run({ call:each(input), weight, bias }, { call.size * layout[1], table.unpack(layout, 2) }, kind, eps)
  end
  operands = { as_groups(call, input, layout), weight and call:each(weight), bias and call:each(bias) }
  return from_groups(call, call:run(operands, more_groups(call, layout), kind, eps), input.shape)
end

---@type tycho.BatchingRule
local function standardize_backward(call, grad, input, weight, layout, kind, eps)
  if grad.shape ~= input.shape then return end
  local of_input, of_weight, of_bias = call:run(as_groups(call, grad, layout), as_groups(call, input, layout),
    weight and call:each(weight), more_groups(call, layout), kind, eps)
  local rows = { call.size, layout[2] * layout[3] }
  return from_groups(call, of_input, input.shape), of_weight:view(rows), of_bias:view(rows)
end

---@type tycho.BatchingRule
local function moments(call, input, layout, kind)
  local mean, var = call:run(as_groups(call, input, layout), more_groups(call, layout), kind)
  local grouped, shape = { #mean, call.size, layout[2] }, { #mean, layout[2] }
  return from_groups(call, mean:view(grouped), shape), from_groups(call, var:view(grouped), shape)
end

-- The class loss. The labels of all the examples form one batch, and each example reduces its own losses.

---@param call tycho.BatchedCall
---@param x tycho.Tensor
---@param has_batch boolean
---@return tycho.Tensor
local function merged(call, x, has_batch) return has_batch and call:each(x):flatten(1, 2) or call:each(x) end

---@param target tycho.Tensor
---@param ignore_index integer
---@return tycho.Tensor
local function count_of(target, ignore_index) return target:long():ne(ignore_index):sum() end

---@type tycho.BatchingRule
local function nll_loss(call, input, target, ignore_index, reduction)
  if target.ndim ~= input.ndim - 1 then return end
  if reduction == "sum" or reduction == "mean" then
    local losses = call:run(input, target, ignore_index, "none")
    local total = losses:sum { dtype = losses:element_size() == 2 and float32 or nil }
    return (reduction == "sum" and total or total / count_of(target, ignore_index)):to(input.dtype)
  end
  local has_batch = input.ndim > 1
  local losses = call:run(merged(call, input, has_batch), merged(call, target, has_batch), ignore_index, reduction)
  return losses:view(call:shape(target.shape))
end

---@type tycho.BatchingRule
local function nll_loss_backward(call, grad, target, ignore_index, reduction, size)
  if target.ndim ~= #size - 1 then return end
  if reduction == "sum" or reduction == "mean" then
    if grad.ndim > 0 then return end
    if reduction == "mean" then grad = grad / count_of(target, ignore_index):clamp(1) end
    grad, reduction = grad:expand(target.shape), "none"
  end
  local has_batch = #size > 1
  local whole = has_batch and { call.size * size[1], table.unpack(size, 2) } or call:shape(size)
  grad, target = merged(call, grad, has_batch), merged(call, target, has_batch)
  return call:run(grad, target, ignore_index, reduction, whole):view(call:shape(size))
end

return {
  _standardize = standardize,
  _standardize_backward = standardize_backward,
  _moments = moments,
  _nll_loss = nll_loss,
  _nll_loss_backward = nll_loss_backward,
}
