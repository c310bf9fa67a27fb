-- The schedulers that are one formula of the epoch. Most give the next rate from the current one, so that several can
-- act on one optimiser, and have a closed form for a jump to any epoch.
local base = require "tycho.optim.lr_scheduler.base"
local errors = require "tycho.errors"
local signature = require "tycho.signature"

local expect, LRScheduler = base.expect, base.LRScheduler

---@class tycho.optim.Schedule
---@field settings string as `signature` takes them; they follow `optimizer`, and become fields
---@field defaults table<string, number>?
---@field prepare fun(self: table, optimizer: tycho.optim.Optimizer)? checks the settings
---@field next fun(self: table, base_lr: number, group: table, index: integer): number
---@field closed (fun(self: table, base_lr: number): number)?

local schedulers = {}

---@param name string
---@param schedule tycho.optim.Schedule
local function define(name, schedule)
  local Class = base.extend(name, schedule.next)
  local read = signature(name, "optimizer: any, " .. schedule.settings .. ", last_epoch?: integer")

  function Class:init(...)
    local values, position = { read(...) }, 2
    base.check_optimizer(self, values[1])
    for key in schedule.settings:gmatch "([%w_]+)%??:" do
      self[key], position = values[position] or schedule.defaults[key], position + 1
    end
    if schedule.prepare then schedule.prepare(self, values[1]) end
    LRScheduler.init(self, values[1], values[position])
  end

  if schedule.closed then
    function Class:_get_closed_form_lr() return base.rates(self, schedule.closed) end
  end
  schedulers[name] = Class
end

local function take_lambdas(self, optimizer)
  self.lr_lambdas = base.per_group(self, optimizer, "lr_lambda", self.lr_lambda, errors.is_callable, "a function")
  self.lr_lambda = nil
end

local function lambda_factor(self, index)
  local factor = self.lr_lambdas[index](self.last_epoch)
  expect(self, "lr_lambda", factor, math.type(factor), "it to return a number")
  return factor
end

define("LambdaLR", {
  settings = "lr_lambda: function|list",
  prepare = take_lambdas,
  next = function(self, base_lr, _, index) return base_lr * lambda_factor(self, index) end,
})

define("MultiplicativeLR", {
  settings = "lr_lambda: function|list",
  prepare = take_lambdas,
  next = function(self, _, group, index) return group.lr * (self._is_initial and 1 or lambda_factor(self, index)) end,
})

define("StepLR", {
  settings = "step_size: integer, gamma?: number",
  defaults = { gamma = 0.1 },
  prepare = function(self) expect(self, "step_size", self.step_size, self.step_size >= 1, "1 or more") end,
  next = function(self, _, group)
    return group.lr * (self.last_epoch > 0 and self.last_epoch % self.step_size == 0 and self.gamma or 1)
  end,
  closed = function(self, base_lr) return base_lr * self.gamma ^ (self.last_epoch // self.step_size) end,
})

define("MultiStepLR", {
  settings = "milestones: list, gamma?: number",
  defaults = { gamma = 0.1 },
  prepare = function(self)
    local counts = {}
    for _, epoch in ipairs(self.milestones) do
      expect(self, "milestones", epoch, math.type(epoch) and math.tointeger(epoch), "integers")
      counts[epoch] = (counts[epoch] or 0) + 1
    end
    self.milestones = counts
  end,
  next = function(self, _, group) return group.lr * self.gamma ^ (self.milestones[self.last_epoch] or 0) end,
  closed = function(self, base_lr)
    local passed = 0
    for epoch, count in pairs(self.milestones) do passed = passed + (epoch <= self.last_epoch and count or 0) end
    return base_lr * self.gamma ^ passed
  end,
})

define("ExponentialLR", {
  settings = "gamma: number",
  next = function(self, _, group) return group.lr * (self._is_initial and 1 or self.gamma) end,
  closed = function(self, base_lr) return base_lr * self.gamma ^ self.last_epoch end,
})

local function expect_fraction(self, key) expect(self, key, self[key], self[key] >= 0 and self[key] <= 1, "0 to 1") end

local function expect_iterations(self)
  expect(self, "total_iters", self.total_iters, self.total_iters >= 0, "0 or more")
end

---How much of `total_iters` lies before `epoch`, from 0 to 1.
local function progress(self, epoch) return math.min(epoch, self.total_iters) / math.max(self.total_iters, 1) end

define("ConstantLR", {
  settings = "factor?: number, total_iters?: integer",
  defaults = { factor = 1 / 3, total_iters = 5 },
  prepare = function(self)
    expect_fraction(self, "factor")
    expect_iterations(self)
  end,
  next = function(self, base_lr, group)
    if self.last_epoch == 0 then return group.lr * self.factor end
    if self.last_epoch ~= self.total_iters then return group.lr end
    return self.factor > 0 and group.lr / self.factor or base_lr
  end,
  closed = function(self, base_lr) return base_lr * (self.last_epoch < self.total_iters and self.factor or 1) end,
})

---Declares a scheduler that scales the rate by `factor(self, epoch)`, which is constant from `total_iters` on.
---@param name string
---@param schedule table without its formulas
---@param factor fun(self: table, epoch: number): number
local function define_ramp(name, schedule, factor)
  function schedule.closed(self, base_lr) return base_lr * factor(self, self.last_epoch) end
  function schedule.next(self, _, group)
    local epoch = self.last_epoch
    if epoch == 0 then return group.lr * factor(self, 0) end
    if self._is_initial or epoch > self.total_iters then return group.lr end
    return group.lr * (factor(self, epoch) / factor(self, epoch - 1))
  end
  define(name, schedule)
end

define_ramp("LinearLR", {
  settings = "start_factor?: number, end_factor?: number, total_iters?: integer",
  defaults = { start_factor = 1 / 3, end_factor = 1.0, total_iters = 5 },
  prepare = function(self)
    local start = self.start_factor
    expect(self, "start_factor", start, start > 0 and start <= 1, "more than 0 and at most 1")
    expect_fraction(self, "end_factor")
    expect_iterations(self)
  end,
}, function(self, epoch) return self.start_factor + (self.end_factor - self.start_factor) * progress(self, epoch) end)

define_ramp("PolynomialLR", {
  settings = "total_iters?: integer, power?: number",
  defaults = { total_iters = 5, power = 1.0 },
  prepare = expect_iterations,
}, function(self, epoch) return (1 - progress(self, epoch)) ^ self.power end)

---From 1 at epoch 0 down to 0 at T_max, and up again.
local function wave(self, epoch) return (1 + math.cos(math.pi * epoch / self.T_max)) / 2 end

define("CosineAnnealingLR", {
  settings = "T_max: number, eta_min?: number",
  defaults = { eta_min = 0.0 },
  prepare = function(self) expect(self, "T_max", self.T_max, self.T_max > 0, "more than 0") end,
  next = function(self, base_lr, group)
    if self._is_initial then return group.lr end
    local now, before = wave(self, self.last_epoch), wave(self, self.last_epoch - 1)
    -- At the bottom the rate has lost its scale, so the climb starts from the base rate's.
    if before == 0 then return group.lr + (base_lr - self.eta_min) * now end
    return self.eta_min + (group.lr - self.eta_min) * (now / before)
  end,
  closed = function(self, base_lr) return self.eta_min + (base_lr - self.eta_min) * wave(self, self.last_epoch) end,
})

return schedulers
