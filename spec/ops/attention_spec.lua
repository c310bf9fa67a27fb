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
