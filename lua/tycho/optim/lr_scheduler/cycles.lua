-- The schedulers that go through phases: CosineAnnealingWarmRestarts and OneCycleLR.
local base = require "tycho.optim.lr_scheduler.base"
local class = require "tycho.class"
local errors = require "tycho.errors"
local signature = require "tycho.signature"

local expect, LRScheduler = base.expect, base.LRScheduler

---The ways from one value to another, as `part` goes from 0 to 1.
---@type table<string, fun(from: number, to: number, part: number): number>
local ANNEAL = {
  cos = function(from, to, part) return to + (from - to) * (1 + math.cos(math.pi * part)) / 2 end,
  linear = function(from, to, part) return from + (to - from) * part end,
}

local Restarts = base.extend("CosineAnnealingWarmRestarts", function(self, base_lr)
  return ANNEAL.cos(base_lr, self.eta_min, self.T_cur / self.T_i)
end)

local read_restarts = signature("CosineAnnealingWarmRestarts",
  "optimizer: any, T_0: integer, T_mult?: integer, eta_min?: number, last_epoch?: integer")

---@param ... any optimizer, T_0, T_mult, eta_min, last_epoch
function Restarts:init(...)
  local optimizer, period, growth, eta_min, last_epoch = read_restarts(...)
  self.T_0, self.T_i, self.T_mult, self.eta_min = period, period, growth or 1, eta_min or 0.0
  self.T_cur = last_epoch or -1
  expect(self, "T_0", period, period >= 1, "1 or more")
  expect(self, "T_mult", growth, self.T_mult >= 1, "1 or more")
  LRScheduler.init(self, optimizer, last_epoch)
end

local read_step = signature("step", "self: any, epoch?: number")

---@param ... any epoch, which may have a fraction; the next one by default
function Restarts:step(...)
  local _, epoch = read_step(self, ...)
  expect(self, "epoch", epoch, not epoch or epoch >= 0 and epoch < 2 ^ 53, "0 or more")
  local into, period = epoch or self.T_cur + 1, epoch and self.T_0 or self.T_i
  while into >= period and self.T_mult > 1 do into, period = into - period, period * self.T_mult end
  self.T_cur, self.T_i = into % period, period
  base.update(self, epoch and math.floor(epoch))
end

-- The groups' settings between which each phase moves: the rate's, then the momentum's.
local RISE = { "initial_lr", "max_lr", "max_momentum", "base_momentum" }
local FALL = { "max_lr", "min_lr", "base_momentum", "max_momentum" }
local RETURN = { "max_lr", "initial_lr", "base_momentum", "max_momentum" }
local FADE = { "initial_lr", "min_lr", "max_momentum", "max_momentum" }

---@param cycle table
---@return string[] phase
---@return number part of it that has passed
local function phase_of(cycle)
  local step, peak, last = cycle.last_epoch, cycle.pct_start * cycle.total_steps - 1, cycle.total_steps - 1
  if step > cycle.total_steps then
    errors.raise("%s: step %s is beyond the %d steps of the cycle", class.name(cycle), step, cycle.total_steps)
  end
  local phase, from, to = FALL, peak, last
  if step <= peak then
    phase, from, to = RISE, 0, peak
  elseif cycle.three_phase and step <= 2 * peak then
    phase, to = RETURN, 2 * peak
  elseif cycle.three_phase then
    phase, from = FADE, 2 * peak
  end
  return phase, from == to and 1 or (step - from) / (to - from)
end

local OneCycleLR = base.extend("OneCycleLR", function(self, _, group)
  local anneal, phase, part = ANNEAL[self.anneal_strategy], phase_of(self)
  if self.cycle_momentum then
    local momentum = anneal(group[phase[3]], group[phase[4]], part)
    if self.use_beta1 then group.betas = { momentum, group.betas[2] } else group.momentum = momentum end
  end
  return anneal(group[phase[1]], group[phase[2]], part)
end)

local read_cycle = signature("OneCycleLR", "optimizer: any, max_lr: number|list, total_steps?: integer, "
  .. "epochs?: integer, steps_per_epoch?: integer, pct_start?: number, anneal_strategy?: string, "
  .. "cycle_momentum?: boolean, base_momentum?: number|list, max_momentum?: number|list, div_factor?: number, "
  .. "final_div_factor?: number, three_phase?: boolean, last_epoch?: integer")

---@param ... any optimizer, max_lr, and total_steps or both epochs and steps_per_epoch; then PyTorch's settings
function OneCycleLR:init(...)
  local optimizer, max_lr, total_steps, epochs, steps_per_epoch, pct_start, strategy, cycle_momentum, base_momentum,
    max_momentum, div_factor, final_div_factor, three_phase, last_epoch = read_cycle(...)
  base.check_optimizer(self, optimizer)
  if not (total_steps or epochs and steps_per_epoch) then
    errors.raise("OneCycleLR: expected 'total_steps', or both 'epochs' and 'steps_per_epoch'")
  end
  for key, value in pairs {
    total_steps = total_steps, epochs = epochs, steps_per_epoch = steps_per_epoch, div_factor = div_factor,
    final_div_factor = final_div_factor,
  } do
    expect(self, key, value, value > 0, "more than 0")
  end
  self.total_steps, self.pct_start = total_steps or epochs * steps_per_epoch, pct_start or 0.3
  self.anneal_strategy, self.three_phase = strategy or "cos", three_phase or false
  self.cycle_momentum, self.use_beta1 = cycle_momentum ~= false, optimizer.defaults.betas ~= nil
  expect(self, "pct_start", pct_start, self.pct_start >= 0 and self.pct_start <= 1, "0 to 1")
  expect(self, "anneal_strategy", strategy, ANNEAL[self.anneal_strategy], '"cos" or "linear"')
  if self.cycle_momentum and not (self.use_beta1 or optimizer.defaults.momentum) then
    errors.raise("OneCycleLR: %s has no momentum to cycle: give cycle_momentum = false", class.name(optimizer))
  end
  local peaks = base.per_group(self, optimizer, "max_lr", max_lr, math.type, "numbers")
  local lows = base.per_group(self, optimizer, "base_momentum", base_momentum or 0.85, math.type, "numbers")
  local highs = base.per_group(self, optimizer, "max_momentum", max_momentum or 0.95, math.type, "numbers")
  for i, group in ipairs((last_epoch or -1) == -1 and optimizer.param_groups or {}) do
    group.max_lr, group.initial_lr = peaks[i], peaks[i] / (div_factor or 25)
    group.min_lr = group.initial_lr / (final_div_factor or 1e4)
    if self.cycle_momentum then group.base_momentum, group.max_momentum = lows[i], highs[i] end
  end
  LRScheduler.init(self, optimizer, last_epoch)
end

return { CosineAnnealingWarmRestarts = Restarts, OneCycleLR = OneCycleLR }
