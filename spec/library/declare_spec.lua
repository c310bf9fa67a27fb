local check = require "spec.support.check"
local tycho = require "tycho"

local leaf, double, near, raises = check.leaf, check.double, check.near, check.raises
local library, grad = tycho.library, tycho.autograd.grad
local op = library.op

describe("a schema", function()
  it("fills in defaults of every type", function()
    local got
    op [[declare::all(Tensor? t=None, int[2] n=3, float[] fs=[0.5, -1e1], str s="a, b", bool b=True, Scalar k=2,
      ScalarType d=float64, *, Device? at=None) -> ()]] { forward = function(...) got = table.pack(...) end } ()
    assert.same({ nil, { 3, 3 }, { 0.5, -10 }, "a, b", true, 2, tycho.float64, nil, n = 8 }, got)
  end)

  it("is refused with the place where it goes wrong", function()
    for schema, text in pairs {
      ["add(Tensor x) -> Tensor"] = "namespace",
      ["declare::f(Tensr x) -> Tensor"] = "a type",
      ["declare::f(Tensor x)"] = "'->'",
      ["declare::f(Tensor x, int x) -> Tensor"] = "two parameters named 'x'",
      ["declare::f(int n=None) -> Tensor"] = "'?'",
      ["declare::f(Tensor x) -> Tensor(a)"] = "no single parameter",
      ["tycho::fresh(Tensor x) -> Tensor"] = "built-in",
    } do
      raises(function() library.define(schema) end, text)
    end
  end)

  it("holds a kernel to its results", function()
    local function returning(...)
      local values = table.pack(...)
      return op "declare::returns() -> (Tensor, int)" { forward = function() return table.unpack(values) end }
    end
    raises(returning(double(1)), "declare::returns", "result 2", "expected integer, got nil")
    raises(returning(double(1), 2, 3), "returned 3 values")
  end)
end)

describe("a declaration", function()
  it("is checked before it replaces the op", function()
    local schema = "declare::kept(Tensor x, float k) -> Tensor"
    local kept = op(schema) { composite = tycho.mul }
    for text, definition in pairs {
      ["did you mean 'backward'"] = { forward = tycho.mul, backwards = {} },
      ["no formula for the input 'x'"] = { forward = tycho.mul, backward = {} },
      ["'k', which is no tensor input"] = { forward = tycho.mul, backward = { x = false, k = tycho.neg } },
      ["the parameter 'grads'"] = { forward = tycho.mul, backward = { x = function(grads) return grads end } },
      ["call it 'forward'"] = { composite = tycho.mul, backward = false },
    } do
      raises(function() op(schema)(definition) end, "declare::kept", text)
      near(6, kept(double(2), 3))
    end
  end)

  it("leaves graphs that were made with the old one as they were", function()
    local function declared(k)
      return op "declare::again(Tensor x) -> Tensor" {
        forward = tycho.clone,
        backward = { x = { "grad", function(g) return g * k end } },
      }
    end
    local x = leaf(1)
    local old = declared(2)(x)
    local new = declared(3)(x)
    check.collect()
    near(5, grad(old + new, x)[1])
  end)

  it("is refused while the op is running", function()
    local schema = "declare::busy(Tensor x) -> Tensor"
    local busy = op(schema) { forward = function() op(schema) {} end }
    raises(function() busy(double(1)) end, "while it is running")
  end)
end)

