-- Matrix products. All become one product of batches of matrices, whose kernel joins the examples to the rows where
-- they share the second factor.
local ops = require("tycho.ops.builtin").ops

---@param call tycho.BatchedCall
---@param first tycho.Tensor
---@param second tycho.Tensor
---@param addend tycho.Tensor?
---@param beta number?
---@param alpha number?
---@return tycho.Tensor?
local function product(call, first, second, addend, beta, alpha)
  local row, column = first.ndim == 1, second.ndim == 1
  local ndim = math.max(first.ndim, second.ndim, 2)
  if first.ndim == 0 or second.ndim == 0 then return nil end
  if addend and (column or addend.ndim > (row and ndim - 1 or ndim) or row and ndim > 2) then return nil end
  if column and first.ndim == 2 and not call:is_batched(first) then return call:each(second):matmul(first:t()) end
  local a = call:aligned(row and first:unsqueeze(1) or first, ndim)
  local b = call:aligned(column and second:unsqueeze(2) or second, ndim)
  if a.ndim <= ndim and b.ndim <= ndim then a = call:each(a, ndim) end -- only the addend is batched
  local result
  if a.ndim == b.ndim and not addend and call.size > 0 and call:is_summed() then
    a, b = a:movedim(1, -2):flatten(-2, -1), b:movedim(1, -3):flatten(-3, -2)
    result = call:shares(ops._scaled_matmul(nil, a, b, 0, alpha or 1))
  else
    result = ops._scaled_matmul(addend and call:aligned(addend, ndim), a, b, beta or 1, alpha or 1)
  end
  if row then result = result:squeeze(-2) end
  return column and result:squeeze(-1) or result
end

---The rule of a product whose factors must have these counts of dims.
---@param first_ndim integer
---@param second_ndim integer
---@return tycho.BatchingRule
local function of_dims(first_ndim, second_ndim)
  return function(call, first, second, ...)
    if first.ndim ~= first_ndim or second.ndim ~= second_ndim or first_ndim == 3 and #first ~= #second then return end
    return product(call, first, second, ...)
  end
end

---The same with an addend before the factors.
---@param rule tycho.BatchingRule
---@return tycho.BatchingRule
local function added(rule)
  return function(call, addend, first, second, beta, alpha) return rule(call, first, second, addend, beta, alpha) end
end

return {
  dot = of_dims(1, 1),
  mv = of_dims(2, 1),
  mm = of_dims(2, 2),
  bmm = of_dims(3, 3),
  matmul = product,
  addmm = added(of_dims(2, 2)),
  baddbmm = added(of_dims(3, 3)),
  _scaled_matmul = added(product),
  linear = function(call, input, weight, bias)
    if weight.ndim <= 2 then return product(call, input, weight:t(), bias) end
  end,
}
