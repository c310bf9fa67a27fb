-- optim.RMSprop: divides the gradient by a running average of its size.
local ops = require("tycho.ops").ops
local rule = require "tycho.optim.rule"
local steps = require "tycho.optim.steps"

return rule("RMSprop", {
  settings = "lr?: number, alpha?: number, eps?: number, weight_decay?: number, momentum?: number, "
    .. "centered?: boolean, *, maximize?: boolean",
  defaults = {
    lr = 1e-2, alpha = 0.99, eps = 1e-8, weight_decay = 0, momentum = 0, centered = false, maximize = false,
  },
  moments = { "square_avg", "grad_avg", "momentum_buffer" },
  fuse = true,

  update = function(group, states)
    for param, grad, state in steps(group, states) do
      state.square_avg = state.square_avg or ops.zeros_like(param)
      local spread = state.square_avg:mul_(group.alpha):addcmul_(grad, grad, { value = 1 - group.alpha })
      if group.centered then
        state.grad_avg = (state.grad_avg or ops.zeros_like(param)):lerp_(grad, 1 - group.alpha)
        spread = spread:addcmul(state.grad_avg, state.grad_avg, { value = -1 })
      end
      local root = spread:sqrt():add_(group.eps)
      if group.momentum > 0 then
        state.momentum_buffer = state.momentum_buffer or ops.zeros_like(param)
        param:add_(state.momentum_buffer:mul_(group.momentum):addcdiv_(grad, root), { alpha = -group.lr })
      else
        param:addcdiv_(grad, root, { value = -group.lr })
      end
    end
  end,
})
