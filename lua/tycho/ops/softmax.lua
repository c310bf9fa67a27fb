-- softmax and log_softmax. Their gradients are fused ops, which have formulas in turn.
local builtin = require "tycho.ops.builtin"
local op, ops = builtin.op, builtin.ops
local widened = require("tycho.ops.reduced").widened

op "softmax(Tensor self, Dim dim, ScalarType? dtype=None) -> Tensor" {
  backward = { self = function(grad, result, dim) return ops._softmax_backward(grad, result, dim) end },
  expose = "function method functional",
}

-- output * (grad_output - sum(grad_output * output))
op "_softmax_backward(Tensor grad_output, Tensor output, Dim dim) -> Tensor" {
  backward = {
    grad_output = function(grad, output, dim) return ops._softmax_backward(grad, output, dim) end,
    output = function(grad, grad_output, output, dim)
      local centred = grad_output - (grad_output * output):sum(dim, true)
      return grad * centred - grad_output * (grad * output):sum(dim, true)
    end,
  },
}

op "log_softmax(Tensor self, Dim dim, ScalarType? dtype=None) -> Tensor" {
  backward = { self = function(grad, result, dim) return ops._log_softmax_backward(grad, result, dim) end },
  expose = "function method functional",
}

-- grad_output - exp(output) * sum(grad_output)
op "_log_softmax_backward(Tensor grad_output, Tensor output, Dim dim) -> Tensor" {
  backward = {
    grad_output = function(grad, output, dim) return grad - (grad * output:exp()):sum(dim, true) end,
    output = function(grad, grad_output, output, dim)
      return grad * widened(output):exp() * -widened(grad_output):sum(dim, true)
    end,
  },
}
