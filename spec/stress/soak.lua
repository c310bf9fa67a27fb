-- soak.lua MINUTES FOLDER: trains for so long, and fails if the resident memory at the end is more than 5% from what it
-- was after the first minute, or after half of a shorter time. Each figure is a mean over the last sixth of that
-- period, since the size of the batch moves it. It never asks for a collection.
local Network = require "spec.stress.network"
local tycho = require "tycho"

local F, forward_ad = tycho.nn.functional, tycho.autograd.forward_ad

local seconds, path = 60 * assert(tonumber(arg[1]), "expected minutes"), arg[2] .. "/soak.safetensors"
local period = math.min(60, seconds / 2)
local CLASSES, MAX_BATCH = 10, 48

math.randomseed(1)
tycho.manual_seed(1)
local network = Network(16, CLASSES)
local optimizer = tycho.optim.AdamW(network:parameters(), { lr = 1e-3 })
local patterns = tycho.randn(CLASSES, 1, 14, 14)

local function next_batch()
  local labels = tycho.randint(1, CLASSES + 1, { math.random(2, MAX_BATCH) })
  return patterns[labels] + tycho.randn(#labels, 1, 14, 14), labels
end

local function train(images, labels)
  local loss = F.cross_entropy(network(images), labels)
  optimizer:zero_grad()
  loss:backward()
  tycho.nn.utils.clip_grad_norm_(network:parameters(), 1.0)
  optimizer:step()
  return loss:item()
end

local Refuses = tycho.autograd.Function {
  forward = function(ctx, x)
    ctx.input = x
    return x * 1
  end,
  backward = function(ctx) error { holds = ctx.input } end,
}

-- Each of these raises, with a graph half made or half run.
local mistakes = {
  function(images, labels) F.cross_entropy(network(images), labels + CLASSES) end,
  function(images) network(images):matmul(images) end,
  function(images) Refuses.apply(network(images)):sum():backward() end,
  function(images)
    local scores = network(images)
    scores:register_hook(function() error("of a hook on " .. tostring(scores.shape)) end)
    scores:sum():backward()
  end,
  function(images) network(images):exp():add_(1):sum():backward() end,
  function(images) tycho.no_grad(function() return network.conv(images):view(-1, 7919) end) end,
  function(images) coroutine.wrap(tycho.utils.checkpoint.checkpoint)(function() error(network(images)) end) end,
  function() tycho.load(path .. ".absent") end,
}

local chores = {
  function(images, labels) assert(not pcall(mistakes[math.random(#mistakes)], images, labels), "no error came") end,
  function()
    tycho.save({ network = network:state_dict(), optimizer = optimizer:state_dict() }, path)
    local loaded = tycho.load(path)
    network:load_state_dict(loaded.network)
    optimizer:load_state_dict(loaded.optimizer)
  end,
  function(images)
    local weight = network.conv.weight
    local handle = weight:register_hook(function(grad) return grad * images:mean() end)
    network.conv(images):tanh():sum():backward { create_graph = true }
    weight.grad:square():sum():backward()
    handle:remove()
  end,
  function(images)
    forward_ad.dual_level(function() network.conv(forward_ad.make_dual(images, images)):tanh():sum():backward() end)
  end,
}

local function resident_mib()
  local status <close> = assert(io.open "/proc/self/status")
  return status:read("a"):match "VmRSS:%s*(%d+)" / 1024
end

local started, steps, first, last = tycho.clock(), 0, nil, nil
for lap = 1, math.ceil(seconds / period) do
  local deadline, sum, readings = started + math.min(lap * period, seconds), 0, 0
  local loss
  repeat
    loss, steps = train(next_batch()), steps + 1
    assert(loss == loss, "the loss is NaN")
    for i, chore in ipairs(chores) do
      if steps % (i == 1 and 3 or 20) == 0 then chore(next_batch()) end
    end
    local left = deadline - tycho.clock()
    if left < period / 6 then sum, readings = sum + resident_mib(), readings + 1 end
  until left <= 0
  last = sum / readings
  first = first or last
  print(("%6.0f s %9d steps  loss %.4f  resident %.1f MiB (%+.1f%%)"):format(tycho.clock() - started, steps, loss, last,
    100 * (last / first - 1)))
  io.stdout:flush()
end
os.exit(math.abs(last / first - 1) <= 0.05, true)
