-- Tycho's side of epoch.py. It prints the seconds that an epoch of Fashion-MNIST takes, and its mean loss.
-- Usage: tycho bench/epoch.lua MODEL THREADS IMAGES BATCH WARM_UP
local tycho = require "tycho"
local nn, F, data = tycho.nn, tycho.nn.functional, tycho.utils.data

local name, threads, count = arg[1], tonumber(arg[2]), tonumber(arg[3])
local batch, warm_up = tonumber(arg[4]), tonumber(arg[5])

local MODELS = {
  mlp = function()
    return nn.Sequential(
      nn.Flatten(), nn.Linear(28 * 28, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 10))
  end,
  cnn = function()
    return nn.Sequential(
      nn.Conv2d(1, 32, 3, { padding = 1 }), nn.ReLU(), nn.MaxPool2d(2),
      nn.Conv2d(32, 64, 3, { padding = 1 }), nn.ReLU(), nn.MaxPool2d(2),
      nn.Flatten(), nn.Linear(64 * 7 * 7, 10))
  end,
}

tycho.set_num_threads(threads)
tycho.manual_seed(1)
local images, labels = tycho.datasets.fashion_mnist()

---Trains a new model on the first images.
---@return number seconds
---@return number loss
local function epoch(last)
  local model, first = MODELS[name](), { { 1, last } }
  local optimizer = tycho.optim.Adam(model:parameters(), { lr = 1e-3 })
  local dataset = data.TensorDataset(images[first], labels[first])
  local loader = data.DataLoader(dataset, { batch_size = batch, shuffle = true })
  local started, total = tycho.clock(), 0
  for x, y in loader:iter() do
    local loss = F.cross_entropy(model(x), y)
    optimizer:zero_grad()
    loss:backward()
    optimizer:step()
    total = total + loss:item()
  end
  return tycho.clock() - started, total / #loader
end

epoch(math.min(warm_up, count))
print(epoch(count))
