-- nn.MultiheadAttention
local Linear = require("tycho.nn.layers.weighted").Linear
local Parameter = require("tycho.nn.parameter").new
local dtypes = require("tycho.core").dtypes
local errors = require "tycho.errors"
local initializers = require "tycho.nn.initializers"
local layer = require "tycho.nn.layer"
local ops = require("tycho.ops").ops
local shapes = require "tycho.ops.shapes"
local signature = require "tycho.signature"

local NAME = "MultiheadAttention"

local function setup(self, options)
  self.kdim, self.vdim = self.kdim or self.embed_dim, self.vdim or self.embed_dim
  layer.check_least(NAME, self, 1, "embed_dim", "num_heads", "kdim", "vdim")
  layer.check_probability(NAME, self, "dropout")
  local width, factory = self.embed_dim, { device = options.device, dtype = options.dtype }
  if width % self.num_heads ~= 0 then
    errors.raise("%s: 'num_heads': expected a divisor of 'embed_dim', %d, got %d", NAME, width, self.num_heads)
  end
  self.head_dim = width // self.num_heads
  local function allocate(name, wanted, shape)
    self:register_parameter(name, wanted and Parameter(ops.empty(shape, factory)))
  end
  local packed = self.kdim == width and self.vdim == width
  allocate("in_proj_weight", packed, { 3 * width, width })
  allocate("q_proj_weight", not packed, { width, width })
  allocate("k_proj_weight", not packed, { width, self.kdim })
  allocate("v_proj_weight", not packed, { width, self.vdim })
  allocate("in_proj_bias", options.bias, { 3 * width })
  allocate("bias_k", self.add_bias_kv, { 1, 1, width })
  allocate("bias_v", self.add_bias_kv, { 1, 1, width })
  self.bias = options.bias
  self.out_proj = Linear(width, width, options.bias, factory)
end

local function reset_parameters(self)
  for _, weight in ipairs { self.in_proj_weight or self.q_proj_weight, self.k_proj_weight, self.v_proj_weight } do
    initializers.xavier_uniform_(weight)
  end
  for _, bias in ipairs { self.in_proj_bias, self.out_proj.bias } do initializers.zeros_(bias) end
  for _, bias in ipairs { self.bias_k, self.bias_v } do initializers.xavier_normal_(bias) end
end

---@param attention tycho.nn.Module
---@param query tycho.Tensor
---@param key tycho.Tensor
---@param value tycho.Tensor
local function check_inputs(attention, query, key, value)
  local ndim = query.ndim
  if ndim ~= 2 and ndim ~= 3 then
    errors.raise("%s: argument 1 'query': expected 2 or 3 dims, got shape %s", NAME, query.shape)
  end
  local shape, along = shapes.copy(query.shape), ndim == 3 and attention.batch_first and 2 or 1
  local function check(argument, x, features)
    shape[ndim] = features
    if x.shape == shape then return end
    errors.raise("%s: argument %s: expected shape %s, got %s", NAME, argument, shapes.text(shape), x.shape)
  end
  check("1 'query'", query, attention.embed_dim)
  if key.ndim == ndim then shape[along] = key:size(along) end
  check("2 'key'", key, attention.kdim)
  check("3 'value'", value, attention.vdim)
end

---The projected queries, keys and values, each as batch x heads x positions x features.
---@param attention tycho.nn.Module
---@param inputs tycho.Tensor[]
---@return tycho.Tensor ...
local function project(attention, inputs)
  local packed, bias, projected = attention.in_proj_weight, attention.in_proj_bias, {}
  if packed and inputs[1] == inputs[2] and inputs[2] == inputs[3] then
    projected = ops.linear(inputs[1], packed, bias):chunk(3, -1)
  else
    local weights = packed and packed:chunk(3)
      or { attention.q_proj_weight, attention.k_proj_weight, attention.v_proj_weight }
    for i, part in ipairs(bias and bias:chunk(3) or { false, false, false }) do
      projected[i] = ops.linear(inputs[i], weights[i], part)
    end
  end
  for i, x in ipairs(projected) do
    local batch = x.ndim == 2 and x:unsqueeze(1) or attention.batch_first and x or x:transpose(1, 2)
    projected[i] = batch:unflatten(3, { attention.num_heads, attention.head_dim }):transpose(2, 3)
  end
  return table.unpack(projected)
end

