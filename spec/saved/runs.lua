-- What the files in this folder's releases were saved from. Each run is a function that makes its parts afresh, and
-- returns those that have a state, and a function that takes a step and gives the numbers that depend on them all.
local tycho = require "tycho"

local nn, optim, schedulers = tycho.nn, tycho.optim, tycho.optim.lr_scheduler

local runs = {}

local function wave(x, phase) return tycho.arange(x:numel()):double():mul(0.7):add(phase):sin():view(x.shape) end

local function with_known_weights(model)
  local _ <close> = tycho.no_grad()
  for i, parameter in ipairs(model:double():parameters()) do parameter:copy_(wave(parameter, i)) end
  return model
end

local function loss_of(model)
  local output = model(wave(tycho.empty(4, 2), 0))
  return (output - wave(output, 1)):pow(4):mean()
end

local function training(model, optimizer)
  return function()
    optimizer:step(function()
      optimizer:zero_grad()
      local loss = loss_of(model)
      loss:backward()
      return loss
    end)
    return nn.utils.parameters_to_vector(model:parameters()):detach()
  end
end

for name, settings in pairs {
  Adagrad = { lr_decay = 0.1 },
  Adam = { amsgrad = true },
  AdamW = { weight_decay = 0.1 },
  LBFGS = { lr = 0.1, max_iter = 2, history_size = 3 },
  RMSprop = { centered = true, momentum = 0.5 },
  SGD = { lr = 0.01, momentum = 0.9 },
} do
  runs[name] = function()
    local model = with_known_weights(nn.Linear(2, 2))
    local optimizer = optim[name](model:parameters(), settings)
    return { model = model, optimizer = optimizer }, training(model, optimizer)
  end
end

local function pair(optimizer) return { schedulers.StepLR(optimizer, 2), schedulers.ExponentialLR(optimizer, 0.9) } end

for name, arguments in pairs {
  ChainedScheduler = pair,
  ConstantLR = { 0.5, 5 },
  CosineAnnealingLR = { 8 },
  CosineAnnealingWarmRestarts = { 2, 2 },
  ExponentialLR = { 0.9 },
  LambdaLR = { function(epoch) return 1 / (1 + epoch) end },
  LinearLR = { 0.5 },
  MultiplicativeLR = { function(epoch) return epoch / (1 + epoch) end },
  MultiStepLR = { { 2, 5 } },
  OneCycleLR = { 1, 10 },
  PolynomialLR = { 8, 2 },
  ReduceLROnPlateau = { { patience = 3 } },
  SequentialLR = pair,
  StepLR = { 2 },
} do
  runs[name] = function()
    local optimizer, class = optim.SGD({ nn.Parameter(tycho.ones(1)) }, { lr = 0.1, momentum = 0.9 }), schedulers[name]
    local scheduler = name == "ChainedScheduler" and class(pair(optimizer))
      or name == "SequentialLR" and class(optimizer, pair(optimizer), { 4 })
      or class(optimizer, table.unpack(arguments))
    return { optimizer = optimizer, scheduler = scheduler }, function()
      optimizer:step()
      scheduler:step(name == "ReduceLROnPlateau" and 1.0 or nil)
      local group = optimizer.param_groups[1]
      return tycho.tensor { group.lr, group.momentum, dtype = tycho.float64 }
    end
  end
end

function runs.Module()
  local Model = nn.Module:extend "Model"
  function Model:init()
    self.body = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))
    self.cells = { nn.GRU(2, 2), head = nn.MultiheadAttention(2, 1) }
  end
  function Model:forward(x)
    x = self.cells[1](self.body(x))
    return (self.cells.head(x, x, x))
  end
  local model = with_known_weights(Model())
  local step = training(model, optim.SGD(model:parameters(), { lr = 1e-3 })) -- a run that diverges magnifies rounding
  return { model = model }, function() return tycho.cat { step(), model.body[2].running_var } end
end

function runs.GradScaler()
  local model, scaler = with_known_weights(nn.Linear(2, 2)), tycho.amp.GradScaler("cpu", { growth_interval = 2 })
  local optimizer = optim.SGD(model:parameters(), { lr = 0.1 })
  return { model = model, scaler = scaler }, function()
    optimizer:zero_grad()
    scaler:scale(loss_of(model)):backward()
    scaler:step(optimizer)
    scaler:update()
    return model.bias:detach() * scaler:get_scale()
  end
end

function runs.Generator()
  local own = tycho.Generator():manual_seed(11)
  tycho.manual_seed(7)
  local generators = {
    state_dict = function() return { default = tycho.get_rng_state(), own = own:get_state() } end,
    load_state_dict = function(_, state)
      tycho.set_rng_state(state.default)
      own:set_state(state.own)
    end,
  }
  return { generators = generators }, function()
    return tycho.cat { tycho.rand(3), tycho.randint(1000, { 3 }, { generator = own }):float() }:double()
  end
end

return runs
