-- LRScheduler, the class that every scheduler extends, and what the built-in ones share.
local class = require "tycho.class"
local core = require "tycho.core"
local errors = require "tycho.errors"
local Optimizer = require "tycho.optim.optimizer"
local signature = require "tycho.signature"

---@class tycho.optim.LRScheduler
---@field optimizer tycho.optim.Optimizer
---@field base_lrs number[] each group's rate before any scheduler changed it
---@field last_epoch integer the steps taken
---@field [string] any
local LRScheduler = class.new "LRScheduler"

local base = { LRScheduler = LRScheduler }

---For each optimiser that has a scheduler: whether it has taken a step since.
---@type table<table, boolean>
local has_stepped = setmetatable({}, { __mode = "k" })

---The schedulers that are asking their own `get_lr`.
---@type table<table, boolean>
local updating = setmetatable({}, { __mode = "k" })

---@param scheduler table for messages
---@param optimizer any
function base.check_optimizer(scheduler, optimizer)
  if not class.instances(Optimizer)[optimizer] then
    errors.raise("%s: 'optimizer': expected an optimiser, got %s", class.name(scheduler), class.describe(optimizer))
  end
end

---Raises unless a setting `holds`.
---@param scheduler table
---@param key string
---@param value any
---@param holds any
---@param expected string
function base.expect(scheduler, key, value, holds, expected)
  if holds then return end
  errors.raise("%s: '%s': expected %s, got %s", class.name(scheduler), key, expected,
    math.type(value) and value or type(value) == "string" and ("%q"):format(value) or class.describe(value))
end

