-- GPT-2, with the names and the layout of its published weights.
local files = require "lib.files"
local hub = require "lib.hub"
local raise = require("lib.command").raise
local Tokenizer = require "lib.tokenizer"
local tycho = require "tycho"
local nn, F = tycho.nn, tycho.nn.functional

-- A linear layer whose weight has a row for each input.
local Projection = nn.Module:extend "Projection"

function Projection:init(inputs, outputs)
  self.weight = nn.Parameter(tycho.zeros(inputs, outputs))
  self.bias = nn.Parameter(tycho.zeros(outputs))
end

function Projection:forward(x) return F.linear(x, self.weight.T, self.bias) end

local Attention = nn.Module:extend "Attention"

function Attention:init(config)
  self.c_attn = Projection(config.n_embd, 3 * config.n_embd)
  self.c_proj = Projection(config.n_embd, config.n_embd)
  self.heads, self.dropout, self.context = config.n_head, config.attn_pdrop, config.n_positions
end

---Adds the keys and values of new tokens to those in the cache, and returns all of them.
function Attention:remember(cache, new)
  local shape = new.shape -- keys and values, batch, heads, tokens, features
  cache[self] = cache[self] or new:new_empty(2, shape[2], shape[3], self.context, shape[5])
  cache[self]:narrow(4, cache.length + 1, shape[4]):copy_(new)
  return cache[self]:narrow(4, 1, cache.length + shape[4])
end

function Attention:forward(x, cache)
  local parts = self.c_attn(x):unflatten(3, { 3, self.heads, -1 }):permute(3, 1, 4, 2, 5)
  local queries, keys, values = table.unpack(parts:unbind())
  if cache then keys, values = table.unpack(self:remember(cache, parts:narrow(1, 2, 2)):unbind()) end
  local new, all = queries:size(3), keys:size(3)
  local mixed = F.scaled_dot_product_attention(queries, keys, values, {
    is_causal = new == all,
    attn_mask = new > 1 and new < all and x:new_ones(new, all):tril(all - new):bool(),
    dropout_p = self.training and self.dropout or 0,
  })
  return self.c_proj(mixed:transpose(2, 3):flatten(3))
end

local Block = nn.Module:extend "Block"

function Block:init(config)
  local width, inner = config.n_embd, config.n_inner or 4 * config.n_embd
  self.ln_1 = nn.LayerNorm(width, config.layer_norm_epsilon)
  self.attn = Attention(config)
  self.ln_2 = nn.LayerNorm(width, config.layer_norm_epsilon)
  self.mlp = { c_fc = Projection(width, inner), c_proj = Projection(inner, width) }
  self.drop = nn.Dropout(config.resid_pdrop)
end

function Block:forward(x, cache)
  x = x + self.drop(self.attn(self.ln_1(x), cache))
  return x + self.drop(self.mlp.c_proj(F.gelu(self.mlp.c_fc(self.ln_2(x)), { approximate = "tanh" })))
end

local GPT2 = nn.Module:extend "GPT2"

function GPT2:init(config)
  self.context = config.n_positions
  self.wte = nn.Embedding(config.vocab_size, config.n_embd)
  self.wpe = nn.Embedding(config.n_positions, config.n_embd)
  self.drop = nn.Dropout(config.embd_pdrop)
  self.h = {}
  for i = 1, config.n_layer do self.h[i] = Block(config) end
  self.ln_f = nn.LayerNorm(config.n_embd, config.layer_norm_epsilon)
end

---The logits of the token after each of `ids`. With a cache, which starts as `{ length = 0 }`, the ids continue those
---of the earlier calls, and only the last of them gets logits.
---@param ids tycho.Tensor batch × tokens
---@param cache table?
---@return tycho.Tensor logits batch × tokens × vocabulary
function GPT2:forward(ids, cache)
  local past, count = cache and cache.length or 0, ids:size(2)
  local x = self.drop(self.wte(ids) + self.wpe.weight:narrow(1, past + 1, count))
  for _, block in ipairs(self.h) do x = block(x, cache) end
  if cache then cache.length, x = past + count, x:narrow(2, count, 1) end
  return F.linear(self.ln_f(x), self.wte.weight)
end

---Iterates without end over the tokens that follow `prompt`. When the context is full, its older half is forgotten.
---@param prompt integer[] at least one id; of more than the context holds, the last ones count
---@param choose fun(logits: tycho.Tensor): tycho.Tensor picks an id
---@return fun(): integer
function GPT2:generate(prompt, choose)
  local ids = table.move(prompt, 1, #prompt, 1, {})
  local cache, unread = { length = 0 }, math.min(#ids, self.context)
  return function()
    local _ <close> = tycho.no_grad()
    if cache.length + unread > self.context then cache.length, unread = 0, (self.context + 1) // 2 end
    local input = tycho.tensor({ table.move(ids, #ids - unread + 1, #ids, 1, {}) }, { device = self.wte.weight.device })
    ids[#ids + 1], unread = choose(self(input, cache):view(-1)):item(), 1
    return ids[#ids]
  end
end

-- The settings of config.json that choose another architecture, with the values of this one.
local FIXED = {
  activation_function = "gelu_new",
  scale_attn_weights = true,
  scale_attn_by_inverse_layer_idx = false,
  tie_word_embeddings = true,
}

---@param path string
---@return table
local function read_config(path)
  local config = tycho.io.read_json(path)
  if type(config) ~= "table" or config.model_type ~= "gpt2" then raise('%s: expected the model_type "gpt2"', path) end
  for name, value in pairs(FIXED) do
    if config[name] ~= nil and config[name] ~= value then
      raise("%s: expected %s to be %s, got %s", path, name, value, config[name])
    end
  end
  for _, name in ipairs { "vocab_size", "n_positions", "n_embd", "n_head", "n_layer" } do
    if math.type(config[name]) ~= "integer" or config[name] < 1 then
      raise("%s: expected a positive integer as %s, got %s", path, name, config[name])
    end
  end
  return setmetatable(config, { __index = { attn_pdrop = 0.1, resid_pdrop = 0.1, embd_pdrop = 0.1 } })
end

local gpt2 = {}

---@param source string a folder, or the name of a model
---@param device string
---@return table model in evaluation mode
---@return samples.Tokenizer tokenizer
function gpt2.load(source, device)
  local model = GPT2(read_config(hub.file(source, "config.json")))
  local tokenizer = Tokenizer.load(hub.file(source, "vocab.json"), hub.file(source, "merges.txt"))
  local state = {}
  for name, tensor in pairs(tycho.load(hub.file(source, "model.safetensors"))) do
    -- Some files also hold the causal masks, and the embedding a second time.
    if not (name:find "%.attn%.bias$" or name:find "%.attn%.masked_bias$" or name == "lm_head.weight") then
      state[name:gsub("^transformer%.", "")] = tensor
    end
  end
  model:load_state_dict(state)
  return model:to(device):eval(), tokenizer
end

---Fills a folder from which `gpt2.load`, or Python's transformers, loads the model.
---@param model table
---@param source string where it was loaded from
---@param folder string which exists
function gpt2.save(model, source, folder)
  tycho.save(model:state_dict(), folder .. "/model.safetensors")
  for _, file in ipairs { "config.json", "vocab.json", "merges.txt" } do
    files.copy(hub.file(source, file), folder .. "/" .. file)
  end
end

return gpt2
