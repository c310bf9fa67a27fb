local tycho = require "tycho"
local elements = require "spec.support.elements"
local F = tycho.nn.functional
local check, flat, map = elements.check, elements.flat, elements.map

local NAN, INF, EULER = 0 / 0, math.huge, 0.5772156649015329

local function doubles(values) return tycho.tensor(values, { dtype = tycho.float64 }) end

---By a series whose terms all have one sign.
local function erf(x)
  local term, sum = x, 0
  for k = 1, 200 do term, sum = term * 2 * x * x / (2 * k + 1), sum + term end
  return sum * math.exp(-x * x) * 2 / math.sqrt(math.pi)
end

local function tanh(x) return 1 - 2 / (math.exp(2 * x) + 1) end
local function sigmoid(x) return 1 / (1 + math.exp(-x)) end
local function softplus(x) return math.log(1 + math.exp(x)) end
local function gelu_tanh(x) return F.gelu(x, { approximate = "tanh" }) end

-- Name, function, the same in Lua, and a range.
local FUNCTIONS = {
  { "sin", tycho.sin, math.sin, -100, 100 },
  { "cos", tycho.cos, math.cos, -100, 100 },
  { "tan", tycho.tan, math.tan, -1.5, 1.5 },
  { "asin", tycho.asin, math.asin, -1, 1 },
  { "acos", tycho.acos, math.acos, -1, 1 },
  { "atan", tycho.atan, math.atan, -9, 9 },
  { "sinh", tycho.sinh, function(x) return (math.exp(x) - math.exp(-x)) / 2 end, -9, 9 },
  { "cosh", tycho.cosh, function(x) return (math.exp(x) + math.exp(-x)) / 2 end, -9, 9 },
  { "tanh", tycho.tanh, tanh, -30, 30 },
  { "atanh", tycho.atanh, function(x) return math.log((1 + x) / (1 - x)) / 2 end, -0.99, 0.99 },
  { "expm1", tycho.expm1, function(x) return math.exp(x) - 1 end, -9, 9 },
  { "log1p", tycho.log1p, function(x) return math.log(1 + x) end, -0.9, 9 },
  { "log2", tycho.log2, function(x) return math.log(x, 2) end, 0, 99 },
  { "log10", tycho.log10, function(x) return math.log(x, 10) end, 0, 99 },
  { "rsqrt", tycho.rsqrt, function(x) return x ^ -0.5 end, 0, 99 },
  { "erf", tycho.erf, erf, -5, 5 },
  { "erfc", tycho.erfc, function(x) return 1 - erf(x) end, -5, 5 },
  { "logit", tycho.logit, function(x) return math.log(x / (1 - x)) end, 0, 1 },
  { "sigmoid", tycho.sigmoid, sigmoid, -200, 200 },
  { "gelu", F.gelu, function(x) return x * (1 + erf(x / math.sqrt(2))) / 2 end, -6, 6 },
  { "gelu by tanh", gelu_tanh, function(x) return x * (1 + tanh((2 / math.pi) ^ 0.5 * (x + 0.044715 * x ^ 3))) / 2 end,
    -30, 30 },
  { "silu", F.silu, function(x) return x * sigmoid(x) end, -200, 200 },
  { "mish", F.mish, function(x) return x * tanh(softplus(x)) end, -200, 200 },
  { "elu", F.elu, function(x) return x > 0 and x or math.exp(x) - 1 end, -200, 200 },
  { "leaky_relu", F.leaky_relu, function(x) return x > 0 and x or x / 100 end, -9, 9 },
  { "hardtanh", F.hardtanh, function(x) return math.max(-1, math.min(1, x)) end, -2, 2 },
  { "softplus", F.softplus, softplus, -200, 19 },
  { "logsigmoid", F.logsigmoid, function(x) return -softplus(-x) end, -200, 200 },
}

describe("the function", function()
  for _, entry in ipairs(FUNCTIONS) do
    local name, fn, reference, low, high = table.unpack(entry)
    it(name .. " agrees with Lua's maths, and passes NaN on", function()
      for dtype, tolerance in pairs { float32 = 1e-6, float64 = 1e-13, bfloat16 = 1e-2 } do
        local x = tycho.linspace(low, high, 203, { dtype = tycho[dtype] })
        x[7] = NAN
        check(map(flat(x), function(value) return value == value and reference(value) or NAN end), fn(x), tolerance, 1)
      end
    end)
  end
end)

describe("gelu", function()
  it("has a float32 gradient that is that of float64, rounded", function()
    local x = tycho.cat { tycho.linspace(-20, 20, 4001), tycho.tensor { -1e30, 1e30, NAN } }:requires_grad_()
    local function slope(of) return tycho.autograd.grad(F.gelu(of):sum(), x) end
    tycho.testing.assert_close(slope(x), slope(x:double()), { rtol = 0, atol = 2.5e-7, equal_nan = true })
  end)

  it("has float32 values as close as rounding lets them be, far out too", function()
    local x = tycho.cat { tycho.linspace(-20, 20, 4001), tycho.tensor { -INF, -1e30, -1e6, 1e6, 1e30, INF, NAN } }
    tycho.testing.assert_close(F.gelu(x):double(), F.gelu(x:double()), { rtol = 2e-7, atol = 2e-7, equal_nan = true })
  end)
end)

