local system = require "spec.support.system"
local tycho = require "tycho"
local nn, F = tycho.nn, tycho.nn.functional

local Transformer = nn.Module:extend "Transformer"

function Transformer:init()
  self.token, self.position = nn.Embedding(10, 16), nn.Parameter(tycho.randn(8, 16))
  self.blocks =
    nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 2, 32, { activation = "gelu", batch_first = true }), 2)
  self.head = nn.Linear(16, 10)
end

function Transformer:forward(tokens) return self.head(self.blocks(self.token(tokens) + self.position):mean(2)) end

local function images() return tycho.rand(8, 1, 28, 28) end

local MODELS = {
  ["an MLP"] = function()
    return nn.Sequential(nn.Flatten(), nn.Linear(784, 64), nn.ReLU(), nn.Linear(64, 32),
      nn.ReLU(), nn.Linear(32, 10)), images()
  end,
  ["a CNN"] = function()
    return nn.Sequential(
      nn.Conv2d(1, 4, 3, { padding = 1 }), nn.ReLU(), nn.MaxPool2d(2),
      nn.Conv2d(4, 8, 3, { padding = 1, bias = false }), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2),
      nn.Flatten(), nn.Linear(8 * 7 * 7, 10)), images()
  end,
  ["a transformer with dropout"] = function() return Transformer(), tycho.randint(1, 11, { 8, 8 }) end,
}

local function losses(make, device)
  tycho.manual_seed(3)
  local model, x = make()
  local optimizer, labels, found = tycho.optim.AdamW(model:parameters(), { lr = 2e-3 }), tycho.randint(1, 11, { 8 }), {}
  model:to(device)
  for step = 1, 20 do
    local loss = F.cross_entropy(model(x:to(device)), labels:to(device))
    optimizer:zero_grad()
    loss:backward()
    nn.utils.clip_grad_norm_(model:parameters(), 1)
    optimizer:step()
    found[step] = loss:item()
  end
  return found
end

describe("twenty steps on CUDA follow the CPU's losses for", function()
  for name, make in pairs(MODELS) do
    it(name, function()
      local expected, actual = losses(make, "cpu"), losses(make, "cuda")
      for step = 1, 20 do assert.near(expected[step], actual[step], 1e-3 * expected[step]) end
      assert.is_true(actual[20] < 0.8 * actual[1])
    end)
  end
end)

describe("with --device cuda, the sample", function()
  local function output_of(sample)
    local result = system.run("tycho samples/" .. sample)
    assert.same({ 0, "" }, { result.status, result.err })
    return result.out
  end

  it("regression.lua prints what it does on the CPU", function()
    assert.equal(output_of "regression.lua --steps 20", output_of "regression.lua --steps 20 --device cuda")
  end)

  it("cuda_kernel.lua checks its op", function() assert.matches("^opcheck passed\n", output_of "cuda_kernel.lua") end)
end)
