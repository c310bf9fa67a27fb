-- Joining tensors.
local builtin = require "tycho.ops.builtin"
local op, ops = builtin.op, builtin.ops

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

---The tensors with dims of size 1 in front, up to `ndim`.
---@param tensors tycho.Tensor[]
---@param ndim integer
---@return tycho.Tensor[]
local function at_least(tensors, ndim)
  local raised = {}
  for i, x in ipairs(tensors) do
    while x.ndim < ndim do x = x:unsqueeze(1) end
    raised[i] = x
  end
  return raised
end

op "hstack(Tensor[] tensors) -> Tensor" {
  composite = function(tensors) return ops.cat(at_least(tensors, 1), tensors[1] and tensors[1].ndim > 1 and 2 or 1) end,
}

op "vstack(Tensor[] tensors) -> Tensor" { composite = function(tensors) return ops.cat(at_least(tensors, 2)) end }
