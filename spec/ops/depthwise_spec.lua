local tycho = require "tycho"

local F = tycho.nn.functional

describe("a depthwise convolution of images whose channels come last", function()
  it("gives the values and gradients of contiguous images, and keeps the layout", function()
    for _, case in ipairs {
      { shape = { 2, 9, 8, 16 }, taps = { 3, 3 }, padding = 1 },
      { shape = { 1, 7, 11, 77 }, taps = { 2, 5 }, padding = { 3, 1 }, stride = { 2, 1 }, dilation = { 1, 2 } },
      { shape = { 3, 20, 19, 33 }, taps = { 4, 4 }, padding = "same", dtype = tycho.float64, bias = true },
      { shape = { 2, 1, 5, 19 }, taps = { 1, 1 }, padding = 2, bias = true },
      { shape = { 2, 12, 900, 17 }, taps = { 3, 2 }, padding = { 0, 4 }, stride = { 3, 2 }, dtype = tycho.float64 },
    } do
      local channels, made = case.shape[4], { dtype = case.dtype, requires_grad = true }
      local x = tycho.randn(case.shape, made):movedim(-1, 2)
      local weight = tycho.randn({ channels, 1, table.unpack(case.taps) }, made)
      local bias = case.bias and tycho.randn(channels, made)
      local function run(input)
        local y = F.conv2d(input, weight, bias, case.stride, case.padding, case.dilation, channels)
        return y, tycho.autograd.grad(y, { x, weight }, { y:detach():cos() })
      end
      local y, gradients = run(x)
      assert.is_true(y:movedim(2, -1):is_contiguous() and gradients[1]:movedim(2, -1):is_contiguous())
      tycho.testing.assert_close({ y, gradients }, { run(x:contiguous()) }, { rtol = 1e-4, atol = 1e-4 })
    end
  end)

  it("is transposed as one of contiguous images is", function()
    local x, weight, bias = tycho.randn(2, 5, 4, 21):movedim(-1, 2), tycho.randn(21, 1, 3, 2), tycho.randn(21)
    local options = { stride = { 2, 3 }, padding = 1, output_padding = 1, dilation = { 1, 2 }, groups = 21 }
    tycho.testing.assert_close(F.conv_transpose2d(x, weight, bias, options),
      F.conv_transpose2d(x:contiguous(), weight, bias, options))
  end)
end)
