-- Trains a CNN on Fashion-MNIST over several processes: mpirun -n 4 tycho distributed.lua
-- It saves a checkpoint after each epoch, and goes on from the one that it finds.
package.path = (arg[0]:match "^.*/" or "") .. "?.lua;" .. package.path

local command = require "lib.command"
local tycho = require "tycho"
local nn, F, data, dist, kinds = tycho.nn, tycho.nn.functional, tycho.utils.data, tycho.distributed, command.kinds

local options = command.parse({
  name = "distributed",
  usage = [[
usage: mpirun -n RANKS tycho distributed.lua [options]

  --epochs N          passes over the training set (2)
  --batch-size N      images in a step, on each rank (64)
  --lr RATE           the first learning rate; it halves after each epoch (0.002)
  --data DIR          the folder of the four IDX files (that of Debian's dataset-fashion-mnist)
  --checkpoint FILE   in a folder that every rank can read (distributed.safetensors)
  --device NAME       cpu (the default), or cuda for a GPU to each rank]],
  options = { epochs = kinds.count, ["batch-size"] = kinds.count, lr = kinds.positive, data = kinds.path,
    checkpoint = kinds.path, device = kinds.device },
  defaults = { epochs = 2, ["batch-size"] = 64, lr = 2e-3, checkpoint = "distributed.safetensors", device = "cpu" },
}, { ... })

dist.init_process_group()
local rank, ranks, device = dist.get_rank(), dist.get_world_size(), options.device
if device == "cuda" then device = "cuda:" .. dist.get_node_local_rank() % tycho.cuda.device_count() end

local function say(format, ...)
  if rank == 0 then io.stdout:write(format:format(...), "\n"):flush() end
end

tycho.manual_seed(1)
local network = nn.Sequential(
  nn.Conv2d(1, 32, 3, { padding = 1 }), nn.ReLU(), nn.MaxPool2d(2),
  nn.Conv2d(32, 64, 3, { padding = 1 }), nn.ReLU(), nn.MaxPool2d(2),
  nn.Flatten(), nn.Linear(64 * 7 * 7, 10)):to(device)
local optimizer = tycho.optim.Adam(network:parameters(), { lr = options.lr })
local scheduler = tycho.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
local parts, done = { network = network, optimizer = optimizer, scheduler = scheduler }, 0

local file <close> = io.open(options.checkpoint)
if file then
  local run = tycho.load(options.checkpoint)
  for name, part in pairs(parts) do part:load_state_dict(run[name]) end
  done = run.epoch
  say("resuming after epoch %d", done)
end
local latest = tycho.tensor { done, -done }
dist.all_reduce(latest, { op = "max" })
assert(latest:sum():item() == 0, "the ranks find different checkpoints: keep it in a folder that they share")

local model = nn.parallel.DistributedDataParallel(network)
local train_set = data.TensorDataset(tycho.datasets.fashion_mnist { root = options.data })
local sampler = data.DistributedSampler(train_set)
local loader = data.DataLoader(train_set, { batch_size = options["batch-size"], sampler = sampler })

for epoch = done + 1, options.epochs do
  sampler:set_epoch(epoch)
  local started, total_loss = tycho.clock(), tycho.zeros({}, { device = device })
  for images, labels in loader:iter() do
    local loss = F.cross_entropy(model(images:to(device)), labels:to(device))
    optimizer:zero_grad()
    loss:backward()
    optimizer:step()
    total_loss:add_(loss:detach())
  end
  scheduler:step()
  dist.all_reduce(total_loss, { op = "avg" })
  if rank == 0 then
    local run = { epoch = epoch }
    for name, part in pairs(parts) do run[name] = part:state_dict() end
    tycho.save(run, options.checkpoint)
  end
  say("epoch %d on %d ranks: loss %.4f, %.1f s", epoch, ranks, total_loss:item() / #loader, tycho.clock() - started)
end

-- Each rank tests its own images. A DistributedSampler would repeat some, to make the shares equal.
local test_set = data.TensorDataset(tycho.datasets.fashion_mnist { root = options.data, train = false })
local own = data.Subset(test_set, tycho.arange(rank + 1, #test_set + 1, ranks):tolist())
local correct = tycho.zeros({}, { dtype = tycho.int64, device = device })
for images, labels in data.DataLoader(own, { batch_size = 250 }):iter() do
  correct:add_(tycho.no_grad(network, images:to(device)):argmax(2):eq(labels:to(device)):sum())
end
dist.all_reduce(correct)
say("test accuracy %.4f", correct:item() / #test_set)
