local bands = require "spec.support.bands"
local check = require "spec.support.check"
local jobs = require "spec.support.jobs"
local ranks = require "spec.support.ranks"
local system = require "spec.support.system"
local tycho = require "tycho"

local function passes(...) assert.same({ out = "", err = "", status = 0 }, ranks(...)) end

local function fails(result, ...)
  assert.is_true(result.status ~= 0 and result.status ~= 124, "it must fail, and not hang")
  for _, text in ipairs { ... } do assert.matches(text, result.err, 1, true) end
end

local function alone(code, settings)
  return system.run((settings or "") .. " lua5.4 -",
    'local tycho = require "tycho" local dist = tycho.distributed ' .. code)
end

describe("a job", function()
  it("is of one without a launcher", function()
    local result = alone [[dist.init_process_group()
      local x = tycho.ones(1)
      dist.all_reduce(x)
      print(dist.get_rank(), dist.get_world_size(), x:item(), dist.is_initialized())]]
    assert.same({ out = "0\t1\t1.0\ttrue\n", err = "", status = 0 }, result)
  end)

  it("must be joined first", function()
    fails(alone "dist.all_reduce(tycho.ones(1))", "init_process_group() first")
  end)

  it("says what to install where there is no MPI", function()
    fails(alone 'package.cpath = "" assert(not dist.is_available()) dist.init_process_group()', "libmpich-dev")
  end)

  it("refuses the launcher of another MPI", function()
    fails(alone("dist.init_process_group()", "OMPI_COMM_WORLD_SIZE=4"), "started 4 ranks", "alone")
  end)

  it("shares a machine's cores, unless it is told how many to use", function()
    local function threads(engine) io.write(engine.get_num_threads() .. " ") end
    local unset = "TYCHO_NUM_THREADS= OMP_NUM_THREADS="
    local whole = tonumber(alone("print(tycho.get_num_threads())", unset).out)
    assert.equal((math.max(whole // 2, 1) .. " "):rep(2), ranks(2, threads, nil, unset).out)
    assert.equal("3 3 ", ranks(2, threads, nil, "TYCHO_NUM_THREADS=3").out)
  end)

  it("ends with the message of a rank that raises", function()
    fails(ranks(2, function(_, rank)
      if rank == 1 then error "the disk is on fire" end
      repeat until false
    end), "the disk is on fire")
  end)

  it("ends when a rank of the command raises before it has joined", function()
    fails(system.run("timeout 300 mpirun -n 2 tycho -e " .. system.quote [[
      assert(os.getenv "PMI_RANK" ~= "1" and os.getenv "OMPI_COMM_WORLD_RANK" ~= "1", "no data here")
      require "tycho".distributed.init_process_group()]]), "no data here")
  end)

  it("ends when a rank is killed", function()
    fails(ranks(2, function(engine, rank)
      if rank == 1 then os.execute "kill -9 $PPID" end
      engine.distributed.barrier()
    end))
  end)

  it("ends with the status of a rank that exits, while gradients are under way", function()
    assert.equal(3, ranks(2, function(engine, rank)
      local nn = engine.nn
      local model = nn.parallel.DistributedDataParallel(nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 1)),
        { bucket_cap_mb = 0 })
      if rank == 1 then repeat until false end
      model.module[1].bias:register_hook(function() error "stop" end)
      pcall(function() model(engine.ones(1)):backward() end)
      os.exit(3, true)
    end).status)
  end)

  it("ends well after a backward pass that failed", function()
    passes(2, function(engine, rank, checks)
      local nn = engine.nn
      local model = nn.parallel.DistributedDataParallel(nn.Sequential(nn.Linear(1, 300), nn.Linear(300, 300)),
        { bucket_cap_mb = 0 })
      if rank == 1 then os.execute "sleep 0.3" end
      model.module[1].bias:register_hook(function() error "stop" end)
      checks.raises(function() model(engine.ones(1)):sum():backward() end, "stop")
    end)
  end)

  it("does not wait for a rank that has ended", function()
    fails(ranks(2, function(engine, rank)
      if rank == 0 then engine.distributed.barrier() end
    end), "rank 0 calls barrier, but rank 1 has ended")
  end)
end)

describe("a collective", function()
  it("takes every dtype, and strided tensors", function() passes(2, jobs.collectives, "cpu") end)

  it("keeps a NaN in a minimum or a maximum, and compares bytes without a sign", function()
    passes(2, function(engine, rank)
      local same = require "luassert".same
      for _, case in ipairs { { "min", 5, -math.huge }, { "max", 200, math.huge } } do
        local bytes = engine.tensor(rank == 0 and 200 or 5, { dtype = engine.uint8 })
        engine.distributed.all_reduce(bytes, case[1])
        same(case[2], bytes:item())
        for _, dtype in ipairs { engine.float16, engine.float32, engine.float64 } do
          local x = engine.tensor({ { 0 / 0, 1, 0.0 }, { 1, 0 / 0, -0.0 } }, { dtype = dtype })[rank + 1]
          engine.distributed.all_reduce(x, case[1])
          same({ { true, true, false }, case[3] }, { x:isnan():tolist(), 1 / x[3]:item() })
        end
      end
    end)
  end)

  it("goes in pieces when it is large", function()
    passes(2, function(engine, rank)
      local dist, count = engine.distributed, (8 << 20) + 3
      local x, all = engine.arange(count) * (rank + 1), engine.empty(2, count, { dtype = engine.int64 })
      dist.all_gather(all:unbind(), x)
      dist.all_reduce(x)
      assert(x:equal(engine.arange(count) * 3) and x:equal(all:sum(1)))
    end)
  end)

  it("raises on every rank if they disagree, and the job goes on", function()
    passes(3, function(engine, rank, checks)
      local dist, odd = engine.distributed, rank == 2
      local x = odd and engine.ones(3, 2) or engine.ones(2, 3)
      checks.raises(function() dist.all_reduce(x) end,
        "rank 0 calls all_reduce (sum) of float32 {2, 3}", "rank 2", "{3, 2}")
      checks.raises(function() dist.broadcast(x:view(-1), rank) end, "from rank 0",
        "rank 1 calls broadcast from rank 1")
      checks.raises(function() dist.all_reduce(x, "mean") end, '"avg"')
      checks.raises(function() dist.broadcast(x, 3) end, "from 0 to 2")
      dist.all_reduce(x:view(-1))
      assert(x:eq(3):all():item())
    end)
  end)

  it("has no derivative, and says so", function()
    fails(alone [[dist.init_process_group()
      local y = tycho.ones(1):requires_grad_() * 2
      dist.all_reduce(y)
      y:backward()]], "distributed::all_reduce")
  end)
end)

describe("DistributedDataParallel", function()
  for _, count in ipairs { 2, 4 } do
    it(("on %d ranks trains as one process does on the whole batch"):format(count), function()
      passes(count, jobs.training, "cpu")
    end)
  end

  it("averages unused, thawed and accumulated gradients, and shares buffers", function()
    passes(2, function(engine, rank, checks)
      local same, nn = require "luassert".same, engine.nn
      local Sum = nn.Module:extend "Sum"
      function Sum:init()
        for _, name in ipairs { "a", "b", "c" } do self[name] = nn.Parameter(engine.tensor(rank + 1.0)) end
        self:register_buffer("count", engine.tensor(rank))
      end
      function Sum:forward(name, x)
        self.count:add_(rank + 1)
        return self[name] * x
      end
      local sum = Sum()
      sum.c.requires_grad = false
      local model = nn.parallel.DistributedDataParallel(sum, { bucket_cap_mb = 0 })
      local function grads()
        local found = {}
        for name, p in sum:named_parameters() do found[name] = p.grad and p.grad:item() end
        model:zero_grad()
        return found
      end
      same({ 1, 0 }, { sum.c:item(), sum.count:item() })

      model(rank == 0 and "a" or "b", 4):backward()
      same({ a = 2, b = 2 }, grads())
      model:no_sync(function() model("a", rank):backward() end)
      same(rank, sum.a.grad:item())
      model("a", 10):backward()
      same({ a = 10.5 }, grads())

      sum.c.requires_grad = true
      local first, second = model("c", rank), model("c", 2 * rank)
      same(3 + 2 * (rank + 1), sum.count:item())
      first:backward()
      second:backward()
      same({ c = 1.5 }, grads())

      same(rank, engine.autograd.grad(model("a", rank), sum.a)[1]:item())
      local hook = sum.a:register_hook(function() error "stop" end)
      checks.raises(function() (model("c", 1) + model("a", 1)):backward() end, "stop")
      hook:remove()
      grads()
      checks.raises(function() (model("c", 1) ^ 2):backward { create_graph = true } end, "create_graph")
      grads()
      model("b", rank):backward()
      same({ b = 0.5 }, grads())
    end)
  end)

  it("keeps two modules of one shape apart, whichever order each rank's pass takes", function()
    passes(2, function(engine, rank)
      local nn, x = engine.nn, engine.ones(1) * (rank + 1)
      for _, cap in ipairs { 0, 25 } do
        local function new() return nn.parallel.DistributedDataParallel(nn.Linear(1, 1), { bucket_cap_mb = cap }) end
        local a, b = new(), new()
        local loss = rank == 0 and a(x) + b(x * 10) or b(x * 10) + a(x)
        loss:backward { retain_graph = true }
        loss:backward()
        require "luassert".same({ 3, 30 }, { a.module.weight.grad:item(), b.module.weight.grad:item() })
      end
    end)
  end)

  it("averages whichever way a pass takes into a forward", function()
    passes(2, function(engine, rank, checks)
      local same, nn = require "luassert".same, engine.nn
      local Scale = nn.Module:extend "Scale"
      function Scale:init() self.w = nn.Parameter(engine.tensor(1.0)) end
      function Scale:forward(x, wrap)
        self.aside = self.w * x * 10
        return wrap and wrap(self.w * x, x) or self.w * x
      end
      local scale, x = Scale(), engine.tensor(rank + 1.0)
      local model = nn.parallel.DistributedDataParallel(scale)
      local function expect(gradient)
        same(gradient, scale.w.grad:item())
        model:zero_grad()
      end

      model(x):backward()
      scale.aside:backward()
      expect(16.5)

      local function boxed(y) return setmetatable({ y = y }, {}) end
      local function looped(y)
        local result = { y = y }
        result.self = result
        return result
      end
      for _, result in ipairs { model(x, boxed), model(x, boxed), model(x, looped) } do result.y:backward() end
      expect(4.5)

      -- Frozen for another forward, as a discriminator is for the generator's loss.
      local loss = model(x)
      model:requires_grad_(false)(x)
      model:requires_grad_(true)
      loss:backward()
      expect(1.5)

      model(x * checks.leaf(1), function(y, given) return rank == 0 and y or given end):backward()
      expect(0.5)

      engine.utils.checkpoint.checkpoint(model, x):backward()
      expect(1.5)

      engine.func.functional_call(model, { ["module.w"] = scale.w * 2 }, x):backward()
      expect(3)
      loss = engine.func.functional_call(model, { ["module.w"] = engine.tensor(1.0):requires_grad_() }, x)
      checks.raises(function() loss:backward() end, "gets no average")

      scale.aside = nil
      local copy = model:clone()
      for _ = 1, 2 do (copy(x * 2) + model(x)):backward() end
      same(6, copy.module.w.grad:item())
      expect(3)

      if rank == 0 then scale(x):backward() end -- not by the wrapper, so it involves no other rank
    end)
  end)

  it("refuses ranks whose parameters have one shape, but other names or another order", function()
    passes(2, function(engine, rank, checks)
      local nn = engine.nn
      local Parallel, heads = nn.parallel.DistributedDataParallel, nn.Module:extend "Heads"()
      for _, name in ipairs(rank == 0 and { "a", "b" } or { "b", "a" }) do heads[name] = nn.Linear(1, 1) end
      checks.raises(function() Parallel(heads) end, "from 'a.weight'", "from 'b.weight'")
      local model = Parallel(nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 1)))
      model.module[rank + 1]:requires_grad_(false)
      checks.raises(function() model(engine.ones(1)):backward() end, "from '1.bias'", "from '0.bias'")
    end)
  end)

  it("warns of a guard of no_sync that is never closed", function()
    assert.matches("no longer averaged", alone [[dist.init_process_group()
      tycho.nn.parallel.DistributedDataParallel(tycho.nn.Linear(1, 1)):no_sync()
      collectgarbage()]].err)
  end)

  it("refuses modules that differ, and a rank that skips a step", function()
    passes(2, function(engine, rank, checks)
      local Parallel, Linear = engine.nn.parallel.DistributedDataParallel, engine.nn.Linear
      checks.raises(function() Parallel(Linear(2 + rank, 3 - rank, false)) end, "the ranks disagree")
      local model = Parallel(Linear(1, 1))
      if rank == 1 then model(engine.ones(1)) end
      checks.raises(function() model(engine.ones(1)):backward() end, "forward 1", "forward 2")
    end)
  end)
