local check = require "spec.support.check"
local refuses = require "spec.support.refuses"
local tycho = require "tycho"
local S = tycho.optim.lr_scheduler

local function sgd() return tycho.optim.SGD({ tycho.ones(1) }, { lr = 1, momentum = 0.5 }) end

---The rates of the next `count` epochs, with a metric that never improves for the scheduler that needs one.
local function rates(scheduler, count)
  local seen = {}
  for i = 1, count do
    seen[i] = scheduler.optimizer.param_groups[1].lr
    assert.same({ seen[i] }, scheduler:get_last_lr())
    scheduler.optimizer:step()
    scheduler:step(scheduler:is_a(S.ReduceLROnPlateau) and tycho.ones {} or nil)
  end
  return seen
end

local Harmonic = S.LRScheduler:extend "Harmonic"

function Harmonic:init(optimizer, offset)
  self.offset, self.helper = offset, print
  S.LRScheduler.init(self, optimizer)
end

function Harmonic:get_lr() return { self.base_lrs[1] / (self.last_epoch + self.offset) } end

-- Each: a name, the rates from a base of 1, and the constructor.
local SCHEDULES = {
  { "LambdaLR", { 0, 1, 4, 9 }, function(o) return S.LambdaLR(o, function(epoch) return epoch ^ 2 end) end },
  { "MultiplicativeLR", { 1, 1, 2, 6 }, function(o) return S.MultiplicativeLR(o, { function(n) return n end }) end },
  { "StepLR", { 1, 1, 0.1, 0.1, 0.01 }, function(o) return S.StepLR(o, 2) end },
  { "MultiStepLR", { 1, 0.5, 0.5, 0.125 }, function(o) return S.MultiStepLR(o, { 3, 1, 3, gamma = 0.5 }) end },
  { "ExponentialLR", { 1, 0.5, 0.25, 0.125 }, function(o) return S.ExponentialLR(o, 0.5) end },
  { "ConstantLR", { 1 / 3, 1 / 3, 1, 1 }, function(o) return S.ConstantLR(o, { total_iters = 2 }) end },
  { "ConstantLR from 0", { 0, 0, 1, 1 }, function(o) return S.ConstantLR(o, 0, 2) end },
  { "LinearLR", { 0.25, 0.5, 0.75, 1, 1 }, function(o) return S.LinearLR(o, 0.25, 1, 3) end },
  { "PolynomialLR", { 1, 0.25, 0, 0 }, function(o) return S.PolynomialLR(o, 2, 2) end },
  { "CosineAnnealingLR", { 1, 0.8, 0.4, 0.2, 0.4, 0.8 }, function(o) return S.CosineAnnealingLR(o, 3, 0.2) end },
  { "CosineAnnealingWarmRestarts", { 1, 1, 0.5, 1, 0.5 + 0.125 ^ 0.5, 0.5 },
    function(o) return S.CosineAnnealingWarmRestarts(o, 1, 2) end },
  { "OneCycleLR", { 1, 2.5, 4, 2.875, 1.75, 0.625 }, function(o)
    return S.OneCycleLR(o, 4, 6, nil, nil, 0.5, "linear", { div_factor = 4, final_div_factor = 1.6 })
  end },
  { "OneCycleLR in three phases", { 1, 4, 1, 0.75, 0.5, 0.25 }, function(o)
    return S.OneCycleLR(o, 4, 6, nil, nil, 1 / 3, "linear",
      { div_factor = 4, final_div_factor = 4, three_phase = true })
  end },
  { "ReduceLROnPlateau of a maximum", { 1, 1, 0.1, 0.01 },
    function(o) return S.ReduceLROnPlateau(o, "max", 0.1, 0) end },
  { "ReduceLROnPlateau", { 1, 1, 1, 0.5, 0.5, 0.5, 0.3 },
    function(o) return S.ReduceLROnPlateau(o, { factor = 0.5, patience = 1, cooldown = 1, min_lr = 0.3 }) end },
  { "SequentialLR", { 0.5, 0.75, 1, 0.1, 0.01 },
    function(o) return S.SequentialLR(o, { S.LinearLR(o, 0.5, 1, 2), S.ExponentialLR(o, 0.1) }, { 2 }) end },
  { "ChainedScheduler", { 0.5, 0.05, 0.01, 0.001 },
    function(o) return S.ChainedScheduler { S.ConstantLR(o, 0.5, 2), S.ExponentialLR(o, 0.1) } end },
  { "SequentialLR of a chain", { 1, 0.5, 1, 0.1 }, function(o)
    return S.SequentialLR(o, { S.ExponentialLR(o, 0.5), S.ChainedScheduler { S.ExponentialLR(o, 0.1) } }, { 2 })
  end },
  { "a script's scheduler", { 1 / 2, 1 / 3, 1 / 4, 1 / 5 }, function(o) return Harmonic(o, 2) end },
}

