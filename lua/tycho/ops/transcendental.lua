-- Roots, exponentials, logarithms, trigonometry and special functions. A formula widens its operand where a step could
-- leave the range of float16 although the gradient does not.
local builtin = require "tycho.ops.builtin"
local reduced = require "tycho.ops.reduced"
local op, ops, widened = builtin.op, builtin.ops, reduced.widened

local LN2, LN10, HALF_ROOT_PI = math.log(2), math.log(10), math.sqrt(math.pi) / 2

---Declares NAME(self) and its `name_` form.
---@param name string
---@param slope function the derivative formula
---@param expose string?
local function unary(name, slope, expose)
  op(name .. "(Tensor self) -> Tensor") {
    backward = { self = slope },
    jvp = "elementwise",
    inplace = true,
    expose = expose,
  }
end

---@param x tycho.Tensor
---@return tycho.Tensor square in 32 bits at least
local function squared(x)
  x = widened(x)
  return x * x
end

unary("reciprocal", function(grad, result) return -grad * squared(result) end)
unary("sqrt", function(grad, result) return grad / (result * 2) end)
unary("rsqrt", function(grad, result) return grad * -0.5 * widened(result) ^ 3 end)

unary("exp", function(grad, result) return grad * result end)
unary("expm1", function(grad, result) return grad * (result + 1) end)
unary("log", function(grad, self) return grad / self end)
unary("log2", function(grad, self) return grad / (widened(self) * LN2) end)
unary("log10", function(grad, self) return grad / (widened(self) * LN10) end)
unary("log1p", function(grad, self) return grad / (self + 1) end)

unary("sin", function(grad, self) return grad * self:cos() end)
unary("cos", function(grad, self) return grad * -self:sin() end)
unary("tan", function(grad, result) return grad * (1 + squared(result)) end)
unary("asin", function(grad, self) return grad * (1 - squared(self)):rsqrt() end)
unary("acos", function(grad, self) return grad * -(1 - squared(self)):rsqrt() end)
unary("atan", function(grad, self) return grad / (1 + squared(self)) end)
unary("sinh", function(grad, self) return grad * widened(self):cosh() end)
unary("cosh", function(grad, self) return grad * widened(self):sinh() end)
unary("tanh", function(grad, result) return ops._tanh_backward(grad, result) end, "function method functional")
unary("atanh", function(grad, self) return grad / (1 - squared(self)) end)
unary("sigmoid", function(grad, result) return ops._sigmoid_backward(grad, result) end, "function method functional")

unary("erf", function(grad, self) return grad * (-squared(self)):exp() / HALF_ROOT_PI end)
unary("erfc", function(grad, self) return grad * (-squared(self)):exp() / -HALF_ROOT_PI end)
unary("erfinv", function(grad, result) return grad * squared(result):exp() * HALF_ROOT_PI end)
unary("lgamma", function(grad, self) return grad * widened(self):digamma() end)
unary("digamma", function(grad, self) return grad * ops._polygamma(widened(self), 1) end)

op "_polygamma(Tensor self, int n) -> Tensor" {
  backward = { self = function(grad, self, n) return grad * ops._polygamma(widened(self), n + 1) end },
  jvp = "elementwise",
}

op "_tanh_backward(Tensor grad_output, Tensor output) -> Tensor" {
  backward = {
    grad_output = function(grad, output) return ops._tanh_backward(grad, output) end,
    output = function(grad, grad_output, output) return widened(grad) * grad_output * output * -2 end,
  },
  jvp = "elementwise",
}

op "_sigmoid_backward(Tensor grad_output, Tensor output) -> Tensor" {
  backward = {
    grad_output = function(grad, output) return ops._sigmoid_backward(grad, output) end,
    output = function(grad, grad_output, output) return widened(grad) * grad_output * (1 - output * 2) end,
  },
  jvp = "elementwise",
}

op "logit(Tensor self, float? eps=None) -> Tensor" {
  backward = {
    self = function(grad, self, eps)
      self = widened(self) -- in 16 bits, 1 - eps may be 1
      local clamped = eps and eps >= 0
      local least = clamped and eps or 0
      local outside = self:lt(least) | self:gt(1 - least)
      local p = self:masked_fill(outside, 0.5) -- keeps the second derivative of a clamped 0 or 1 finite
      return ops.where(outside, clamped and 0 or 0 / 0, grad / (p * (1 - p)))
    end,
  },
  jvp = "elementwise",
  inplace = true,
  fuse = true,
}

---`grad` over the squared length of (x, y), and 0 at the origin. In float16 the squares would soon be out of range.
local function over_squared_length(grad, x, y)
  grad = widened(grad)
  x, y = x:to(grad.dtype), y:to(grad.dtype)
  local sum = x * x + y * y
  return grad / sum:masked_fill(sum:eq(0), math.huge)
end

op "atan2(Tensor self, Tensor other) -> Tensor" {
  backward = {
    self = function(grad, self, other) return over_squared_length(grad, self, other) * other end,
    other = function(grad, self, other) return -over_squared_length(grad, self, other) * self end,
  },
  jvp = "elementwise",
  inplace = true,
  fuse = true,
}

---The part of `grad` that goes to x in log(e^x + e^y).
local function softmax_share(grad, x, y)
  grad = widened(grad)
  return grad * (x:to(grad.dtype) - y:to(grad.dtype)):sigmoid()
end

op "logaddexp(Tensor self, Tensor other) -> Tensor" {
  backward = {
    self = function(grad, self, other) return softmax_share(grad, self, other) end,
    other = function(grad, self, other) return softmax_share(grad, other, self) end,
  },
  jvp = "elementwise",
  fuse = true,
}
