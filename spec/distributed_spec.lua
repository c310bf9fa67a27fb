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
    local function threads(engine) io.write(engine.get_num_threads(), " ") end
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

  it("ends when a rank is killed", function()
    fails(ranks(2, function(engine, rank)
      if rank == 1 then os.execute "kill -9 $PPID" end
      engine.distributed.barrier()
    end))
  end)

  it("does not wait for a rank that has ended", function()
    fails(ranks(2, function(engine, rank)
      if rank == 0 then engine.distributed.barrier() end
    end), "rank 0 calls barrier, but rank 1 has ended")
  end)
end)

describe("a collective", function()
  it("takes every dtype, and strided tensors", function() passes(2, jobs.collectives, "cpu") end)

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
