local check = require "spec.support.check"
local refuses = require "spec.support.refuses"
local tycho = require "tycho"
local nn, F = tycho.nn, tycho.nn.functional

---1, 2, 3, ... in float64.
local function counting(...) return tycho.arange(1.0, tycho.empty(...):numel() + 1):double():view(...) end

describe("pad", function()
  it("fills, reflects, replicates or wraps, and crops for a negative count", function()
    for mode, expected in pairs {
      constant = { { 0, 0, 1, 2, 3, 4, 0 }, { 2, 3, 4, 0, 0 } },
      reflect = { { 3, 2, 1, 2, 3, 4, 3 }, { 2, 3, 4, 3, 2 } },
      replicate = { { 1, 1, 1, 2, 3, 4, 4 }, { 2, 3, 4, 4, 4 } },
      circular = { { 3, 4, 1, 2, 3, 4, 1 }, { 2, 3, 4, 2, 3 } },
    } do
      assert.same({ expected[1] }, F.pad(counting(1, 4), { 2, 1 }, mode):tolist())
      assert.same({ expected[2] }, F.pad(counting(1, 4), { -1, 2 }, mode):tolist())
    end
  end)

  it("starts at the last dim", function()
    assert.same({ { 9, 1, 2 }, { 9, 9, 9 } }, F.pad(counting(1, 2), { 1, 0, 0, 1 }, { value = 9 }):tolist())
    assert.same({ { { 2, 1, 2 }, { 4, 3, 4 }, { 2, 1, 2 } } },
      F.pad(counting(1, 2, 2), { 1, 0, 0, 1 }, "reflect"):tolist())
  end)

  it("copies even if nothing is added, and keeps the history of an empty input", function()
    local x = counting(2)
    F.pad(x, { 0, 0 }):zero_()
    assert.same({ 1, 2 }, x:tolist())
    assert.is_true(F.pad(counting(0):requires_grad_(), { 1, 1 }).requires_grad)
  end)

  it("refuses what it cannot do", function()
    local x = counting(1, 3)
    refuses("pad: argument 2 'pad': expected two counts a dim, for at most 2 dims, got {1}", F.pad, x, { 1 })
    refuses("expected to remove no more elements than there are", F.pad, x, { -2, -2 })
    refuses("expected counts below the size, to reflect, got 3 and 0 for dim 2 of size 3", F.pad, x, { 3, 0 },
      "reflect")
    refuses("wrap around at most once", F.pad, x, { 3, -1 }, "circular")
    refuses("a size in range", F.pad, x, { math.maxinteger, math.maxinteger })
    refuses('mode "reflect" takes none', F.pad, x, { 1, 1 }, "reflect", 1)
    refuses("pads 1 to 3 dims that follow 1 or 2 others", F.pad, x[1], { 1, 1 }, "replicate")
    refuses("argument 3 'mode'", F.pad, x, { 1, 1 }, "edge")
  end)
end)

