-- A gradient in 16 bits is the float64 one, rounded, wherever the dtype can hold that.
local tycho = require "tycho"

local F, func = tycho.nn.functional, tycho.func

---The gradient of `f` at `x`, where that of each element of the result is `scale`.
local function gradient(f, x, scale)
  local y, pull = func.vjp(f, x)
  return (pull(tycho.full_like(y, scale)))
end

local function agrees(f, x, scale, tolerance)
  local expected = gradient(f, x:double(), scale):to(x.dtype)
  assert.is_true(expected:isfinite():all():item() and expected:ne(0):any():item())
  tycho.testing.assert_close(gradient(f, x, scale), expected, { rtol = tolerance or 0, atol = 0 })
end

describe("a 16-bit gradient that many elements add to", function()
  local MANY, LONG = 3000, 5000 -- the CPU sums a line that is not so long in a wider copy anyway
  local twos = tycho.full({ MANY }, 2)

  for name, case in pairs {
    embedding = { { 3, 2 }, function(x) return F.embedding(twos, x) end },
    ["a large embedding"] = { { 5 * MANY, 2 }, function(x) return F.embedding(tycho.arange(MANY) % 3 + 1, x, 3) end },
    ["an embedding that scales by frequency"] = {
      { 3, 2 }, function(x) return F.embedding(twos, x, { scale_grad_by_freq = true }) end, 64,
    },
    index_select = { { 3, 2 }, function(x) return x:index_select(1, twos) end },
    ["index_select of a few"] = { { 2, 5 * MANY }, function(x) return x:index_select(-1, twos:int()) end },
    gather = { { 2, 3 }, function(x) return x:gather(2, twos:expand(2, MANY)) end },
    indexing = { { 3, 2 }, function(x) return x[twos] end },
    take = { { 3, 2 }, function(x) return x:take(twos) end },
    take_along_dim = { { 2, 3 }, function(x) return x:take_along_dim(twos:view(1, -1), 2) end },
    repeat_interleave = { { 2, 2 }, function(x) return x:repeat_interleave(tycho.tensor { 1, MANY }, 1) end },
    ["replicate padding"] = { { 1, 1, 2, LONG }, function(x) return F.pad(x, { 60, 1, 60, 0 }, "replicate") end },
    ["padding that crops"] = { { 1, LONG }, function(x) return F.pad(x, { MANY, -1 }, "replicate") end },
    ["nearest upsampling"] = { { 1, 1, 2, 2 }, function(x) return F.interpolate(x, { 2 * 2051, 6 }) end },
    ["linear upsampling"] = { { 1, 1, 1 }, function(x) return F.interpolate(x, MANY, nil, "linear") end },
    unfold = { { LONG }, function(x) return x:unfold(1, 300, 1) end, 1 + 2 ^ -7 },
    as_strided = { { LONG }, function(x) return x:as_strided({ MANY, 2 }, { 0, 1 }) end },
    cummax = { { MANY, 2 }, function(x) return (x:cummax(1)) end },
    expand = { { 2 }, function(x) return x:expand(MANY, 2) end },
    max_pool1d = { { 1, MANY }, function(x) return F.max_pool1d(x, MANY, 1, MANY // 2) end },
  } do
    it("is rounded once in " .. name, function()
      for _, dtype in ipairs { tycho.float16, tycho.bfloat16 } do
        local x = tycho.zeros(case[1], { dtype = dtype })
        x:view(-1)[1] = 1
        agrees(case[2], x, case[3] or 1)
      end
    end)
  end

  it("is rounded once where a reflection meets itself", function()
    local grad = tycho.tensor({ { 256, 0, 1, 0, 1 } }, { dtype = tycho.bfloat16 })
    local _, pull = func.vjp(function(x) return F.pad(x, { 1, 1 }, "reflect") end, grad:new_zeros(1, 3))
    assert.same({ { 0, 258, 0 } }, pull(grad):tolist())
  end)

  it("is rounded once as a tangent too", function()
    local x = tycho.zeros(MANY, 2, { dtype = tycho.bfloat16 })
    for _, f in ipairs {
      function(v) return v:new_zeros(2, 2):index_add_(1, twos, v, { alpha = -1 }):neg() end,
      function(v) return v:new_zeros(2, 2):scatter_add(1, twos:view(-1, 1):expand(MANY, 2), v) end,
      function(v) return v:new_zeros(2, 2):index_put({ twos }, v, true) end,
    } do
      assert.same({ { 0, 0 }, { 3008, 3008 } }, select(2, func.jvp(f, { x }, { x + 1 })):tolist())
    end
  end)

  it("has derivatives in turn, and maps, where a few rows of many are read", function()
    local weight = tycho.ones(40, 2, { dtype = tycho.bfloat16 })
    local ids = tycho.tensor { { 2, 9, 2 }, { 40, 1, 7 } }
    local function loss(w, rows) return F.embedding(rows, w):square():sum() end
    local counts = F.one_hot(ids, 40):sum(2):unsqueeze(-1):expand(2, 40, 2)
    assert.same((counts * 2):tolist(), func.vmap(func.grad(loss), { in_dims = { false, 1 } })(weight, ids):tolist())
    local function slope(w) return func.grad(loss)(w, ids[1]) end
    assert.same((counts[1] * 2):tolist(), gradient(slope, weight, 1):tolist())
    assert.same((counts[1] * 2):tolist(), select(2, func.jvp(slope, { weight }, { weight })):tolist())
  end)
end)

describe("a float16 gradient whose formula passes through larger or smaller numbers", function()
  local function like(x, value) return tycho.full_like(x, value) end
  local function slope_of(f) return func.grad(function(x) return f(x):sum() end) end

  -- The input, the gradient of the result, and the function.
  for name, case in pairs {
    atan = { 1000, 1024, tycho.atan },
    log10 = { 60000, 1024, tycho.log10 },
    reciprocal = { 2 ^ -10, 2 ^ -10, tycho.reciprocal },
    ["reciprocal of a large number"] = { 2 ^ 14, 1024, tycho.reciprocal },
    rsqrt = { 2 ^ -12, 2 ^ -10, tycho.rsqrt },
    ["rsqrt of a large number"] = { 2 ^ 14 * 3, 1024, tycho.rsqrt },
    tan = { 1.5703125, 2 ^ -10, tycho.tan },
    asin = { 1 - 2 ^ -6 - 2 ^ -11, 1, tycho.asin },
    erf = { 4.5, 2 ^ 15, tycho.erf },
    erfc = { 4.5, 2 ^ 15, tycho.erfc },
    erfinv = { 0.5, 2 ^ 10 * 54, tycho.erfinv },
    lgamma = { 2 ^ -20, 2 ^ -10, tycho.lgamma },
    digamma = { 2 ^ -10, 2 ^ -10, tycho.digamma },
    ["a divisor"] = { 2 ^ -10, 2 ^ -10, function(x) return 1 / x end },
    ["a large divisor"] = { 2 ^ 14, 1024, function(x) return like(x, 1) / x end },
    ["a modulus"] = { 2 ^ -4, 2 ^ -10, function(x) return like(x, 60000) % x end },
    fmod = { 2 ^ -4, 2 ^ -10, function(x) return like(x, 60000):fmod(x) end },
    square = { 60000, 2 ^ -10, tycho.square },
    ["a power"] = { 2 ^ -6, 2 ^ -10, function(x) return x ^ -2 end },
    ["a power by a tensor"] = { 2 ^ 10, 1024, function(x) return x ^ like(x, -2):sum() end },
    ["an exponent"] = { 1, 2 ^ -10, function(x) return (2 ^ 15) ^ x end },
    xlogy = { 1024, 1024, function(x) return like(x, 1024):xlogy(x) end },
    addcmul = { 1, 1024, function(x) return like(x, 0):addcmul(x, like(x, 1024), { value = 2 ^ -10 }) end },
    addcdiv = { 1, 1024, function(x) return like(x, 0):addcdiv(x, like(x, 2 ^ -10), { value = 2 ^ -10 }) end },
    ["the divisor of addcdiv"] = { 2 ^ -10, 2 ^ -10, function(x) return like(x, 0):addcdiv(like(x, 1), x) end },
    addmm = { 1, 1024, function(x) return x:addmm(x:view(1, 1), like(x, 1024):view(1, 1), { alpha = 2 ^ -10 }) end },
    baddbmm = {
      1, 1024, function(x) return x:baddbmm(like(x, 1024):view(1, 1, 1), x:view(1, 1, 1), { alpha = 2 ^ -10 }) end,
    },
    lerp = { 0.5, 2 ^ -10, function(x) return like(x, -60000):lerp(like(x, 60000), x) end },
    logaddexp = { -20, 2 ^ 15, function(x) return x:logaddexp(like(x, 0)) end },
    logsigmoid = { 20, 2 ^ 15, F.logsigmoid },
    softplus = { -20, 2 ^ 15, F.softplus },
    elu = { -20, 2 ^ 15, F.elu },
    mish = { -20, 2 ^ 15, F.mish },
    mse_loss = { 60000, 2 ^ -10, function(x) return F.mse_loss(x, like(x, -60000)) end },
    ["the slope of digamma"] = { 2 ^ -6, 2 ^ -10, slope_of(tycho.digamma) },
    ["the slope of gelu"] = { 300, 1, slope_of(function(x) return F.gelu(x) + x * x end) },
    ["the slope of gelu by tanh"] = {
      300, 1, slope_of(function(x) return F.gelu(x, { approximate = "tanh" }) + x * x end),
    },
    ["the slope of silu"] = { -20, 2 ^ 15, slope_of(F.silu) },
  } do
    it("is right in " .. name, function()
      agrees(case[3], tycho.tensor({ case[1] }, { dtype = tycho.float16 }), case[2], 2e-3)
    end)
  end

  it("is shared among more elements than float16 can count", function()
    local x = tycho.ones(1 << 17, { dtype = tycho.float16 })
    local first = tycho.ones(#x):long()
    for _, f in ipairs {
      tycho.mean, tycho.max, tycho.amin, tycho.nanmean, tycho.median,
      function(v) return v:new_zeros(1):scatter_reduce(1, first, v, "amax") end,
      function(v) return v:new_zeros(1):scatter_reduce(1, first, v, "mean") end,
      function(v) return F.nll_loss(v:view(-1, 1), first) end,
    } do
      agrees(f, x, 1024, 2e-3)
    end
    local function loss_slope(scale)
      local _, pull = func.vjp(function(v) return F.nll_loss(v:view(-1, 1), first) end, x:to(scale.dtype))
      return pull(scale)
    end
    agrees(loss_slope, x:new_ones({}), 1)
    agrees(function(v) return F.mse_loss(v * 1, tycho.full_like(v, -1023)) end, x, 2 ^ -10, 2e-3)
  end)
end)
