-- ReduceLROnPlateau: lowers the rates when a metric has stopped improving.
local base = require "tycho.optim.lr_scheduler.base"
local class = require "tycho.class"
local core = require "tycho.core"
local errors = require "tycho.errors"
local signature = require "tycho.signature"

local Plateau = class.extend(base.LRScheduler, "ReduceLROnPlateau")

local read = signature("ReduceLROnPlateau", "optimizer: any, mode?: string, factor?: number, patience?: integer, "
  .. "threshold?: number, threshold_mode?: string, cooldown?: integer, min_lr?: number|list, eps?: number")

---@param ... any optimizer, mode, factor, patience, threshold, threshold_mode, cooldown, min_lr, eps
function Plateau:init(...)
  local optimizer, mode, factor, patience, threshold, threshold_mode, cooldown, min_lr, eps = read(...)
  base.check_optimizer(self, optimizer)
  mode, factor, threshold_mode, min_lr = mode or "min", factor or 0.1, threshold_mode or "rel", min_lr or 0
  base.expect(self, "mode", mode, mode == "min" or mode == "max", '"min" or "max"')
  base.expect(self, "factor", factor, factor < 1, "less than 1")
  base.expect(self, "threshold_mode", threshold_mode, threshold_mode == "rel" or threshold_mode == "abs",
    '"rel" or "abs"')
  self.optimizer, self.mode, self.factor, self.patience = optimizer, mode, factor, patience or 10
  self.threshold, self.threshold_mode, self.cooldown, self.eps =
    threshold or 1e-4, threshold_mode, cooldown or 0, eps or 1e-8
  self.min_lrs = base.per_group(self, optimizer, "min_lr", min_lr, math.type, "numbers")
  self.default_min_lr = math.type(min_lr) and min_lr -- for groups that are added later
  self.best, self.num_bad_epochs, self.cooldown_counter = mode == "min" and math.huge or -math.huge, 0, 0
  self.last_epoch, self._last_lr = 0, base.column(optimizer, "lr")
end

---@param scheduler table
---@param metric number
---@return boolean
local function improves(scheduler, metric)
  local best, margin = scheduler.best, scheduler.mode == "min" and -scheduler.threshold or scheduler.threshold
  local mark = scheduler.threshold_mode == "rel" and best * (1 + margin) or best + margin
  if scheduler.mode == "min" then return metric < mark end
  return metric > mark
end

---@param scheduler table
local function reduce(scheduler)
  local groups = scheduler.optimizer.param_groups
  if #groups > #scheduler.min_lrs and not scheduler.default_min_lr then
    errors.raise("ReduceLROnPlateau: the optimiser has %d parameter groups, but 'min_lr' gave %d values: add to "
      .. "scheduler.min_lrs", #groups, #scheduler.min_lrs)
  end
  for i, group in ipairs(groups) do
    local lower = math.max(group.lr * scheduler.factor, scheduler.min_lrs[i] or scheduler.default_min_lr)
    if group.lr - lower > scheduler.eps then group.lr = lower end
  end
end

local read_step = signature("step", "self: any, metrics: number|Tensor, epoch?: number")

---@param ... any the metric; epoch, which is deprecated
function Plateau:step(...)
  local _, metric, epoch = read_step(self, ...)
  if core.is_tensor(metric) then metric = metric:item() end
  base.warn_of_epoch(epoch)
  self.last_epoch, self.num_bad_epochs = epoch or self.last_epoch + 1, self.num_bad_epochs + 1
  if improves(self, metric) then self.best, self.num_bad_epochs = metric, 0 end
  if self.cooldown_counter > 0 then self.cooldown_counter, self.num_bad_epochs = self.cooldown_counter - 1, 0 end
  if self.num_bad_epochs > self.patience then
    reduce(self)
    self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
  end
  self._last_lr = base.column(self.optimizer, "lr")
end

return Plateau
