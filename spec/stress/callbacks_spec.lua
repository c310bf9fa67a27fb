-- Callbacks that do the worst that they can. Each case may end in an error, but must leave Tycho whole.
local check = require "spec.support.check"
local core = require "tycho.core"
local system = require "spec.support.system"
local tycho = require "tycho"

local autograd, func, library, nn = tycho.autograd, tycho.func, tycho.library, tycho.nn
local checkpoint = tycho.utils.checkpoint.checkpoint

local function assert_whole()
  local x = check.leaf { 3 }
  x:mul(x):backward()
  assert.same({ 6 }, x.grad:tolist())
  assert.equal(0, core.visible_levels())
  assert.equal(tycho.float32, tycho.ones(1, 1):mm(tycho.ones(1, 1)).dtype)
end

local function identity_function(fields)
  return autograd.Function {
    forward = fields.forward or function(_, x) return x * 1 end,
    backward = fields.backward or function(_, grad) return grad end,
    jvp = fields.jvp,
  }.apply
end

local function identity_op(definition)
  definition.forward = definition.forward or function(x) return x * 1 end
  definition.backward = definition.backward or { x = function(grad) return grad end }
  return library.custom_op("misuse::f(Tensor x) -> Tensor", definition)
end

-- Each takes a callback, which it gives a tensor of the engine's, and runs it in the midst of a step on `x`.
local PLACES = {
  hook = function(callback, x)
    local y = x:exp()
    y:register_hook(callback)
    return y
  end,
  ["hook of a leaf"] = function(callback, x)
    x:register_hook(callback)
    x:register_post_accumulate_grad_hook(callback)
    return x:exp()
  end,
  ["Function's forward"] = function(callback, x)
    return identity_function { forward = function(_, input) return input * 1, callback(input) end }(x:exp())
  end,
  ["Function's backward"] = function(callback, x)
    return identity_function { backward = function(_, grad) return grad, callback(grad) end }(x:exp())
  end,
  jvp = function(callback, x)
    local apply = identity_function { jvp = function(_, tangent) return tangent, callback(tangent) end }
    return (func.jvp(apply, { x }, { x:detach() }))
  end,
  kernel = function(callback, x)
    return identity_op { forward = function(input) return (input * 1), callback(input) end }(x:exp())
  end,
  formula = function(callback, x)
    return identity_op { backward = { x = function(grad, result) return grad, callback(result) end } }(x:exp())
  end,
  setup_context = function(callback, x)
    return identity_op {
      backward = function(_, grad) return grad end,
      setup_context = function(_, _, output) callback(output) end,
    }(x:exp())
  end,
  handler = function(callback, x)
    return library.intercept(function(op, first, ...)
      local result = op(first, ...)
      callback(tycho.is_tensor(first) and first or result)
      return result
    end, function() x:t():exp():sum():backward { create_graph = true } end)
  end,
  checkpoint = function(callback, x)
    return checkpoint(function(input) return input:t():sin():exp(), callback(input) end, x:exp())
  end,
  warning = function(callback, x)
    local out = tycho.ones(1, { dtype = x.dtype })
    tycho.set_warning_handler(function() callback(out) end)
    return x * tycho.exp(x:detach(), { out = out })
  end,
}
for name, transform in pairs { vmap = func.vmap, fuse = tycho.fuse, functionalize = func.functionalize } do
  PLACES[name] = function(callback, x)
    return transform(function(input) return input:sin():exp(), callback(input) end)(x:exp())
  end
end

local DEEDS = {
  ["resizes it"] = function(x) tycho.no_grad(x.resize_, x, 1, 1, 1, 1, 1, 1, 500) end,
  ["frees its storage"] = function(x) x.data = x:new_zeros(0) end,
  ["changes its dtype"] = function(x) x.data = x:detach():half() end,
  ["changes its dims"] = function(x) x:unsqueeze_(1) end,
  ["writes to it"] = function(x) x:mul_(x) end,
  ["detaches it"] = function(x) x:detach_() end,
  ["frees its graph"] = function(x) x:sum():backward() end,
  ["takes its gradient away"] = function(x) x.grad, x.requires_grad = nil, not x.is_leaf end,
  ["yields"] = coroutine.yield,
}

