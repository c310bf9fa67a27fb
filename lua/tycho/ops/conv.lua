-- Convolutions. The input, the weight and the output's gradient are the three factors of one sum, so the derivative
-- by any of them is made from the other two: `_conv_input`, `_conv_weight` and `_conv_output` serve every order.
local builtin = require "tycho.ops.builtin"
local op, ops = builtin.op, builtin.ops

---The padding before the first element of each spatial dim.
---@param padding integer[]|"same"|"valid"
---@param dilation integer[]
---@param weight_shape integer[]
---@return integer[]
local function leading(padding, dilation, weight_shape)
  if type(padding) ~= "string" then return padding end
  local counts = {}
  for dim = 1, #weight_shape - 2 do
    counts[dim] = padding == "same" and (dilation[dim] or dilation[1]) * (weight_shape[dim + 2] - 1) // 2 or 0
  end
  return counts
end

local function bias_formula(grad, weight_shape)
  local spatial = #weight_shape == 4 and { -2, -1 } or { -1 }
  return grad:sum(spatial) -- the engine sums over the batch
end

local function input_formula(grad, weight, input_shape, stride, padding, dilation, groups)
  return ops._conv_input(grad, weight, input_shape, stride, leading(padding, dilation, weight.shape), dilation, groups)
end

local function weight_formula(grad, input, weight_shape, stride, padding, dilation, groups)
  return ops._conv_weight(grad, input, weight_shape, stride, leading(padding, dilation, weight_shape), dilation, groups)
end

local function transposed_input_formula(grad, weight, input_shape, stride, padding, dilation, groups)
  return ops._conv_output(grad, weight, input_shape, stride, padding, dilation, groups)
end

local function transposed_weight_formula(grad, input, weight_shape, stride, padding, dilation, groups)
  return ops._conv_weight(input, grad, weight_shape, stride, padding, dilation, groups)
end

for dims = 1, 2 do
  local schema = "conv%dd%s(Tensor input, Tensor weight, Tensor? bias=None, int[%d] stride=1, %s, "
    .. "int[%d] dilation=1, int groups=1) -> Tensor"
  for _, overload in ipairs { { "", ("int[%d] padding=0"):format(dims) }, { ".padding", 'str padding="valid"' } } do
    op(schema:format(dims, overload[1], dims, overload[2], dims)) {
      backward = { input = input_formula, weight = weight_formula, bias = bias_formula },
      expose = "function functional",
    }
  end
end

op("conv_transpose2d(Tensor input, Tensor weight, Tensor? bias=None, int[2] stride=1, int[2] padding=0, "
  .. "int[2] output_padding=0, int groups=1, int[2] dilation=1) -> Tensor") {
  backward = { input = transposed_input_formula, weight = transposed_weight_formula, bias = bias_formula },
  expose = "function functional",
}

local settings = ", int[] size, int[] stride, int[] padding, int[] dilation, int groups) -> Tensor"

op("_conv_output(Tensor input, Tensor weight" .. settings) {
  backward = { input = input_formula, weight = weight_formula },
}

op("_conv_input(Tensor input, Tensor weight" .. settings) {
  backward = { input = transposed_input_formula, weight = transposed_weight_formula },
}

op("_conv_weight(Tensor output, Tensor input" .. settings) {
  backward = {
    output = function(grad, input, output_shape, stride, padding, dilation, groups)
      return ops._conv_output(input, grad, output_shape, stride, padding, dilation, groups)
    end,
    input = function(grad, output, input_shape, stride, padding, dilation, groups)
      return ops._conv_input(output, grad, input_shape, stride, padding, dilation, groups)
    end,
  },
}
