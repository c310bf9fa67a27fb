-- The fused layers. The examples become more heads of attention, and more samples of an LSTM whose weight they share.
local recurrent = require "tycho.ops.recurrent"

---Each of the tensors with the examples in front, and with as many dims as the others.
---@param call tycho.BatchedCall
---@param operands tycho.Tensor[]
---@return tycho.Tensor[]? aligned nil for what is no matrix
---@return integer ndim of an example
local function heads_of(call, operands)
  local aligned, ndim = {}, 0
  for _, x in ipairs(operands) do
    if x.ndim < 2 then return nil, ndim end
    ndim = math.max(ndim, x.ndim)
  end
  for i, x in ipairs(operands) do aligned[i] = i == 1 and call:each(x, ndim) or call:aligned(x, ndim) end
  return aligned, ndim
end

---@type tycho.BatchingRule
local function attend(call, operands, mask, is_causal, scale, grad)
  local aligned, ndim = heads_of(call, operands)
  if not aligned or mask and mask.ndim > ndim then return end
  mask = mask and call:aligned(mask, ndim)
  if grad then return call:run(aligned, mask, is_causal, scale, call:each(grad)) end
  return call:run(aligned, mask, is_causal, scale)
end

local WEIGHT = 4 -- among the operands of an LSTM

---@param in_ops fun(operands: tycho.Tensor[]): tycho.Tensor ... serves where each example has a weight of its own
---@return tycho.BatchingRule
local function lstm(in_ops)
  return function(call, operands)
    if call:is_batched(operands[WEIGHT]) then return in_ops(operands) end
    local joined, batch = {}, operands[1]:size(2)
    for i, x in ipairs(operands) do
      if i ~= WEIGHT and x:size(-2) ~= batch then return end
      joined[i] = i == WEIGHT and x or call:each(x):movedim(1, -3):flatten(-3, -2)
    end
    local results = { call:run(joined) }
    for i, x in ipairs(results) do results[i] = x:unflatten(-2, { call.size, batch }):movedim(-3, 1):contiguous() end
    return table.unpack(results)
  end
end

return {
  ["_attend _attend_backward"] = attend,
  _lstm = lstm(recurrent.run_steps),
  _lstm_backward = lstm(recurrent.differentiate_steps),
}
