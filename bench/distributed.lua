-- Tycho's side of distributed.py: mpirun -n RANKS tycho distributed.lua BATCH STEPS
local tycho = require "tycho"
local nn, dist = tycho.nn, tycho.distributed

local batch, steps = tonumber(arg[1]), tonumber(arg[2])

local function waves(shape, scale)
  local counts = tycho.arange(tycho.empty(shape):numel(), { dtype = tycho.float64 })
  return (counts:square():sin() * scale):float():view(shape)
end

tycho.set_num_threads(1)
dist.init_process_group()
local rank, ranks = dist.get_rank(), dist.get_world_size()
local network = nn.Sequential(
  nn.Conv2d(1, 32, 3, { padding = 1 }), nn.ReLU(), nn.MaxPool2d(2),
  nn.Conv2d(32, 64, 3, { padding = 1 }), nn.ReLU(), nn.MaxPool2d(2),
  nn.Flatten(), nn.Linear(64 * 7 * 7, 10))
for _, parameter in ipairs(network:parameters()) do parameter:detach():copy_(waves(parameter.shape, 0.05)) end
local model = ranks > 1 and nn.parallel.DistributedDataParallel(network) or network
local optimizer = tycho.optim.Adam(model:parameters(), { lr = 1e-3 })
local images, labels = waves({ batch, 1, 28, 28 }, 1), tycho.arange(batch) % 10 + 1
local x, y = images:chunk(ranks)[rank + 1], labels:chunk(ranks)[rank + 1]

local function train(count)
  dist.barrier()
  local started = tycho.clock()
  for _ = 1, count do
    optimizer:zero_grad()
    nn.functional.cross_entropy(model(x), y):backward()
    optimizer:step()
  end
  return (tycho.clock() - started) / count
end

train(5)
local loss = tycho.no_grad(function() return nn.functional.cross_entropy(network(images), labels):item() end)
local seconds = train(steps)
if rank == 0 then print(seconds, loss) end
