-- The schedulers that are made of others: SequentialLR uses one at a time, and ChainedScheduler all at once.
local base = require "tycho.optim.lr_scheduler.base"
local class = require "tycho.class"
local errors = require "tycho.errors"
local Plateau = require "tycho.optim.lr_scheduler.plateau"
local signature = require "tycho.signature"

local LRScheduler = base.LRScheduler

---Checks the parts, and makes them and their optimiser the scheduler's.
---@param scheduler table
---@param parts any[]
---@param optimizer any that of the first part, if nil
local function take_parts(scheduler, parts, optimizer)
  local name = class.name(scheduler)
  if #parts == 0 then errors.raise("%s: 'schedulers': expected at least one, got none", name) end
  for i, part in ipairs(parts) do
    base.expect(scheduler, "schedulers", part, class.instances(LRScheduler)[part], "schedulers")
    optimizer = optimizer or part.optimizer
    base.check_optimizer(scheduler, optimizer)
    if part:is_a(Plateau) then
      errors.raise("%s: scheduler %d is a ReduceLROnPlateau, whose step needs a metric", name, i)
    elseif part.optimizer ~= optimizer then
      errors.raise("%s: scheduler %d belongs to another optimiser", name, i)
    end
  end
  scheduler.optimizer, scheduler._schedulers = optimizer, { table.unpack(parts) }
end

local SequentialLR = class.extend(LRScheduler, "SequentialLR")

---@param sequence table
---@return table part whose turn it is
---@return boolean starts at this epoch
local function current(sequence)
  local passed, milestones = 0, sequence._milestones
  while milestones[passed + 1] and milestones[passed + 1] <= sequence.last_epoch do passed = passed + 1 end
  return sequence._schedulers[passed + 1], milestones[passed] == sequence.last_epoch
end

---Each part took a step when it was made.
---@param scheduler table
local function take_step_back(scheduler)
  if not scheduler._schedulers then scheduler.last_epoch = scheduler.last_epoch - 1 end
  for _, part in ipairs(scheduler._schedulers or {}) do take_step_back(part) end
end

---Gives a part its first rates, from the rates that the groups had before any schedule.
---@param part table
local function begin(part)
  if not part._schedulers then return base.start(part) end
  for _, inner in ipairs(part._milestones and { (current(part)) } or part._schedulers) do begin(inner) end
  part._last_lr = base.column(part.optimizer, "lr")
end

---@param scheduler table
local function reset_rates(scheduler)
  for _, group in ipairs(scheduler.optimizer.param_groups) do group.lr = group.initial_lr end
end

local read_sequence = signature("SequentialLR",
  "optimizer: any, schedulers: list, milestones: list, last_epoch?: integer")

---@param ... any optimizer, schedulers, the epochs at which each but the first takes over, last_epoch
function SequentialLR:init(...)
  local optimizer, parts, milestones, last_epoch = read_sequence(...)
  take_parts(self, parts, optimizer)
  if #milestones ~= #parts - 1 then
    errors.raise("SequentialLR: 'milestones': expected %d for %d schedulers, got %d", #parts - 1, #parts, #milestones)
  end
  for i, epoch in ipairs(milestones) do
    local fits = math.type(epoch) and math.tointeger(epoch) and epoch >= (milestones[i - 1] or 0)
    base.expect(self, "milestones", epoch, fits, "integers of 0 or more that do not fall")
  end
  self._milestones, self.last_epoch = { table.unpack(milestones) }, 0
  reset_rates(self)
  take_step_back(self)
  begin(self)
  self.last_epoch = (last_epoch or -1) + 1
end

function SequentialLR:step()
  self.last_epoch = self.last_epoch + 1
  local part, starts = current(self)
  if not starts then
    part:step()
  elseif part._schedulers then
    reset_rates(self)
    begin(part)
  else
    base.update(part, 0)
  end
  self._last_lr = part:get_last_lr()
end

local ChainedScheduler = class.extend(LRScheduler, "ChainedScheduler")

local read_chain = signature("ChainedScheduler", "schedulers: list, optimizer?: any")

---@param ... any schedulers, optimizer
function ChainedScheduler:init(...)
  take_parts(self, read_chain(...))
  self._last_lr = base.column(self.optimizer, "lr")
end

function ChainedScheduler:step()
  for _, part in ipairs(self._schedulers) do part:step() end
  self._last_lr = base.column(self.optimizer, "lr")
end

return { ChainedScheduler = ChainedScheduler, SequentialLR = SequentialLR }
