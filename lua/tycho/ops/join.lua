-- Joining tensors.
local builtin = require "tycho.ops.builtin"
local op = builtin.op

op "cat(Tensor[] tensors, Dim dim=1) -> Tensor" {
  backward = {
    tensors = function(grad, tensors_shape, dim)
      local grads, start = {}, 1
      for i, shape in ipairs(tensors_shape) do
        if #shape == 1 and shape[1] == 0 then -- an empty vector joins anything
          grads[i] = grad:new_zeros(shape)
        else
          local length = shape[dim < 0 and dim + #shape + 1 or dim]
          grads[i] = length > 0 and grad:narrow(dim, start, length) or grad:new_zeros(shape)
          start = start + length
        end
      end
      return grads
    end,
  },
  jvp = "linear",
}

op "stack(Tensor[] tensors, Dim dim=1) -> Tensor" {
  backward = { tensors = function(grad, dim) return grad:unbind(dim) end },
  jvp = "linear",
}
