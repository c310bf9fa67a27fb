-- The private ops of which attention is made. `_attend` never holds all the weights, nor does its gradient; derivatives
-- beyond that, and by the mask, are made of the whole matrix.
local builtin = require "tycho.ops.builtin"
local reduced = require "tycho.ops.reduced"
local op, ops, widened = builtin.op, builtin.ops, reduced.widened
local dtypes = require("tycho.core").dtypes

local attend = {}

-- beta * addend + alpha * matmul(first, second), for matrices: a baddbmm whose batches broadcast.
op "_scaled_matmul(Tensor? addend, Tensor first, Tensor second, float beta, float alpha) -> Tensor" {
  backward = {
    addend = function(grad, beta) return beta == 1 and grad or grad * beta end,
    first = function(grad, second, alpha) return ops._scaled_matmul(nil, grad, second.mT, 0, alpha) end,
    -- Transposed, as the keys come, so that their gradient is contiguous.
    second = function(grad, first, alpha) return ops._scaled_matmul(nil, grad.mT, first, 0, alpha).mT end,
  },
}

---What a mask adds to the scores, and which queries may see no key. Their rows get 0, which keeps the softmax finite.
---@param mask tycho.Tensor
---@param query tycho.Tensor
---@return tycho.Tensor addend
---@return tycho.Tensor blind
local function addend_of(mask, query)
  if mask.dtype == dtypes.bool then
    local blind = mask:any(-1, true):logical_not()
    return ops.where(mask | blind, query:new_zeros {}, -math.huge), blind
  end
  local blind = mask:eq(-math.huge):all(-1, true)
  return ops.where(blind, 0, mask:to(query.dtype)), blind
end

---All the weights, by a product that also scales and adds the mask, and a softmax.
---@param query tycho.Tensor
---@param key tycho.Tensor
---@param mask tycho.Tensor?
---@param is_causal boolean
---@param scale number
---@return tycho.Tensor weights
---@return tycho.Tensor? blind the queries whose rows are yet to be made 0
function attend.weights(query, key, mask, is_causal, scale)
  local addend, blind
  if mask then
    addend, blind = addend_of(mask, query)
  elseif is_causal then
    addend = query:new_full({ query:size(-2), key:size(-2) }, -math.huge):triu(1)
  end
  return ops._scaled_matmul(addend, query, key.mT, 1, scale):softmax(-1), blind
end

---@param x tycho.Tensor with a row for each query
---@param blind tycho.Tensor?
---@return tycho.Tensor
function attend.blinded(x, blind) return blind and x:masked_fill(blind, 0) or x end

---A call of `_attend` in whole matrices, of 32 bits at least.
---@class tycho.Attended
---@field query tycho.Tensor
---@field key tycho.Tensor
---@field value tycho.Tensor
---@field weights tycho.Tensor
---@field scale number

---@param operands tycho.Tensor[]
---@param mask tycho.Tensor?
---@param is_causal boolean
---@param scale number
---@return tycho.Attended
local function attended(operands, mask, is_causal, scale)
  local query, key, value = widened(operands[1]), widened(operands[2]), widened(operands[3])
  local weights = attend.blinded(attend.weights(query, key, mask, is_causal, scale))
  return { query = query, key = key, value = value, weights = weights, scale = scale }
end

---Applies the Jacobian of the weights by the scores, which is symmetric.
---@param a tycho.Attended
---@param x tycho.Tensor
---@return tycho.Tensor
local function jacobian(a, x) return a.weights * (x - (a.weights * x):sum(-1, true)) end

---How the scores move with the query and the key.
---@param a tycho.Attended
---@param of_query tycho.Tensor
---@param of_key tycho.Tensor
---@return tycho.Tensor
local function moved_scores(a, of_query, of_key)
  return (widened(of_query):matmul(a.key.mT) + a.query:matmul(widened(of_key).mT)) * a.scale
end

---The gradient of the scores, in a pass through `_attend_backward`.
---@param a tycho.Attended
---@param grad tycho.Tensor that op's argument
---@param moved tycho.Tensor from `moved_scores`
---@param of_value tycho.Tensor
---@return tycho.Tensor
local function bend(a, grad, moved, of_value)
  local slope = grad:matmul(a.value.mT)
  local centred = slope - (a.weights * slope):sum(-1, true)
  return jacobian(a, grad:matmul(widened(of_value).mT) + moved * centred - slope * (a.weights * moved):sum(-1, true))
end

---The gradients of the query and the key, from that of the scores.
---@param a tycho.Attended
---@param of_scores tycho.Tensor
---@param query tycho.Tensor
---@param key tycho.Tensor
---@return tycho.Tensor
---@return tycho.Tensor
local function from_scores(a, of_scores, query, key)
  return of_scores:matmul(widened(key)) * a.scale, of_scores.mT:matmul(widened(query)) * a.scale
end

local PARAMETERS = "Tensor[] operands, Tensor? mask, bool is_causal, float scale"

-- The operands are the query, the key and the value, whose batches broadcast. A mask overrides `is_causal`.
op("_attend(" .. PARAMETERS .. ") -> Tensor") {
  backward = {
    operands = function(grad, operands, mask, is_causal, scale)
      return { ops._attend_backward(operands, mask, is_causal, scale, grad) }
    end,
    mask = function(grad, operands, mask, is_causal, scale)
      local a = attended(operands, mask, is_causal, scale)
      return jacobian(a, widened(grad):matmul(a.value.mT))
    end,
  },
  cuda = function(operands, mask, is_causal, scale)
    local a = attended(operands, mask, is_causal, scale)
    return a.weights:matmul(a.value):to(operands[1].dtype)
  end,
}

-- Each result has the batch of the output.
op("_attend_backward(" .. PARAMETERS .. ", Tensor grad_output) -> (Tensor of_query, Tensor of_key, Tensor of_value)") {
  backward = {
    operands = function(grad_of_query, grad_of_key, grad_of_value, operands, mask, is_causal, scale, grad_output)
      local a, grad = attended(operands, mask, is_causal, scale), widened(grad_output)
      local moved = moved_scores(a, grad_of_query, grad_of_key)
      local query, key = from_scores(a, bend(a, grad, moved, grad_of_value), a.query, a.key)
      local more_query, more_key = from_scores(a, jacobian(a, grad:matmul(a.value.mT)), grad_of_query, grad_of_key)
      return { query + more_query, key + more_key, jacobian(a, moved).mT:matmul(grad) }
    end,
    mask = function(grad_of_query, grad_of_key, grad_of_value, operands, mask, is_causal, scale, grad_output)
      local a = attended(operands, mask, is_causal, scale)
      return bend(a, widened(grad_output), moved_scores(a, grad_of_query, grad_of_key), grad_of_value)
    end,
    grad_output = function(grad_of_query, grad_of_key, grad_of_value, operands, mask, is_causal, scale)
      local a = attended(operands, mask, is_causal, scale)
      local moved = jacobian(a, moved_scores(a, grad_of_query, grad_of_key))
      return moved:matmul(a.value) + a.weights:matmul(widened(grad_of_value))
    end,
  },
  cuda = function(operands, mask, is_causal, scale, grad_output)
    local a, grad, dtype = attended(operands, mask, is_causal, scale), widened(grad_output), operands[1].dtype
    local query, key = from_scores(a, jacobian(a, grad:matmul(a.value.mT)), a.query, a.key)
    return query:to(dtype), key:to(dtype), a.weights.mT:matmul(grad):to(dtype)
  end,
}

return attend
