-- The private ops of which the norms are made. `layout` sees the input as outer x groups x channels x inner, and `kind`
-- says which elements share their statistics: core/ops/norm.h has the details, and the meaning of r and z.
local builtin = require "tycho.ops.builtin"
local reduced = require "tycho.ops.reduced"
local op, ops = builtin.op, builtin.ops

-- One value for each outer index and group; "pooled" gives a single row. On the CPU they are float64.
op "_moments(Tensor input, int[] layout, str kind) -> (Tensor mean, Tensor var)" { backward = false }

-- The operands are the input, the weight and the bias. They form a list so that one pass gives all three gradients.
-- `mean` and `var` are the input's `_moments`, which only spare measuring it again.
op("_standardize(Tensor?[] operands, int[] layout, str kind, float eps, Tensor? mean=None, Tensor? var=None)"
  .. " -> Tensor") {
  backward = {
    mean = false,
    var = false,
    operands = function(grad, operands, layout, kind, eps)
      local input, weight, bias = operands[1], operands[2], operands[3]
      local of_input, of_weight, of_bias = ops._standardize_backward(grad, input, weight, layout, kind, eps)
      return { of_input, weight and of_weight:view(weight.shape), bias and of_bias:view(bias.shape) }
    end,
  },
}

---What second derivatives are made of. Its tensors have the shape of the layout, and 32 bits at least.
---@class tycho.Standardized
---@field z tycho.Tensor
---@field r tycho.Tensor
---@field laid_out fun(x: tycho.Tensor): tycho.Tensor for a tensor like the input
---@field by_channel fun(x: tycho.Tensor): tycho.Tensor for one like the weight
---@field mean fun(x: tycho.Tensor): tycho.Tensor over each set
---@field jacobian fun(v: tycho.Tensor): tycho.Tensor applies that of z by the input, which is symmetric

---@param input tycho.Tensor
---@param layout integer[]
---@param kind string
---@param eps number
---@return tycho.Standardized
local function standardized(input, layout, kind, eps)
  local dims = kind == "pooled" and { 1, 3, 4 } or { 3, 4 }
  local function laid_out(x) return reduced.widened(x):reshape(layout) end
  local function mean(x) return x:mean(dims, true) end
  local function centred(x) return kind == "rms" and x or x - mean(x) end
  local deviation = centred(laid_out(input))
  local r = (mean(deviation * deviation) + eps):rsqrt()
  local z = deviation * r
  return {
    z = z,
    r = r,
    laid_out = laid_out,
    by_channel = function(x) return x:reshape { layout[2], layout[3], 1 } end,
    mean = mean,
    jacobian = function(v) return r * (centred(v) - z * mean(v * z)) end,
  }
end

op("_standardize_backward(Tensor grad_output, Tensor input, Tensor? weight, int[] layout, str kind, float eps)"
  .. " -> (Tensor of_input, Tensor of_weight, Tensor of_bias)") {
  backward = {
    grad_output = function(grad_of_input, grad_of_weight, grad_of_bias, input, weight, layout, kind, eps)
      local s = standardized(input, layout, kind, eps)
      local moved = s.jacobian(s.laid_out(grad_of_input))
      if weight then moved = moved * s.by_channel(weight) end
      return (moved + s.z * s.by_channel(grad_of_weight) + s.by_channel(grad_of_bias)):reshape(input.shape)
    end,
    input = function(grad_of_input, grad_of_weight, grad_output, input, weight, layout, kind, eps)
      local s = standardized(input, layout, kind, eps)
      local u, g = s.laid_out(grad_of_input), s.laid_out(grad_output)
      local h = weight and g * s.by_channel(weight) or g
      local moved_h = s.jacobian(h)
      local bend = s.z * s.mean(u * moved_h) + s.jacobian(u) * s.mean(h * s.z) + moved_h * s.mean(u * s.z)
      return (s.jacobian(g * s.by_channel(grad_of_weight)) - s.r * bend):reshape(input.shape)
    end,
    weight = function(grad_of_input, grad_output, input, weight_shape, layout, kind, eps)
      local s = standardized(input, layout, kind, eps)
      return (s.laid_out(grad_output) * s.jacobian(s.laid_out(grad_of_input))):sum { 1, 4 }:reshape(weight_shape)
    end,
  },
}

-- (self - mean) * scale + shift, in the dtype of `self`
op "_rescale(Tensor self, Tensor mean, Tensor scale, Tensor shift) -> Tensor" {
  backward = {
    self = function(grad, scale) -- a product would widen a 16-bit gradient, and spread the scale over every tile
      local zero = ops.zeros_like(scale)
      return ops._rescale(grad, zero, scale, zero)
    end,
    mean = function(grad, scale) return grad * -scale end,
    scale = function(grad, self, mean) return grad * (reduced.widened(self) - mean) end,
    shift = function(grad) return reduced.widened(grad) end,
  },
  jvp = "elementwise",
  fuse = true,
}
