-- One value of each public class and type, by its name in the catalog.
local tycho = require "tycho"

local nn, data, schedulers = tycho.nn, tycho.utils.data, tycho.optim.lr_scheduler

local leaf = tycho.ones(2, 2, { requires_grad = true })
local dataset = data.TensorDataset(tycho.ones(4))
local optimizer = tycho.optim.SGD({ leaf }, { lr = 0.1 })
local step = schedulers.StepLR(optimizer, 1)

local function one() return 1 end

-- What the required parameters of constructors get, by name; the others get 2.
local ARGUMENTS = {
  params = { leaf }, optimizer = optimizer, lr_lambda = one, schedulers = { step }, milestones = {},
  dataset = dataset, data_source = dataset, datasets = { dataset }, sampler = { 1 }, indices = { 1 }, weights = { 1 },
  drop_last = false, unflattened_size = { 2 }, encoder_layer = nn.Identity(), decoder_layer = nn.Identity(),
}

-- The classes that need other arguments, or have no instance: one is abstract, and the other needs MPI.
local WHOLE = {
  ["amp.GradScaler"] = { "cpu" },
  ["distributions.Bernoulli"] = { 0.5 },
  ["distributions.Categorical"] = { tycho.ones(2) },
  ["distributions.MultivariateNormal"] = { tycho.zeros(2), tycho.eye(2) },
  ["distributions.Uniform"] = { 0, 1 },
  ["optim.lr_scheduler.LRScheduler"] = false,
  ["optim.lr_scheduler.OneCycleLR"] = { optimizer, 1, 10 },
  ["utils.data.DistributedSampler"] = { dataset, 2, 0 },
  ["utils.data.TensorDataset"] = { leaf },
  ["nn.parallel.DistributedDataParallel"] = false,
}

local samples = {}

---@param entry tycho.help.Entry of a class
---@return table?
function samples.instance(entry)
  local args = WHOLE[entry.name]
  if args == false then return nil end
  if not args then
    args = {}
    for name in (entry.parameters or ""):gsub("%*.*", ""):gmatch "([%w_]+):" do
      args[#args + 1] = ARGUMENTS[name] == nil and 2 or ARGUMENTS[name]
    end
  end
  return entry.value(table.unpack(args))
end

local op = tycho.library.define "surface::same(Tensor x) -> Tensor"
local guard <close> = tycho.enable_grad()

samples.types = {
  Tensor = leaf,
  Shape = leaf.shape,
  dtype = tycho.float32,
  Generator = tycho.Generator(),
  newaxis = tycho.newaxis,
  finfo = tycho.finfo(),
  iinfo = tycho.iinfo(tycho.int8),
  Guard = guard,
  Node = leaf:sum().grad_fn,
  Graph = tycho.func.trace(tycho.sin, leaf),
  Op = op,
  ProfileReport = tycho.profiler.profile(one),
  Namespace = tycho.testing,
  Class = nn.Module:extend "Empty",
}

samples.types.Handle = tycho.library.impl(op, "Autograd", function(keyset, x)
  samples.types.KeySet = keyset
  return x
end, { with_keyset = true })
op(leaf)

samples.types["autograd.Function"] = tycho.autograd.Function {
  forward = function(ctx) samples.types.Context = ctx end,
}
samples.types["autograd.Function"].apply(leaf)

return samples
