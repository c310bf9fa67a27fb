local tycho = require "tycho"
local elements = require "spec.support.elements"
local F = tycho.nn.functional
local check, flat = elements.check, elements.flat

local N = 100003

---Checks the mean and the variance of a sample of N, to several standard errors.
local function check_moments(sample, mean, variance)
  local x = sample:double()
  assert.near(mean, x:mean():item(), 5 * math.sqrt(variance / N))
  assert.near(variance, (x - mean):square():mean():item(), 0.05 * variance)
end

describe("random numbers", function()
  before_each(function() tycho.manual_seed(7) end)

  it("are the words of Philox4x32-10", function()
    tycho.manual_seed(0)
    local block = { 0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8 } -- its published answer for zeros
    check(elements.map(block, function(word) return (word >> 8) / 2 ^ 24 end), tycho.rand(4))
  end)

  it("depend on neither threads nor strides nor length", function()
    local threads = tycho.get_num_threads()
    finally(function() tycho.set_num_threads(threads) end)
    for _, method in ipairs { "uniform_", "normal_", "exponential_", "bernoulli_", "random_" } do
      local function draw(count, x)
        tycho.set_num_threads(count)
        tycho.manual_seed(1)
        return x[method](x)
      end
      local first = draw(1, tycho.empty(301, 299))
      assert.is_true(first:equal(draw(3, tycho.empty(299, 301):t())))
      assert.is_true(first[1]:narrow(1, 1, 5):equal(draw(1, tycho.empty(5))))
    end
  end)

  it("move on, in their own generator only", function()
    local generator = tycho.Generator()
    generator:manual_seed(7)
    local first, second = tycho.rand { 5, generator = generator }, tycho.rand { 5, generator = generator }
    assert.is_false(first:view(5, 1):eq(second):any():item())
    check(flat(first), tycho.rand(5))
  end)

  for _, name in ipairs { "float32", "float64", "bfloat16" } do
    it("have the right moments in " .. name, function()
      local x = tycho.empty { N, dtype = tycho[name] }
      check_moments(x:uniform_(-1, 3), 1, 16 / 12)
      assert.is_true(x:min():item() >= -1 and x:max():item() < 3)
      check_moments(x:normal_(2, 3), 2, 9)
      check_moments(x:exponential_(4), 1 / 4, 1 / 16)
      assert.is_true(x:min():item() > 0)
      check_moments(x:bernoulli_(0.2), 0.2, 0.16)
      check_moments(x:random_(-3, 4), 0, 4)
    end)
  end

  it("are normal in shape, and independent within a pair", function()
    local x = tycho.randn(N, 2)
    check_moments(x:select(2, 1) * x:select(2, 2), 0, 1)
    assert.near(0.6827, x:abs():lt(1):double():mean():item(), 0.005)
  end)

  it("take tensors of parameters", function()
    check_moments(tycho.normal(tycho.full({ N }, 5.0), tycho.tensor(2.0)), 5, 4)
    check_moments(tycho.bernoulli(tycho.full({ N }, 0.3)), 0.3, 0.21)
    check({ false, true, false, true }, tycho.ones(2, 2):bool():bernoulli_(tycho.tensor { 0.0, 1.0 }))
  end)

  it("cover a range of integers of any width", function()
    local dice = tycho.randint(1, 7, { 1000 })
    assert.same({ 1, 6 }, { dice:min():item(), dice:max():item() })
    check_moments(tycho.randint(math.mininteger, math.maxinteger, { N }):double() / 2 ^ 63, 0, 1 / 3)
    assert.equal(255, tycho.empty { 9999, dtype = tycho.uint8 }:random_():max():item())
  end)

  it("refuse parameters outside their distributions", function()
    local x = tycho.ones(2)
    assert.error_matches(function() x:uniform_(1, 0) end, "expected from <= to")
    assert.error_matches(function() x:normal_(0, -1) end, "a std of at least 0")
    assert.error_matches(function() x:bernoulli_(1.5) end, "'p': expected a probability")
    assert.error_matches(function() tycho.bernoulli(x * 2) end, "probabilities from 0 to 1")
    assert.error_matches(function() tycho.randint(3, 3, { 1 }) end, "a lower bound below the upper")
    assert.error_matches(function() x:to(tycho.int8):random_(200) end, "int8 holds the whole numbers from %-128 to 127")
    assert.error_matches(function() tycho.rand { 2, dtype = tycho.int64 } end, "a floating%-point dtype")
    check({ 1, 1 }, x)
  end)

  it("give zeros as the gradient of what they overwrote", function()
    local x = tycho.ones { 2, requires_grad = true }
    x:clone():normal_():sum():backward()
    check({ 0, 0 }, x.grad)
  end)
end)

describe("randperm", function()
  it("holds each position once", function()
    local positions = flat(tycho.randperm(2000))
    table.sort(positions)
    check(positions, tycho.arange(1, 2001))
  end)

  it("gives each order as often", function()
    tycho.manual_seed(3)
    local counts, orders = {}, 0
    for _ = 1, 3000 do
      local order = table.concat(tycho.randperm(3):tolist())
      counts[order] = (counts[order] or 0) + 1
    end
    for _, count in pairs(counts) do
      assert.near(500, count, 100)
      orders = orders + 1
    end
    assert.equal(6, orders)
  end)
end)

describe("dropout", function()
  before_each(function() tycho.manual_seed(7) end)

  it("keeps the mean, and drops the same elements of the gradient", function()
    local x = tycho.ones { N, requires_grad = true }
    local y = F.dropout(x, 0.75)
    check_moments(y:detach(), 1, 3)
    y:sum():backward()
    assert.is_true(x.grad:equal(y))
  end)

  it("does nothing outside training, and drops all at 1", function()
    local x = tycho.ones(3)
    assert.equal(x, F.dropout(x, 0.5, false))
    assert.equal(x, F.dropout(x, 1, { inplace = true }))
    check({ 0, 0, 0 }, x)
    assert.error_matches(function() F.dropout(x, 2) end, "dropout: argument 2 'p'")
  end)

  it("in two dims drops whole channels", function()
    local totals = F.dropout2d(tycho.ones(8, 8, 2, 3)):sum { 3, 4 }
    assert.is_true((totals:eq(0) | totals:eq(12)):all():item())
    assert.near(32, totals:eq(0):sum():item(), 16)
  end)
end)
