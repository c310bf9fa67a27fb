-- optim.SGD: gradient descent, with momentum if asked.
local errors = require "tycho.errors"
local ops = require("tycho.ops").ops
local rule = require "tycho.optim.rule"

return rule("SGD", {
  settings = "lr?: number, momentum?: number, dampening?: number, weight_decay?: number, nesterov?: boolean, *, "
    .. "maximize?: boolean",
  defaults = { lr = 1e-3, momentum = 0, dampening = 0, weight_decay = 0, nesterov = false, maximize = false },
  moments = { "momentum_buffer" },

  check = function(name, group)
    if group.nesterov and (group.momentum == 0 or group.dampening ~= 0) then
      errors.raise("%s: 'nesterov' needs a positive momentum and no dampening, got %s and %s", name, group.momentum,
        group.dampening)
    end
  end,

  update = function(group, states)
    for _, param in ipairs(group.params) do
      local grad = param.grad
      if grad then
        local state = states[param]
        local buffer = state and state.momentum_buffer
        local first = not buffer and group.momentum ~= 0
        if first then buffer = ops.empty_like(param) end
        ops._sgd_step(param, grad, buffer, first, group.lr, group.momentum, group.dampening, group.weight_decay,
          group.nesterov, group.maximize)
        if first then
          states[param] = state or {}
          states[param].momentum_buffer = buffer
        end
      end
    end
  end,
})
