local check = require "spec.support.check"
local support = require "spec.cuda.support"
local system = require "spec.support.system"
local tycho = require "tycho"
local cuda, F = tycho.cuda, tycho.nn.functional

local GPU = { device = "cuda" }

---Runs code in a process of its own, whose allocator caches.
local function run(code, settings)
  return system.run(("TYCHO_CUDA_EXACT= %s tycho -"):format(settings or ""), 'tycho = require "tycho" ' .. code)
end

describe("a tensor on a GPU", function()
  it("goes there and back, in any size and layout", function()
    for _, x in ipairs { tycho.randn(3, 0), tycho.tensor(2.5), tycho.randn(5, 7):t(), tycho.randn(3000000) } do
      assert.equal("cuda:0", x:cuda().device)
      assert.is_true(x:equal(x:to "cuda":cpu()))
    end
    local there = tycho.zeros({ 2, 3 }, GPU)
    there:t():copy_(tycho.tensor { 1, 2 })
    assert.same({ { 1, 1, 1 }, { 2, 2, 2 } }, there:tolist())
    assert.same({ 1, 1, 1 }, tycho.zeros(6):narrow(1, 2, 3):copy_(there[1]):tolist())
    assert.is_true(rawequal(there, there:cuda()))
  end)

  it("keeps the values that the host's tensor had when it was sent", function()
    local source, sent = tycho.zeros(300000), {}
    for i = 1, 20 do sent[i] = source:fill_(i):cuda() end
    for i = 1, 20 do assert.same({ i, i }, { sent[i]:min():item(), sent[i]:max():item() }) end
  end)

  it("grows, and keeps its values", function()
    assert.same({ 1, 2, 0, 0 }, tycho.tensor({ 1, 2 }, GPU):resize_(4):tolist())
    assert.same({ 0, 0 }, tycho.empty({ 0 }, GPU):resize_(2):tolist())
  end)

  it("is saved, and loaded onto any device", function()
    local path = os.tmpname()
    finally(function() os.remove(path) end)
    tycho.save({ x = tycho.arange(6, GPU):view(2, 3):t() }, path)
    support.same(tycho.load(path).x, tycho.load(path, GPU).x)
    assert.same({ { 0, 3 }, { 1, 4 }, { 2, 5 } }, tycho.load(path).x:tolist())
  end)

  it("serves where a number is wanted", function()
    assert.same({ 0, 0 }, tycho.zeros(tycho.tensor(2, GPU)):tolist())
    assert.is_true(tycho.tensor(0.5, GPU) < 1)
  end)
end)

describe("mixing devices", function()
  it("is an error that names both", function()
    local here, there = tycho.ones(2, 2), tycho.ones({ 2, 2 }, GPU)
    check.raises(function() return there + here end, "add: argument 2 'other'", "cpu", "cuda:0")
    check.raises(function() return tycho.cat { here, there } end, "cpu", "cuda:0")
    check.raises(function() return here[there:long()] end, "cpu", "cuda:0")
    check.raises(function() return tycho.tensor(1.0):add_(there:sum()) end, "cpu", "cuda:0")
    check.raises(function() return tycho.add(there, there, { out = here }) end, "'out'", "cpu", "cuda:0")
    check.raises(function() return tycho.add(here, here, { out = there }) end, "'out'", "cpu", "cuda:0")
    check.raises(function() there.grad = here end, "cpu", "cuda:0")
    check.raises(function() (there:requires_grad_() * 2):backward(here) end, "cpu", "cuda:0")
    check.raises(function() return there:to "cuda:99" end, "cuda:99 is not available", "the last GPU")
  end)

  it("is allowed for a 0-dim tensor, whose gradient comes back, and for an index", function()
    local scale, x = check.leaf(3), check.leaf { 1, 2 }
    local y = scale * x:cuda()
    y[tycho.tensor { 2, 2, 1 }]:sum():backward()
    assert.same({ "cpu", 5, "cpu", { 3, 6 } }, { scale.grad.device, scale.grad:item(), x.grad.device, x.grad:tolist() })
  end)

  it("carries tangents and second derivatives across", function()
    local function cube(x) return (x:cuda() ^ 3):cpu() end
    assert.is_true(tycho.autograd.gradcheck(cube, { check.leaf { 1, 2 } }, { check_forward_ad = true }))
    assert.is_true(tycho.autograd.gradgradcheck(cube, { check.leaf { 1, 2 } }))
  end)

  it("never runs a script's kernel for the CPU on a GPU's tensors", function()
    local op = tycho.library.op "spec::on_cpu(Tensor a, Tensor b) -> Tensor" { cpu = tycho.add }
    check.raises(function() return op(tycho.tensor(1), tycho.ones(2, GPU)) end, "no kernel for CUDA")
  end)
end)

