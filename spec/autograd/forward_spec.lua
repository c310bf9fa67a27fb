local check = require "spec.support.check"
local tycho = require "tycho"

local leaf, double, near, raises = check.leaf, check.double, check.near, check.raises
local func, forward_ad, op = tycho.func, tycho.autograd.forward_ad, tycho.library.op

local function slope_of(f)
  return function(x) return (select(2, func.jvp(f, { x }, { tycho.ones_like(x) }))) end
end

describe("forward mode", function()
  it("takes no dual for a plain number in silence", function()
    local ones, a = double { 1, 1 }, double(2)
    for _, f in ipairs {
      function(x) return ones:add(ones, { alpha = x }) end,
      function(x) return tycho.full({ 2 }, x) end,
      function(x) return tycho.tensor { x, x } end,
    } do
      raises(function() slope_of(f)(a) end, "a Tensor that has a tangent")
      near({ 0, 0 }, slope_of(function(x) return f(x:detach()) end)(a))
    end
    assert.matches("has no tangent", check.warnings(function() slope_of(tycho.tensor)(a) end)[1])
  end)

  it("gives a result a tangent that is its own", function()
    forward_ad.dual_level(function()
      local x = forward_ad.make_dual(double { 1 }, double { 2 })
      local y = x + 1
      y:mul_(10)
      near({ 2 }, (select(2, forward_ad.unpack_dual(x))))
      near({ 20 }, (select(2, forward_ad.unpack_dual(y))))
    end)
  end)

  it("works under no_grad, and records nothing for tensors that do not require grad", function()
    local function f(x) return x:softmax(1):max() end
    local tangent = slope_of(function(x) return f(x * x) end)(double { 0, 1 })
    assert.is_false(tangent.requires_grad)
    near(tangent:item(), tycho.no_grad(slope_of(function(x) return f(x * x) end), leaf { 0, 1 }))
  end)

  it("frees its tangents when the level ends, on an error too", function()
    local x
    check.collect()
    local before = tycho.memory_allocated()
    pcall(forward_ad.dual_level, function()
      x = forward_ad.make_dual(tycho.zeros(1000), tycho.ones(1000))
      error "stop"
    end)
    check.collect()
    assert.equal(before + 4 * x:numel(), tycho.memory_allocated())
    raises(coroutine.wrap(function() forward_ad.dual_level(coroutine.yield) end), "yield")
  end)

  it("refuses a backward that is only partly in autograd's sight", function()
    local partial = op "forward_spec::partial(Tensor x) -> Tensor" {
      forward = function(x) return 3 * x end,
      backward = { x = function(grad) return grad + 2 * check.hidden(grad) end },
    }
    raises(function() slope_of(partial)(double { 1, 2 }) end, "forward_spec::partial", "'jvp'")
  end)

  it("refuses a hidden backward however large the tensors are", function()
    local Hidden = tycho.autograd.Function {
      forward = function(_, x) return x * 2 end,
      backward = function(_, grad) return grad + check.hidden(grad) end,
    }
    raises(function() func.jvp(Hidden.apply, { tycho.ones(100000) }, { tycho.randn(100000) }) end, "'jvp'")
  end)

  it("tells a forward that an input with a tangent needs its backward", function()
    local Thrifty = tycho.autograd.Function {
      forward = function(ctx, x, w)
        ctx.w = ctx.needs_input_grad[1] and w
        return x * w
      end,
      backward = function(ctx, grad) return ctx.w and grad * ctx.w, nil end,
    }
    near(3, slope_of(function(x) return Thrifty.apply(x, double(3)) end)(double(1)))
  end)

  it("leaves their tangents to the views and the saved values of a tensor that is cut off", function()
    for _, cut in ipairs { function(y) y:detach_() end, function(y) y.data = double { 0 } end } do
      local function f(x)
        local y = x * 2
        local view, square = y[1], y * y
        cut(y)
        assert.is_nil((select(2, forward_ad.unpack_dual(y[1]))))
        return square:sum() + view * view
      end
      near(16, slope_of(f)(double { 1 }))
      near({ 16 }, slope_of(func.grad(f))(double { 1 }))
    end
  end)

  it("refuses a yield while a guard holds a level, and only then", function()
    local thread = coroutine.create(function()
      do
        local first = forward_ad.dual_level()
        local _ <close> = forward_ad.dual_level()
        do local _ <close> = first end
        raises(coroutine.yield, "attempt to yield out of dual_level")
        assert.equal("inner", coroutine.wrap(function() coroutine.yield "inner" end)())
      end
      coroutine.yield "after"
    end)
    debug.sethook(thread)
    assert.same({ true, "after" }, { coroutine.resume(thread) })
  end)

  it("keeps a debugged coroutine's level from its resumer, and refuses a write that its tangent would miss", function()
    forward_ad.dual_level(function()
      local x = forward_ad.make_dual(double(2), double(1))
      local thread = coroutine.create(function()
        local _ <close> = forward_ad.dual_level()
        coroutine.yield()
      end)
      debug.sethook(thread, function() end, "r")
      assert(coroutine.resume(thread))
      near(4, (select(2, forward_ad.unpack_dual(x * x))))
      coroutine.close(thread)
      raises(function() tycho.inference_mode(x.mul_, x, 2) end, "tangent")
    end)
  end)

  it("takes a jvp without a backward, with lists and old values", function()
    local grow = op "forward_spec::grow(Tensor(a!) x, Tensor[] by) -> ()" {
      forward = function(x, by) x:mul_(by[1]) end,
      jvp = function(x, by, x_tangent, by_tangent) return x_tangent * by[1] + x * by_tangent[1] end,
    }
    near(6, slope_of(function(x)
      local y = x:clone()
      grow(y, { x })
      return y
    end)(double(3)))
  end)

  it("refuses a jvp that forgets a result", function()
    local Forgets = tycho.autograd.Function {
      name = "Forgets",
      forward = function(_, x) return x * 2 end,
      jvp = function() end,
    }
    raises(function() slope_of(Forgets.apply)(double(1)) end, "Forgets", "nothing")
  end)
end)

