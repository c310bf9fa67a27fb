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

describe("guards", function()
  local function close(guard) local _ <close> = guard end

  local function assert_plain()
    assert.same({ true, false, false },
      { enabled(), tycho.ones(1):is_inference(), tycho.is_autocast_enabled "cpu" })
  end

  it("leave no mode on, in whatever order they close", function()
    local function try(order)
      local guards = { tycho.inference_mode(), tycho.autocast "cpu", tycho.inference_mode(), tycho.no_grad() }
      for position in order:gmatch "%d" do close(guards[tonumber(position)]) end
      assert_plain()
    end
    for _, order in ipairs { "1234", "1324", "3142", "4132", "3412", "4321" } do
      try(order)
      coroutine.wrap(try)(order)
    end
    tycho.no_grad(close, tycho.inference_mode())
    assert_plain()
    coroutine.wrap(tycho.no_grad)(close, tycho.no_grad())
    assert_plain()
  end)

  it("change nothing once the scope or the callback that opened them has ended", function()
    close(tycho.inference_mode(tycho.inference_mode))
    assert_plain()
    local guard
    local x = check.leaf(1)
    x:register_hook(function() guard = tycho.inference_mode() end)
    tycho.inference_mode(x.backward, x)
    close(guard)
    assert_plain()
  end)

  it("cannot be closed in a callback that would bring their mode back", function()
    local function try()
      local guard = tycho.inference_mode()
      check.raises(function() tycho.library.intercept(error, close, guard) end, "did not open it")
      assert.is_false(enabled())
      close(guard)
      assert_plain()
    end
    try()
    coroutine.wrap(try)()
    local resume = coroutine.wrap(tycho.inference_mode)
    resume(coroutine.yield)
    tycho.library.intercept(error, resume)
    assert_plain()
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
    check.raises(function() tycho.inference_mode(true, nil) end, "argument 2 'fn'")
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

  it("is one out of any transform, or a module's hook", function()
    local func, x = tycho.func, tycho.ones(1)
    local function hooked(register)
      return function(hook)
        local module = tycho.nn.Identity()
        module[register](module, hook)
        return module
      end
    end
    for _, transform in ipairs {
      func.grad, func.grad_and_value, func.vmap, func.jacrev, func.jacfwd, func.hessian, func.functionalize, tycho.fuse,
      function(f) return tycho.fuse(function(v) return coroutine.wrap(tycho.fuse(f))(v) end) end,
      function(f) return function(v) return func.trace(f, v) end end,
      function(f) return function(v) return func.vjp(f, v) end end,
      function(f) return function(v) return func.jvp(f, { v }, { v }) end end,
      function(f)
        local Pausing = tycho.nn.Module:extend "Pausing"
        Pausing.forward = f
        return function(v) return func.functional_call(Pausing(), {}, v) end
      end,
      hooked "register_forward_hook", hooked "register_forward_pre_hook",
    } do
      check.raises(coroutine.wrap(function() transform(coroutine.yield)(x) end), "out of a kernel, hook")
    end
  end)

  it("does not keep a module's hooks from holding a mode around a forward that yields", function()
    local Pausing, guard = tycho.nn.Module:extend "Pausing", nil
    function Pausing.forward() return coroutine.yield(enabled()) end
    local module = Pausing()
    module:register_forward_pre_hook(function() guard = tycho.no_grad() end)
    module:register_forward_hook(function() local _ <close> = guard end)
    local resume = coroutine.wrap(function() return module(), enabled() end)
    assert.is_false(resume())
    assert.same({ 7, true }, { resume(7) })
  end)
end)
