local check = require "spec.support.check"
local system = require "spec.support.system"
local tycho = require "tycho"

---The most that `step`, run `count` times, adds to the tensors' memory.
local function peak_of(count, step)
  check.collect()
  local before, peak = tycho.memory_allocated(), 0
  for _ = 1, count do
    step()
    peak = math.max(peak, tycho.memory_allocated() - before)
  end
  return peak
end

local MIB = 1 << 20

describe("memory", function()
  for _, mode in ipairs { "generational", "incremental" } do
    it("follows what is reachable, cycles through hooks too, in " .. mode .. " mode", function()
      local result = system.run("lua5.4 - " .. mode, [[
        local tycho, peak = require "tycho", 0
        collectgarbage(...)
        local w = tycho.zeros(1 << 18, { requires_grad = true })
        for step = 1, 600 do
          local y = w * 2
          if step > 300 then y:register_hook(function() return y end) end
          peak = math.max(peak, tycho.memory_allocated())
        end
        print(peak)
      ]])
      assert.is_true(tonumber(result.out) < 48 * MIB, result.out)
    end)
  end

  it("of a graph goes with its output, however deep it is", function()
    check.collect()
    local x, before = check.leaf { 0 }, tycho.memory_allocated()
    do
      local y = x
      for _ = 1, 100000 do y = y:sin() end
    end
    check.collect()
    assert.equal(before, tycho.memory_allocated())
  end)

  it("is not held by a graph that a gradient or a write in place leads back to", function()
    check.collect()
    local before = tycho.memory_allocated()
    do
      local x = check.leaf { 1, 2 }
      local y = x * 1
      y:add_(y:detach():clone() * y:clone())
      y:exp():sum():backward { create_graph = true }
    end
    check.collect()
    assert.equal(before, tycho.memory_allocated())
  end)

  it("is constant over 100,000 calls whose ctx holds their own output", function()
    local Double = tycho.autograd.Function {
      forward = function(ctx, x)
        ctx.output = x * 2
        return ctx.output
      end,
      backward = function(_, grad) return grad * 2 end,
    }
    local x = tycho.ones(256, { requires_grad = true }) -- 100 MB in all
    assert.is_true(peak_of(100000, function() Double.apply(x) end) < 16 * MIB)
  end)

  it("of a tensor that its own hook holds is freed, but not while the graph is in use", function()
    local alive, calls = setmetatable({}, { __mode = "k" }), 0
    local function hooked(x)
      local y, marker = x * 2, {}
      alive[marker] = true
      y:register_hook(function() calls = calls + (marker and y:numel()) end)
      return y:sum()
    end
    local x = check.leaf { 1 }
    local kept = hooked(x)
    hooked(x)
    check.collect()
    assert.is_nil(next(alive, (next(alive))))
    kept:backward()
    assert.equal(1, calls)
  end)

  it("of tensors that are each other's gradients, through views, is freed once neither is in use", function()
    check.collect()
    local before = tycho.memory_allocated()
    local function ring()
      local a, b = tycho.tensor { 1.0, 2.0 }, tycho.tensor { 3.0, 4.0 }
      a.grad, b.grad = b:view(2), a:view(2)
      return a:view(2)
    end
    local kept = { ring() }
    ring()
    check.collect()
    assert.equal(before + 16, tycho.memory_allocated())
    assert.same({ 1, 2 }, kept[1]._base.grad._base.grad:tolist())
    kept[1] = nil
    check.collect()
    assert.equal(before, tycho.memory_allocated())
  end)

  it("of duals that require grad is freed while their level lasts, but not that of a graph in use", function()
    local result = system.run("lua5.4 -", [[
      local tycho, peak = require "tycho", 0
      local forward_ad = tycho.autograd.forward_ad
      forward_ad.dual_level(function()
        local leaf = tycho.zeros(1 << 14, { requires_grad = true })
        local x = forward_ad.make_dual(leaf, tycho.full({ 1 << 14 }, 3.0))
        local kept = (x * 2):exp():sum()
        for _ = 1, 1000 do -- 128 MiB in all
          x:exp()
          peak = math.max(peak, tycho.memory_allocated())
        end
        collectgarbage()
        collectgarbage()
        local _, tangent = forward_ad.unpack_dual(tycho.autograd.grad(kept, x)[1])
        print(peak, tangent[1]:item())
      end)
    ]])
    local peak, tangent = result.out:match "(%S+)%s+(%S+)"
    assert.is_true(tonumber(peak) < 48 * MIB, result.out)
    assert.equal(12, tonumber(tangent))
  end)

  it("is not held by what a handler writes to the tensors that a batch or a node showed it", function()
    local function write_to_arguments(f)
      local seen = {}
      local y = tycho.library.intercept(function(op, ...)
        for _, value in ipairs { ... } do seen[#seen + 1] = tycho.is_tensor(value) and value or nil end
        return op(...)
      end, f, check.leaf { { 1, 2 }, { 3, 4 } } * 1)
      for _, tensor in ipairs(seen) do pcall(tensor.add_, tensor, y:sum()) end
    end
    check.collect()
    local before = tycho.memory_allocated()
    write_to_arguments(tycho.func.vmap(tycho.sin))
    check.collect()
    assert.equal(before, tycho.memory_allocated())
    write_to_arguments(function(x)
      local y = x:sin()
      y:sum():backward { retain_graph = true }
      return y
    end)
    check.collect()
    assert.equal(before, tycho.memory_allocated())
  end)

  it("of a new tensor outlasts a collection at its birth, after a full one that ran no finalizer", function()
    -- A metamethod's frame lies above all the registers of its caller, so the collector sees what is stale in those.
    assert.equal("10000\n", system.output_of [[
      local tycho = require "tycho"
      local one, count = tycho.ones(1), 0
      local add_too_much = load([=[
        local one, huge = ...
        collectgarbage()
        local _ = one + huge
        print(]=] .. ("1, "):rep(100) .. "1)")
      collectgarbage("generational", 1)
      assert(not pcall(add_too_much, one, one:expand(1 << 50)))
      one:numel()
      collectgarbage()
      for _ = 1, 10000 do count = count + (one + one):numel() end
      print(count)
    ]])
  end)

  it("follows collectgarbage again soon after Lua has dropped a finalizer, as it does if memory is out", function()
    assert.equal("0\n", system.output_of [[
      local tycho = require "tycho"
      collectgarbage "incremental"
      for _, kept in pairs(debug.getregistry()) do
        local finalizer = type(kept) == "table" and not next(kept, (next(kept))) and rawget(kept, "__gc")
        if finalizer then
          kept.__gc = nil
          collectgarbage()
          kept.__gc = finalizer
        end
      end
      for _ = 1, 100 do tycho.empty(1 << 13) end
      for _ = 1, 4 do collectgarbage() end
      print(tycho.memory_allocated())
    ]])
  end)

  it("gives an error, not a crash, to a finalizer whose tensor has gone", function()
    local rescued
    setmetatable({ tycho.ones(3) }, { __gc = function(holder) rescued = holder[1] end })
    check.collect()
    check.raises(function() return rescued + 1 end, "collected already")
  end)

  it("is released when the state closes, and a later finalizer gets an error", function()
    local script = [[
      local tycho
      local early = setmetatable({}, { __gc = function() print(pcall(tycho.ones, 1)) end })
      tycho = require "tycho"
      local y = tycho.ones(3, { requires_grad = true }):exp()
      y:register_hook(function() return y, early end)
    ]]
    local result = system.run("lua5.4 -", script)
    assert.equal(0, result.status)
    assert.matches("^false.*shut down", result.out)
  end)
end)

describe("a warning handler", function()
  it("keeps the tensors that it makes while a built-in op runs", function()
    local kept
    finally(tycho.set_warning_handler)
    tycho.set_warning_handler(function() kept = tycho.full({ 2 }, 7) end)
    tycho.nn.functional.mse_loss(tycho.ones(2, 1), tycho.ones(2))
    for _ = 1, 10 do tycho.zeros(1) end
    assert.same({ 7, 7 }, kept:tolist())
  end)
end)
