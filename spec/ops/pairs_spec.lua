local tycho = require "tycho"

local INF = math.huge

local function points(dtype, ...) return tycho.randn({ ... }, { dtype = dtype, requires_grad = true }) end

local function by_definition(x1, x2, p) return (x1:double():unsqueeze(-2) - x2:double():unsqueeze(-3)):norm(p, -1) end

local function expect_same_as_definition(x1, x2, p, tolerance)
  local expected, actual = by_definition(x1, x2, p), tycho.cdist(x1, x2, p)
  assert.is_true(actual:double():allclose(expected, tolerance, 0))
  local weights = tycho.rand_like(actual)
  local wanted = tycho.autograd.grad(expected, { x1, x2 }, { grad_outputs = weights:double() })
  for i, grad in ipairs(tycho.autograd.grad(actual, { x1, x2 }, { grad_outputs = weights })) do
    assert.is_true(grad:allclose(wanted[i], 10 * tolerance, 10 * tolerance))
  end
end

describe("cdist", function()
  before_each(function() tycho.manual_seed(1) end)

  it("measures narrow and wide rows, more of them than a tile holds", function()
    for _, p in ipairs { 1, 2, INF } do
      for _, width in ipairs { 2, 15, 16, 43 } do
        expect_same_as_definition(points(tycho.float64, 2, 5, width), points(tycho.float64, 2, 259, width), p, 1e-12)
        expect_same_as_definition(points(tycho.float32, 5, width), points(tycho.float32, 9, width), p, 1e-5)
      end
      expect_same_as_definition(points(tycho.float64, 3, 1101), points(tycho.float64, 31, 1101), p, 1e-12)
    end
  end)

  it("lets a NaN through every norm", function()
    for _, width in ipairs { 3, 19 } do
      local x = tycho.ones(30, width)
      x[{ 2, 2 }] = 0 / 0
      for _, p in ipairs { 1, 2, INF } do assert.equal(59, tycho.cdist(x, x, p):isnan():sum():item()) end
    end
  end)

  it("agrees with finite differences from many rows to themselves", function()
    local x = points(tycho.float64, 26, 9)
    assert.equal(0, tycho.cdist(x, x):diagonal():abs():max():item())
    local weights = tycho.rand(26, 26, { dtype = tycho.float64 })
    assert.is_true(tycho.autograd.gradcheck(function(y) return (tycho.cdist(y, y) * weights):sum() end, { x }))
  end)

  it("keeps the distances and directions of rows that nearly coincide", function()
    for dtype, gap in pairs { [tycho.float32] = 1e-5, [tycho.float64] = 1e-13 } do
      local x = points(dtype, 30, 12)
      expect_same_as_definition(x, (x:detach() + gap * tycho.randn_like(x)):requires_grad_(), 2, 1e-4)
    end
  end)

  it("keeps the digits of the distances within a large cluster far from the origin", function()
    local x1, x2 = tycho.randn(131, 129) + 1e4, tycho.randn(133, 129) + 1e4
    assert.is_true(tycho.cdist(x1, x2):double():allclose(by_definition(x1, x2, 2), 1e-6, 0))
  end)

  it("has second and forward derivatives by products and by differences", function()
    local x1, x2 = points(tycho.float64, 2, 9), points(tycho.float64, 2, 9)
    for _, mode in ipairs { "use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist" } do
      local function measure(a, b) return tycho.cdist(a, b, 2, mode) end
      assert.is_true(tycho.autograd.gradcheck(measure, { x1, x2 }, { check_forward_ad = true }))
      assert.is_true(tycho.autograd.gradgradcheck(measure, { x1, x2 }))
    end
  end)

  it("measures rows whose squares overflow", function()
    local x = tycho.full({ 26, 9 }, 1e25)
    x[{ 1, 1 }], x[{ { 2, -1 }, 1 }] = 3, 0
    assert.equal(3, tycho.cdist(x, x)[{ 1, 2 }]:item())
  end)
end)
