-- Convolution and pooling.
local support = require "spec.cuda.support"
local tycho = require "tycho"
local F, ops = tycho.nn.functional, require("tycho.ops.builtin").ops
local agree, with_gradients = support.agree, support.with_gradients

local function noise(...) return tycho.randn({ ... }) end
local function leaf(...) return noise(...):requires_grad_() end
local function whole(...) return tycho.randint(-9, 10, { ... }) end

before_each(function() tycho.manual_seed(7) end)

describe("a convolution", function()
  local conv2d = with_gradients(F.conv2d)

  ---Small ones of float32 have a kernel of their own, and those of float64 go to cuDNN.
  local function in_both(name, spec)
    for _, dtype in ipairs { tycho.float32, tycho.float64 } do
      it(("%s, in %s"):format(name, dtype), function()
        tycho.set_default_dtype(dtype)
        finally(function() tycho.set_default_dtype(tycho.float32) end)
        spec()
      end)
    end
  end

  in_both("takes strides, padding, dilation and groups", function()
    for _, options in ipairs {
      { stride = 1 }, { stride = { 2, 3 }, padding = { 1, 4 } }, { dilation = { 2, 1 }, padding = 2 },
    } do
      agree(conv2d, leaf(2, 3, 9, 8), leaf(4, 3, 3, 2), leaf(4), options)
    end
    agree(conv2d, leaf(2, 6, 5, 5), leaf(9, 2, 3, 3), leaf(9), { groups = 3 })
    agree(with_gradients(F.conv1d), leaf(3, 11), leaf(2, 3, 4), leaf(2), { stride = 2 })
    agree(with_gradients(F.conv_transpose2d), leaf(2, 4, 3, 5), leaf(4, 3, 3, 2), leaf(6), { stride = 2, groups = 2 })
  end)

  it("takes each dtype", function()
    for _, dtype in ipairs { tycho.float16, tycho.bfloat16, tycho.float64 } do
      for dilation = 1, 2 do
        local x, weight = noise(2, 3, 7, 6):to(dtype), noise(4, 3, 3, 2):to(dtype)
        agree(conv2d, x:requires_grad_(), weight:requires_grad_(), noise(4):to(dtype), { dilation = dilation })
      end
    end
  end)

  in_both("takes arrays that start anywhere", function()
    local x, weight = noise(3, 1, 5, 5):narrow(1, 2, 2), noise(3, 1, 3, 3):narrow(1, 2, 2)
    agree(conv2d, x:requires_grad_(), weight:requires_grad_())
  end)

  in_both("has more or fewer outputs than fit", function()
    agree(conv2d, leaf(2, 2, 5, 6), leaf(3, 2, 4, 3), leaf(3), { padding = "same" })
    agree(with_gradients(F.conv_transpose2d), leaf(1, 2, 4, 4), leaf(2, 3, 2, 2), leaf(3),
      { dilation = 3, padding = 1, output_padding = 2 })
    for _, make in ipairs { noise, whole } do
      for _, case in ipairs { { 2, 9, 1 }, { 5, 1, 0 }, { 1, 2, 7 }, { 3, 200, 1 } } do
        local x, weight, y = make(2, 4, 7, 6), make(6, 2, 3, 2), make(2, 6, case[1], case[2])
        local settings = { { 2, 1 }, { case[3], case[3] }, { 1, 2 }, 2 }
        agree(ops._conv_output, x, weight, y.shape, table.unpack(settings))
        agree(ops._conv_input, y, weight, x.shape, table.unpack(settings))
        agree(ops._conv_weight, y, x, weight.shape, table.unpack(settings))
      end
    end
  end)

  in_both("works where cuDNN may not", function()
    agree(conv2d, leaf(2, 2, 20, 3), leaf(3, 2, 17, 2), leaf(3))
    agree(conv2d, leaf(1, 1, 3, 3), leaf(1, 1, 2, 2), leaf(1), { stride = 1 << 30, padding = 1 << 30 })
    agree(F.conv2d, whole(2, 3, 6, 6), whole(4, 3, 3, 3), whole(4))
  end)

  in_both("does without a workspace that is too large", function()
    agree(F.conv2d, noise(1, 2, 3, 3), noise(2, 2, 2, 2), noise(2), { stride = 20000, padding = 20000 })
  end)

  it("takes several tiles, and sums in parts", function()
    agree(conv2d, leaf(2, 70, 7, 6), leaf(66, 70, 1, 2), leaf(66), { stride = { 2, 1 } })
    agree(conv2d, leaf(3, 2, 30, 29), leaf(4, 1, 3, 3), leaf(4), { padding = 1, groups = 2 })
    agree(with_gradients(F.conv_transpose2d), leaf(1, 150, 3, 3), leaf(150, 2, 3, 2), leaf(2), { stride = 2 })
  end)

  it("keeps every bit of float32, with or without cuDNN", function()
    for _, side in ipairs { 8, 48 * math.ceil(math.sqrt(tycho.cuda.get_device_properties().multi_processor_count)) } do
      local fine = tycho.full({ 1, 64, side, side }, 1 + 2 ^ -20)
      assert.is_true(F.conv2d(fine:to "cuda", tycho.eye(64):view(64, 64, 1, 1):to "cuda"):cpu():equal(fine))
    end
  end)
end)