describe("a callback", function()
  it("may do anything to its tensor, or to the leaf", function()
    check.collect()
    local before = tycho.memory_allocated()
    for place_name, place in pairs(PLACES) do
      for _, deed in pairs(DEEDS) do
        for _, on_leaf in ipairs { false, true } do
          local x, calls = check.leaf { { 1, 2 }, { 3, 4 } }, 0
          local function callback(given)
            calls = calls + 1
            if calls <= 4 then pcall(deed, on_leaf and x or given) end
          end
          local thread = coroutine.create(function() place(callback, x):sum():backward() end)
          check.warnings(function() coroutine.resume(thread) end)
          assert(calls > 0, place_name)
        end
      end
      assert_whole()
    end
    identity_op {}
    for _ = 1, 3 do -- one cycle may hold another
      if tycho.memory_allocated() > before then check.collect() end
    end
    assert.is_true(tycho.memory_allocated() <= before)
  end)

  it("may remove the kernel, fallback or formula that is running", function()
    local op = library.custom_op("misuse::g(Tensor x) -> Tensor", { forward = function(x) return x * 2 end })
    local handle
    local function remove()
      handle:remove()
      collectgarbage()
    end
    handle = library.impl(op, "Autograd", function(keys, x)
      remove()
      return op:redispatch(keys:after "Autograd", x)
    end, { with_keyset = true })
    assert.same({ 2 }, op(tycho.ones(1)):tolist())
    handle = library.fallback("Functionalize", function(other, ...)
      remove()
      return other(...)
    end)
    assert.same({ 2 }, func.functionalize(op)(tycho.ones(1)):tolist())
    handle = library.register_autograd(op, {
      x = function(grad)
        library.custom_op("misuse::g(int other) -> ()", { forward = function() end })
        remove()
        return grad * 2
      end,
    })
    local x = check.leaf { 1 }
    op(op(x)):backward()
    assert.same({ 4 }, x.grad:tolist())
  end)

  it("may write through a view that it made below autograd", function()
    local x = check.leaf { 1, 2 }
    local base = x * 3
    library.below_autograd(base.select, base, 1, 1):uniform_()
    base:sum():backward()
    assert.same({ 0, 3 }, x.grad:tolist())
  end)

  it("may give the engine's own calls results of any shape", function()
    for _, wrong in ipairs { tycho.ones(0), tycho.ones(1):expand(1 << 16), tycho.ones(3, { dtype = tycho.bool }) } do
      for name in ("any isnan clone _row_major_copy sum add ones zeros as_strided view _to_copy"):gmatch "%S+" do
        pcall(library.intercept, function(op, ...)
          return op.name:match "::([%w_]+)" == name and wrong or op(...)
        end, autograd.detect_anomaly, function()
          local x = check.leaf { { 1, 2 }, { 3, 4 } }
          local y = checkpoint(function(input) return input:t():sin() * input[1] end, x)
          y[1]:mul_(2)
          y:float():sum():backward()
        end)
      end
    end
    assert_whole()
  end)
end)

describe("unbounded recursion is an error", function()
  local function again(wrap)
    local function recurse(x) return wrap(recurse)(x) + 1 end
    return recurse
  end

  for name, recurse in pairs {
    hook = function(x)
      x:register_hook(function() tycho.enable_grad(function() x:exp():sum():backward() end) end)
      x:sum():backward()
    end,
    formula = function(x)
      local op
      op = identity_op { backward = { x = function() tycho.enable_grad(op, x):backward() end } }
      op(x):sum():backward()
    end,
    kernel = again(function(f)
      return function(x)
        local handle = library.impl(tycho.sin, "CPU", f)
        local _ <close> = setmetatable({}, { __close = function() handle:remove() end })
        return x:sin()
      end
    end),
    Function = again(function(f) return identity_function { forward = function(_, x) return f(x) end } end),
    checkpoint = again(function(f) return function(x) return checkpoint(f, x) end end),
    intercept = again(function(f) return function(x) return library.intercept(function() f(x) end, x.sin, x) end end),
    coroutine = again(function(f) return coroutine.wrap(function(x) return tycho.no_grad(f, x) end) end),
    warning = function(x)
      local function warn() tycho.exp(x:detach(), { out = x:new_ones(5) }) end
      local _ <close> = setmetatable({}, { __close = function() tycho.set_warning_handler(nil) end })
      tycho.set_warning_handler(warn)
      warn()
    end,
    module = function(x)
      local model = nn.Sequential()
      model:append(nn.Sequential(model))
      model(x)
    end,
    grad = again(func.grad),
    jvp = again(function(f) return function(x) return (func.jvp(f, { x }, { tycho.ones_like(x) })) end end),
    vmap = again(function(f) return function(x) return func.vmap(f)(x:unsqueeze(1)) end end),
    functionalize = again(func.functionalize),
    trace = again(function(f) return function(x) return func.trace(f, x) end end),
  } do
    it("through a " .. name, function()
      local ok, message = pcall(recurse, check.leaf { 1 })
      assert.is_false(ok)
      assert(message:find "overflow" or message:find "at most", message)
      assert_whole()
    end)
  end
end)

describe("a table that holds itself", function()
  it("is refused as an optimiser's setting", function()
    local settings = { weights = tycho.ones(1) }
    settings.again = settings
    check.raises(function() tycho.optim.Optimizer({ tycho.ones(1) }, settings) end, "holds itself")
  end)
end)

