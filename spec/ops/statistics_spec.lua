local check = require "spec.support.check"
local naive = require "spec.support.naive"
local tycho = require "tycho"

local F = tycho.nn.functional
local raises, tensor, double, near = naive.assert_raises, tycho.tensor, check.double, check.near
local gradient, inf, nan = naive.gradient, math.huge, 0 / 0

describe("var and std", function()
  it("read the correction in each of its forms", function()
    local x = double { 1, 2, 6 }
    near(7, x:var())
    near(14 / 3, x:var(false))
    near({ 14 / 3 }, x:var(1, false, true))
    near(math.sqrt(14 / 2.5), x:std { correction = 0.5 })
    near(3, (select(2, tycho.std_mean(x))))
    raises("expected 'unbiased' or 'correction', got both", function() x:var { unbiased = true, correction = 0 } end)
    raises("expected a floating-point dtype, got tycho.int64", function() x:long():var() end)
  end)

  it("are accurate far from zero, and where squares overflow", function()
    near(1 / 3, tensor { 16000000.0, 16000001.0, 16000001.0 }:var(), 1e-6)
    near(1e20, tensor { 1e20, -1e20 }:std(false), 1e-6)
  end)

  it("give equal elements no spread and no gradient", function()
    assert.equal(0, double { 0.1, 0.1, 0.1 }:std():item())
    near({ 0, 0, 0 }, gradient({ 0.1, 0.1, 0.1 }, tycho.std))
  end)

  it("keep their digits far from zero, along any dims of a large tensor", function()
    local small = naive.whole_numbers({ 150, 3, 600 }, 50)
    small[{ 1, 1, 1 }] = 4000
    for dtype, far in pairs { [tycho.float64] = 2.0 ^ 50, [tycho.float32] = 2.0 ^ 23, [tycho.float16] = 0 } do
      local x = (small + far):to(dtype)
      for _, dims in ipairs { { 1 }, { 2 }, { 3 }, { 1, 3 }, { 1, 2, 3 } } do
        local expected = (small - small:mean(dims, true)):square():mean(dims):sqrt()
        local tolerance = dtype == tycho.float64 and 1e-14 or dtype == tycho.float32 and 1e-7 or 1e-3
        assert.is_true(x:std(dims, false):double():allclose(expected, tolerance, 0))
      end
    end
    assert.equal(0, tycho.full({ 70001 }, 0.1, { dtype = tycho.float64 }):var():item())
  end)

  it("give NaN for an infinite element, and infinity for a variance that overflows", function()
    for _, x in ipairs { tensor { 1, inf, 2 }, tensor { -inf, 1 }, double { 1, inf, 2 }, tensor { 1, nan } } do
      assert.is_true(x:var():isnan():item())
    end
    for _, x in ipairs { double { 3e200, -1e200, 7e199 }, double { 1e308, -1e308 }, double { 1e308, 0, 0, 0 } } do
      assert.equal(inf, x:var():item())
      assert.equal(inf, x:repeat_interleave(9000):std():item())
      local columns = x:repeat_interleave(300):unsqueeze(2):tile(1, 9)
      columns[{ -1, 2 }] = inf
      local results = columns:var(1)
      assert.same({ inf, true, inf }, { results[1]:item(), results[2]:isnan():item(), results[3]:item() })
    end
  end)

  it("warn of too few elements", function()
    local warnings = check.warnings(function() assert.is_true(tensor { 1.0 }:var():isnan():item()) end)
    assert.matches("no degrees of freedom", warnings[1])
  end)
end)

describe("cov", function()
  it("counts an observation as often as its frequency", function()
    near({ { 1 / 3, -1 }, { -1, 3 } }, tensor { { 1, 2, 2 }, { 4, 1, 1 } }:cov(), 1e-6)
    near({ { 1 / 3, -1 }, { -1, 3 } }, double { { 1, 2 }, { 4, 1 } }:cov { fweights = tensor { 1, 2 } })
    raises("expected no negative weights", function() double { 1, 2 }:cov { aweights = double { 1, -1 } } end)
  end)
end)

