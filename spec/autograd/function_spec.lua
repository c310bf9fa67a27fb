local check = require "spec.support.check"
local tycho = require "tycho"

local leaf, double, near, raises = check.leaf, check.double, check.near, check.raises
local Function, grad = tycho.autograd.Function, tycho.autograd.grad

describe("a Function", function()
  it("passes other values through, and gives backward one gradient an output", function()
    local got
    local Split = Function {
      name = "Split",
      forward = function(_, x, label) return { x * 2, x * 3 }, label, x:gt(0) end,
      backward = function(_, ...)
        got = table.pack(...)
        return got[1][1] * 2 + got[1][2] * 3
      end,
    }
    local x = leaf { 1 }
    local parts, label, mask = Split.apply(x, "label")
    assert.same({ "label", false, "SplitBackward" }, { label, mask.requires_grad, parts[1].grad_fn:name() })
    near({ 3 }, grad(parts[2], x)[1])
    assert.same({ 3, { 0 }, nil }, { got.n, got[1][1]:tolist(), got[2] })
  end)

  it("gets nil for a zero gradient if it asks", function()
    local second = true
    local Pair = Function {
      forward = function(ctx, x)
        ctx:set_materialize_grads(false)
        return x * 1, x * 1
      end,
      backward = function(_, a, b)
        second = b
        return a
      end,
    }
    Pair.apply(leaf(1)):backward()
    assert.is_nil(second)
  end)

  it("gets back the very tensors that it saved, and absent ones as they were", function()
    local x, saved = leaf(1), nil
    local y = Function({
      forward = function(ctx, v)
        local result = v * 2
        ctx:save_for_backward(v, nil, false, result)
        return result
      end,
      backward = function(ctx, g)
        saved = ctx.saved_tensors
        return g
      end,
    }).apply(x)
    y:backward()
    assert.is_true(rawequal(saved[1], x) and saved[2] == nil and saved[3] == false and rawequal(saved[4], y))
  end)

  it("that returns its argument gives a view, which cannot be written to", function()
    local Reverse = Function { forward = function(_, x) return x end, backward = function(_, g) return -g end }
    local x = leaf { 1 }
    local input = x * 1
    local y = Reverse.apply(input)
    assert.equal("MulBackward", input.grad_fn:name())
    raises(function() y:mul_(2) end, "inside a Function")
    near({ -1 }, grad(y, x)[1])
    near({ -1 }, (select(2, tycho.func.jvp(Reverse.apply, { double { 1 } }, { double { 1 } }))))
  end)

  it("may write through a view that it marks dirty, and must mark what it writes to", function()
    local function doubling(marks)
      return Function({
        name = "Double",
        forward = function(ctx, x)
          if marks then ctx:mark_dirty(x) end
          return x:mul_(2)
        end,
        backward = function(_, g) return g * 2 end,
      }).apply
    end
    assert.is_true(tycho.autograd.gradcheck(function(x)
      local y = x * x
      doubling(true)(y[2])
      return y
    end, { leaf { 1, 2 } }, { check_forward_ad = true }))
    raises(function() doubling(false)(leaf(1) * 1) end, "Double", "mark_dirty")
  end)

  it("takes a separate setup_context", function()
    local Scale = Function {
      forward = function(x, k) return x * k end,
      setup_context = function(ctx, inputs, output) ctx.k, ctx.shape = inputs[2], output.shape end,
      backward = function(ctx, g) return g:view(ctx.shape) * ctx.k end,
    }
    local x = leaf(1)
    near(4, grad(Scale.apply(x, 4), x)[1])
  end)

  it("shows both structures when backward returns another", function()
    local Sum = Function {
      name = "Sum",
      forward = function(_, xs) return xs[1] + xs[2] end,
      backward = function(_, g) return g, 1 end,
    }
    raises(function() Sum.apply({ leaf(1), double(2) }, "k"):backward() end,
      "Sum", "expected ({Tensor, nil}, nil), got (Tensor, number)")
  end)

  it("warns once when its forward uses a tensor that requires grad and is no argument", function()
    local w = leaf(2)
    local Uses = Function { name = "Uses", forward = function(_, x) return x * w end }
    local Detaches = Function { forward = function(_, x) return x * w:detach() end }
    local warnings = check.warnings(function()
      tycho.no_grad(Uses.apply, leaf(1))
      Detaches.apply(leaf(1))
      Uses.apply(double(1))
      Uses.apply(leaf(1))
    end)
    assert.equal(1, #warnings)
    assert.matches("function_spec.lua:%d+: Uses: .*none of its arguments", warnings[1])
  end)

  it("refuses a result whose tensors it cannot see", function()
    local Named = Function { name = "Named", forward = function(_, x) return { value = x * 2 } end }
    raises(function() Named.apply(leaf(1)) end, "Named", "result 1")
  end)

  it("notices a change to an argument that it keeps in a field", function()
    local Square = Function {
      forward = function(ctx, x)
        ctx.x = x
        return x * x
      end,
      backward = function(ctx, g) return 2 * ctx.x * g end,
    }
    assert.is_true(tycho.autograd.gradgradcheck(Square.apply, { leaf(3) }))
    local x = leaf(3) * 1
    local y = Square.apply(x)
    x:add_(1)
    raises(function() y:backward() end, "modified in place")
  end)

  it("gives no history to a result that it does not record, and ties a detached one to its argument", function()
    local Same = Function { forward = function(_, x) return x end, backward = function(_, g) return -g end }
    assert.is_false(tycho.no_grad(Same.apply, leaf(1)).requires_grad)
    local Detached = Function { forward = function(_, x) return x:detach() end, backward = function(_, g) return g end }
    raises(function() Detached.apply(leaf(1) * 1):mul_(2) end, "inside a Function")
    local w = leaf(1)
    assert.equal(1, #check.warnings(function() Function({ forward = function() return w end }).apply(leaf(1)) end))
  end)

  it("cannot spoil another branch by writing to its gradient", function()
    local Spoil = Function { forward = function(_, x) return x * 2 end, backward = function(_, g) return g:mul_(2) end }
    local x = leaf { 1 }
    local other = x:exp()
    raises(function() (Spoil.apply(x) + other):backward() end, "modified in place")
  end)
end)

describe("a second derivative", function()
  local function exp_with(keep, read, once)
    return Function({
      name = "Exp2",
      once_differentiable = once,
      forward = function(ctx, x)
        local half = x:exp()
        keep(ctx, half, x)
        return 2 * half
      end,
      backward = function(ctx, g) return 2 * g * read(ctx) end,
    }).apply
  end

  for text, f in pairs {
    ["neither took nor returned"] = exp_with(function(ctx, half) ctx:save_for_backward(half) end,
      function(ctx) return ctx.saved_tensors[1] end),
    ["it neither took"] = exp_with(function(ctx, half) ctx.deep = { half } end, function(ctx) return ctx.deep[1] end),
    ["forward saved"] = exp_with(function(ctx, half) ctx.get = function() return half end end,
      function(ctx) return ctx.get() end),
    ["once_differentiable"] = exp_with(function(ctx, _, x) ctx:save_for_backward(x) end,
      function(ctx) return ctx.saved_tensors[1]:exp() end, true),
  } do
    it("is an error, in both modes, where it says: " .. text, function()
      local x = leaf(0)
      local slope = grad(f(x), x, { create_graph = true })[1]
      near(2, slope)
      raises(function() grad(slope * x, x) end, "Exp2", text)
      raises(function() tycho.func.jvp(tycho.func.grad(f), { double(0) }, { double(1) }) end, text)
    end)
  end

  it("is not blamed where a once_differentiable op only lacks a jvp", function()
    local function twice(_, g) return 2 * g end
    local function declare(name, backward)
      return tycho.library.op("once::" .. name .. "(Tensor x) -> Tensor") {
        forward = function(x) return 2 * x end,
        backward = backward,
        once_differentiable = true,
      }
    end
    for _, f in ipairs {
      Function({ forward = twice, backward = twice, once_differentiable = true }).apply,
      declare("by_context", twice),
      declare("by_formula", { x = { "grad", function(g) return 2 * g end } }),
    } do
      raises(function() tycho.func.jvp(f, { double(0) }, { double(1) }) end, "once_differentiable", "give it a 'jvp'")
    end
  end)
end)

describe("an error in a script's callback", function()
  local library = tycho.library
  local thrown = {}

  local function throws(value)
    return function()
      tycho.set_grad_enabled(not tycho.is_grad_enabled())
      local _ = tycho.ones(100)
      error(value)
    end
  end

  local function cases(fail)
    local kernel = library.op "function_spec::kernel(Tensor[] xs) -> Tensor" { forward = fail }
    local formula = library.op "function_spec::formula(Tensor x) -> Tensor" {
      forward = tycho.exp, backward = { x = fail },
    }
    local setup = library.op "function_spec::setup(Tensor x) -> Tensor" {
      forward = tycho.exp, setup_context = fail, backward = fail,
    }
    return {
      function(x) kernel { x, x } end,
      function(x) formula(x):backward() end,
      function(x) setup(x) end,
      function(x) Function({ forward = fail }).apply(x) end,
      function(x) Function({ forward = function(_, v) return v:exp() end, backward = fail }).apply(x):backward() end,
      function(x) library.intercept(fail, tycho.exp, x) end,
      function(x)
        x:register_hook(fail)
        x:exp():backward()
      end,
    }
  end

  it("reaches the caller as it was thrown, and leaves the modes and memory as they were", function()
    check.collect()
    local before = tycho.memory_allocated()
    for _, case in ipairs(cases(throws(thrown))) do
      assert.equal(thrown, select(2, pcall(case, leaf(1))))
      assert.is_true(tycho.is_grad_enabled())
    end
    for _, case in ipairs(cases(throws "text")) do
      assert.matches("^spec/autograd/function_spec.lua:%d+: text$", (select(2, pcall(case, leaf(1)))))
    end
    check.collect()
    assert.equal(before, tycho.memory_allocated())
  end)
end)
