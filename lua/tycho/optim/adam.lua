-- optim.Adam, and AdamW, whose weight decay shrinks the parameters rather than adding to the gradients.
local errors = require "tycho.errors"
local ops = require("tycho.ops").ops
local rule = require "tycho.optim.rule"

local SETTINGS = "lr?: number, betas?: list, eps?: number, weight_decay?: number, amsgrad?: boolean, *, "
  .. "maximize?: boolean"

---@param name string
---@param group table
local function check(name, group)
  local betas = group.betas
  if #betas ~= 2 then errors.raise("%s: 'betas': expected 2 numbers, got %d", name, #betas) end
  for i = 1, 2 do
    if not (math.type(betas[i]) and betas[i] >= 0 and betas[i] < 1) then
      errors.raise("%s: 'betas': expected numbers of at least 0 and below 1, got %s", name, betas[i])
    end
  end
end

---@param group table
---@param states table
local function update(group, states)
  local beta1, beta2 = group.betas[1], group.betas[2]
  for _, param in ipairs(group.params) do
    local grad = param.grad
    if grad then
      local state = states[param] or {}
      if not state.step then
        state.exp_avg, state.exp_avg_sq = ops.zeros_like(param), ops.zeros_like(param)
        states[param], state.step = state, 0
      end
      if group.amsgrad and not state.max_exp_avg_sq then state.max_exp_avg_sq = ops.zeros_like(param) end
      ops._adam_step(param, grad, state.exp_avg, state.exp_avg_sq, group.amsgrad and state.max_exp_avg_sq,
        state.step + 1, group.lr, beta1, beta2, group.eps, group.weight_decay, group.decoupled_weight_decay,
        group.maximize)
      state.step = state.step + 1
    end
  end
end

---@param settings string
---@param decoupled boolean
---@return tycho.optim.Rule
local function adam(settings, decoupled)
  local defaults = {
    lr = 1e-3, betas = { 0.9, 0.999 }, eps = 1e-8, weight_decay = decoupled and 1e-2 or 0, amsgrad = false,
    maximize = false, decoupled_weight_decay = decoupled,
  }
  local moments = { "exp_avg", "exp_avg_sq", "max_exp_avg_sq" }
  return { settings = settings, defaults = defaults, moments = moments, check = check, update = update }
end

local Adam = rule("Adam", adam(SETTINGS .. ", decoupled_weight_decay?: boolean", false))

return { Adam = Adam, AdamW = rule("AdamW", adam(SETTINGS, true), Adam) }
