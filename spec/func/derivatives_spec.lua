-- Derivatives inside and outside vmap, and the Jacobians that are made of it.
local check = require "spec.support.check"
local mapping = require "spec.support.mapping"
local refuses = require "spec.support.refuses"
local tycho = require "tycho"
local func, vmap, autograd = tycho.func, tycho.vmap, tycho.autograd
local double, leaf, near, hidden = check.double, check.leaf, check.near, check.hidden

local function rows() return double { { 1, 2, 3 }, { 4, 5, 6 } } end

describe("a backward pass", function()
  it("inside vmap gives each example its gradient", function()
    local w = leaf { 1, 1, 1 }
    near({ { 3, 4, 5 }, { 6, 7, 8 } }, vmap(function(x) return autograd.grad((w * x + w * w):sum(), w)[1] end)(rows()))
    near({ { 2, 4, 6 }, { 8, 10, 12 } }, vmap(function(x)
      local own = x:detach():requires_grad_()
      own:dot(own):backward()
      return own.grad
    end)(rows()))
  end)

  it("inside vmap takes a gradient for each example through a graph from outside", function()
    local w = leaf { 1, 2, 3 }
    local y = w * w
    near({ { 2, 8, 18 }, { 8, 20, 36 } },
      vmap(function(v) return autograd.grad(y, w, { grad_outputs = v, retain_graph = true })[1] end)(rows()))
  end)

  it("inside vmap stops at the mapped arguments", function()
    refuses("cannot go on through a mapped argument", vmap(function(x)
      x:sum():backward()
      return x
    end), rows():requires_grad_())
  end)

  it("outside vmap sums over the examples, to any order", function()
    local function f(w, x)
      return vmap(function(row) return vmap(function(v) return (w:matmul(row * v)):sin() + w[1][1] end)(row) end)(x)
    end
    local inputs = { (rows() / 7):requires_grad_(), (rows() / 5):requires_grad_() }
    assert.is_true(autograd.gradcheck(f, inputs, { check_forward_ad = true }))
    assert.is_true(autograd.gradgradcheck(f, inputs))
  end)

  it("outside vmap makes no gradient of a shared weight for each example", function()
    local w, x = tycho.ones(64, 64, { requires_grad = true }), tycho.ones(256, 64)
    local total, most = vmap(function(row) return tycho.nn.functional.linear(row, w) end)(x):sum(), 0
    for _, event in ipairs(require "spec.support.events"(total.backward, total)) do
      most = math.max(most, event.args.bytes)
    end
    assert.is_true(most < 256 * 64 * 64)
    near(256, w.grad[1][1], 1e-6)
  end)

  it("outside vmap shows each example's gradient to a hook, and finds a NaN", function()
    local w = leaf(1)
    local y = vmap(function(x)
      local scaled = x * w
      scaled:register_hook(function(grad) return grad / x:sum() end)
      return scaled
    end)(rows())
    y:sum():backward()
    near(2, w.grad)
    refuses("holds NaN", autograd.detect_anomaly, function()
      vmap(function(x) return (x * w - 1):sqrt() * 0 end)(rows()):sum():backward()
    end)
  end)

  it("outside vmap reaches a value that was put where each example's mask is true", function()
    local value = leaf(0)
    vmap(function(x)
      local y = x:clone()
      y[x:gt(2.5)] = value
      return y * x
    end)(rows()):sum():backward()
    near(18, value.grad)
  end)

  it("computes a checkpoint again, with the same dropout", function()
    local x = tycho.ones(2, 32, { requires_grad = true })
    local y = vmap(function(row) return tycho.utils.checkpoint.checkpoint(tycho.nn.functional.dropout, row) end,
      { randomness = "different" })(x)
    y:sum():backward()
    assert.same(y:tolist(), x.grad:tolist())
  end)

  it("computes a checkpoint again under its own vmap, after that has returned", function()
    local Scale = autograd.Function {
      forward = function(ctx, x)
        ctx.factor = x[1]:item() + 1
        return x * ctx.factor
      end,
      backward = function(ctx, grad) return grad * ctx.factor end,
    }
    local function noisy(row) return tycho.nn.functional.dropout(Scale.apply(row)) * tycho.rand(32) end
    for _, randomness in ipairs { "same", "different" } do
      local x = tycho.ones(2, 32, { requires_grad = true })
      local y = vmap(function(row) return tycho.utils.checkpoint.checkpoint(noisy, row) end,
        { randomness = randomness })(x)
      y:sum():backward()
      assert.same(y:tolist(), x.grad:tolist())
    end
  end)

  it("outside vmap keeps a shared weight's gradient in 16 bits, where one example's part would underflow", function()
    local x = tycho.full({ 1024, 1, 1 }, 2 ^ -13):half()
    for _, product in ipairs { tycho.matmul, tycho.nn.functional.conv1d } do
      local w = tycho.ones(1, 1, 1):half():requires_grad_()
      local y = vmap(product, { in_dims = { 1, false } })(x, w)
      y:backward(tycho.full_like(y, 2 ^ -14))
      assert.equal(2 ^ -17, w.grad:item())
    end
  end)
end)

