-- Trains a classifier on Fashion-MNIST, saves it, and prints its accuracy on the test set.
local tycho = require "tycho"
local nn, F, data = tycho.nn, tycho.nn.functional, tycho.utils.data

local USAGE = [[
usage: tycho fashion_mnist.lua [options]

  --model NAME     mlp (the default) or cnn
  --epochs N       passes over the training set (3 for mlp, 1 for cnn)
  --batch-size N   images in a step (128)
  --lr RATE        the first learning rate; it falls to 0 over the run (0.003)
  --seed N         for the weights and the shuffling (1)
  --data DIR       the folder of the four IDX files (that of Debian's dataset-fashion-mnist)
  --output FILE    where the weights go (fashion_mnist.safetensors)
  --device NAME    cpu (the default) or cuda
  --help           this text]]

local models = {}

function models.mlp()
  return nn.Sequential(nn.Flatten(), nn.Linear(28 * 28, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU(),
    nn.Linear(128, 10))
end

function models.cnn()
  return nn.Sequential(
    nn.Conv2d(1, 32, 3, { padding = 1 }), nn.ReLU(), nn.MaxPool2d(2),
    nn.Conv2d(32, 64, 3, { padding = 1 }), nn.ReLU(), nn.MaxPool2d(2),
    nn.Flatten(), nn.Linear(64 * 7 * 7, 10))
end

local function integer(text) return math.tointeger(tonumber(text) or 0.5) end
local function positive(number) return number and number > 0 and number < math.huge and number end

-- For each option: what it expects, and a function that makes its value of a text, or else returns false or nil.
local OPTIONS = {
  model = { "mlp or cnn", function(text) return models[text] and text end },
  epochs = { "a positive integer", function(text) return positive(integer(text)) end },
  ["batch-size"] = { "a positive integer", function(text) return positive(integer(text)) end },
  lr = { "a positive number", function(text) return positive(tonumber(text)) end },
  seed = { "an integer", integer },
  data = { "a folder", tostring },
  output = { "a file", tostring },
  device = { "a device", tostring },
}

local function fail(format, ...)
  io.stderr:write("fashion_mnist: ", format:format(...), "; see --help\n")
  os.exit(2)
end

local function parse(words)
  local options = { model = "mlp", ["batch-size"] = 128, lr = 3e-3, seed = 1, output = "fashion_mnist.safetensors" }
  while words[1] do
    local word = table.remove(words, 1)
    if word == "--help" or word == "-h" then
      print(USAGE)
      os.exit(0)
    end
    local name, text = word:match "^%-%-([^=]+)=?(.*)$"
    local expected, convert = table.unpack(OPTIONS[name] or fail("unknown option '%s'", word))
    if text == "" then text = table.remove(words, 1) or fail("--%s needs %s", name, expected) end
    options[name] = convert(text) or fail("--%s needs %s, got '%s'", name, expected, text)
  end
  return options
end

local options = parse { ... }
local epochs = options.epochs or (options.model == "cnn" and 1 or 3)
tycho.manual_seed(options.seed)

local device = options.device or "cpu"

local function dataset(train)
  local images, labels = tycho.datasets.fashion_mnist { root = options.data, train = train }
  return data.TensorDataset(images:to(device), labels:to(device))
end

local train_set, test_set = dataset(true), dataset(false)
local loader = data.DataLoader(train_set, { batch_size = options["batch-size"], shuffle = true })

local model = models[options.model]():to(device)
local optimizer = tycho.optim.Adam(model:parameters(), { lr = options.lr })

local step = 0
for epoch = 1, epochs do
  local started, total_loss, live = tycho.clock(), 0, {}
  for images, labels in tycho.progress(loader, { label = ("epoch %d/%d"):format(epoch, epochs), show = live }) do
    optimizer.param_groups[1].lr = options.lr * (1 - step / (epochs * #loader))
    step = step + 1

    local loss = F.cross_entropy(model(images), labels)
    optimizer:zero_grad()
    loss:backward()
    optimizer:step()
    live.loss = loss
    total_loss = total_loss + loss:detach() * #labels -- item() here would wait for a GPU at each step
  end
  print(("epoch %d: loss %.4f, %.1f s"):format(epoch, total_loss:item() / #train_set, tycho.clock() - started))
end

tycho.save(model:state_dict(), options.output)
print("saved " .. options.output)

model:eval()
local correct = 0
for images, labels in data.DataLoader(test_set, { batch_size = 250 }):iter() do
  local predicted = tycho.no_grad(model, images):argmax(2)
  correct = correct + predicted:eq(labels):sum():item()
end
print(("test accuracy %.4f"):format(correct / #test_set))
