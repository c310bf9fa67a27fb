local tycho = require "tycho"
local F = tycho.nn.functional

local function integers(...) return tycho.randint(-3, 4, { ... }):double() end

-- A convolution as a sum over its taps, each a product with a shifted slice of the padded input.
local function by_taps(x, weight, bias, o)
  local stride, padding, dilation, groups = o.stride or 1, o.padding or 0, o.dilation or 1, o.groups or 1
  local batch, channels, height, width = table.unpack(x.shape)
  local function padded(t, dim, ...)
    local zeros = tycho.zeros({ ... }, { dtype = t.dtype })
    return tycho.cat({ zeros, t, zeros }, dim)
  end
  x = padded(x, 3, batch, channels, padding, width)
  x = padded(x, 4, batch, channels, height + 2 * padding, padding)
  local function shifted(t, dim, tap)
    local first, length = (tap - 1) * dilation + 1, t:size(dim) - (weight:size(dim) - 1) * dilation
    return t:narrow(dim, first, length):unfold(dim, 1, stride):squeeze(-1)
  end
  local sum = bias:view(-1, 1, 1)
  for row = 1, weight:size(3) do
    for column = 1, weight:size(4) do
      local part = shifted(shifted(x, 3, row), 4, column)
      local factors = weight:select(4, column):select(3, row):reshape(groups, -1, channels // groups)
      local product = factors:matmul(part:reshape(batch, groups, channels // groups, -1))
      sum = sum + product:reshape(batch, -1, part:size(3), part:size(4))
    end
  end
  return sum
end

-- The output, and the gradients of the input, the weight and the bias.
local function results_of(conv, values, dtype, options)
  local inputs = {}
  for i, value in ipairs(values) do inputs[i] = value:to(dtype):detach():requires_grad_() end
  local output = conv(inputs[1], inputs[2], inputs[3], options)
  local grad = (tycho.arange(output:numel()) % 11 - 5):view(output.shape):to(dtype)
  return { output:detach(), table.unpack(tycho.autograd.grad(output, inputs, { grad_outputs = { grad } })) }
end

describe("conv2d", function()
  local threads = tycho.get_num_threads()
  before_each(function() tycho.manual_seed(1) end)
  after_each(function() tycho.set_num_threads(threads) end)

  it("gives the values worked out by hand", function()
    local x, weight = tycho.arange(1.0, 10):view(1, 3, 3), tycho.tensor { { { { 1.0, 0.0 }, { 0.0, 10.0 } } } }
    assert.same({ { { 52, 63 }, { 85, 96 } } }, F.conv2d(x, weight, tycho.ones(1)):tolist())
    assert.same({ { { 51, 62, 3 }, { 84, 95, 6 }, { 7, 8, 9 } } }, F.conv2d(x, weight, { padding = "same" }):tolist())
    assert.same({ { { 51, 62 }, { 84, 95 } } }, F.conv2d(x:int(), weight:int(), { padding = "valid" }):tolist())
    assert.same({ { 10, 32 } }, F.conv1d(x[1][1]:view(1, 3), tycho.tensor { { { 1.0, 10.0 } } }, nil, 2, 1):tolist())
  end)

  local cases = {
    ["one source"] = { { 5, 1, 13, 14 }, { 20, 1, 3, 3 }, { padding = 1 } },
    ["few taps"] = { { 3, 1, 17, 19 }, { 10, 1, 2, 4 }, { padding = 1 } },
    ["few taps, groups and large planes"] = { { 2, 6, 70, 67 }, { 18, 3, 3, 3 }, { stride = 2, groups = 2 } },
    ["strides"] = { { 2, 3, 33, 30 }, { 24, 3, 5, 4 }, { stride = 2, padding = 2 } },
    ["strides that skip inputs"] = { { 2, 5, 17, 16 }, { 9, 5, 2, 2 }, { stride = 3, padding = 1 } },
    ["dilation and groups"] = { { 2, 6, 12, 11 }, { 20, 3, 3, 2 }, { stride = 2, dilation = 2, groups = 2 } },
    ["a group for each channel"] = { { 3, 7, 25, 26 }, { 14, 1, 3, 3 }, { padding = 1, groups = 7 } },
    ["few filters and a stride"] = { { 3, 2, 25, 26 }, { 2, 1, 3, 3 }, { stride = 2, groups = 2 } },
    ["one tap"] = { { 2, 18, 12, 13 }, { 22, 9, 1, 1 }, { groups = 2 } },
    ["one tap on small images"] = { { 5, 40, 5, 3 }, { 35, 40, 1, 1 }, {} },
    ["many filters and few pixels"] = { { 1, 50, 4, 4 }, { 300, 50, 3, 3 }, { dilation = 2, padding = 2 } },
    ["one long row"] = { { 1, 2, 1, 1500 }, { 17, 2, 1, 5 }, {} },
    ["one long column"] = { { 2, 3, 700, 1 }, { 9, 3, 5, 1 }, { stride = 2, dilation = 3 } },
    ["Winograd's large patches"] = { { 5, 34, 19, 15 }, { 70, 34, 3, 3 }, { padding = 1 } },
    ["a kernel as large as the image"] = { { 7, 6, 5, 5 }, { 20, 6, 5, 5 }, {} },
    ["patches"] = { { 2, 3, 72, 96 }, { 24, 3, 6, 6 }, { stride = 6 } },
    ["a few filters"] = { { 2, 4, 20, 21 }, { 9, 4, 3, 3 }, { padding = 1 } },
    ["Winograd's weights changed as they are used"] = { { 1, 90, 8, 7 }, { 100, 90, 3, 3 }, { padding = 1 } },
    ["Winograd's small patches"] = { { 30, 96, 4, 4 }, { 100, 48, 3, 3 }, { groups = 2 } },
  }
  for name, case in pairs(cases) do
    it("has the output and the gradients of a sum over taps, with " .. name, function()
      local values = { integers(table.unpack(case[1])), integers(table.unpack(case[2])), integers(case[2][1]) }
      local expected = results_of(by_taps, values, tycho.float64, case[3])
      for _, count in ipairs { 1, 3 } do
        tycho.set_num_threads(count)
        for dtype, tolerance in pairs { [tycho.float64] = 0, [tycho.float32] = 1e-5 } do
          for i, got in ipairs(results_of(F.conv2d, values, dtype, case[3])) do
            assert.is_true(got.shape == expected[i].shape and got:is_contiguous())
            assert.near(0, (got - expected[i]):abs():max():item(), tolerance * expected[i]:abs():max():item())
          end
        end
      end
    end)
  end

  it("keeps an infinity to the windows that hold it", function()
    local x = tycho.ones(4, 32, 16, 16)
    x[{ 1, 1, 6, 6 }] = math.huge
    local y = F.conv2d(x, tycho.ones(32, 32, 3, 3), { padding = 1 })
    assert.equal(32 * 9, y:eq(math.huge):sum():item())
    assert.is_false(y:isnan():any():item())
  end)

  it("keeps an infinity from the gradient of the taps that never meet it", function()
    local x, weight = tycho.ones(1, 1, 30, 30), tycho.ones(1, 1, 3, 3):requires_grad_()
    x[{ 1, 1, 15, 30 }] = math.huge
    local grad = tycho.autograd.grad(F.conv2d(x, weight):sum(), { weight })[1]
    for _, row in ipairs(grad[1][1]:tolist()) do assert.same({ 28 * 28, 28 * 28, math.huge }, row) end
  end)

  it("needs no memory for padding that the windows step over", function()
    local y = F.conv2d(tycho.ones(1, 1, 1), tycho.ones(1, 1, 1, 1), { stride = 1 << 30, padding = 1 << 30 })
    assert.same({ { { 0, 0, 0 }, { 0, 1, 0 }, { 0, 0, 0 } } }, y:tolist())
  end)

  it("takes an empty batch", function()
    local weight = tycho.ones(2, 1, 1, 1):requires_grad_()
    local y = F.conv2d(tycho.ones(0, 1, 3, 3), weight)
    assert.is_true(y.shape == { 0, 2, 3, 3 })
    assert.same({ 0, 0 }, tycho.autograd.grad(y:sum(), { weight })[1]:flatten():tolist())
  end)

  it("says what does not fit", function()
    local x, weight = tycho.ones(1, 2, 4, 4), tycho.ones(4, 2, 3, 3)
    for text, options in pairs {
      ["argument 4 'stride': expected integers from 1 to 2147483647, got 0"] = { stride = 0 },
      ["argument 5 'padding': expected 1 or 2 integers, got 3"] = { padding = { 1, 1, 1 } },
      ["argument 4 'stride': expected 1 with a padding of 'same', got 2"] = { stride = 2, padding = "same" },
      ["argument 7 'groups': expected a count from 1 to 4 that divides dim 1 of the weight, got 3"] = { groups = 3 },
      ["expected 4 channels for a weight of shape {4, 2, 3, 3} in 2 groups, got 2"] = { groups = 2 },
      ["expected a size of at least 5 with padding, which one window spans, got 4"] = { dilation = 2 },
      ["argument 3 'bias': expected shape {4}"] = { bias = tycho.ones(3) },
    } do
      assert.error_matches(function() F.conv2d(x, weight, options) end, text, 1, true)
    end
  end)
end)

describe("conv_transpose2d", function()
  it("lays a copy of the kernel down for each input", function()
    local x, weight = tycho.tensor { { { 1.0, 10.0 } } }, tycho.tensor { { { { 1.0, 2.0, 3.0 } } } }
    local y = F.conv_transpose2d(x, weight, tycho.tensor { 0.5 }, { stride = 2, output_padding = { 1, 0 } })
    assert.same({ { { 1.5, 2.5, 13.5, 20.5, 30.5 }, { 0.5, 0.5, 0.5, 0.5, 0.5 } } }, y:tolist())
  end)

  it("is the adjoint of conv2d", function()
    local x, weight, y = integers(2, 6, 9, 9), integers(20, 3, 3, 3), integers(2, 20, 5, 5)
    local options = { stride = 2, padding = 1, groups = 2 }
    local expected = (F.conv2d(x, weight, options) * y):sum():item()
    assert.equal(expected, (F.conv_transpose2d(y, weight, options) * x):sum():item())
  end)

  it("refuses an output padding that no stride leaves room for", function()
    local one = tycho.ones(1, 1, 1, 1)
    assert.error_matches(function() F.conv_transpose2d(one, one, { output_padding = 1 }) end,
      "argument 6 'output_padding': expected less than the stride or the dilation, 1, got 1")
  end)
end)
