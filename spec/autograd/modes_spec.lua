local check = require "spec.support.check"
local tycho = require "tycho"

local enabled = tycho.is_grad_enabled

describe("the modes of coroutines", function()
  it("are laid over each other in the order of resumption, whichever was set first", function()
    local function holding(manager)
      return coroutine.wrap(function(task)
        local _ <close> = manager()
        while true do task = coroutine.yield(task and task()) end
      end)
    end
    local off, on = holding(tycho.no_grad), holding(tycho.enable_grad)
    off()
    on()
    local probe = coroutine.wrap(function()
      while true do coroutine.yield(enabled()) end
    end)
    assert.is_true(off(function() return on(probe) end))
    assert.is_false(on(function() return off(probe) end))
    assert.is_true(enabled())
    check.warnings(function()
      off, on = nil, nil
      check.collect()
    end)
  end)

  it("end with a coroutine that an error kills", function()
    local thread = coroutine.create(function()
      local _ <close> = tycho.no_grad()
      error "stop"
    end)
    assert.is_false(coroutine.resume(thread))
    assert.is_true(enabled())
    coroutine.close(thread)
    assert.is_true(enabled())
  end)

  it("follow the resumer again once the coroutine's own has ended", function()
    local resume = coroutine.wrap(function()
      tycho.enable_grad(coroutine.yield)
      return enabled()
    end)
    resume()
    assert.is_false(tycho.no_grad(resume))
  end)

  it("keep a plain setter to the coroutine that called it", function()
    local resume = coroutine.wrap(function()
      tycho.set_grad_enabled(false)
      coroutine.yield()
      return enabled()
    end)
    resume()
    assert.is_true(enabled())
    assert.is_false(resume())
  end)

  it("give way to a Function's forward, and hold for a coroutine that it resumes", function()
    local seen
    local Probe = tycho.autograd.Function {
      forward = function(_, x)
        seen = { enabled(), coroutine.wrap(enabled)() }
        return x * 1
      end,
    }
    coroutine.wrap(function() tycho.enable_grad(Probe.apply, check.leaf(1)) end)()
    assert.same({ false, false }, seen)
  end)
end)

describe("inference mode", function()
  it("makes tensors that autograd refuses, and can be turned off inside", function()
    local w = check.leaf { 2 }
    local frozen, normal = tycho.inference_mode(function()
      return w * 2, tycho.inference_mode(false, function() return w * 2 end)
    end)
    assert.same({ true, false, false, true },
      { frozen:is_inference(), frozen.requires_grad, normal:is_inference(), normal.requires_grad })
    check.raises(function() frozen:requires_grad_() end, "inference")
    local y = w * 1
    check.raises(function() y:mul_(frozen) end, "inference")
    assert.same({ 2 }, y:tolist())
  end)

  it("still counts writes to ordinary tensors", function()
    local y = check.leaf({ 0 }):exp()
    tycho.inference_mode(y.add_, y, 1)
    check.raises(function() y:backward() end, "modified in place")
  end)
end)

describe("a yield that is refused", function()
  it("names the script's line and what stands in the way", function()
    local place = check.place(1)
    local run = coroutine.wrap(function() tycho.func.grad(coroutine.yield)(tycho.ones {}) end)
    assert.matches(place .. ": attempt to yield", check.raises(run, "out of a kernel, hook"), 1, true)
  end)
end)
