-- optim.LBFGS: a quasi-Newton method that treats all the parameters as one vector, and learns the curvature from its
-- last steps. The state of the whole is kept with the first parameter.
local class = require "tycho.class"
local core = require "tycho.core"
local errors = require "tycho.errors"
local line_search = require "tycho.optim.line_search"
local modes = require "tycho.modes"
local ops = require("tycho.ops").ops
local rule = require "tycho.optim.rule"

local LEAST_CURVATURE = 1e-10 -- a step that shows less is not remembered

---@param x tycho.Tensor
---@return number
local function largest(x) return x:numel() > 0 and modes.assume(x:abs():max()) or 0 end

---Runs the closure.
---@param group table
---@param closure function
---@return number loss to descend
---@return tycho.Tensor grad of that, as one vector
---@return any returned by the closure
local function evaluate(group, closure)
  local returned = modes.enable_grad(closure)
  local loss = core.is_tensor(returned) and returned:numel() == 1 and returned:item() or returned
  if not math.type(loss) then
    errors.raise("LBFGS: the closure must return the loss, a number or a tensor of one element, got %s",
      core.is_tensor(loss) and ("the shape %s"):format(loss.shape) or class.describe(loss))
  end
  local parts = {}
  for i, param in ipairs(group.params) do parts[i] = (param.grad or ops.zeros_like(param)):flatten() end
  local grad = ops.cat(parts)
  if group.maximize then return -loss, grad:neg_(), returned end
  return loss, grad, returned
end

---@param params tycho.Tensor[]
---@param direction tycho.Tensor
---@param step number
local function move(params, direction, step)
  local first = 1
  for _, param in ipairs(params) do
    if param:numel() > 0 then param:add_(direction:narrow(1, first, param:numel()):view_as(param), { alpha = step }) end
    first = first + param:numel()
  end
end

---Adds the last step, and what it did to the gradient, to the history.
---@param state table
---@param grad tycho.Tensor
---@param history_size integer
local function remember(state, grad, history_size)
  local change, stride = grad - state.prev_flat_grad, state.d * state.t
  local curvature = change:dot(stride):item()
  if not (curvature > LEAST_CURVATURE) then return end
  for key, newest in pairs { old_dirs = change, old_stps = stride, ro = 1 / curvature } do
    table.insert(state[key], newest)
    while #state[key] > history_size do table.remove(state[key], 1) end
  end
  state.H_diag = curvature / change:dot(change):item()
end

---Minus the gradient, times the inverse Hessian that the history implies.
---@param state table
---@param grad tycho.Tensor
---@return tycho.Tensor
local function descent(state, grad)
  local direction, shares = -grad, {}
  for i = #state.ro, 1, -1 do
    shares[i] = state.old_stps[i]:dot(direction) * state.ro[i]
    direction:addcmul_(state.old_dirs[i], shares[i], { value = -1 })
  end
  direction:mul_(state.H_diag)
  for i = 1, #state.ro do
    direction:addcmul_(state.old_stps[i], shares[i] - state.old_dirs[i]:dot(direction) * state.ro[i])
  end
  return direction
end

---Searches along `state.d`, and leaves the parameters where they were, after an error too.
---@param params tycho.Tensor[]
---@param state table
---@param measure fun(): number, tycho.Tensor
---@param start tycho.optim.Trial
---@param budget integer
---@return tycho.optim.Trial
local function search(params, state, measure, start, budget)
  local origin = {}
  for i, param in ipairs(params) do origin[i] = param:clone() end
  local going_back = setmetatable({}, {
    __close = function()
      for i, param in ipairs(params) do param:copy_(origin[i]) end
    end,
  })
  local function try(step)
    local _ <close> = going_back
    move(params, state.d, step)
    local loss, grad = measure()
    return { step = step, loss = loss, grad = grad, slope = grad:dot(state.d):item() }
  end
  return line_search(try, start, state.t, largest(state.d), budget)
end

---@param optimizer tycho.optim.Optimizer
---@param closure function?
---@return any loss from before the step
local function step(optimizer, closure)
  if not closure then errors.raise("LBFGS: step needs a closure that computes the loss and its gradients") end
  ---@cast closure function
  local group = optimizer.param_groups[1]
  local params = group.params
  if #params == 0 then return modes.enable_grad(closure) end
  local state = optimizer.state[params[1]] or { func_evals = 0, n_iter = 0 }
  optimizer.state[params[1]] = state
  local evals_before = state.func_evals
  local function measure()
    state.func_evals = state.func_evals + 1
    return evaluate(group, closure)
  end

  local loss, grad, returned = measure()
  for iteration = 1, group.max_iter do
    if largest(grad) <= group.tolerance_grad then break end
    if state.d then
      remember(state, grad, group.history_size)
      state.t = group.lr
    else
      state.old_dirs, state.old_stps, state.ro, state.H_diag = {}, {}, {}, 1
      state.t = math.min(1, 1 / grad:abs():sum():item()) * group.lr
    end
    state.d, state.prev_flat_grad, state.prev_loss = descent(state, grad), grad, loss
    state.n_iter = state.n_iter + 1
    local slope = grad:dot(state.d):item()
    if slope > -group.tolerance_change then break end
    if group.line_search_fn then
      local budget = group.max_eval - (state.func_evals - evals_before)
      local found = search(params, state, measure, { step = 0, loss = loss, grad = grad, slope = slope }, budget)
      loss, grad, state.t = found.loss, found.grad, found.step
    end
    move(params, state.d, state.t)
    if iteration == group.max_iter then break end
    if not group.line_search_fn then loss, grad = measure() end
    local change = math.abs(loss - state.prev_loss)
    if state.func_evals - evals_before >= group.max_eval or change < group.tolerance_change
      or largest(state.d) * math.abs(state.t) <= group.tolerance_change then
      break
    end
  end
  return returned
end

---Raises unless a loaded history has the length of these parameters.
---@param place string
---@param state table
---@param group table
local function check_state(place, state, group)
  local count = 0
  for _, param in ipairs(group.params) do count = count + param:numel() end
  if state.d and not (core.is_tensor(state.d) and state.d.shape == { count }) then
    errors.raise("%s: 'd': expected a vector of %d elements, got %s", place, count,
      core.is_tensor(state.d) and state.d.shape or core.type(state.d))
  end
end

return rule("LBFGS", {
  settings = "lr?: number, max_iter?: integer, max_eval?: integer, tolerance_grad?: number, "
    .. "tolerance_change?: number, history_size?: integer, line_search_fn?: string, *, maximize?: boolean",
  defaults = {
    lr = 1, max_iter = 20, max_eval = 25, tolerance_grad = 1e-7, tolerance_change = 1e-9, history_size = 100,
    maximize = false,
  },
  complete = function(given) given.max_eval = given.max_eval or given.max_iter and given.max_iter * 5 // 4 end,
  moments = {},
  one_group = true,
  check_state = check_state,
  step = step,

  check = function(name, group)
    if group.line_search_fn and group.line_search_fn ~= "strong_wolfe" then
      errors.raise("%s: 'line_search_fn': expected \"strong_wolfe\" or nil, got '%s'", name, group.line_search_fn)
    end
  end,
})