describe("interpolate", function()
  local function line(values, options) return F.interpolate(check.double { { values } }, options)[1][1] end
  local function row(values, options)
    options.size = { 1, options.size }
    return F.interpolate(check.double { { { values } } }, options)[1][1][1]
  end

  it("picks the nearest element, by its start or by its centre", function()
    check.near({ 1, 3 }, line({ 1, 2, 3, 4, 5 }, { size = 2 }))
    check.near({ 2, 4 }, line({ 1, 2, 3, 4, 5 }, { size = 2, mode = "nearest-exact" }))
  end)

  it("blends neighbours, with the corners or the edges aligned", function()
    check.near({ 0, 1, 3, 4 }, line({ 0, 4 }, { scale_factor = 2, mode = "linear" }))
    check.near({ 0, 1, 2, 3 }, line({ 0, 3 }, { size = 4, mode = "linear", align_corners = true }))
    check.near({ { { { { 4.5 } } } } }, F.interpolate(counting(1, 1, 2, 2, 2), 1, { mode = "trilinear" }))
    check.near({ 0, 19, 32, 19, 0, -3, 0 }, row({ 0, 32, 0, 0 }, { size = 7, mode = "bicubic", align_corners = true }))
  end)

  it("steps by the given factor, unless it is recomputed", function()
    check.near({ 0.5, 2.5 }, line({ 0, 1, 2, 3, 4 }, { scale_factor = 0.5, mode = "linear" }))
    check.near({ 0.75, 3.25 },
      line({ 0, 1, 2, 3, 4 }, { scale_factor = 0.5, mode = "linear", recompute_scale_factor = true }))
  end)

  it("widens the filter to antialias", function()
    check.near({ 3, 1 }, row({ 0, 7, 0, 0 }, { size = 2, mode = "bilinear", antialias = true }))
    for _, mode in ipairs { "bicubic", "lanczos" } do
      check.near({ 5, 5 }, row({ 5, 5, 5, 5, 5, 5, 5 }, { size = 2, mode = mode, antialias = true }))
    end
  end)

  it("averages areas", function()
    check.near({ { { { { 4, 5 } } } } }, F.interpolate(counting(1, 1, 2, 2, 2), { 1, 1, 2 }, { mode = "area" }))
  end)

  it("rounds bytes, and does not let an overshoot wrap", function()
    local bytes = tycho.tensor({ { { { 0, 255, 0, 0 } } } }, { dtype = tycho.uint8 })
    local resized = F.interpolate(bytes, { 1, 7 }, { mode = "bicubic", align_corners = true })
    assert.same({ tycho.uint8, { 0, 151, 255, 151, 0, 0, 0 } }, { resized.dtype, resized:view(-1):tolist() })
  end)

  it("refuses settings that do not go together", function()
    for message, options in pairs {
      ["interpolate: expected one of 'size' and 'scale_factor', got neither"] = { mode = "area" },
      ["got both"] = { size = 2, scale_factor = 2 },
      ["argument 2 'size': expected one for each of 2 spatial dims, got {2}"] = { size = { 2 } },
      ["argument 3 'scale_factor': expected a size in range"] = { scale_factor = 0 / 0 },
      ["expected a new size of at least 1"] = { scale_factor = 0.1 },
      ['expected 3 dims for mode "linear"'] = { size = 2, mode = "linear" },
      ["'align_corners': mode \"nearest\" does not take it"] = { size = 2, align_corners = false },
      ["argument 7 'antialias'"] = { size = 2, antialias = true },
      ["argument 4 'mode'"] = { size = 2, mode = "cubic" },
    } do
      refuses(message, F.interpolate, counting(1, 1, 2, 2), options)
    end
  end)
end)

describe("unfold and fold", function()
  it("lay each patch out as a column, and add the columns back", function()
    local columns = F.unfold(counting(1, 2, 3), 2)
    assert.same({ { 1, 2 }, { 2, 3 }, { 4, 5 }, { 5, 6 } }, columns:tolist())
    assert.same({ { { 1, 4, 3 }, { 4, 10, 6 } } }, F.fold(columns, { 2, 3 }, 2):tolist())
  end)

  it("turn a convolution into a product", function()
    local x, weight = counting(2, 2, 5, 4), counting(3, 2, 2, 3)
    local window = { dilation = { 2, 1 }, padding = { 1, 2 }, stride = { 1, 2 } }
    local product = weight:flatten(2):matmul(F.unfold(x, { 2, 3 }, window))
    check.near(F.conv2d(x, weight, window):flatten(3):tolist(), product)
  end)

  it("refuse sizes that do not fit", function()
    refuses("'kernel_size': a kernel of {3, 3} with a dilation of {1, 1} does not fit", F.unfold, counting(1, 2, 3), 3)
    refuses("with a dilation of {1, 1} does not fit", F.fold, counting(9, 1), { 2, 3 }, 3)
    refuses("only the batch may be empty", F.unfold, tycho.ones(1, 0, 3), 1)
    refuses("expected a floating-point or bool dtype", F.unfold, counting(1, 2, 3):long(), 1)
    refuses("'stride': expected integers from 1", F.unfold, counting(1, 2, 3), 1, { stride = 0 })
    refuses("a column for each of 2 patches, got shape {4, 3}", F.fold, counting(4, 3), { 2, 3 }, 2)
  end)
end)