describe("a second GPU", function()
  it("gets values in the order of both queues", function()
    if cuda.device_count() < 2 then return pending "there is one GPU" end
    local x = tycho.ones(1000, GPU):mul_(2):requires_grad_()
    local y = x:to "cuda:1" * 3
    x:detach():zero_()
    y:sum():backward()
    assert.same({ "cuda:1", 6, "cuda:0", 3 }, { y.device, y:mean():item(), x.grad.device, x.grad:mean():item() })
    check.raises(function() return x + y end, "cuda:0", "cuda:1")
    check.raises(function() return x[tycho.tensor({ 0 }, GPU)]:to "cuda:1":tolist() end, "on cuda:0")
  end)
end)

describe("a bad position", function()
  local x = tycho.tensor({ 1.0, 2.0, 3.0 }, GPU)

  it("is an error at the next synchronisation, and only there", function()
    local picked = x:index_select(1, tycho.tensor({ 1, 7 }, GPU))
    local sound = x:index_select(1, tycho.tensor({ 3 }, GPU))
    check.raises(cuda.synchronize, "an earlier index_select on cuda:0", "7")
    assert.same({ { 0, 0 }, { 3 } }, { picked:tolist(), sound:tolist() })
    check.raises(function() return x[tycho.tensor({ 0 }, GPU)]:tolist() end, "positions start at 1")
    check.raises(function() return F.cross_entropy(x, tycho.tensor(4, GPU)):item() end, "class")
    cuda.synchronize()
  end)

  it("leaves the target of a write as it was", function()
    for _, count in ipairs { 2, 500 } do
      local index = tycho.ones(count, { dtype = tycho.int64 })
      index[-1] = 1 << 40
      x:index_add_(1, index:cuda(), tycho.ones(count, GPU))
      check.raises(cuda.synchronize, "index_add")
      assert.same({ 1, 2, 3 }, x:tolist())
    end
  end)
end)