describe("grad, vjp and jvp", function()
  local function f(x)
    local y = x:new_ones { 2 }
    y[1] = x * x
    return y:mul_(x)[1] * x -- x^4
  end

  it("nest in every order, three deep", function()
    local function through_vjp(g)
      return function(x)
        local y, pull = func.vjp(g, x)
        return pull(tycho.ones_like(y))
      end
    end
    local transforms = { func.grad, slope_of, through_vjp }
    for _, a in ipairs(transforms) do
      for _, b in ipairs(transforms) do
        for _, c in ipairs(transforms) do
          local third = a(b(c(f)))(double(2))
          near(48, third)
          assert.is_false(third.requires_grad)
        end
      end
    end
  end)

  it("do not confuse their levels", function()
    for _, outer in ipairs { func.grad, slope_of } do
      for _, inner in ipairs { func.grad, slope_of } do
        near(1, outer(function(x) return x * inner(function(y) return x + y end)(x) end)(double(3)))
      end
    end
  end)

  it("are differentiable by ordinary autograd, through arguments and upvalues", function()
    for _, transform in ipairs { func.grad, slope_of } do
      local x, w = leaf(2), leaf(5)
      local function g(v) return w * v * v end
      transform(g)(x):backward()
      assert.same({ 10, 4 }, { x.grad:item(), w.grad:item() })
      assert.is_false(tycho.no_grad(transform(g), x).requires_grad)
    end
  end)

  it("take nested tables, argnums and an auxiliary result", function()
    local function loss(scale, p) return (scale * p.w[1] * p.b):sum(), "aux" end
    local gradients, aux = func.grad(loss, { argnums = { 2, 1 }, has_aux = true })(double(2),
      { w = { double { 3 } }, b = double { 5 }, unused = double { 0 } })
    assert.same({ 10, 6, 0, 15, "aux" },
      { gradients[1].w[1]:item(), gradients[1].b:item(), gradients[1].unused:item(), gradients[2]:item(), aux })
  end)

  it("differentiate what the function computed, whatever is written afterwards", function()
    local x = leaf { 1 } * 1
    local y, pull = func.vjp(function(v) return v * 3 end, x)
    x:add_(1)
    y:mul_(2)
    near({ 3 }, pull(double { 1 }))
    raises(function() func.grad(function(v) return v:mul_(3):sum() end)(x) end, "differentiates by")
  end)

  it("see a tensor that only a hook brings in", function()
    near(1, func.grad(function(w)
      return func.grad(function(x)
        local y = x * 1
        y:register_hook(function(grad) return grad * w end)
        return y
      end)(double(1))
    end)(double(2)))
  end)

  it("say what is wrong with a call", function()
    raises(function() func.grad(function(p) return p.w * p.k end) { w = double(1), k = 5 } end,
      "argument 1[k]", "number")
    raises(function() func.grad(tycho.exp)(double { 1, 2 }) end, "grad", "0-dim")
    raises(function() func.grad(tycho.exp, { argnums = 0 })(double(1)) end, "positions start at 1")
    raises(function() func.jvp(tycho.exp, { double { 1 } }, { double { 1, 2 } }) end, "tangents[1]", "{1}")
  end)
end)
