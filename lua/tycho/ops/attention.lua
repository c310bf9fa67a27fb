-- Scaled dot-product attention: its checks, and the choice between the fused kernel and the whole matrix of weights.
local attend = require "tycho.ops.attend"
local builtin = require "tycho.ops.builtin"
local errors = require "tycho.errors"
local reduced = require "tycho.ops.reduced"
local shapes = require "tycho.ops.shapes"
local op, ops, widened = builtin.op, builtin.ops, reduced.widened
local dtypes = require("tycho.core").dtypes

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

---Raises unless each head of the keys or the values can serve a group of the query's heads.
---@param argument string
---@param x tycho.Tensor
---@param heads integer
local function check_heads(argument, x, heads)
  local own = x:size(-3)
  if own == heads or own > 0 and heads % own == 0 then return end
  errors.raise("argument %s: expected a number of heads that divides the query's %d, got %d", argument, heads, own)
end

---Splits the heads of `x` into `groups`, a view if it has one head for all, for each group or for each of the query's.
---Otherwise each is repeated.
---@param x tycho.Tensor
---@param groups integer
---@param heads integer of the query
---@return tycho.Tensor
local function in_groups(x, groups, heads)
  local own = x.ndim > 2 and x:size(-3) or 1
  if own == 1 or own == groups then return x.ndim > 2 and x:unsqueeze(-3) or x end
  if own ~= heads then x = x:repeat_interleave(heads // own, -3) end
  return x:unflatten(-3, { groups, heads // groups })
end

---Raises unless the batches of the three broadcast, and the mask broadcasts to the scores.
---@param query tycho.Tensor
---@param key tycho.Tensor
---@param value tycho.Tensor
---@param mask tycho.Tensor?
---@param grouped boolean whether the heads have been checked already
local function check_batches(query, key, value, mask, grouped)
  local of_keys, of_values = shapes.batch(key, 2), shapes.batch(value, 2)
  if grouped then of_keys[#of_keys], of_values[#of_values] = 1, 1 end
  local scores = shapes.broadcast(shapes.batch(query, 2), of_keys)
  if not (scores and shapes.broadcast(scores, of_values)) then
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

---Whether PyTorch takes its fused kernel, whose result is laid out as the query is. Any other is contiguous, and a
---`view` that follows may count on either.
---@param query tycho.Tensor
---@param key tycho.Tensor
---@param value tycho.Tensor
---@param mask tycho.Tensor?
---@return boolean
local function follows_query(query, key, value, mask)
  local ndim = query.ndim
  if ndim ~= 3 and ndim ~= 4 or key.ndim ~= ndim or key.shape ~= value.shape then return false end
  if key:size(-3) > query:size(-3) or ndim == 4 and #key ~= #query then return false end
  if query:stride(-1) ~= 1 or key:stride(-1) ~= 1 or value:stride(-1) ~= 1 then return false end
  return not mask or (mask.ndim == 2 or mask.ndim == ndim) and not mask.requires_grad
end

-- Attention without the checks, which can also give its weights.
op("_attention(Tensor query, Tensor key, Tensor value, Tensor? attn_mask, float dropout_p, bool is_causal, "
  .. "float? scale, bool need_weights) -> (Tensor output, Tensor? weights)") {
  composite = function(query, key, value, attn_mask, dropout_p, is_causal, scale, need_weights)
    local dtype, features = query.dtype, query:size(-1)
    scale = scale or (1 / math.sqrt(math.max(features, 1)))
    if dropout_p == 0 and not need_weights and features > 0 and query.device == "cpu" and key.dtype == dtype
      and value.dtype == dtype then
      return ops._attend({ query, key, value }, attn_mask, is_causal, scale), nil
    end
    local weights, blind = attend.weights(widened(query), widened(key), attn_mask, is_causal, scale)
    weights = ops.dropout(weights, dropout_p)
    local output = attend.blinded(weights:matmul(widened(value)), blind)
    return output:to(dtype), need_weights and attend.blinded(weights, blind):to(dtype) or nil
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
    local heads = enable_gqa and query:size(-3)
    local grouped = heads and (key:size(-3) ~= heads or value:size(-3) ~= heads)
    if grouped then
      check_heads("2 'key'", key, heads)
      check_heads("3 'value'", value, heads)
    end
    check_batches(query, key, value, attn_mask, grouped)
    local follows = follows_query(query, key, value, attn_mask)
    if grouped then
      local groups = math.max(key:size(-3), 1)
      local function split(x) return x and in_groups(x, groups, heads) end
      query, key, value, attn_mask = split(query), split(key), split(value), split(attn_mask)
    end
    local output = ops._attention(query, key, value, attn_mask, dropout_p, is_causal, scale, false)
    if grouped then output = output:flatten(-4, -3) end
    return follows and output or output:contiguous()
  end,
  expose = "functional",
}
