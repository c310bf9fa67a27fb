-- What sweep.lua runs out of memory. Each function sets a task up, and returns a table of:
--   run      what fails; whenever it returns, it returns the same sequence of tensors and numbers
--   prepare  called before a run that is to fail
--   inspect  called after it, with whether it returned
--   picks    if true, only a part of `run` fails: the function that it passes to its argument, which is like pcall
--   c_only   if true, Lua's allocator never fails
-- or a sequence of functions that each return such a table, a small task, with its `name`.
local lfs = require "lfs"
local samples = require "spec.support.samples"
local system = require "spec.support.system"
local tycho = require "tycho"

local tasks = {}

local function ramp(...) return tycho.linspace(-1, 1, tycho.empty(...):numel()):sin():view(...):clone() end

-- For the same gradient, Adam's second step is the same as its first, unless the first left its state half made.
function tasks.step()
  local network, optimizer = require "spec.stress.network" (2, 3), nil
  local parameters, start = network:parameters(), {}
  for i, parameter in ipairs(parameters) do start[i] = parameter:detach():clone() end
  local images, labels = ramp(2, 1, 6, 6), tycho.tensor { 3, 1 }
  return {
    prepare = function() optimizer = tycho.optim.Adam(parameters, { lr = 0.1 }) end,
    run = function()
      tycho.manual_seed(1)
      tycho.no_grad(function()
        for i, parameter in ipairs(parameters) do parameter:copy_(start[i]) end
      end)
      optimizer:zero_grad()
      local loss = tycho.nn.functional.cross_entropy(network(images), labels)
      loss:backward()
      optimizer:step()
      local results = { loss, parameters }
      for i, parameter in ipairs(parameters) do results[2 + i] = parameter.grad end
      return results
    end,
  }
end

-- These sizes take mapped pages, the threads and the kernels' scratch memory.
function tasks.large()
  local F = tycho.nn.functional
  local images, filters = ramp(4, 16, 34, 34):requires_grad_(), ramp(16, 16, 3, 3):requires_grad_()
  return {
    c_only = true,
    run = function()
      local rows = F.layer_norm(F.conv2d(images, filters):view(4, 1, 256, 64), { 64 })
      local loss = F.scaled_dot_product_attention(rows, rows, rows):view(256, 256):matmul(rows:view(256, 256)):std()
      local grads = tycho.autograd.grad(loss, { images, filters })
      return { loss, grads[1]:norm(), grads[2]:flatten():sort()[1] }
    end,
  }
end

local function checkpoint_of(first)
  return { weights = { ramp(2, 3).T, tycho.tensor { first } }, epoch = first, note = "text", rates = { 1 / 3, true } }
end

function tasks.save(folder)
  local place = folder .. "/saved"
  assert(lfs.mkdir(place))
  local path, tree = place .. "/model.safetensors", checkpoint_of(2)
  return {
    prepare = function() system.write(path, "the old file") end,
    run = function() return { tycho.save(tree, path) } end,
    inspect = function(saved)
      for file in lfs.dir(place) do assert(file:find "^%.+$" or file == "model.safetensors", file .. " was left") end
      if not saved and system.read(path) == "the old file" then return end
      local loaded = tycho.load(path)
      assert(loaded.epoch == 2 and loaded.weights[1]:equal(tree.weights[1]), "the file is wrong")
    end,
  }
end

