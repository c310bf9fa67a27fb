-- optim.Adagrad: each element's steps shrink with the sum of its squared gradients.
local ops = require("tycho.ops").ops
local rule = require "tycho.optim.rule"
local steps = require "tycho.optim.steps"

return rule("Adagrad", {
  settings = "lr?: number, lr_decay?: number, weight_decay?: number, initial_accumulator_value?: number, "
    .. "eps?: number, *, maximize?: boolean",
  defaults = {
    lr = 1e-2, lr_decay = 0, weight_decay = 0, initial_accumulator_value = 0, eps = 1e-10, maximize = false,
  },
  moments = { "sum" },
  fuse = true,

  update = function(group, states)
    for param, grad, state in steps(group, states) do
      state.sum = state.sum or ops.full_like(param, group.initial_accumulator_value)
      local root = state.sum:addcmul_(grad, grad):sqrt():add_(group.eps)
      param:addcdiv_(grad, root, { value = -group.lr / (1 + (state.step - 1) * group.lr_decay) })
    end
  end,
})