describe("pooling", function()
  local max_pool = with_gradients(F.max_pool2d_with_indices)

  it("finds maxima in small and large windows", function()
    for _, options in ipairs {
      { kernel_size = 2 },
      { kernel_size = 3, stride = 2, padding = 1, ceil_mode = true },
      { kernel_size = { 2, 3 }, stride = 1, dilation = { 3, 2 }, padding = 1 },
      { kernel_size = { 7, 6 }, stride = 3, padding = 2, dilation = 2 },
      { kernel_size = { 19, 22 } },
      { kernel_size = 2, stride = 1 << 30 },
    } do
      agree(max_pool, leaf(2, 3, 19, 22), options)
      agree(max_pool, whole(3, 19, 22):float():requires_grad_(), options)
    end
    agree(with_gradients(F.max_pool1d_with_indices), leaf(2, 700), 5, 2)
    agree(max_pool, leaf(1, 2, 2), { kernel_size = 2, stride = 1, dilation = 3, padding = 1 })
  end)

  it("reports the last NaN, and the first of equals", function()
    local x = tycho.full({ 2, 12, 12 }, -math.huge)
    x[{ 1, 2, 3 }], x[{ 1, 3, 1 }], x[{ 1, 11, 7 }] = 0 / 0, 0 / 0, 0 / 0
    for _, size in ipairs { 3, 12 } do agree(F.max_pool2d_with_indices, x, size) end
  end)

  it("sends gradients to positions in any order", function()
    agree(ops._max_pool2d_backward, noise(2, 9, 4), { 2, 3, 5 }, tycho.randint(1, 16, { 2, 9, 4 }))
  end)

  it("reports a position outside the plane", function()
    local grad, indices = tycho.ones({ 1, 2 }, { device = "cuda" }), tycho.tensor({ { 1, 5 } }, { device = "cuda" })
    assert.error_matches(function() ops._max_pool1d_backward(grad, { 1, 4 }, indices):tolist() end, "index 5")
  end)

  it("takes means", function()
    for _, options in ipairs {
      { kernel_size = 2 },
      { kernel_size = 3, stride = 2, padding = 1, ceil_mode = true },
      { kernel_size = { 3, 4 }, stride = 1, padding = 1, count_include_pad = false },
      { kernel_size = 2, stride = 5, divisor_override = -1 },
      { kernel_size = { 9, 8 }, stride = 4, padding = 3 },
    } do
      agree(with_gradients(F.avg_pool2d), leaf(2, 3, 14, 11), options)
      agree(F.avg_pool2d, whole(3, 14, 11), options)
    end
    for _, size in ipairs { { 1, 1 }, { 4, 7 }, { 31, 50 } } do
      agree(with_gradients(F.adaptive_avg_pool2d), leaf(3, 30, 23), size)
    end
  end)

  it("takes 16-bit floats and integers", function()
    agree(max_pool, noise(2, 6, 6):half():requires_grad_(), 3, 1)
    agree(with_gradients(F.adaptive_avg_pool2d), noise(2, 70, 70):half():requires_grad_(), { 1, 2 })
    agree(F.max_pool2d_with_indices, whole(2, 6, 6) - 20, 3, 1)
  end)
end)