function tasks.load(folder)
  local path, layer = folder .. "/model.safetensors", tycho.nn.Linear(2, 3)
  tycho.save({ layer = layer:state_dict(), rest = checkpoint_of(1) }, path)
  return {
    prepare = function() tycho.nn.init.zeros_(layer.weight) end,
    run = function()
      local loaded = tycho.load(path)
      layer:load_state_dict(loaded.layer)
      return { layer.weight, loaded.rest.weights, loaded.rest.epoch, #loaded.rest.note, loaded.rest.rates }
    end,
  }
end

function tasks.formats(folder)
  local npy, png, csv = folder .. "/a.npy", folder .. "/a.png", system.write(folder .. "/a.csv", "x,y\n1,2\n3,4\n")
  local pixels = tycho.arange(12, { dtype = tycho.uint8 }):view(3, 2, 2)
  return {
    run = function()
      tycho.io.write_npy(pixels, npy)
      tycho.io.write_png(pixels, png)
      return { tycho.io.read_npy(npy), tycho.io.read_image(png), (tycho.io.read_csv(csv)) }
    end,
  }
end

function tasks.transforms()
  local x = ramp(2, 3)
  local function f(row) return row:clone():mul_(2):sin():sum() end
  return {
    run = function()
      local func = tycho.func
      return {
        func.vmap(func.grad(f))(x), { func.jvp(f, { x }, { x }) }, func.functionalize(f)(x), func.trace(f, x)(x),
        tycho.fuse(f)(x),
      }
    end,
  }
end

function tasks.modes()
  local x = ramp(2, 2):requires_grad_()
  local function product() return x:matmul(x) end
  local function guarded(between)
    local _ <close> = tycho.no_grad()
    between()
    return product()
  end
  return {
    run = function()
      local results = { guarded(product), false, (tycho.inference_mode(tycho.autocast, "cpu", product)) }
      local resume = coroutine.wrap(guarded)
      resume(coroutine.yield)
      results[2] = resume()
      tycho.autograd.detect_anomaly(function() results[4] = tycho.autograd.grad(product():sum(), x) end)
      tycho.profiler.profile(product)
      return results
    end,
  }
end

function tasks.declare()
  local x = ramp(2):requires_grad_()
  return {
    run = function()
      local cube = tycho.library.op "stress::cube(Tensor x, int[] unused=[1]) -> Tensor" {
        forward = function(input) return input ^ 3 end,
        setup_context = function(ctx, inputs) ctx:save_for_backward(inputs[1]) end,
        backward = function(ctx, grad) return 3 * grad * ctx.saved_tensors[1] ^ 2 end,
      }
      return tycho.autograd.grad(cube(x):sum(), x)
    end,
  }
end

---Calls a built-in op on copies of a sample's tensors, and differentiates it.
local function task_of_sample(name, call)
  local op = require("tycho.core").find_op("tycho::" .. name)
  local function copy(value, leaves, copies)
    if tycho.is_tensor(value) then
      leaves[#leaves + 1] = value.requires_grad and value or nil
      local clone = value:clone()
      copies[#copies + 1] = { original = value, clone = clone, version = clone._version }
      return clone
    end
    if type(value) ~= "table" then return value end
    local copied = {}
    for key, entry in pairs(value) do copied[key] = copy(entry, leaves, copies) end
    return copied
  end
  local function run(fail)
    local leaves, copies = {}, {}
    tycho.manual_seed(1)
    local args, results = copy(call.args, leaves, copies), {}
    args[args.n + 1] = copy(call.keywords, leaves, copies)
    fail(function()
      local first = op(table.unpack(args, 1, args.n + 1))
      results[1] = tycho.is_tensor(first) and first
      if not (results[1] and first.requires_grad) then return end
      results[2] = tycho.autograd.grad(first, leaves, { grad_outputs = tycho.ones_like(first), allow_unused = true })
    end)
    for _, each in ipairs(copies) do
      local is_counted = each.clone._version ~= each.version
      assert(is_counted or each.clone:tobytes() == each.original:tobytes(), "a write was not counted")
    end
    return results
  end
  return { name = name, picks = true, c_only = true, run = run }
end

function tasks.ops()
  local by_name, makers = samples.load(), {}
  for _, name in ipairs(samples.names()) do
    for _, call in ipairs(name:find "empty" and {} or samples.calls_of(by_name, name)) do
      table.insert(makers, function() return task_of_sample(name, call) end)
    end
  end
  return makers
end

function tasks.writes() return require "spec.stress.allocations.writes" () end

return tasks