describe("formulas", function()
  it("see a mutated input as it was, for an op that returns nothing too", function()
    local square_ = op "declare::square_(Tensor(a!) x) -> ()" {
      forward = function(x) x:copy_(check.hidden(x * x)) end,
      backward = { x = function(grad, x) return 2 * x * grad end }, -- luacheck: ignore 431
    }
    local x = leaf { 3, 4 }
    local y = x * 1
    square_(y[2])
    near({ 1, 8 }, grad(y:sum(), x)[1])
  end)

  it("give no derivative to a mutated argument that is not returned", function()
    local tally = op "declare::tally(Tensor x, Tensor(a!) total) -> Tensor" {
      forward = function(x, total) return total:add_(x) * 0 + x end,
      backward = { x = function(grad) return grad end, total = false }, -- luacheck: ignore 431
    }
    local x, total = leaf(2), double(0)
    near(1, grad(tally(x, total), x)[1])
    raises(function() total:backward() end, "declare::tally", "mutated argument")
  end)

  it("take lists, their shapes, and absent tensors", function()
    local join = op "declare::join(Tensor[] xs, Tensor? w=None) -> Tensor" {
      forward = function(xs, w) return tycho.cat(xs) * (w or 1) end,
      backward = {
        xs = { "grad", "xs_shape", "w", function(g, shapes, w)
          return (g * (w or 1)):split { shapes[1][1], shapes[2][1] }
        end },
        w = { "grad", "xs", function(g, xs) return g * tycho.cat(xs) end },
      },
    }
    library.opcheck(join, { { leaf { 1 }, leaf { 2, 3 } }, leaf(2) })
    library.opcheck(join, { { leaf { 1 }, double { 2, 3 } } })
  end)

  it("must return a tensor that fits, and leave their gradient alone", function()
    for text, formula in pairs {
      ["expected Tensor, got nil"] = function() end,
      ["expected a gradient of the shape {2}, got {3}"] = function() return double { 1, 2, 3 } end,
      ["wrote to its gradient"] = { "grad", function(g) return g:mul_(2) end },
    } do
      local bad = op "declare::bad(Tensor x) -> Tensor" { forward = tycho.clone, backward = { x = formula } }
      raises(function() bad(leaf { 1, 2 }):backward(double { 1, 1 }) end, "declare::bad", text)
    end
  end)

  it("may call their own op, as its forward may", function()
    local power
    power = op "declare::power(Tensor x, int n) -> Tensor" {
      forward = function(x, n) return n == 0 and tycho.ones_like(x) or x * power(x, n - 1) end,
      backward = { x = { "grad", "x", "n", function(g, x, n) return g * n * power(x, math.max(n - 1, 0)) end } },
    }
    library.opcheck(power, { leaf { 0.5, 2 }, 4 })
  end)

  it("are not bent by a kernel that breaks its schema", function()
    local constant = double(7)
    local formulas = { x = { "grad", tycho.neg } }
    local returns_upvalue = op "declare::upvalue(Tensor x) -> Tensor" {
      forward = function() return constant end, backward = formulas,
    }
    assert.is_true(returns_upvalue(leaf(1)).requires_grad)
    assert.is_false(constant.requires_grad)
    local writes = op "declare::writes(Tensor x) -> Tensor" {
      forward = function(x) return x:mul_(2) * 1 end, backward = formulas,
    }
    raises(function() writes(leaf(1) * 1) end, "declare::writes", "Tensor(a!)")
  end)
end)

