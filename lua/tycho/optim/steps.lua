-- The loop of the optimisers whose update is made of ordinary ops.

---Iterates over the parameters of a group that have a gradient. Gives each with the gradient to descend, after
---`maximize` and `weight_decay`, and with its state, in which this step is counted already.
---@param group table
---@param states table
---@return fun(): tycho.Tensor?, tycho.Tensor, table
return function(group, states)
  local position = 0
  return function()
    local param, grad
    repeat
      position = position + 1
      param = group.params[position]
      grad = param and param.grad
    until grad or not param
    local state = states[param] or {}
    if not param then return nil, grad, state end
    if group.maximize then grad = grad:neg() end
    if group.weight_decay ~= 0 then grad = grad:add(param, { alpha = group.weight_decay }) end
    states[param], state.step = state, (state.step or 0) + 1
    return param, grad, state
  end
end