end)

describe("register_post_accumulate_grad_hook", function()
  it("shows a leaf once its grad holds the sum", function()
    local x, seen = check.leaf(1), {}
    local handle = x:register_post_accumulate_grad_hook(function(leaf) seen[#seen + 1] = leaf.grad:item() end)
    for _ = 1, 2 do (x * 2 + x):backward() end
    tycho.autograd.grad(x * 2, x)
    handle:remove()
    x:backward()
    assert.same({ 3, 6 }, seen)
    check.raises(function() (x * 2):register_post_accumulate_grad_hook(print) end, "expected a leaf")
  end)
end)

describe("DistributedSampler", function()
  local function shares(size, options, epoch)
    local all = {}
    for rank = 0, 2 do
      local sampler, own = tycho.utils.data.DistributedSampler(tycho.zeros(size), 3, rank, options), {}
      sampler:set_epoch(epoch or 0)
      for position in sampler:iter() do own[#own + 1] = position end
      assert.equal(#sampler, #own)
      all[rank + 1] = own
    end
    return all
  end

  it("makes equal shares by repeating or dropping", function()
    assert.same({ { 1, 4, 7 }, { 2, 5, 1 }, { 3, 6, 2 } }, shares(7, { shuffle = false }))
    assert.same({ { 1, 4 }, { 2, 5 }, { 3, 6 } }, shares(7, { shuffle = false, drop_last = true }))
    assert.same({ { 1 }, { 1 }, { 1 } }, shares(1, {}))
    assert.same({ {}, {}, {} }, shares(0, {}))
  end)

  it("shuffles alike on every rank, and anew for each epoch", function()
    assert.same(tycho.arange(1, 31):tolist(), tycho.tensor(shares(30, {}, 1)):view(-1):sort():tolist())
    assert.same(shares(30, {}, 1), shares(30, {}, 1))
    assert.are_not.same(shares(30, {}, 1), shares(30, {}, 2))
  end)
end)

describe("samples/distributed.lua", function()
  it("resumes from its checkpoint, and ends on the same bits", function()
    local folder = bands()
    finally(function() system.remove(folder) end)
    local function train(epochs, checkpoint)
      local command = "mpirun -n 2 lua5.4 samples/distributed.lua --data %s --batch-size 10 --epochs %d --checkpoint %s"
      return system.run(command:format(system.quote(folder), epochs, system.quote(folder .. checkpoint))).out
    end
    assert.matches("^epoch 1 on 2 ranks.*epoch 2.*test accuracy 1%.0000\n$", train(2, "/whole"))
    train(1, "/resumed")
    assert.matches("^resuming after epoch 1\nepoch 2", train(2, "/resumed"))
    assert.is_true(system.read(folder .. "/whole") == system.read(folder .. "/resumed"))
  end)
end)