for _, schedule in ipairs(SCHEDULES) do
  local name, expected, make = table.unpack(schedule)

  it(name .. " follows its schedule, and resumes it from a file", function()
    local path = os.tmpname()
    finally(function() os.remove(path) end)
    local whole
    assert.same({}, check.warnings(function() whole = rates(make(sgd()), #expected) end))
    check.near(expected, check.double(whole), 1e-14)
    local first, second = make(sgd()), make(sgd())
    rates(first, 2)
    tycho.save({ first.optimizer:state_dict(), first:state_dict() }, path)
    local saved = tycho.load(path)
    second.optimizer:load_state_dict(saved[1])
    second:load_state_dict(saved[2])
    assert.same({ table.unpack(whole, 3) }, rates(second, #expected - 2))
  end)
end

describe("a scheduler", function()
  it("scales each group's own rate, and refuses groups that come later", function()
    local optimizer = tycho.optim.SGD { { params = tycho.ones(1), lr = 1 }, { params = tycho.ones(1), lr = 2 } }
    local scheduler = S.LambdaLR(optimizer, { function() return 3 end, function() return 5 end })
    assert.same({ 3, 10 }, scheduler:get_last_lr())
    optimizer:step()
    optimizer:add_param_group { params = tycho.ones(1) }
    refuses("has 3 parameter groups, but had 2", scheduler.step, scheduler)
    assert.equal(0, scheduler.last_epoch)
  end)

  it("goes on from last_epoch", function()
    local optimizer = sgd()
    refuses("parameter group 1 has no 'initial_lr'", S.ExponentialLR, optimizer, 0.5, 1)
    rates(S.ExponentialLR(optimizer, 0.5), 2)
    assert.same({ 0.25, 0.125 }, rates(S.ExponentialLR(optimizer, 0.5, 1), 2))
  end)

  it("warns of a step before the optimiser's, of an epoch, and of get_lr", function()
    local scheduler = S.StepLR(sgd(), 2, 0.5)
    assert.matches("before the optimiser's", check.warnings(function() scheduler:step() end)[1])
    assert.matches("'epoch' is deprecated", check.warnings(function() scheduler:step(7) end)[1])
    assert.same({ 0.125 }, scheduler:get_last_lr())
    assert.matches("get_last_lr", check.warnings(function() scheduler:get_lr() end)[1])
  end)

  it("takes a fraction of an epoch in CosineAnnealingWarmRestarts", function()
    local scheduler = S.CosineAnnealingWarmRestarts(sgd(), 1, 3)
    scheduler:step(2.5)
    assert.near(0.5, scheduler:get_last_lr()[1], 1e-15)
  end)

  it("cycles the momentum against the rate in OneCycleLR, and ends", function()
    local optimizer = tycho.optim.Adam { tycho.ones(1) }
    local scheduler = S.OneCycleLR(optimizer, 1, { epochs = 2, steps_per_epoch = 2, pct_start = 0.5 })
    assert.same({ 0.95, 0.999 }, optimizer.param_groups[1].betas)
    rates(scheduler, 1)
    assert.same({ 0.85, 0.999 }, optimizer.param_groups[1].betas)
    refuses("step 5 is beyond the 4 steps", rates, scheduler, 4)
  end)

  it("leaves a state that loads after a linear cycle has run past 0", function()
    local scheduler = S.OneCycleLR(sgd(), 1, 10, { anneal_strategy = "linear" })
    rates(scheduler, 10)
    local optimizer = sgd()
    optimizer:load_state_dict(scheduler.optimizer:state_dict())
    assert.is_true(optimizer.param_groups[1].lr < 0)
  end)

  it("saves the fields of a callable table", function()
    local function warmup(slope)
      return setmetatable({ slope = slope }, { __call = function(self, epoch) return self.slope * epoch end })
    end
    local scheduler = S.LambdaLR(sgd(), warmup(1))
    scheduler:load_state_dict(S.LambdaLR(sgd(), warmup(5)):state_dict())
    assert.same({ 0, 5 }, rates(scheduler, 2))
  end)

  it("refuses bad settings and states", function()
    local o = sgd()
    local step = S.StepLR(o, 1)
    refuses("StepLR: argument 1 'optimizer': expected an optimiser, got Linear", S.StepLR, tycho.nn.Linear(1, 1), 1)
    refuses("StepLR: argument 2 'step_size': expected 1 or more, got 0", S.StepLR, o, 0)
    refuses("'factor': expected 0 to 1, got 2", S.ConstantLR, o, 2)
    refuses("expected one for each of the 1 parameter groups, got 2", S.LambdaLR, o, { print, print })
    refuses("'lr_lambda': expected it to return a number, got nil", S.LambdaLR, o, function() end)
    refuses("expected 'total_steps', or both", S.OneCycleLR, o, 1)
    refuses("Adagrad has no momentum to cycle", S.OneCycleLR, tycho.optim.Adagrad { tycho.ones(1) }, 1, 10)
    refuses([['mode': expected "min" or "max", got "low"]], S.ReduceLROnPlateau, o, "low")
    refuses("'milestones': expected 1 for 2 schedulers, got 0", S.SequentialLR, o, { step, step }, {})
    refuses("scheduler 1 belongs to another optimiser", S.SequentialLR, sgd(), { step }, {})
    refuses("scheduler 1 is a ReduceLROnPlateau", S.ChainedScheduler, { S.ReduceLROnPlateau(o) })
    refuses("LRScheduler has no get_lr", S.LRScheduler, o)
    refuses("expected a scheduler's state", step.load_state_dict, step, o:state_dict())
    refuses("the state of 0 schedulers, got that of 1", step.load_state_dict, step,
      S.ChainedScheduler { step }:state_dict())
  end)
end)