---One value for each of the optimiser's groups, from one for all or from a sequence.
---@param scheduler table for messages
---@param optimizer tycho.optim.Optimizer
---@param key string
---@param given any
---@param is_valid fun(value: any): any
---@param expected string
---@return any[]
function base.per_group(scheduler, optimizer, key, given, is_valid, expected)
  local values, count, listed = {}, #optimizer.param_groups, class.is_plain(given)
  if listed and #given ~= count then
    errors.raise("%s: '%s': expected one for each of the %d parameter groups, got %d", class.name(scheduler), key,
      count, #given)
  end
  for i = 1, count do
    if listed then values[i] = given[i] else values[i] = given end
    base.expect(scheduler, key, values[i], is_valid(values[i]), expected)
  end
  return values
end

---One setting of every group.
---@param optimizer tycho.optim.Optimizer
---@param key string
---@return any[]
function base.column(optimizer, key)
  local values = {}
  for i, group in ipairs(optimizer.param_groups) do values[i] = group[key] end
  return values
end

---The rate that `formula` gives for each group.
---@param scheduler tycho.optim.LRScheduler
---@param formula fun(scheduler: table, base_lr: number, group: table, index: integer): number
---@return number[]
function base.rates(scheduler, formula)
  local groups, rates = scheduler.optimizer.param_groups, {}
  if #groups ~= #scheduler.base_lrs then
    errors.raise("%s: the optimiser has %d parameter groups, but had %d when the scheduler was made",
      class.name(scheduler), #groups, #scheduler.base_lrs)
  end
  for i, group in ipairs(groups) do rates[i] = formula(scheduler, scheduler.base_lrs[i], group, i) end
  return rates
end

---Makes a subclass whose `get_lr` applies `formula`, as `rates` takes it.
---@param name string
---@param formula function
---@return table
function base.extend(name, formula)
  local Class = class.extend(LRScheduler, name)
  function Class:get_lr()
    if not updating[self] then errors.warn("get_lr: for the rates that are in use, call get_last_lr()") end
    return base.rates(self, formula)
  end
  return Class
end

---Moves to `epoch`, or to the next one, and gives the optimiser its rates. After an error it is where it was.
---@param scheduler tycho.optim.LRScheduler
---@param epoch number?
function base.update(scheduler, epoch)
  local back_to, groups = scheduler.last_epoch, scheduler.optimizer.param_groups
  local _ <close> = setmetatable({}, {
    __close = function() updating[scheduler], scheduler.last_epoch = nil, back_to end,
  })
  updating[scheduler], scheduler.last_epoch = true, epoch or back_to + 1
  ---@type any
  local rates = (epoch and scheduler._get_closed_form_lr or scheduler.get_lr)(scheduler)
  if not class.is_plain(rates) or #rates ~= #groups then
    errors.raise("%s: get_lr must return a sequence with a rate for each of the %d parameter groups, got %s",
      class.name(scheduler), #groups, class.is_plain(rates) and #rates or class.describe(rates))
  end
  for i = 1, #groups do base.expect(scheduler, "lr", rates[i], math.type(rates[i]), "a number from get_lr") end
  for i, group in ipairs(groups) do group.lr = rates[i] end
  scheduler._last_lr, back_to = base.column(scheduler.optimizer, "lr"), scheduler.last_epoch
end

---Takes the step that sets the first rates.
---@param scheduler tycho.optim.LRScheduler
function base.start(scheduler)
  scheduler._step_count, scheduler._is_initial = 0, true
  scheduler:step()
  scheduler._is_initial = false
end

---Any class of optimiser may have its own `step`, so the instance's is wrapped.
---@param optimizer tycho.optim.Optimizer
local function watch(optimizer)
  if has_stepped[optimizer] ~= nil then return end
  has_stepped[optimizer] = false
  local step = optimizer.step
  rawset(optimizer, "step", function(...)
    has_stepped[optimizer] = true
    return step(...)
  end)
end

local read = signature("LRScheduler", "optimizer: any, last_epoch?: integer")

---Sets the first rates, so a subclass calls it once its own fields are in place.
---@param ... any optimizer, last_epoch
function LRScheduler:init(...)
  local optimizer, last_epoch = read(...)
  base.check_optimizer(self, optimizer)
  last_epoch = last_epoch or -1
  base.expect(self, "last_epoch", last_epoch, last_epoch >= -1, "-1 or more")
  for i, group in ipairs(optimizer.param_groups) do
    base.expect(self, "lr", group.lr, math.type(group.lr), "a number in each parameter group")
    if last_epoch ~= -1 and not group.initial_lr then
      errors.raise("%s: 'last_epoch' resumes a schedule, but parameter group %d has no 'initial_lr': load the "
        .. "optimiser's state first", class.name(self), i)
    end
    group.initial_lr = group.initial_lr or group.lr
  end
  self.optimizer, self.base_lrs, self.last_epoch = optimizer, base.column(optimizer, "initial_lr"), last_epoch
  watch(optimizer)
  base.start(self)
end

---The rate of each group at `last_epoch`. A subclass has its own.
function LRScheduler:get_lr()
  errors.raise("%s has no get_lr: define it as `function %s:get_lr()`", class.name(self), class.name(self))
end

---The rates that the last step set, one for each group.
---@return number[]
function LRScheduler:get_last_lr() return { table.unpack(self._last_lr) } end

---@param epoch number?
function base.warn_of_epoch(epoch)
  if epoch then errors.warn("step: 'epoch' is deprecated: call step() once for each epoch") end
end

local read_step = signature("step", "self: any, epoch?: number")

---Moves to the next epoch. It belongs after the optimiser's step.
---@param ... any epoch, which is deprecated
function LRScheduler:step(...)
  local _, epoch = read_step(self, ...)
  if not self._step_count then
    errors.raise("%s: its init must end with LRScheduler.init(self, optimizer)", class.name(self))
  elseif self._step_count == 1 and not has_stepped[self.optimizer] then
    errors.warn("%s: step() was called before the optimiser's, so the first rate of the schedule is skipped",
      class.name(self))
  end
  base.warn_of_epoch(epoch)
  base.update(self, epoch)
  self._step_count = self._step_count + 1
end

---A copy of what `tycho.save` can write of `value`. Schedulers and callable tables give their fields; functions and
---other objects give nil.
---@param value any
---@param depth integer?
---@return any
local function data_of(value, depth)
  if core.is_tensor(value) then return value:detach():clone() end
  if type(value) == "function" or type(value) == "userdata" or type(value) == "thread" then return nil end
  if type(value) ~= "table" then return value end
  if class.instances(LRScheduler)[value] then return value:state_dict() end
  if not class.is_plain(value) and (class.name(value) or not errors.is_callable(value)) then return nil end
  local copy = {}
  for key, field in next, value do copy[key] = data_of(field, errors.deeper("a scheduler", depth)) end
  return copy
end

---The schedulers whose state is being copied.
---@type table<table, true>
local open = setmetatable({}, { __mode = "k" })

---A copy of the scheduler's fields, without the optimiser and without functions.
---@return table
function LRScheduler:state_dict()
  if open[self] then errors.raise("state_dict: a field of %s leads back to it", class.name(self)) end
  local fields = {}
  local _ <close> = setmetatable({}, { __close = function() open[self] = nil end })
  open[self] = true
  for key, value in next, self do fields[key] = data_of(value) end
  return fields
end

---Whether `value` is or holds something that a state leaves out, and that loading must therefore keep.
---@param value any
---@param depth integer?
---@return boolean
local function has_code(value, depth)
  if not class.is_plain(value) then return type(value) == "table" or data_of(value) == nil end
  for _, field in next, value do
    if has_code(field, errors.deeper("a scheduler", depth)) then return true end
  end
  return false
end

---@param target table
---@param saved table
local function restore(target, saved)
  for key, value in next, saved do
    local current = rawget(target, key)
    if class.instances(LRScheduler)[current] then
      current:load_state_dict(value)
    elseif type(current) == "table" and type(value) == "table" and has_code(current) then
      restore(current, value)
    else
      rawset(target, key, data_of(value))
    end
  end
end

---Raises unless `saved` could be the state of `scheduler`, and of those in it.
---@param scheduler tycho.optim.LRScheduler
---@param saved any
local function check_fits(scheduler, saved)
  if type(saved) ~= "table" or type(saved._last_lr) ~= "table" then
    errors.raise("load_state_dict: expected a scheduler's state, with the table '_last_lr'")
  end
  for key in next, saved do
    if type(getmetatable(scheduler)[key]) == "function" and rawget(scheduler, key) == nil then
      errors.raise("load_state_dict: argument 2 'state_dict': expected fields, got the name of the method '%s'", key)
    end
  end
  for _, key in ipairs { "_last_lr", "_schedulers" } do
    local expected, got = #(scheduler[key] or {}), type(saved[key]) == "table" and #saved[key] or 0
    if got ~= expected then
      errors.raise("load_state_dict: expected the state of %d %s, got that of %d", expected,
        key == "_last_lr" and "parameter groups" or "schedulers", got)
    end
  end
  for i, part in ipairs(scheduler._schedulers or {}) do check_fits(part, saved._schedulers[i]) end
end

local read_load = signature("load_state_dict", "self: any, state_dict: table")

---Takes a copy of what `state_dict` gave. The rates in use belong to the optimiser's state.
---@param ... any state_dict
function LRScheduler:load_state_dict(...)
  local _, saved = read_load(self, ...)
  check_fits(self, saved)
  restore(self, saved)
end

return base