describe("the gradient in 16 bits", function()
  it("of atan2 holds where the squared length is out of range", function()
    local x = tycho.tensor({ 512, 2 ^ -14 }, { dtype = tycho.float16, requires_grad = true })
    check({ 2 ^ -10, 2 ^ 13 }, tycho.autograd.grad(x:atan2(x:detach()):sum(), x)[1])
  end)

  it("of logit is 0 at a 0 or a 1 that a small eps clamps", function()
    local x = tycho.tensor({ 0, 0.5, 1 }, { dtype = tycho.bfloat16, requires_grad = true })
    check({ 0, 4, 0 }, tycho.autograd.grad(x:logit(1e-3):sum(), x)[1])
  end)
end)

describe("exp and log", function()
  for _, format in ipairs { { "float32", 23, -126, 127 }, { "float64", 52, -1022, 1023 } } do
    local name, digits, least, greatest = table.unpack(format)
    local options, two_ulp = { dtype = tycho[name] }, 2.0 ^ (1 - digits)

    it("are within 2 ulp over all of " .. name .. ", subnormals too", function()
      local x = tycho.linspace((least - digits - 2) * math.log(2), (greatest + 0.999) * math.log(2), 5001, options)
      local y = x:exp()
      check(map(flat(x), math.exp), y, two_ulp, 2.0 ^ least)
      check(map(flat(y), function(value) return math.log(value) end), y:log(), two_ulp)
    end)

    it("have their limits in " .. name, function()
      check({ 0, 0, 1, INF, INF, NAN }, tycho.tensor({ -INF, -1e30, 0, 1e30, INF, NAN }, options):exp())
      check({ NAN, NAN, -INF, 0, INF, NAN }, tycho.tensor({ -INF, -1, 0, 1, INF, NAN }, options):log())
    end)
  end
end)

describe("special functions:", function()
  it("erfinv undoes erf, also in the tails", function()
    local x = doubles { -0.9, -1e-200, 1e-9, 0.3, 0.5, 0.99 }
    check(flat(x), x:erfinv():erf(), 1e-15)
    check({ 2 ^ -50 }, doubles { 1 - 2 ^ -50 }:erfinv():erfc(), 1e-13)
    check(flat(x:float():double():erfinv()), x:float():erfinv(), 1e-6)
    check({ -INF, 0, INF, NAN }, doubles { -1, 0, 1, 1.5 }:erfinv())
  end)

  it("lgamma and its derivatives have their known values", function()
    local x = doubles { 1, 0.5, -0.5 }:requires_grad_()
    local at_half, pi2 = -EULER - 2 * math.log(2), math.pi ^ 2
    check({ 0, math.log(math.pi) / 2, math.log(4 * math.pi) / 2 }, x:lgamma(), 1e-14)
    check({ -EULER, at_half, at_half + 2 }, x:digamma(), 1e-14, 1)
    check({ pi2 / 6, pi2 / 2, pi2 / 2 + 4 }, tycho.autograd.grad(x:digamma():sum(), x)[1], 1e-14)
    check({ -INF, NAN, INF, math.log(1e9 + 1) }, doubles { 0, -3, INF, -1e9 - 0.5 }:digamma(), 1e-14)
  end)

  it("logaddexp neither overflows nor makes NaN of infinities", function()
    check({ 1000 + math.log(2), -INF, INF, 1 },
      tycho.logaddexp(doubles { 1000, -INF, INF, 1 }, doubles { 1000, -INF, INF, -INF }), 1e-15)
  end)

  it("xlogy is 0 at 0, unless y is NaN", function()
    check({ 0, 0, NAN, -INF }, tycho.xlogy(doubles { 0, 0, 0, 1 }, doubles { 0, -1, NAN, 0 }))
  end)
end)

describe("an activation", function()
  it("writes in place when asked, and still has its derivative", function()
    for _, name in ipairs { "relu", "leaky_relu", "elu", "hardtanh", "silu", "mish" } do
      local x = doubles { -2, -0.5, 0.5, 2 }:requires_grad_()
      local y, expected = x:clone(), F[name](x)
      assert.equal(y, F[name](y, { inplace = true }))
      check(flat(expected), y)
      check(flat(tycho.autograd.grad(expected:sum(), x)[1]), tycho.autograd.grad(y:sum(), x)[1])
    end
  end)

  it("has finite derivatives far from 0", function()
    for _, fn in ipairs { F.elu, F.silu, F.mish, F.softplus, F.logsigmoid, F.gelu, gelu_tanh } do
      local x = tycho.tensor({ -1e4, 1e4 }, { requires_grad = true })
      local slope = tycho.autograd.grad(fn(x):sum(), x, { create_graph = true })[1]
      assert.equal(1, slope:sum():item())
      check({ 0, 0 }, tycho.autograd.grad(slope:sum(), x)[1])
    end
  end)

  it("glu gates one half by the other", function()
    check({ 1 * sigmoid(3), 2 * sigmoid(4) }, F.glu(doubles { 1, 2, 3, 4 }), 1e-15)
    assert.error_matches(function() F.glu(tycho.ones(3)) end, "glu: .*expected an even size")
  end)
end)