describe("a size beyond any memory", function()
  it("is refused before any positions are made", function()
    local x, huge = counting(1, 1, 2, 2), (1 << 31) - 1
    refuses("overflows", F.interpolate, x, huge)
    refuses("overflows", F.pad, x, { huge, huge, huge, huge }, "replicate")
    refuses("overflows", F.unfold, x, 1, 1, huge)
    refuses("a column for each of", F.fold, x[1], huge, 1)
  end)
end)

describe("pixel_shuffle", function()
  it("spreads channels over blocks, and pixel_unshuffle gathers them", function()
    local image = nn.PixelShuffle(2)(counting(4, 1, 2))
    assert.same({ { { 1, 3, 2, 4 }, { 5, 7, 6, 8 } } }, image:tolist())
    assert.is_true(nn.PixelUnshuffle(2)(image):equal(counting(4, 1, 2)))
    refuses("expected a multiple of 4 channels, got 3", F.pixel_shuffle, counting(3, 1, 1), 2)
    refuses("a height and a width that 2 divides", F.pixel_unshuffle, counting(1, 2, 3), 2)
  end)
end)

describe("PReLU", function()
  it("learns a slope for each channel, from the elements that are not above 0", function()
    local prelu, x = nn.PReLU(2, 0.5):double(), check.leaf { { -2, math.huge }, { 0, -4 } }
    local y = prelu(x)
    y:sum():backward()
    assert.same({ { -1, math.huge }, { 0, -2 } }, y:tolist())
    assert.same({ { 0.5, 1 }, { 0.5, 0.5 } }, x.grad:tolist())
    assert.same({ -2, -4 }, prelu.weight.grad:tolist())
    refuses("one for each of 3 channels", prelu, counting(1, 3))
  end)
end)

describe("the layers", function()
  it("Upsample and ZeroPad2d pass on their settings", function()
    assert.same({ { { 1, 1, 2, 2 } } }, nn.Upsample { scale_factor = 2 }(counting(1, 1, 2)):tolist())
    check.near({ { { 1, 1.5, 2 } } }, nn.Upsample { 3, mode = "linear", align_corners = true }(counting(1, 1, 2)))
    assert.same({ { 0, 0, 0 }, { 0, 1, 0 }, { 0, 0, 0 } }, nn.ZeroPad2d(1)(counting(1, 1)):tolist())
  end)

  it("Conv1d and Conv2d pad by their padding_mode", function()
    local function sums(conv, x)
      nn.init.ones_(conv.weight)
      return conv:double()(x):view(-1):tolist()
    end
    assert.same({ 3, 5, 4 },
      sums(nn.Conv1d(1, 1, 2, { padding = "same", padding_mode = "circular", bias = false }), counting(1, 3)))
    assert.same({ 5, 4 },
      sums(nn.Conv2d(1, 1, { 1, 3 }, { padding = { 0, 1 }, padding_mode = "reflect", bias = false }),
        counting(1, 1, 2)))
    refuses("'padding_mode': expected", nn.Conv2d, 1, 1, 1, { padding_mode = "edge" })
  end)
end)

describe("adaptive pooling", function()
  it("keeps the input's size where the output size is false", function()
    local x, size = counting(1, 2, 2), { false, 1 }
    assert.same({ { { 1.5 }, { 3.5 } } }, F.adaptive_avg_pool2d(x, size):tolist())
    assert.same({ { { 2, 3 } } }, F.adaptive_avg_pool2d { input = x, output_size = { 1, false } }:tolist())
    assert.same({ false, 1 }, size)
  end)
end)
