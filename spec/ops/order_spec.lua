local naive = require "spec.support.naive"
local tycho = require "tycho"

local close, raises, tensor = naive.assert_close, naive.assert_raises, tycho.tensor
local inf, nan = math.huge, 0 / 0

local function stable_order(values, descending)
  local positions = {}
  for i = 1, #values do positions[i] = i end
  table.sort(positions, function(a, b)
    if values[a] == values[b] then return a < b end
    return (values[a] < values[b]) ~= descending
  end)
  return positions
end

describe("sort and topk", function()
  for _, dtype in ipairs { "int8", "int64", "float16", "bfloat16", "float32", "float64" } do
    it("are stable on short and long lines of " .. dtype, function()
      for _, length in ipairs { 7, 48, 49, 700 } do
        local x = naive.whole_numbers({ length, 3 }, 100):to(tycho[dtype])
        for _, descending in ipairs { false, true } do
          local expected = naive.map(naive.groups(x, { 1 }), function(line) return stable_order(line, descending) end)
          local values, indices = x:sort(1, descending)
          assert.same(expected, indices:t():tolist())
          assert.equal(x[{ expected[2][length], 2 }]:item(), values[{ length, 2 }]:item())
          for _, k in ipairs { 5, math.min(length, 60) } do
            assert.is_true(select(2, x:topk(k, 1, descending)):equal(indices:narrow(1, 1, k)))
          end
        end
      end
    end)
  end

  it("share many lines among threads", function()
    local sorted = naive.whole_numbers({ 200, 100 }, 1000):sort()
    assert.is_true(sorted:narrow(2, 1, 99):le(sorted:narrow(2, 2, 99)):all():item())
  end)

  it("put NaN above everything, and take the two zeros as equal", function()
    local x = tensor { nan, 0.0, inf, -0.0, -nan, -inf }
    assert.same({ 6, 2, 4, 3, 1, 5 }, x:argsort():tolist())
    assert.same({ 1, 5, 3, 2, 4, 6 }, x:double():argsort({ descending = true }):tolist())
  end)

  it("refuse more than there are", function()
    raises("argument 2 'k': expected 0 to 2, got 3", function() tensor({ 1, 2 }):topk(3) end)
  end)
end)

describe("cumsum", function()
  it("runs along any dim", function()
    local x = tensor { { 1, 2, 3 }, { 4, 5, 6 } }
    assert.same({ { 1, 3, 6 }, { 4, 9, 15 } }, x:cumsum(2):tolist())
    assert.same({ { 1, 2, 3 }, { 5, 7, 9 } }, x:cumsum(1):tolist())
    assert.same({ 1, 1, 2 }, tensor({ true, false, true }):cumsum(1):tolist())
  end)

  it("ends on the sum, across tiles and threads", function()
    local x = naive.whole_numbers({ 3, 40, 1100 }, 9)
    for dim = 1, 3 do assert.is_true(x:cumsum(dim):select(dim, -1):equal(x:sum(dim))) end
  end)

  it("does not drift", function() close({ 100000 }, tycho.full({ 1000000 }, 0.1):cumsum(1)[-1]) end)

  it("has the sums from the end as its gradient", function()
    close({ 3, 2, 1 }, naive.gradient({ 5, 5, 5 }, function(x) return x:cumsum(1) end))
  end)
end)

describe("multinomial", function()
  local weights = tensor { 0.0, 1.0, 0.0, 3.0, 4.0, 0.0 }
  before_each(function() tycho.manual_seed(1) end)

  local function shares(draws) return tycho.nn.functional.one_hot(draws, 6):double():mean(1) end

  it("draws each position as often as its weight says", function()
    local seen = shares(weights:multinomial(20000, true))
    close({ 0, 0.125, 0, 0.375, 0.5, 0 }, seen, 0.015)
    assert.same({ 2, 4, 5 }, naive.flat(seen:nonzero()))
  end)

  it("draws none twice without replacement", function()
    local draws = weights:expand(5000, 6):multinomial(3)
    assert.is_true(draws:sort():equal(tensor({ 2, 4, 5 }):expand(5000, 3)))
    close({ 0, 0.125, 0, 0.375, 0.5, 0 }, shares(draws:select(2, 1)), 0.03)
  end)

  it("refuses weights that are no distribution", function()
    for _, bad in ipairs { { 1.0, -1.0 }, { -1.0, -1.0 }, { 0.0, 0.0 }, { 1.0, nan }, { 1.0, inf } } do
      raises("expected finite weights", function() tensor(bad):multinomial(1) end)
    end
    raises("without replacement", function() weights:multinomial(4) end)
  end)
end)