describe("a coroutine that is dropped", function()
  it("inside a mode leaves that mode to nobody", function()
    for _, manager in ipairs {
      tycho.no_grad, tycho.inference_mode, library.below_autograd, autograd.detect_anomaly,
      function(...) return tycho.autocast("cpu", ...) end,
      function(...) return tycho.profiler.record_function("region", ...) end,
    } do
      coroutine.wrap(manager)(coroutine.yield)
      assert_whole()
      local outer = coroutine.create(function() manager(coroutine.wrap(manager), coroutine.yield) end)
      assert(coroutine.resume(outer))
      assert(coroutine.close(outer))
    end
    check.collect()
    assert_whole()
  end)

  it("after it died inside a transform or a profile leaves those too", function()
    local x, model = tycho.ones(2), nn.Sequential(nn.Linear(2, 2))
    local weight = model[1].weight
    local function call_model(f)
      function model:forward() f() end
      func.functional_call(model, { ["0.weight"] = tycho.eye(2) }, x)
    end
    local function call_hook(f)
      local y = check.leaf(1) * 2
      y:register_hook(function() f() end)
      y:backward()
    end
    local function check_forward(f)
      autograd.gradcheck(function(y) return core.visible_levels() ~= 0 and f() or y * 1 end, { check.leaf(1) },
        { check_forward_ad = true, raise_exception = false })
    end
    for _, enter in ipairs {
      autograd.forward_ad.dual_level, tycho.profiler.profile, call_model, call_hook, check_forward,
      function(f) func.vmap(f)(x) end, function(f) func.grad(f)(x) end, function(f) func.trace(f, x) end,
      function(f) func.functionalize(f)(x) end, function(f) tycho.fuse(f)(x) end, function(f) checkpoint(f, x) end,
    } do
      check.warnings(function() -- of the guards that stay open
        coroutine.resume(coroutine.create(enter), error)
        coroutine.resume(coroutine.create(enter), coroutine.yield)
        assert_whole()
        collectgarbage()
      end)
      enter(function(y) return (y or x):sum() end)
    end
    assert.equal(weight, model[1].weight)
    assert.is_nil(require("tycho.autograd.passes").running())
    assert.same({}, require("tycho.modes").tracers)
  end)
end)

describe("a chain of 20,000", function()
  local LENGTH = 20000

  it("writes through views of views has a gradient", function()
    local x = check.leaf { 1, 2 }
    local base = x * 1
    local view = base
    for i = 1, LENGTH do
      view = view:view(-1)
      if i % 20 == 0 then view:add_(1) end
    end
    view:sum():backward()
    assert.same({ { 1, 1 }, { 1001, 1002 } }, { x.grad:tolist(), base:tolist() })
  end)

  it("gradients of gradients, views that are leaves, or pending ops is freed", function()
    local owner, view = tycho.ones(1), tycho.ones(1)
    for _ = 1, LENGTH do
      local next_owner = tycho.ones(1)
      owner.grad, owner = next_owner, next_owner
      view = tycho.no_grad(view.view, view, 1):requires_grad_()
    end
    assert.equal(LENGTH / 10, tycho.fuse(function(x)
      for _ = 1, LENGTH / 10 do x = x + 1 end
      return x
    end)(tycho.zeros(2))[1]:item())
  end)
end)

describe("a script of its own", function()
  local run = system.output_of

  it("may close its state from inside nested callbacks, with graphs, modes and transforms open", function()
    run [[
      local x = tycho.ones(2, 2, { requires_grad = true })
      setmetatable({}, { __gc = function() pcall(x.backward, x:sum()) end })
      coroutine.wrap(tycho.no_grad)(coroutine.yield)
      local y = x:exp()
      y:register_hook(function() return y end)
      tycho.autograd.grad(y:sin():sum(), x, { create_graph = true })
      local _ = tycho.autograd.forward_ad.dual_level()
      local escaped = {}
      tycho.fuse(tycho.func.vmap(function(row)
        table.insert(escaped, row:sin())
        return row
      end))(y)
      os.exit(true, true)
    ]]
  end)

  it("may change a tensor from a finalizer at each point of a call", function()
    assert.equal("done\n", run [[
      local x, countdown
      local Finalized = {
        __gc = function()
          countdown = countdown - 1
          if countdown == 0 then x.data = tycho.zeros(1, 1, 1, 1, 1, 1, 0) end
        end,
      }
      local calls = {
        tostring, function() return x:tolist() end, function() return x:tobytes() end, function() return x:unbind() end,
        function() return x.shape, x:stride() end, function() return x:sort() end, function() return x[{ 1, {} }] end,
        function() return x:requires_grad_():sin():sum():backward() end,
      }
      collectgarbage("incremental", 0, 1000, 1)
      for _, call in ipairs(calls) do
        collectgarbage "stop"
        countdown = -1
        for _ = 1, 10000 do setmetatable({}, Finalized) end
        repeat collectgarbage("step", 0) until countdown < -1
        for point = 1, 100, 10 do
          x = tycho.ones(2, 2, 1, 1, 1, 1, 2)
          countdown = point
          collectgarbage "restart"
          pcall(call, x)
          collectgarbage "stop"
        end
      end
      print "done"
    ]])
  end)
end)