describe("the dispatcher", function()
  it("counts a declared write whatever the kernel does", function()
    local x = double(1)
    op "declare::idle(Tensor(a!)[] xs) -> ()" { forward = function() end } { x }
    assert.equal(1, x._version)
  end)

  it("counts it for a composite too", function()
    local x = double(1)
    op "declare::sly(Tensor(a!) x) -> ()" { composite = function(v) v.data:add_(1) end } (x)
    assert.equal(1, x._version)
  end)

  it("keeps a declared op's missing backward an error in every fallback mode", function()
    finally(function() library.set_autograd_fallback_mode "error" end)
    library.set_autograd_fallback_mode "nothing"
    local bare = op "declare::bare(Tensor x) -> Tensor" { forward = tycho.exp }
    raises(function() bare(leaf(1)):backward() end, "declare::bare", "no backward")
  end)

  it("gives a constant for backward = false, even if the kernel returns its argument", function()
    local stop = op "declare::stop(Tensor x) -> Tensor" { forward = function(x) return x end, backward = false }
    near(3, tycho.func.grad(function(x) return stop(x) * x end)(double(3)))
    near(3, (select(2, tycho.func.jvp(function(x) return stop(x) * x end, { double(3) }, { double(1) }))))
  end)

  it("shows setup_context a mutated input as it was, and refuses two writes to one memory", function()
    local square_ = op "declare::square_all_(Tensor(a!)[] xs) -> ()" {
      forward = function(xs)
        for _, x in ipairs(xs) do x:square_() end
      end,
      setup_context = function(ctx, inputs) ctx:save_for_backward(inputs[1][1]) end,
      backward = function(ctx, grads) return { 2 * grads[1] * ctx.saved_tensors[1] } end,
    }
    library.opcheck(square_, { { leaf { 2, 3 } } })
    local y = leaf(1) * 1
    raises(function() square_ { y, y } end, "overlaps")
  end)

  it("gives a jvp beside a backward function the context, and a tangent for each positional parameter", function()
    local count
    local scaled = op "declare::scaled_product(Tensor x, int times, Tensor w, *, float shift=0) -> Tensor" {
      forward = function(x, times, w, shift) return x * w * times + shift end,
      setup_context = function(ctx, inputs)
        ctx:save_for_backward(inputs[1], inputs[3])
        ctx.times = inputs[2]
      end,
      backward = function(ctx, g)
        local x, w = table.unpack(ctx.saved_tensors)
        return g * w * ctx.times, nil, g * x * ctx.times
      end,
      jvp = function(ctx, ...)
        count = select("#", ...)
        local dx, _, dw = ...
        local x, w = table.unpack(ctx.saved_tensors)
        return (dx * w + x * dw) * ctx.times
      end,
    }
    local function f(x, w) return scaled(x, 3, w, { shift = 1 }) end
    assert.is_true(tycho.autograd.gradcheck(f, { leaf { 2, 3 }, leaf { 5, 7 } }, { check_forward_ad = true }))
    assert.equal(3, count)
  end)

  it("names the field of a derivative that is of the wrong kind", function()
    local function same(g) return g end
    for words, fields in pairs {
      ["expected names before the function"] = { backward = { x = { 1, same } } },
      ["expected a function or false"] = { backward = { x = 1 } },
      ["cannot be read"] = { backward = { x = math.abs } },
      ["'backward': expected a table of formulas"] = { backward = 1 },
      ["'jvp': expected a function"] = { backward = { x = same }, jvp = "affine" },
      ["'once_differentiable': expected boolean"] = { backward = same, once_differentiable = 1 },
      ["'setup_context': expected function"] = { backward = same, setup_context = 1 },
      ["'setup_context' goes with"] = { backward = { x = same }, setup_context = same },
    } do
      fields.forward = tycho.clone
      raises(function() op "declare::misdeclared(Tensor x) -> Tensor" (fields) end, words)
    end
  end)

  it("lets a kernel remove itself, and a script override a built-in op for a while", function()
    local handle
    handle = library.impl("tycho::sin", "CPU", function(x)
      handle:remove()
      return x:sin() + 10
    end)
    near(10, double(0):sin())
    near(0, double(0):sin())
  end)

  it("hands nested handlers the arguments as the op takes them, innermost first", function()
    local seen = {}
    local function noting(label)
      return function(called, ...)
        seen[#seen + 1] = ("%s %s %s"):format(label, called.name, select(-1, ...).alpha)
        return called(...)
      end
    end
    local x = double(1)
    near(7, library.intercept(noting "outer", library.intercept, noting "inner", tycho.add, x, 2, { alpha = 3 }))
    assert.same({ "inner tycho::add.Scalar 3", "outer tycho::add.Scalar 3" }, seen)
  end)

  it("ends unbounded recursion with an error", function()
    local endless
    endless = op "declare::endless(Tensor x) -> Tensor" { forward = function(x) return endless(x) * 1 end }
    raises(function() endless(leaf(1)) end, "overflow")
    assert.is_true((leaf(1) * 2).requires_grad)
  end)

  it("suggests the nearest op", function()
    raises(function() return tycho.ops.tycho.sine end, "did you mean 'sin'")
    raises(function() library.explain "tycho::cosine" end, "there is no op")
  end)
end)
