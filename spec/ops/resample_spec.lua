-- The CPU's kernel for interpolation, against the same sums made of other ops, as a GPU has them.
local taps = require "tycho.ops.taps"
local tycho = require "tycho"

local F, private = tycho.nn.functional, tycho.ops.tycho

local SETTINGS = {
  { "nearest", false, false }, { "nearest-exact", false, false }, { "triangle", false, false },
  { "triangle", true, false }, { "triangle", false, true }, { "cubic", false, false }, { "cubic", true, false },
  { "cubic", false, true }, { "lanczos", false, true },
}

describe("resampling one dim", function()
  before_each(function() tycho.manual_seed(1) end)

  it("serves rows of any width, in both directions", function()
    for _, setting in ipairs(SETTINGS) do
      local filter, corners, antialias = table.unpack(setting)
      for _, sizes in ipairs { { 1, 5, 1, 12 }, { 19, 23, 1, 4 }, { 5, 7, 3, 9 }, { 2, 9, 59, 2 }, { 4, 1, 1, 3 } } do
        local outer, from, inner, to = table.unpack(sizes)
        local step = corners and (from - 1) / (to - 1) or from / to
        for _, transposed in ipairs { false, true } do
          local x = tycho.randn(outer, transposed and to or from, inner, { dtype = tycho.float64 })
          local args = { 2, transposed and from or to, step, filter, corners, antialias, transposed }
          local expected = taps.resample(x, table.unpack(args))
          assert.is_true(private._resample(x, table.unpack(args)):allclose(expected, 0, 1e-12))
          assert.is_true(private._resample(x:float(), table.unpack(args)):allclose(expected:float(), 0, 1e-4))
        end
      end
    end
  end)

  it("rounds pixels as whole numbers do", function()
    for _, shape in ipairs { { 17, 41, 2 }, { 70, 41, 3 }, { 2, 41, 45 }, { 1, 41, 3 } } do
      local x = tycho.randint(0, 256, shape):to(tycho.uint8)
      for i = 3, #SETTINGS do
        local args = { x, 2, 13, 41 / 13, table.unpack(SETTINGS[i]) }
        assert.is_true(private._resample_pixels(table.unpack(args)):equal(taps.resample_pixels(table.unpack(args))))
      end
    end
  end)

  it("blends a few long signals as it does many", function()
    local x = tycho.randn(5, 4001)
    for _, corners in ipairs { false, true } do
      local function stretched(y) return private._resample(y, 2, 9001, 0.4445, "triangle", corners, false) end
      assert.is_true(stretched(x:narrow(1, 1, 3)):allclose(stretched(x):narrow(1, 1, 3), 0, 1e-6))
    end
  end)

  it("stays inside the input whatever the step", function()
    for _, setting in ipairs(SETTINGS) do
      for _, step in ipairs { 0, 1e-300, 1e9, 2 ^ 62 } do
        for _, transposed in ipairs { false, true } do
          local y = private._resample(tycho.ones(5, 3), 2, 7, step, setting[1], setting[2], setting[3], transposed)
          assert.is_true(y.shape == { 5, 7 })
        end
      end
    end
  end)
end)

describe("interpolate", function()
  it("shrinks by nearest pixels in one pass as by a pass along each dim", function()
    local x = tycho.rand(2, 3, 201, 150)
    for _, mode in ipairs { "nearest", "nearest-exact" } do
      local rows = private._resample(x, 3, 77, 201 / 77, mode, false, false)
      local expected = private._resample(rows, 4, 171, 150 / 171, mode, false, false)
      assert.is_true(F.interpolate(x, { 77, 171 }, { mode = mode }):equal(expected))
    end
  end)

  it("keeps channels innermost where they were", function()
    local x = tycho.randn(2, 5, 7, 3):permute(1, 4, 2, 3)
    local y = F.interpolate(x, { size = { 9, 4 }, mode = "bilinear" })
    assert.is_true(y:permute(1, 3, 4, 2):is_contiguous())
    assert.is_true(y:allclose(F.interpolate(x:contiguous(), { size = { 9, 4 }, mode = "bilinear" }), 0, 1e-6))
  end)
end)

describe("fold", function()
  it("is the transpose of unfold, however the patches overlap", function()
    local x = tycho.randint(0, 9, { 2, 2, 9, 11 }):double()
    for _, window in ipairs { { 3, 1, 1, 1 }, { 3, 1, 0, 3 }, { 4, 2, 1, 3 }, { { 9, 2 }, 1, 0, { 1, 5 } } } do
      local patches = F.unfold(x, table.unpack(window))
      local y = tycho.randint(0, 9, patches.shape):double()
      assert.equal((patches * y):sum():item(), (x * F.fold(y, { 9, 11 }, table.unpack(window))):sum():item())
    end
  end)
end)
