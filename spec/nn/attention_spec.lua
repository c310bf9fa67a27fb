local tycho = require "tycho"
local check = require "spec.support.check"
local refuses = require "spec.support.refuses"
local nn, F = tycho.nn, tycho.nn.functional

local function close(expected, got) check.near(expected:tolist(), got, 1e-5) end

local function names(module)
  local found = {}
  for name in module:named_parameters() do found[#found + 1] = name end
  return table.concat(found, " ")
end

local function causal(size) return tycho.ones(size, size):triu(1):bool() end

describe("MultiheadAttention", function()
  local attention, x, memory

  before_each(function()
    tycho.manual_seed(1)
    attention, x, memory = nn.MultiheadAttention(4, 2), tycho.randn(3, 2, 4), tycho.randn(5, 2, 4)
    nn.init.normal_(attention.in_proj_bias)
  end)

  it("has PyTorch's parameters", function()
    assert.equal("in_proj_weight in_proj_bias out_proj.weight out_proj.bias", names(attention))
    assert.equal("q_proj_weight k_proj_weight v_proj_weight bias_k bias_v out_proj.weight",
      names(nn.MultiheadAttention(4, 2, { kdim = 3, add_bias_kv = true, bias = false })))
  end)

  it("attends with each head's own features", function()
    for _, source in ipairs { x, memory } do
      local function head(input, first)
        return F.linear(input:select(2, 2), attention.in_proj_weight, attention.in_proj_bias):narrow(2, first, 2)
      end
      local heads, weights = {}, {}
      for i, first in ipairs { 1, 3 } do
        weights[i] = (head(x, first):mm(head(source, first + 4):t()) / math.sqrt(2)):softmax(2)
        heads[i] = weights[i]:mm(head(source, first + 8))
      end
      local output, average = attention(x, source, source)
      close(attention.out_proj(tycho.cat(heads, 2)), output:select(2, 2))
      close((weights[1] + weights[2]) / 2, average[2])
    end
  end)

  it("takes the batch first, or no batch", function()
    local expected, one = attention(x, x, x), x:select(2, 1)
    close(expected:select(2, 1), (attention(one, one, one)))
    attention.batch_first, x = true, x:transpose(1, 2)
    close(expected:transpose(1, 2), (attention(x, x, x)))
  end)

  it("hides the keys where a bool mask is true", function()
    local padding, kept = tycho.arange(5):ge(2):expand(2, 5), memory:narrow(1, 1, 2)
    local output, weights = attention(x, memory, memory, { key_padding_mask = padding, need_weights = false })
    close(attention(x, kept, kept), output)
    assert.is_nil(weights)
    weights = select(2, attention(x, x, x, { attn_mask = causal(3):expand(4, 3, 3), average_attn_weights = false }))
    assert.is_true(weights.shape == { 2, 2, 3, 3 } and weights:eq(0):equal(causal(3):expand(2, 2, 3, 3)))
  end)

  it("never hides the keys that it adds", function()
    attention = nn.MultiheadAttention(4, 2, { add_bias_kv = true, add_zero_attn = true })
    local _, weights = attention(x, x, x, tycho.ones(2, 3):bool())
    assert.same({ false, false, false, true, true }, weights[1][1]:gt(0):tolist())
  end)

  it("drops weights only in training", function()
    attention.dropout = 1
    assert.equal(0, select(2, attention(x, x, x)):sum():item())
    assert.near(6, select(2, attention:eval()(x, x, x)):sum():item(), 1e-5)
  end)

  it("names the argument that it refuses", function()
    refuses("'num_heads': expected a divisor of 'embed_dim', 4, got 3", nn.MultiheadAttention, 4, 3)
    refuses("argument 3 'value': expected shape {5, 2, 4}, got {3, 2, 4}", attention, x, memory, x)
    refuses("'key_padding_mask': expected shape {2, 3}, got {3, 3}", attention, x, x, x, causal(3))
    refuses("'attn_mask': expected bool or a floating", attention, x, x, x, { attn_mask = causal(3):long() })
    refuses("give the mask too", attention, x, x, x, { is_causal = true })
  end)
end)

describe("the transformer's layers", function()
  local x, memory

  before_each(function()
    tycho.manual_seed(1)
    x, memory = tycho.randn(3, 2, 4), tycho.randn(5, 2, 4)
  end)

  it("normalise after each residual block, by default", function()
    local layer = nn.TransformerEncoderLayer(4, 2, 8):eval()
    local y = layer.norm1(x + layer.self_attn(x, x, x, { attn_mask = causal(3) }))
    close(layer.norm2(y + layer.linear2(layer.linear1(y):relu())), layer(x, { src_mask = causal(3) }))
  end)

  it("normalise before each with norm_first", function()
    local layer = nn.TransformerDecoderLayer(4, 2, 8, 0, "gelu", { norm_first = true, bias = false })
    local normed = layer.norm1(x)
    local y = x + layer.self_attn(normed, normed, normed)
    y = y + layer.multihead_attn(layer.norm2(y), memory, memory)
    close(y + layer.linear2(F.gelu(layer.linear1(layer.norm3(y)))), layer(x, memory))
    assert.equal("self_attn.in_proj_weight self_attn.out_proj.weight multihead_attn.in_proj_weight "
      .. "multihead_attn.out_proj.weight linear1.weight linear2.weight norm1.weight norm2.weight norm3.weight",
      names(layer))
  end)

  it("stack as copies, which all get the masks", function()
    local layer, norm, mask = nn.TransformerEncoderLayer(4, 2, 8, 0, nn.Tanh()), nn.RMSNorm(4), causal(3)
    local encoder = nn.TransformerEncoder(layer, 2, norm)
    close(norm(layer(layer(x, mask), mask)), encoder(x, { mask = mask }))
    assert.equal(2 * #layer:parameters() + 1, #encoder:parameters())
    assert.is_not_nil(encoder:state_dict()["layers.1.self_attn.in_proj_bias"])
    layer = nn.TransformerDecoderLayer(4, 2, 8, 0)
    close(layer(layer(x, memory, mask), memory, mask), nn.TransformerDecoder(layer, 2)(x, memory, { tgt_mask = mask }))
  end)

  it("refuse bad settings", function()
    refuses([['activation': expected "relu", "gelu" or a function]], nn.TransformerEncoderLayer, 4, 2, 8, 0, "tanh")
    refuses("'encoder_layer': expected a module, got the class", nn.TransformerEncoder, nn.TransformerEncoderLayer, 2)
  end)
end)