describe("a GPU's memory", function()
  it("is counted, cached and given back", function()
    local result = run [[
      local cuda = tycho.cuda
      local function show()
        print(cuda.memory_allocated "cuda:0" >> 20, cuda.memory_reserved(0) >> 20, cuda.max_memory_allocated() >> 20)
      end
      for _ = 1, 2 do
        held = tycho.empty(1 << 20, { device = "cuda" })
        show()
        held = nil
        collectgarbage()
        show()
      end
      held = tycho.empty(1 << 19, { device = "cuda" })
      print(tycho.memory_allocated())
      held = nil
      cuda.empty_cache()
      cuda.reset_peak_memory_stats()
      show()]]
    assert.equal(("4\t4\t4\n0\t4\t4\n"):rep(2) .. "0\n0\t0\t0\n", result.out)
  end)

  it("follows what is reachable, in both modes of the collector", function()
    for _, mode in ipairs { "incremental", "generational" } do
      local result = run(([[collectgarbage %q
        local total = tycho.cuda.get_device_properties().total_memory
        for _ = 1, 1000 do tycho.empty(total // 2000, { device = "cuda" }) end
        print(tycho.cuda.memory_reserved() < total // 16)]]):format(mode))
      assert.same({ "true\n", "" }, { result.out, result.err })
    end
  end)

  it("is collected and emptied before it runs out, which is then a clear error", function()
    local result = run([[
      local function take(share)
        return tycho.empty(tycho.cuda.get_device_properties().total_memory * share // 400, { device = "cuda" })
      end
      for _, share in ipairs { 60, 50, 70, 45 } do take(share) end
      local held = take(60)
      print(select(2, pcall(take, 60)))
      print(select(2, pcall(take, 1000)))
      print(held[1]:fill_(2):item())]], "TYCHO_SIM_MEMORY=100000000")
    local refusal = "[^\n]*empty: cuda:0 is out of memory: [^\n]*tensors hold[^\n]*\n"
    assert.matches("^" .. refusal:rep(2) .. "2%.0\n$", result.out)
  end)

  it("leaves an optimiser whole when it runs out", function()
    local result = run([[
      local share = tycho.cuda.get_device_properties().total_memory // 400
      local weight = tycho.zeros(share, { device = "cuda", requires_grad = true })
      weight.grad = tycho.ones_like(weight)
      local optimizer, held = tycho.optim.Adam({ weight }, 0.5), {}
      while pcall(function() table.insert(held, tycho.empty_like(weight)) end) do end
      print((pcall(optimizer.step, optimizer)))
      held = nil
      optimizer:step()
      print(math.floor(weight[1]:item() * 100 + 0.5))]], "TYCHO_SIM_MEMORY=10000000")
    assert.equal("false\n-50\n", result.out)
  end)
end)

describe("checkpoint on a GPU", function()
  it("recomputes dropout, and notices a function that has changed", function()
    local factor = 2
    local function block(x) return (F.dropout(x, 0.5) * factor):sin() end
    local function checkpointed(x) return tycho.utils.checkpoint.checkpoint(block, x) end
    support.agree(support.with_gradients(checkpointed), tycho.randn(50):requires_grad_())
    local y = checkpointed(tycho.randn(50, GPU):requires_grad_())
    factor = 3
    check.raises(function() y:sum():backward() end, "computed other values")
  end)
end)

describe("the cache of compiled kernels", function()
  local CODE = [[print(tycho.ones(3, { device = "cuda" }):sum():item())]]

  it("is shared between processes, and survives damage", function()
    local folder = system.make_folder()
    finally(function() system.remove(folder) end)
    local settings, kernels = "TYCHO_CACHE=" .. system.quote(folder), folder .. "/kernels"
    local both = ("%s tycho -e %s"):format(settings, system.quote('tycho = require "tycho" ' .. CODE))
    assert.equal("3.0\n3.0\n", system.run(both .. " & " .. both .. "; wait").out)
    local function inodes() return system.run("ls -i " .. system.quote(kernels)).out end
    local names, before = system.list(kernels), inodes()
    assert.equal(2, #names)
    assert.same({ "3.0\n", before }, { run(CODE, settings).out, inodes() })
    local whole = system.read(kernels .. "/" .. names[1])
    system.write(kernels .. "/" .. names[1], whole:sub(1, 100) .. ("x"):rep(#whole - 100))
    system.write(kernels .. "/" .. names[2], "")
    assert.equal("3.0\n", run(CODE, settings).out)
    assert.is_true(#system.read(kernels .. "/" .. names[2]) > 0)
  end)

  it("may be a folder that cannot be written", function()
    assert.same({ out = "3.0\n", err = "", status = 0 }, run(CODE, "TYCHO_CACHE=/dev/null/cache"))
  end)
end)

describe("tycho info", function()
  it("lists the GPUs", function()
    assert.matches("\nGPUs +cuda:0 " .. cuda.get_device_name():gsub("%p", "%%%0") .. ", compute capability %d+%.%d",
      system.run("tycho info").out)
  end)
end)
