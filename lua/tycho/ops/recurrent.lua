-- All the steps of an LSTM layer as one op, whose weight gets its gradient from one product. core/ops/sequence.h has
-- the shapes. The results are the states and the gates of every step, so that the backward pass is a function of them.
local builtin = require "tycho.ops.builtin"
local core = require "tycho.core"
local modes = require "tycho.modes"
local reduced = require "tycho.ops.reduced"
local op, ops, widened = builtin.op, builtin.ops, reduced.widened

local recurrent = {}

---The kernel of `_lstm`, in other ops.
---@param operands tycho.Tensor[]
---@return tycho.Tensor ...
function recurrent.run_steps(operands)
  local h, c, weight = widened(operands[2]), widened(operands[3]), widened(operands[4])
  local all_h, all_c, all_gates = {}, {}, {}
  for step, projected in ipairs(widened(operands[1]):unbind()) do
    local gates = ops.linear(h, weight, projected):chunk(4, 2)
    for i, gate in ipairs(gates) do gates[i] = i == 3 and gate:tanh() or gate:sigmoid() end
    c = (gates[2] * c):addcmul(gates[1], gates[3])
    h = gates[4] * c:tanh()
    all_h[step], all_c[step], all_gates[step] = h, c, ops.cat(gates, 2)
  end
  return ops.stack(all_h), ops.stack(all_c), ops.stack(all_gates)
end

---The kernel of `_lstm_backward`, in ops that have derivatives.
---@param operands tycho.Tensor[]
---@return tycho.Tensor ...
function recurrent.differentiate_steps(operands)
  local gates, c, first_c, weight = operands[1]:unbind(), operands[2]:unbind(), operands[3], widened(operands[4])
  local grad_h, grad_c, grad_gates = operands[5]:unbind(), operands[6]:unbind(), operands[7]:unbind()
  local later_h, later_c, grads = ops.zeros_like(c[1]), ops.zeros_like(c[1]), {}
  for step = #gates, 1, -1 do
    local input, forget, candidate, output = table.unpack(gates[step]:chunk(4, 2))
    local own, squashed, of_h = grad_gates[step]:chunk(4, 2), c[step]:tanh(), grad_h[step] + later_h
    local of_c = grad_c[step] + later_c + ops._tanh_backward(of_h * output, squashed)
    grads[step] = ops.cat({
      ops._sigmoid_backward(own[1]:addcmul(of_c, candidate), input),
      ops._sigmoid_backward(own[2]:addcmul(of_c, c[step - 1] or widened(first_c)), forget),
      ops._tanh_backward(own[3]:addcmul(of_c, input), candidate),
      ops._sigmoid_backward(own[4]:addcmul(of_h, squashed), output),
    }, 2)
    later_h, later_c = grads[step]:mm(weight), of_c * forget
  end
  return ops.stack(grads), later_h, later_c
end

-- The operands are the gates, `c`, the first `c`, the weight, and the gradients of the three results of `_lstm`.
op "_lstm_backward(Tensor[] operands) -> (Tensor of_projected, Tensor of_h, Tensor of_c)" {
  cuda = recurrent.differentiate_steps,
}

-- The operands are the input's share of the gates, the first `h` and `c`, and the weight.
op "_lstm(Tensor[] operands) -> (Tensor h, Tensor c, Tensor gates)" {
  backward = {
    operands = function(grad_h, grad_c, grad_gates, operands, h, c, gates)
      local is_final = not modes.is_grad_enabled() and core.visible_levels() == 0 -- no derivative of it can follow
      local of_projected, of_h, of_c = (is_final and ops._lstm_backward or recurrent.differentiate_steps) {
        gates, c, operands[3], operands[4], grad_h, grad_c, grad_gates,
      }
      local last_h = ops.cat { widened(operands[2]):unsqueeze(1), h:narrow(1, 1, #h - 1) }
      return { of_projected, of_h, of_c, of_projected:flatten(1, 2):t():mm(last_h:flatten(1, 2)) }
    end,
  },
  cuda = recurrent.run_steps,
}

return recurrent
