-- The layers of a transformer, and stacks of them.
local Dropout = require("tycho.nn.layers.simple").Dropout
local F = require "tycho.nn.functional"
local LayerNorm = require("tycho.nn.layers.norm").LayerNorm
local Linear = require("tycho.nn.layers.weighted").Linear
local Module = require "tycho.nn.module"
local ModuleList = require("tycho.nn.containers").ModuleList
local MultiheadAttention = require("tycho.nn.layers.attention").MultiheadAttention
local class = require "tycho.class"
local errors = require "tycho.errors"
local layer = require "tycho.nn.layer"
local signature = require "tycho.signature"

local ACTIVATIONS = { relu = F.relu, gelu = F.gelu }

local layers = {}

---Declares a layer made of residual blocks: one for each attention, and then the feed-forward network.
---@param name string
---@param attentions string[] their fields
---@return table
local function define_layer(name, attentions)
  local Layer = Module:extend(name)
  local read = signature(name, "d_model: integer, nhead: integer, dim_feedforward?: integer, dropout?: number, "
    .. "activation?: string|function, layer_norm_eps?: number, batch_first?: boolean, norm_first?: boolean, "
    .. "bias?: boolean, device?: string, dtype?: dtype")

  function Layer:init(...)
    local width, heads, hidden, dropout, activation, eps, batch_first, norm_first, bias, device, dtype = read(...)
    hidden, dropout, activation = hidden or 2048, dropout or 0.1, activation or "relu"
    if type(activation) == "string" and not ACTIVATIONS[activation] then
      errors.raise([[%s: argument 5 'activation': expected "relu", "gelu" or a function, got %q]], name, activation)
    end
    local options = { bias = bias, device = device, dtype = dtype }
    for _, field in ipairs(attentions) do
      self[field] = MultiheadAttention(width, heads, dropout, bias, false, false, nil, nil, batch_first, device, dtype)
    end
    self.linear1 = Linear(width, hidden, options)
    self.dropout = Dropout(dropout)
    self.linear2 = Linear(hidden, width, options)
    self.norm_first = norm_first or false
    for block = 1, #attentions + 1 do self["norm" .. block] = LayerNorm(width, eps, options) end
    for block = 1, #attentions + 1 do self["dropout" .. block] = Dropout(dropout) end
    self.activation = ACTIVATIONS[activation] or activation
  end

  layers[name] = Layer
  return Layer
end

---Adds `branch(x, ...)` to `x`, with the norm and the dropout of that block.
---@param owner tycho.nn.Module
---@param block integer
---@param branch fun(x: tycho.Tensor, ...: any): tycho.Tensor
---@param x tycho.Tensor
---@param ... any
---@return tycho.Tensor
local function residual(owner, block, branch, x, ...)
  local norm, dropout = owner["norm" .. block], owner["dropout" .. block]
  if owner.norm_first then return x + dropout(branch(norm(x), ...)) end
  return norm(x + dropout(branch(x, ...)))
end

---@param x tycho.Tensor
---@param attention tycho.nn.Module
---@param memory tycho.Tensor? the keys and the values, if they are not `x`
---@param mask tycho.Tensor?
---@param padding tycho.Tensor?
---@param is_causal boolean?
---@return tycho.Tensor
local function attend(x, attention, memory, mask, padding, is_causal)
  return (attention(x, memory or x, memory or x, padding, false, mask, nil, is_causal))
end

---@param x tycho.Tensor
---@param owner tycho.nn.Module
---@return tycho.Tensor
local function feed_forward(x, owner) return owner.linear2(owner.dropout(owner.activation(owner.linear1(x)))) end

local ENCODING = "src: Tensor, %s?: Tensor, src_key_padding_mask?: Tensor, is_causal?: boolean"
local DECODING = "tgt: Tensor, memory: Tensor, tgt_mask?: Tensor, memory_mask?: Tensor, tgt_key_padding_mask?: Tensor, "
  .. "memory_key_padding_mask?: Tensor, tgt_is_causal?: boolean, memory_is_causal?: boolean"

local EncoderLayer = define_layer("TransformerEncoderLayer", { "self_attn" })
local read_source = signature("TransformerEncoderLayer", ENCODING:format "src_mask")

function EncoderLayer:forward(...)
  local x, mask, padding, is_causal = read_source(...)
  x = residual(self, 1, attend, x, self.self_attn, nil, mask, padding, is_causal)
  return residual(self, 2, feed_forward, x, self)
end

local DecoderLayer = define_layer("TransformerDecoderLayer", { "self_attn", "multihead_attn" })
local read_target = signature("TransformerDecoderLayer", DECODING)

function DecoderLayer:forward(...)
  local x, memory, mask, memory_mask, padding, memory_padding, is_causal, memory_is_causal = read_target(...)
  x = residual(self, 1, attend, x, self.self_attn, nil, mask, padding, is_causal)
  x = residual(self, 2, attend, x, self.multihead_attn, memory, memory_mask, memory_padding, memory_is_causal)
  return residual(self, 3, feed_forward, x, self)
end

---Declares a stack of copies of one layer, which all get the arguments of its forward.
---@param name string
---@param arguments string of its constructor: the layer, their number and the norm come first
---@param inputs string of its forward
local function define_stack(name, arguments, inputs)
  local Stack, read, read_inputs = Module:extend(name), signature(name, arguments), signature(name, inputs)

  function Stack:init(...)
    local original, count, norm = read(...)
    if not class.instances(Module)[original] then
      errors.raise("%s: argument 1 '%s': expected a module, got %s", name, arguments:match "[%w_]+",
        class.describe(original))
    end
    if count < 1 then errors.raise("%s: argument 2 'num_layers': expected at least 1, got %d", name, count) end
    errors.check_room(name, "num_layers", count, layer.LEAST_BYTES)
    self.layers = ModuleList()
    for _ = 1, count do self.layers:append(original:clone()) end
    self.num_layers, self.norm = count, norm
  end

  function Stack:forward(...)
    local given = table.pack(read_inputs(...))
    for i = 1, #self.layers do given[1] = self.layers[i](table.unpack(given, 1, given.n)) end
    return self.norm and self.norm(given[1]) or given[1]
  end

  layers[name] = Stack
end

define_stack("TransformerEncoder",
  "encoder_layer: any, num_layers: integer, norm?: function, enable_nested_tensor?: boolean, mask_check?: boolean",
  ENCODING:format "mask")

define_stack("TransformerDecoder", "decoder_layer: any, num_layers: integer, norm?: function", DECODING)

return layers
