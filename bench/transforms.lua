-- Tycho's side of transforms.py. For each workload it prints the best time, a checksum and the ops that vmap looped.
-- Usage: tycho bench/transforms.lua [THREADS]
local tycho = require "tycho"
local func, nn, F = tycho.func, tycho.nn, tycho.nn.functional

local threads = math.tointeger(tonumber(arg[1] or "1"))
tycho.set_num_threads(threads)
local clock = threads == 1 and os.clock or tycho.clock -- one thread's own time is not bent by other processes

---The same values as the other side has.
local function waves(shape, scale)
  local steps = tycho.arange(tycho.empty(shape):numel(), { dtype = tycho.float64 })
  return (steps:square():sin() * scale):float():view(shape)
end

local function parameters_of(model)
  local parameters = {}
  for name, parameter in model:named_parameters() do parameters[name] = waves(parameter.shape, 0.1) end
  return parameters
end

local function loss_of(model)
  return function(parameters, x, y) return F.cross_entropy(func.functional_call(model, parameters, x), y) end
end

local function per_sample_gradients()
  local model = nn.Sequential(
    nn.Conv2d(1, 32, 3, { padding = 1 }), nn.ReLU(), nn.MaxPool2d(2),
    nn.Conv2d(32, 64, 3, { padding = 1 }), nn.ReLU(), nn.MaxPool2d(2),
    nn.Flatten(), nn.Linear(64 * 7 * 7, 10))
  local parameters, x, y = parameters_of(model), waves({ 64, 1, 1, 28, 28 }, 1), tycho.arange(64):view(64, 1) % 10 + 1
  local each = func.vmap(func.grad(loss_of(model)), { in_dims = { false, 1, 1 } })
  return function() return each(parameters, x, y) end
end

local function hessian(sizes)
  local model = nn.Sequential(nn.Linear(sizes[1], sizes[2]), nn.Tanh(), nn.Linear(sizes[2], sizes[3]))
  local parameters, x, y = parameters_of(model), waves({ 32, sizes[1] }, 1), tycho.arange(32) % sizes[3] + 1
  local second = func.hessian(loss_of(model))
  return function() return second(parameters, x, y) end
end

local function checksum(value)
  if tycho.is_tensor(value) then return value:double():abs():sum():item() end
  local total = 0
  for _, part in pairs(value) do total = total + checksum(part) end
  return total
end

local function best_time(run)
  local best, started = math.huge, clock()
  repeat
    local before = clock()
    run()
    best = math.min(best, clock() - before)
  until clock() - started > 1.5
  return best
end

for _, workload in ipairs {
  { "per_sample_gradients", per_sample_gradients() },
  { "hessian_67", hessian { 4, 8, 3 } },
  { "hessian_874", hessian { 16, 32, 10 } },
} do
  local report, result = tycho.profiler.profile(workload[2])
  local looped = {}
  for name in report:table { row_limit = 1000 }:gmatch "vmap loop: (%S+)" do looped[#looped + 1] = name end
  print(workload[1], best_time(workload[2]), checksum(result), looped[1] and table.concat(looped, ",") or "none")
end