describe("a script's", function()
  local op = tycho.library.op

  -- Each is x * w * w, with other parts out of sight of vmap.
  local FORMS = {
    Function = autograd.Function {
      forward = function(ctx, x, w)
        ctx:save_for_backward(x, w)
        return tycho.zeros(x.shape, { dtype = x.dtype }):add_(x * w * w)
      end,
      backward = function(ctx, grad)
        local x, w = table.unpack(ctx.saved_tensors)
        return grad * w * w, 2 * grad * x * w
      end,
    }.apply,
    ["Function that reads values"] = autograd.Function {
      forward = function(ctx, x, w)
        ctx.x, ctx.w = x:tolist(), w:item()
        return double(ctx.x) * ctx.w ^ 2
      end,
      backward = function(ctx, grad) return hidden(grad) * ctx.w ^ 2, 2 * ctx.w * hidden(grad):dot(double(ctx.x)) end,
    }.apply,
    ["Function that picks by a mask"] = autograd.Function {
      forward = function(ctx, x, w)
        ctx:save_for_backward(x, w)
        local y, large = x * w * w, x:gt(2)
        y[large] = x[large] * w * w
        return y
      end,
      backward = function(ctx, grad)
        local x, w = table.unpack(ctx.saved_tensors)
        return grad * w * w, 2 * grad * x * w
      end,
    }.apply,
    ["op that reads values"] = op "mapped::opaque(Tensor x, Tensor w) -> Tensor" {
      cpu = function(x, w) return hidden(x) * w:item() ^ 2 end,
      backward = {
        x = function(grad, w) return hidden(grad) * w:item() ^ 2 end,
        w = function(grad, x, w) return 2 * hidden(grad) * hidden(x) * w end,
      },
    },
    ["composite that branches"] = op "mapped::branching(Tensor x, Tensor w) -> Tensor" {
      composite = function(x, w) return x:sum() > 10 and x * w * w or w * w * x end,
    },
  }

  for name, f in pairs(FORMS) do
    it(name .. " works as written", function()
      local w, shared = double(3), { in_dims = { 1, false } }
      local function total(x, v) return f(x, v):sum() end
      near({ { 9, 18, 27 }, { 36, 45, 54 } }, vmap(f, shared)(rows(), w))
      near({ { { 9, 18, 27 } }, { { 36, 45, 54 } } }, vmap(vmap(f, shared), shared)(rows():unsqueeze(2), w))
      near({ 36, 90 }, vmap(func.grad(total, { argnums = 2 }), shared)(rows(), w))
      near(126, func.grad(function(v) return vmap(total, shared)(rows(), v):sum() end)(w))
      near({ 6, 12, 18 }, func.jacrev(f, { argnums = 2 })(rows()[1], w))
      near({ { 6, 12, 18 }, { 24, 30, 36 } }, vmap(func.jacrev(f, { argnums = 2 }), shared)(rows(), w))
    end)
  end

  it("backward gives forward mode its tangents, unless it reads values", function()
    local function second(f)
      return vmap(func.hessian(function(w, x) return f(x, w):sum() end))(double { 3, 3 }, rows())
    end
    near({ 12, 30 }, second(FORMS.Function))
    near({ 12, 30 }, second(FORMS["composite that branches"]))
    assert.has_error(function() second(FORMS["op that reads values"]) end)
    local slope = func.grad(function(w, x) return FORMS["op that reads values"](x, w):sum() end)
    local function slopes(w) return vmap(slope, { in_dims = { false, 1 } })(w, rows()) end
    near({ 36, 90 }, slopes(double(3)))
    refuses("gives no further derivative", func.grad(function(w) return slopes(w):sum() end), double(3))
  end)

  it("op is looped, in place too, and the profile says so", function()
    local twice_ = op "mapped::twice_(Tensor(a!) x) -> ()" { cpu = function(x) x:copy_(hidden(x) * 2) end }
    local x = rows()
    assert.same({ "mapped::twice_" }, mapping.looped(vmap(function(row) return twice_(row) end), x))
    near({ { 2, 4, 6 }, { 8, 10, 12 } }, x)
    local into_ = op "mapped::into_(Tensor(a!) y, Tensor x) -> ()" { cpu = function(y, v) y:resize_(#v):copy_(v) end }
    refuses("cannot be resized", vmap(function(row) return into_(row:new_empty(0), row) end), x)
  end)

  it("Function may compute one of its results from shared arguments alone", function()
    local Pair = autograd.Function {
      forward = function(ctx, x, ws)
        ctx:save_for_backward(x, ws[1])
        return x * ws[1], ws[1] * 2
      end,
      backward = function(ctx, first, second)
        return first * ctx.saved_tensors[2], { first * ctx.saved_tensors[1] + second * 2 }
      end,
    }
    local function f(w, x) return tycho.dot(Pair.apply(x, { w })) end -- 2 x w w
    local w, options = double { 1, 2, 3 }, { in_dims = { false, 1 } }
    near({ 20, 56, 108 }, func.grad(function(v) return vmap(f, options)(v, rows()):sum() end)(w))
    near({ { 4, 16, 36 }, { 16, 40, 72 } }, vmap(func.grad(f), options)(w, rows()))
  end)

  it("Function with one result for all the examples has no gradient from outside", function()
    local Skip = autograd.Function {
      forward = function() return double(0) end,
      backward = function(_, grad) return grad end,
    }
    near({ 1, 1 }, vmap(func.grad(Skip.apply))(double { 1, 2 }))
    local function total(x) return vmap(Skip.apply)(x):sum() end
    refuses("the same for all the examples", func.grad(total), double { 1, 2 })
  end)
end)

describe("a trace of vmap", function()
  it("keeps what detach and no_grad cut off", function()
    local function f(x) return x * x:detach()[1] + tycho.no_grad(x.flatten, x:view(1, 3))[2] + x.data[3] end
    local graph = func.trace(vmap(f), rows():requires_grad_())
    near({ { 1, 1, 1 }, { 4, 4, 4 } }, func.grad(function(x) return graph(x):sum() end)(rows()))
  end)

  it("does not skip the backward of a Function", function()
    local Flip = autograd.Function {
      forward = function(_, x) return x:clone() end,
      backward = function(_, grad) return -grad end,
    }
    local graph = func.trace(vmap(Flip.apply), rows():requires_grad_())
    assert.has_error(function() func.grad(function(x) return graph(x):sum() end)(rows()) end)
  end)
end)

describe("a Jacobian", function()
  local function f(p, scale) return { y = p.a * p.b[1] * scale, z = p.b:sum() }, "aside" end
  local p = { a = double { 1, 2 }, b = double { 3, 4, 5 } }

  for _, name in ipairs { "jacrev", "jacfwd" } do
    local jacobian = func[name]

    it("by " .. name .. " is nested as the output, then as the inputs", function()
      for _, chunk_size in ipairs { 1, 2, 100 } do
        local found, aux = jacobian(f, { argnums = { 1, 2 }, has_aux = true, chunk_size = chunk_size })(p, double(2))
        near({ { 6, 0 }, { 0, 6 } }, found.y[1].a)
        near({ { 2, 0, 0 }, { 4, 0, 0 } }, found.y[1].b)
        near({ 3, 6 }, found.y[2])
        near({ 0, 0 }, found.z[1].a)
        assert.equal("aside", aux)
      end
    end)

    it("by " .. name .. " takes empty tensors and a function that fills a tensor", function()
      assert.is_true(jacobian(tycho.sin)(tycho.zeros(0, 2)).shape == { 0, 2, 0, 2 })
      local found, aux = jacobian(function(x)
        local y = tycho.zeros(2, { dtype = x.dtype })
        y[1], y[2] = x[1] * x[2], x[2]
        return y, { y }
      end, { has_aux = true })(double { 2, 3 })
      near({ { 3, 2 }, { 0, 1 } }, found)
      near({ 6, 3 }, aux[1])
      assert.is_false(found.requires_grad)
    end)

    it("by " .. name .. " is differentiated in turn", function()
      local x = leaf { 1, 2 }
      jacobian(function(v) return v ^ 3 end)(x):sum():backward()
      near({ 6, 12 }, x.grad)
    end)

    it("by " .. name .. " names itself in an error", function()
      refuses(name .. ": 'argnums' holds 2", jacobian(tycho.sin, { argnums = 2 }), double(1))
      refuses(name .. ": expected", jacobian(tycho.clone), tycho.tensor(1))
    end)
  end

  it("in chunks is refused if the function moves the point", function()
    local function doubled(x) return x:mul_(2):square() end
    near({ { 8, 0 }, { 0, 8 } }, func.jacfwd(doubled)(double { 1, 1 }))
    refuses("wrote to an argument", func.jacfwd(doubled, { chunk_size = 1 }), double { 1, 1 })
  end)

  it("of a gradient is the Hessian", function()
    local function g(x, y) return (x * x * y):sum(), y end
    local found, aux = func.hessian(g, { argnums = { 1, 2 }, has_aux = true })(double { 1, 2 }, double(3))
    near({ { 6, 0 }, { 0, 6 } }, found[1][1])
    near({ 2, 4 }, found[1][2])
    near({ 2, 4 }, found[2][1])
    near(0, found[2][2])
    near(3, aux)
  end)
end)