describe("nansum and nanmean", function()
  it("skip NaN, in the gradient too", function()
    near(4, double { 1, nan, 3 }:nansum())
    near({ 0.5, 0, 0.5 }, gradient({ 1, nan, 3 }, tycho.nanmean))
    near(60000, tensor { 60000.0, 60000.0 }:half():nanmean())
  end)
end)

describe("norm", function()
  it("takes any order", function()
    local x = double { 3, -4 }
    for p, expected in pairs { [0] = 2, 7, 5, 91 ^ (1 / 3), [-1] = 12 / 7, [inf] = 4, [-inf] = 3, fro = 5 } do
      near(expected, x:norm(p))
    end
    near(500, (x * 100):half():norm())
    raises("expected elements along each reduced dim", function() tycho.ones(0):norm(inf) end)
  end)

  it("has the gradient zero at zero", function()
    for _, p in ipairs { 0.5, 1, 1.5, 2, 3, inf } do
      near({ { 0, 0 }, { 0, -1 } }, gradient({ { 0, 0 }, { 0, -2 } }, function(x) return x:norm(p, 2) end))
    end
  end)

  it("underlies normalize and the pairwise measures", function()
    local x = double { { 3, 4 }, { 0, 0 } }
    near({ { 0.6, 0.8 }, { 0, 0 } }, F.normalize(x))
    near({ 0.6, 0 }, F.cosine_similarity(x, double { 2, 0 }))
    assert.same({}, F.cosine_similarity(double(1), tycho.empty(0, 1 << 40)):tolist())
    near({ 5, 2 }, F.pairwise_distance(x, double { 2, 0 }, 1, 0))
  end)
end)

describe("cdist", function()
  it("does not work through the rows of a result that is empty or too large", function()
    assert.is_true(tycho.cdist(tycho.empty(1 << 40, 0), tycho.empty(0, 0), 1).shape == { 1 << 40, 0 })
    local many = tycho.ones(1, 1):expand(1 << 32, 1)
    assert.error_matches(function() tycho.cdist(many, many, 1) end, "overflows")
  end)

  it("agrees with the norms of differences, over several blocks and by a product", function()
    local x1 = naive.whole_numbers({ 2, 30, 40 }, 9):requires_grad_()
    local x2 = (naive.whole_numbers({ 31, 40 }, 7) + 0.5):requires_grad_()
    for _, p in ipairs { 1, 2, 3 } do
      local got, expected = tycho.cdist(x1, x2, p), (x1:unsqueeze(3) - x2):norm(p, -1)
      tycho.testing.assert_close({ got, tycho.autograd.grad(got:square():sum(), { x1, x2 }) },
        { expected, tycho.autograd.grad(expected:square():sum(), { x1, x2 }) })
    end
  end)

  it("gives a point no gradient from itself", function()
    for _, mode in ipairs { "use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist" } do
      near({ { -1.2, -1.6 }, { 1.2, 1.6 } },
        gradient({ { 0, 0 }, { 3, 4 } }, function(x) return tycho.cdist(x, x, 2, mode) end))
    end
  end)
end)

describe("order statistics", function()
  it("give the lower median, or the first NaN", function()
    local values, indices = tensor { { 4, 1, 3, 2 }, { 1, nan, 0, nan } }:median(2)
    assert.equal(2, values[1]:item())
    assert.same({ 4, 2 }, indices:tolist())
    near({ 0.5, 0, 0.5 }, gradient({ 1, 5, 1 }, tycho.median))
  end)

  it("find the k-th least", function()
    local value, index = tensor { 30, 10, 20 }:kthvalue(3)
    assert.same({ 30, 1 }, { value:item(), index:item() })
    raises("argument 2 'k': expected 1 to 3, got 0", function() tensor { 1, 2, 3 }:kthvalue(0) end)
  end)

  it("interpolate quantiles", function()
    local x = double { 40, 10, 20, 30 }
    for interpolation, expected in pairs { linear = 22, lower = 20, higher = 30, nearest = 20, midpoint = 25 } do
      near(expected, x:quantile(0.4, { interpolation = interpolation }))
    end
    near({ { 10, 20 }, { 40, 30 } }, x:view(2, 2):quantile(double { 0, 1 }, 2))
    assert.is_true(double { 1, nan }:quantile(0):isnan():item())
    raises("argument 2 'q': expected 0 to 1, got 50", function() x:quantile(50) end)
  end)
end)
