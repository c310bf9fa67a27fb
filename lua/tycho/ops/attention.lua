-- Scaled dot-product attention: a product that also scales and adds the mask, a softmax, and another product.
local builtin = require "tycho.ops.builtin"
local errors = require "tycho.errors"
local reduced = require "tycho.ops.reduced"
local shapes = require "tycho.ops.shapes"
local op, ops, widened = builtin.op, builtin.ops, reduced.widened
local dtypes = require("tycho.core").dtypes

-- beta * addend + alpha * matmul(first, second), for matrices: a baddbmm whose batches broadcast.
op "_scaled_matmul(Tensor? addend, Tensor first, Tensor second, float beta, float alpha) -> Tensor" {
  backward = {
    addend = function(grad, beta) return beta == 1 and grad or grad * beta end,
    first = function(grad, second, alpha) return ops._scaled_matmul(nil, grad, second.mT, 0, alpha) end,
    -- Transposed, as the keys come, so that their gradient is contiguous.
    second = function(grad, first, alpha) return ops._scaled_matmul(nil, grad.mT, first, 0, alpha).mT end,
  },
}

---@param query tycho.Tensor
---@param key tycho.Tensor
---@param value tycho.Tensor
---@param least integer dims
local function check_operands(query, key, value, least)
  local dtype = query.dtype
  if not dtype.is_floating_point then
    errors.raise("argument 1 'query': expected a floating-point dtype, got %s", dtype)
  end
  for position, operand in ipairs { query, key, value } do
    if operand.ndim < least or operand.dtype ~= dtype then
      errors.raise("argument %d '%s': expected at least %d dims and dtype %s, got shape %s and dtype %s", position,
        (select(position, "query", "key", "value")), least, dtype, operand.shape, operand.dtype)
    end
  end
  if key:size(-1) ~= query:size(-1) then
    errors.raise("argument 2 'key': expected %d features, as the query has, got shape %s", query:size(-1), key.shape)
  end
  if value:size(-2) ~= key:size(-2) then
    errors.raise("argument 3 'value': expected %d rows, one for each key, got shape %s", key:size(-2), value.shape)
  end
end

---Repeats each head of the keys or the values for its group of the query's heads.
---@param argument string
---@param x tycho.Tensor
---@param heads integer
---@return tycho.Tensor
local function with_heads(argument, x, heads)
  local own = x:size(-3)
  if own == heads or own == 1 then return x end
  if own == 0 or heads % own ~= 0 then
    errors.raise("argument %s: expected a number of heads that divides the query's %d, got %d", argument, heads, own)
  end
  local shape = shapes.copy(x.shape)
  table.insert(shape, #shape - 1, heads // own)
  return x:unsqueeze(-3):expand(shape):flatten(-4, -3)
end

---Raises unless the batches of the three broadcast, and the mask broadcasts to the scores.
---@param query tycho.Tensor
---@param key tycho.Tensor
---@param value tycho.Tensor
---@param mask tycho.Tensor?
local function check_batches(query, key, value, mask)
  local scores = shapes.broadcast(shapes.batch(query, 2), shapes.batch(key, 2))
  if not (scores and shapes.broadcast(scores, shapes.batch(value, 2))) then
    errors.raise("expected a query, a key and a value whose batches broadcast, got shapes %s, %s and %s", query.shape,
      key.shape, value.shape)
  end
  if not mask then return end
  if mask.dtype ~= dtypes.bool and mask.dtype ~= dtypes.float32 and mask.dtype ~= query.dtype then
    errors.raise("argument 4 'attn_mask': expected bool, float32 or the query's dtype, got %s", mask.dtype)
  end
  ---@cast scores integer[]
  table.move({ query:size(-2), key:size(-2) }, 1, 2, #scores + 1, scores)
  local both = shapes.broadcast(scores, mask.shape)
  if not both or shapes.text(both) ~= shapes.text(scores) then
    errors.raise("argument 4 'attn_mask': expected a shape that broadcasts to %s, got %s", shapes.text(scores),
      mask.shape)
  end
end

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

-- Attention without the checks, which can also give its weights.
op("_attention(Tensor query, Tensor key, Tensor value, Tensor? attn_mask, float dropout_p, bool is_causal, "
  .. "float? scale, bool need_weights) -> (Tensor output, Tensor? weights)") {
  composite = function(query, key, value, attn_mask, dropout_p, is_causal, scale, need_weights)
    local dtype, addend, blind = query.dtype, nil, nil
    query, key, value = widened(query), widened(key), widened(value)
    if attn_mask then
      addend, blind = addend_of(attn_mask, query)
    elseif is_causal then
      addend = query:new_full({ query:size(-2), key:size(-2) }, -math.huge):triu(1)
    end
    scale = scale or (1 / math.sqrt(math.max(query:size(-1), 1)))
    local weights = ops.dropout(ops._scaled_matmul(addend, query, key.mT, 1, scale):softmax(-1), dropout_p)
    local output = weights:matmul(value)
    if blind then output = output:masked_fill(blind, 0) end
    return output:to(dtype), need_weights and (blind and weights:masked_fill(blind, 0) or weights):to(dtype) or nil
  end,
}

op("scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, Tensor? attn_mask=None, float dropout_p=0.0, "
  .. "bool is_causal=False, *, float? scale=None, bool enable_gqa=False) -> Tensor") {
  composite = function(query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa)
    check_operands(query, key, value, enable_gqa and 3 or 2)
    if not (dropout_p >= 0 and dropout_p <= 1) then
      errors.raise("argument 5 'dropout_p': expected a probability from 0 to 1, got %s", dropout_p)
    end
    if attn_mask and is_causal then errors.raise("expected an 'attn_mask' or 'is_causal', got both") end
    if enable_gqa then
      key, value = with_heads("2 'key'", key, query:size(-3)), with_heads("3 'value'", value, query:size(-3))
    end
    check_batches(query, key, value, attn_mask)
    return (ops._attention(query, key, value, attn_mask, dropout_p, is_causal, scale, false))
  end,
  expose = "functional",
}
