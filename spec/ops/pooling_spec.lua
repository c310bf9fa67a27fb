local tycho = require "tycho"
local ops = require("tycho.ops.builtin").ops
local F = tycho.nn.functional

local function gradient(fn, x, ...)
  x = x:detach():requires_grad_()
  return tycho.autograd.grad(fn(x, ...):sum(), { x })[1]
end

-- The 3-by-3 windows at a stride of 2, each along the last dim.
local function windows(x) return x:unfold(3, 3, 2):unfold(4, 3, 2):flatten(5) end

local function channels_last(x) return x:movedim(2, -1):contiguous():movedim(-1, 2) end

describe("max pooling", function()
  local x = tycho.tensor { { { 1.0, 5.0, 2.0 }, { 4.0, 3.0, 9.0 }, { 8.0, 6.0, 7.0 } } }

  it("gives each maximum, and on request its position in the plane", function()
    assert.equal(1, select("#", F.max_pool2d(x, 2)))
    local values, indices = F.max_pool2d(x, 2, { stride = 1, return_indices = true })
    assert.same({ { { 5, 9 }, { 8, 9 } } }, values:tolist())
    assert.same({ { { 2, 6 }, { 7, 6 } } }, indices:tolist())
    assert.same({ { { 0, 1, 0 }, { 0, 0, 2 }, { 1, 0, 0 } } }, gradient(F.max_pool2d, x, 2, 1):tolist())
  end)

  it("follows padding, dilation and ceil_mode", function()
    assert.same({ { { -1, -2 }, { -4, -3 } } }, F.max_pool2d(-x, 2, { padding = 1 }):tolist())
    assert.same({ { { 8 } } }, F.max_pool2d(x:to(tycho.uint8), 2, { dilation = 2 }):tolist())
    assert.same({ { { 5, 9 }, { 8, 7 } } }, F.max_pool2d(x:half(), 2, { ceil_mode = true }):tolist())
    assert.same({ { { -1, -2 }, { -3, -3 }, { -6, -6 } } }, F.max_pool1d(-x:long(), 2, 1):tolist())
  end)

  it("prefers a NaN, and the first of equal values", function()
    local row = tycho.tensor { { 0 / 0, 1, 2, 2, -math.huge, -math.huge } }
    local values, indices = F.max_pool1d(row, 2, { return_indices = true })
    assert.same({ { true, false, false } }, values:isnan():tolist())
    assert.same({ { 1, 3, 5 } }, indices:tolist())
  end)

  it("is right over many planes", function()
    for _, dtype in ipairs { tycho.float32, tycho.float64 } do
      local many = (tycho.arange(7 * 11 * 25 * 27) * 7919 % 100003):view(7, 11, 25, 27):to(dtype)
      local function unfolded(t) return (windows(t):max(5)) end
      assert.is_true(F.max_pool2d(many, 3, 2):equal(unfolded(many)))
      assert.is_true(gradient(F.max_pool2d, many, 3, 2):equal(gradient(unfolded, many)))
    end
  end)

  it("is right across tiles, with the channels first or last", function()
    local many = tycho.randn(2, 35, 47, 71)
    local expected = windows(many):max(5)
    for _, input in ipairs { many, channels_last(many) } do
      local values, indices = F.max_pool2d(input, 3, 2, { return_indices = true })
      assert.is_true(values:equal(expected) and F.max_pool2d(input, 3, 2):equal(expected))
      assert.is_true(many:flatten(3):gather(3, indices:flatten(3)):equal(expected:flatten(3)))
      assert.is_true(F.max_pool2d(input, { 47, 71 }):flatten(2):equal(many:amax { 3, 4 }))
    end
  end)

  it("is right along long rows, to their edges", function()
    for _, dtype in ipairs { tycho.float32, tycho.float64, tycho.int64 } do
      local long = (tycho.randn(3, 4, 9001) * 100):to(dtype)
      if dtype.is_floating_point then long[{ 2, 2, 500 }] = 0 / 0 end
      for stride = 1, 3 do
        local settings = { stride = stride, padding = { 1, 2 }, dilation = { 1, 3 }, ceil_mode = true }
        local alone = F.max_pool2d(long, { 2, 4 }, settings)
        settings.return_indices = true
        local values, indices = F.max_pool2d(long, { 2, 4 }, settings)
        local expected, places = F.max_pool2d(channels_last(long:unsqueeze(1))[1], { 2, 4 }, settings)
        assert.is_true(alone:allclose(expected, 0, 0, true) and values:allclose(expected, 0, 0, true))
        assert.is_true(indices:equal(places))
        assert.is_true(F.max_pool1d(long[1], 3, stride):equal(long[1]:unfold(2, 3, stride):amax(3)))
      end
    end
  end)

  it("halves rows of any length, with their ties and NaNs", function()
    local shapes = { { 1, 2, 6 }, { 3, 5, 7 }, { 400, 14, 14 }, { 5, 4, 16 }, { 3, 29, 29 }, { 1, 9, 9001 } }
    for _, dtype in ipairs { tycho.float32, tycho.float64 } do
      for _, shape in ipairs(shapes) do
        local many = tycho.randint(-3, 4, shape):to(dtype)
        many = many:masked_fill(many:eq(3) & tycho.rand(shape):lt(0.3), 0 / 0):masked_fill(many:lt(0), -math.huge)
        -- A dilated window over the rows doubled meets the same values, by another kernel.
        local expected, places = F.max_pool2d(many:repeat_interleave(2, 2), 2,
          { stride = { 4, 2 }, dilation = { 2, 1 }, return_indices = true })
        local values, indices = F.max_pool2d(many, 2, { return_indices = true })
        assert.is_true(values:allclose(expected, 0, 0, true) and F.max_pool2d(many, 2):allclose(expected, 0, 0, true))
        assert.is_true(indices:equal(places - (places - 1) // (2 * shape[3]) * shape[3]))
      end
    end
  end)

  it("keeps a NaN, and carries a tangent, when it needs no indices", function()
    assert.same({ { true, false } }, F.max_pool1d(tycho.tensor { { 0 / 0, 1, 2, 2 } }, 2):isnan():tolist())
    local _, tangent = tycho.func.jvp(function(t) return F.max_pool2d(t, 2, 1) end, { x }, { 10 * x })
    assert.same({ { { 50, 90 }, { 80, 90 } } }, tangent:tolist())
  end)

  it("says what does not fit", function()
    assert.error_matches(function() F.max_pool2d(x, 2, { padding = 2 }) end,
      "argument 4 'padding': expected at most half of the kernel's size, 2, got 2")
    assert.error_matches(function() F.max_pool2d(x, 4) end, "expected a size of at least 4 with padding")
    assert.error_matches(function() F.max_pool2d(x[1], 2) end, "expected shape {batch, channels, height, width} or")
    assert.error_matches(function() ops._max_pool1d_backward(tycho.ones(1, 1), { 1, 3 }, tycho.tensor { { 4 } }) end,
      "index 4")
  end)
end)

describe("average pooling", function()
  local x = tycho.tensor { { { 4.0, 8.0, 12.0 }, { 16.0, 20.0, 24.0 } } }

  it("divides by the window, by its part inside the input, or by a given number", function()
    assert.same({ { { 1, 5 }, { 4, 11 } } }, F.avg_pool2d(x, 2, { padding = 1 }):tolist())
    assert.same({ { { 4, 10 }, { 16, 22 } } }, F.avg_pool2d(x, 2, { padding = 1, count_include_pad = false }):tolist())
    assert.same({ { { 12, 18 } } }, F.avg_pool2d(x, 2, { ceil_mode = true }):tolist())
    assert.same({ { { -9 } } }, F.avg_pool2d(x:long(), 2, { divisor_override = -5 }):tolist())
    assert.same({ { { 6, 10 }, { 18, 22 } } }, F.avg_pool1d(x, 2, 1):tolist())
  end)

  it("adapts its windows to the size asked for", function()
    assert.same({ { { 12, 16 } } }, F.adaptive_avg_pool2d(x, { 1, 2 }):tolist())
    assert.same({ { 4, 6, 10, 12 } }, F.adaptive_avg_pool1d(x[{ {}, 1 }], 4):tolist())
    assert.same({ { { 0.25, 0.5, 0.25 }, { 0.25, 0.5, 0.25 } } }, gradient(F.adaptive_avg_pool2d, x, { 1, 2 }):tolist())
    assert.is_true(F.adaptive_avg_pool2d(x, 0).shape == { 1, 0, 0 })
  end)

  it("is right over many planes", function()
    local many = tycho.rand(7, 11, 25, 27)
    local function unfolded(t) return windows(t):mean(5) end
    assert.is_true(F.avg_pool2d(many, 3, 2):allclose(unfolded(many)))
    assert.is_true(gradient(F.avg_pool2d, many, 3, 2):allclose(gradient(unfolded, many)))
  end)

  it("is right for windows of any size, with the channels first or last", function()
    local many = tycho.rand(2, 35, 48, 70)
    for _, input in ipairs { many, channels_last(many) } do
      assert.is_true(F.avg_pool2d(input, 3, 2):allclose(windows(many):mean(5)))
      assert.is_true(F.adaptive_avg_pool2d(input, { 4, 2 }):allclose(many:view(2, 35, 4, 12, 2, 35):mean { 4, 6 }))
      assert.is_true(F.adaptive_avg_pool2d(input, 1):flatten(2):allclose(many:mean { 3, 4 }))
    end
  end)

  it("is right for one plane alone", function()
    local one = tycho.rand(1, 48, 70)
    assert.is_true(F.adaptive_avg_pool2d(one, { 4, 2 }):allclose(one:view(1, 4, 12, 2, 35):mean { 3, 5 }))
  end)

  it("gives a few planes the adaptive means that they get among many", function()
    local many = tycho.rand(17, 150, 140)
    for _, size in ipairs { { 75, 70 }, { 61, 47 }, { 1, 3 }, { 151, 300 } } do
      local expected = F.adaptive_avg_pool2d(many, size)
      assert.is_true(F.adaptive_avg_pool2d(many:narrow(1, 1, 3), size):allclose(expected:narrow(1, 1, 3)))
    end
  end)

  it("is right along long rows, to their edges", function()
    local long = tycho.rand(2, 2, 9001)
    for _, taps in ipairs { 4, 71 } do
      for stride = 1, 3 do
        local sums = F.pad(long, { 2, 2 }):unfold(3, taps, stride):sum(4)
        local counts = F.pad(tycho.ones(9001), { 2, 2 }):unfold(1, taps, stride):sum(2)
        assert.is_true(F.avg_pool1d(long, taps, stride, 2):allclose(sums / taps))
        assert.is_true(F.avg_pool1d(long, taps, stride, 2, { count_include_pad = false }):allclose(sums / counts))
      end
    end
  end)

  it("says what does not fit", function()
    assert.error_matches(function() F.avg_pool2d(x, 2, { divisor_override = 0 }) end, "other than 0")
    assert.error_matches(function() F.adaptive_avg_pool2d(x, { 1, 1, 1 }) end, "expected 2 sizes, got 3")
    assert.error_matches(function() F.adaptive_avg_pool2d(x:int(), 1) end, "expected a floating%-point tensor")
  end)
end)