---What a mask adds to the scores: a bool one hides where it is true.
---@param argument string
---@param mask tycho.Tensor
---@param like tycho.Tensor
---@param shape integer[] that it must have,
---@param other integer[]? or else this one
---@return tycho.Tensor
local function additive(argument, mask, like, shape, other)
  if mask.shape ~= shape and mask.shape ~= other then
    errors.raise("%s: argument %s: expected shape %s%s, got %s", NAME, argument, shapes.text(shape),
      other and " or " .. shapes.text(other) or "", mask.shape)
  end
  if mask:is_floating_point() then return mask end
  if mask.dtype ~= dtypes.bool then
    errors.raise("%s: argument %s: expected bool or a floating-point dtype, got %s", NAME, argument, mask.dtype)
  end
  return ops.where(mask, -math.huge, like:new_zeros {})
end

---Both masks as one that broadcasts to the scores.
---@param queries tycho.Tensor as `project` gives them
---@param keys tycho.Tensor
---@param batched boolean
---@param padding tycho.Tensor?
---@param mask tycho.Tensor?
---@return tycho.Tensor?
local function merge_masks(queries, keys, batched, padding, mask)
  local batch, heads, targets, sources = queries:size(1), queries:size(2), queries:size(3), keys:size(3)
  if mask then
    mask = additive("6 'attn_mask'", mask, queries, { targets, sources }, { batch * heads, targets, sources })
    if mask.ndim == 3 then mask = mask:unflatten(1, { batch, heads }) end
  end
  if not padding then return mask end
  padding = additive("4 'key_padding_mask'", padding, queries, batched and { batch, sources } or { sources })
  padding = padding:reshape { batch, 1, 1, sources }
  return mask and mask + padding or padding
end

---Adds one more position, which no mask hides, to the keys and the values of every sample.
---@param keys tycho.Tensor
---@param values tycho.Tensor
---@param mask tycho.Tensor?
---@param key tycho.Tensor with `embed_dim` elements
---@param value tycho.Tensor
---@return tycho.Tensor keys
---@return tycho.Tensor values
---@return tycho.Tensor? mask
local function append(keys, values, mask, key, value)
  local function joined(all, one)
    return ops.cat({ all, one:reshape { all:size(2), 1, -1 }:expand { #all, -1, -1, -1 } }, 3)
  end
  local column = mask and shapes.copy(mask.shape) or {}
  column[#column] = 1
  return joined(keys, key), joined(values, value), mask and ops.cat({ mask, mask:new_zeros(column) }, -1)
end

local read = signature(NAME, "query: Tensor, key: Tensor, value: Tensor, key_padding_mask?: Tensor, "
  .. "need_weights?: boolean, attn_mask?: Tensor, average_attn_weights?: boolean, is_causal?: boolean")

local function forward(self, ...)
  local query, key, value, padding, need_weights, attn_mask, average, is_causal = read(...)
  check_inputs(self, query, key, value)
  if is_causal and not attn_mask then
    errors.raise("%s: 'is_causal' only says that 'attn_mask' is causal: give the mask too", NAME)
  end
  local batched = query.ndim == 3
  local queries, keys, values = project(self, { query, key, value })
  local mask = merge_masks(queries, keys, batched, padding, attn_mask)
  if self.bias_k then keys, values, mask = append(keys, values, mask, self.bias_k, self.bias_v) end
  if self.add_zero_attn then
    local zeros = keys:new_zeros(self.embed_dim)
    keys, values, mask = append(keys, values, mask, zeros, zeros)
  end
  local dropout = self.training and self.dropout or 0
  local heads, weights = ops._attention(queries, keys, values, mask, dropout, false, nil, need_weights ~= false)
  heads = heads:transpose(2, 3)
  heads = not batched and heads[1] or self.batch_first and heads or heads:transpose(1, 2)
  if weights and average ~= false then weights = weights:mean(2) end
  return self.out_proj(heads:flatten(-2)), weights and (batched and weights or weights[1])
end

return {
  [NAME] = layer.define(NAME, {
    arguments = "embed_dim: integer, num_heads: integer, dropout?: number, bias?: boolean, add_bias_kv?: boolean, "
      .. "add_zero_attn?: boolean, kdim?: integer, vdim?: integer, batch_first?: boolean, device?: string, "
      .. "dtype?: dtype",
    defaults = { dropout = 0.0, bias = true, add_bias_kv = false, add_zero_attn = false, batch_first = false },
    setup = setup,
    reset_parameters = reset_parameters,
    forward = forward,
  }),
}
