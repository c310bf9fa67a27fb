local tycho = require "tycho"
local check = require "spec.support.check"
local refuses = require "spec.support.refuses"
local attention, leaf = tycho.nn.functional.scaled_dot_product_attention, check.leaf

describe("scaled_dot_product_attention", function()
  local query, key, value

  before_each(function()
    tycho.manual_seed(1)
    -- With the default scale of 1/2, the first query weighs the keys 1 to 3, and the second 1 to 9.
    query = leaf { { 2, 0, 0, 0 }, { 4, 0, 0, 0 } }
    key = leaf { { 0, 1, 1, 1 }, { math.log(3), 1, 1, 1 } }
    value = leaf { { 0 }, { 20 } }
  end)

  it("averages the values by the softmax of the scaled products", function()
    check.near({ { 15 }, { 18 } }, attention(query, key, value))
    check.near({ { 10 }, { 10 } }, attention(query, key, value, { scale = 0 }))
  end)

  it("hides later keys, and those where a bool mask is false, and adds a float mask", function()
    check.near({ { 0 }, { 18 } }, attention(query, key, value, { is_causal = true }))
    check.near({ { 20 }, { 20 } }, attention(query, key, value, tycho.tensor { false, true }))
    check.near({ { 10 }, { 15 } }, attention(query, key, value, check.double { math.log(3), 0 }))
  end)

  it("gives zeros, and no NaN in a gradient, for a query that may see no key", function()
    local hidden = tycho.tensor { { false, false }, { true, true } }
    for _, mask in ipairs { hidden, hidden:double():log() } do
      local output = attention(query, key, value, mask)
      local grads = tycho.autograd.grad(output:sum(), { query, value })
      check.near({ { 0 }, { 18 } }, output)
      check.near({ 0, 0, 0, 0 }, grads[1][1])
      check.near({ { 0.1 }, { 0.9 } }, grads[2])
    end
    check.near({ { 0 }, { 0 } }, attention(query, key:narrow(1, 1, 0), value:narrow(1, 1, 0)))
  end)

  it("shares each head of the keys among neighbouring heads of the query", function()
    local values = check.double { 1, 2 }:view(2, 1, 1)
    local output = attention(values:new_ones(4, 1, 1), values, values, { enable_gqa = true })
    check.near({ 1, 1, 2, 2 }, output:flatten())
    local q, k, v, mask = tycho.randn(2, 6, 3, 4), tycho.randn(2, 2, 5, 4), tycho.randn(3, 5, 2), tycho.randn(6, 1, 5)
    tycho.testing.assert_close(attention(q, k, v, mask, { enable_gqa = true }),
      attention(q, k:repeat_interleave(3, 2), v:repeat_interleave(2, 1), mask))
  end)

  it("drops weights, and scales up the others", function()
    local ones = tycho.ones(1, 1)
    local output = attention(tycho.ones(400, 1), ones, ones, { dropout_p = 0.75 })
    assert.is_true((output:eq(0) | output:eq(4)):all():item())
    assert.near(1, output:mean():item(), 0.3)
  end)

  it("keeps scores that overflow 16 bits", function()
    local x = tycho.full({ 2, 4 }, 300, { dtype = tycho.float16 })
    assert.is_true(attention(x, x, x):equal(x))
  end)

  describe("follows its definition, with its gradients,", function()
    local FLOAT64 = { dtype = tycho.float64 }

    local function defined(q, k, v, mask)
      local scores = q:matmul(k.mT) / math.sqrt(q:size(-1))
      if mask then scores = scores + (mask.dtype == tycho.bool and mask:double():log() or mask) end
      return scores:softmax(-1):matmul(v)
    end

    ---The operands are float64. `mask` is what the options amount to.
    local function agrees(operands, mask, options)
      for _, x in ipairs(operands) do x:requires_grad_() end
      local expected = defined(operands[1], operands[2], operands[3], mask)
      local seed = { tycho.randn_like(expected.mT:contiguous()).mT }
      local grads = tycho.autograd.grad(expected, operands, seed)
      for dtype, tolerance in pairs { [tycho.float64] = 1e-12, [tycho.float32] = 2e-5, [tycho.bfloat16] = 0.1 } do
        local got = attention(operands[1]:to(dtype), operands[2]:to(dtype), operands[3]:to(dtype), options or {})
        tycho.testing.assert_close({ got:double(), tycho.autograd.grad(got:double(), operands, seed) },
          { expected, grads }, { rtol = tolerance, atol = tolerance })
      end
    end

    local function heads(length, features) return tycho.randn({ 2, length, 3, features }, FLOAT64):transpose(2, 3) end

    it("for lengths and features that fill no tile", function()
      for _, size in ipairs {
        { 1, 601, 19, 9 }, { 2, 3, 1, 35 }, { 4, 9, 33, 5 }, { 37, 290, 8, 7 }, { 261, 23, 37, 3 },
      } do
        local queries, keys, features, value_features = table.unpack(size)
        local operands = { heads(queries, features), heads(keys, features), heads(keys, value_features) }
        agrees(operands)
        agrees(operands, tycho.ones({ queries, keys }, { dtype = tycho.bool }):tril(), { is_causal = true })
      end
    end)

    it("for masks that broadcast or are transposed", function()
      for _, queries in ipairs { 1, 35 } do
        for _, mask in ipairs {
          tycho.rand(2, 1, 1, 70):gt(0.3), tycho.rand(70, queries):gt(0.3):t(), tycho.randn(3, queries, 70),
          tycho.randn(queries, 1),
        } do
          agrees({ heads(queries, 5), heads(70, 5), heads(70, 4) }, mask, { attn_mask = mask })
        end
      end
    end)

    it("for shared keys whose features are not adjacent, and for one head that threads share", function()
      local values = tycho.randn({ 3, 9, 8 }, FLOAT64)[{ "...", { 1, 8, 2 } }]
      agrees { heads(2, 6), tycho.randn({ 6, 9 }, FLOAT64):t(), values }
      local x = tycho.randn({ 200, 16 }, FLOAT64)
      agrees({ x, x * 0.5, x:flip(1) }, tycho.ones(200, 200):tril():bool(), { is_causal = true })
    end)
  end)

  it("holds no matrix of weights for the backward pass", function()
    local x = tycho.randn(500, 2, { requires_grad = true })
    collectgarbage()
    local before = tycho.memory_allocated()
    local output = attention(x, x, x, { is_causal = true })
    assert.is_true(output.requires_grad and tycho.memory_allocated() - before < 500 * 500)
  end)

  it("lets a NaN spoil only the queries that meet it", function()
    local x = tycho.ones(20, 3)
    local spoilt = x:clone()
    spoilt[7] = 0 / 0
    assert.is_true(attention(spoilt, x, x):isnan():equal(spoilt:isnan()))
    assert.is_true(attention(x[{ { 1, 1 } }], spoilt, x):isnan():all():item())
  end)

  it("lays out its result as the query is", function()
    local split = tycho.randn(2, 5, 3, 4):transpose(2, 3)
    assert.is_true(attention(split, split, split):transpose(2, 3):is_contiguous())
    assert.is_true(attention(split:contiguous(), split, split):is_contiguous())
    assert.is_true(attention(split[1], split[1], split[1]):transpose(1, 2):is_contiguous())
    local shared = split:narrow(2, 1, 1)
    assert.is_true(attention(split, shared, shared, { enable_gqa = true }):transpose(2, 3):is_contiguous())
    assert.is_true(attention(split, split, split, tycho.randn(5, 5)):transpose(2, 3):is_contiguous())
  end)

  it("gives a contiguous result for all but batches of heads that are alike", function()
    local split = tycho.randn(2, 5, 3, 4):transpose(2, 3)
    for _, operands in ipairs {
      { split[1], split[1][1], split[1][1] },
      { split:unsqueeze(1), split, split },
      { split, split:narrow(1, 1, 1), split },
      { split, split, split:narrow(2, 1, 1) },
      { split, split, split:narrow(4, 1, 2) },
      { split, split.mT:contiguous().mT, split },
      { split, split, split, tycho.randn(3, 5, 5) },
      { split, split, split, tycho.randn(5, 5):requires_grad_() },
    } do
      assert.is_true(attention(table.unpack(operands)):is_contiguous())
    end
  end)

  it("names the argument that it refuses", function()
    refuses("argument 2 'key': expected 4 features", attention, query, value, value)
    refuses("argument 3 'value': expected 2 rows", attention, query, key, key:t())
    refuses("argument 3 'value': expected at least 2 dims and dtype", attention, query, key, value:float())
    refuses("'attn_mask': expected a shape that broadcasts to {2, 2}, got {2, 4}", attention, query, key, value, key)
    refuses("'attn_mask': expected bool", attention, query, key, value, value:long())
    refuses("got both", attention, query, key, value, value, { is_causal = true })
    refuses("whose batches broadcast", attention, query:expand(4, -1, -1), key:expand(2, -1, -1), value)
  end)
end)
