-- Where a derivative could go wrong unseen, it is right or it is an error.
local check = require "spec.support.check"
local refuses = require "spec.support.refuses"
local tycho = require "tycho"

local autograd, forward_ad, func, op = tycho.autograd, tycho.autograd.forward_ad, tycho.func, tycho.library.op
local double, leaf, near = check.double, check.leaf, check.near

describe("a tensor with a history", function()
  it("keeps its shape, dtype and flag", function()
    local x = leaf { 1, 2 }
    local y = x * 2
    refuses("cannot be resized", y.resize_, y, 3)
    refuses("only a leaf can stop requiring grad", y.requires_grad_, y, false)
    refuses("only floating-point tensors can require grad", function() tycho.arange(2).requires_grad = true end)
    refuses("expected a gradient like the tensor, float64 {2}, got float32 {2}", function() x.grad = tycho.ones(2) end)
    refuses("cannot take int64 data", function() x.data = tycho.arange(2) end)
    refuses("can only take data like its own", function() y.data = double { 1 } end)
    refuses("cannot change its shape under no_grad", tycho.no_grad, y.unsqueeze_, y, 1)
    refuses("expected a gradient of the shape {2} for output 1, got {1}", y.backward, y, double { 1 })
    y:sum():backward()
    near({ 2, 2 }, x.grad)
  end)

  it("adds to a grad that has a graph without changing that", function()
    local x = leaf { 3 }
    x:pow(2):sum():backward { create_graph = true }
    local first = x.grad
    x:pow(3):sum():backward { create_graph = true }
    near({ 6 }, first)
    near({ 6 + 27 }, x.grad)
    near({ 2 + 18 }, autograd.grad(x.grad:sum(), x)[1])
    x.grad = nil
  end)

  it("refuses a write through a view by a call with several results", function()
    local Both = autograd.Function {
      forward = function(ctx, x)
        ctx:mark_dirty(x)
        return x:mul_(2), x * 3
      end,
      backward = function(_, first, second) return 2 * first + 6 * second end,
    }
    local base = leaf { 1, 2 } * 1
    Both.apply(base[1])
    refuses("a write through a view has no derivative", function() base:sum():backward() end)
  end)
end)

describe("a call that fails after it has written in place", function()
  local SPOILT = "failed after it had written in place"
  local add_and_fail_ = op "safeguards::add_and_fail_(Tensor(a!) y, Tensor x) -> ()" {
    forward = function(y, x)
      y:add_(x)
      error "failed"
    end,
    backward = { y = function(grad) return grad end, x = function(grad) return grad end },
  }
  local AddAndFail = autograd.Function {
    forward = function(ctx, y, x, calls)
      ctx:mark_dirty(y)
      if calls then calls:add_(1) end
      y:add_(x)
      error "failed"
    end,
    backward = function() end,
  }

  for name, write in pairs { op = add_and_fail_, Function = AddAndFail.apply } do
    it("leaves no gradient through the tensor, its base or their views: " .. name, function()
      local x = leaf { 1, 2 }
      for _, base in ipairs { leaf { 0, 0, 0 } * 1, double { 0, 0, 0 } } do
        local part, earlier = base:narrow(1, 1, 2), base:narrow(1, 2, 2)
        check.raises(function() write(part, x) end, "failed")
        near({ 1, 2, 0 }, base)
        for _, y in ipairs { base, part, earlier } do
          check.raises(function() autograd.grad(y:sum() + x:sum(), x) end, SPOILT)
        end
        near({ 1, 2 }, autograd.grad((base:detach():narrow(1, 1, 2) * x):sum(), x)[1])
      end
    end)

    it("leaves them no tangent: " .. name, function()
      forward_ad.dual_level(function()
        local x = forward_ad.make_dual(double { 1, 2 }, double { 3, 4 })
        for _, base in ipairs { tycho.cat { x, x }, double { 0, 0, 0, 0 } } do
          local earlier = base:narrow(1, 2, 2)
          check.raises(function() write(base:narrow(1, 1, 2), x) end, "failed")
          check.raises(function() forward_ad.unpack_dual(base) end, SPOILT)
          assert.is_nil((select(2, forward_ad.unpack_dual(base:detach_()))))
          check.raises(function() return earlier * 2 end, SPOILT)
        end
      end)
    end)
  end

  it("spares a Function's other buffers, and a call that was refused before it wrote", function()
    local x, calls = leaf { 1, 2 }, double { 0 }
    check.raises(function() AddAndFail.apply(x * 1, x, calls) end, "failed")
    assert.is_false(calls.requires_grad)
    local y = x * 3
    check.raises(function() y:add_(leaf { 1, 2, 3 }) end, "add_")
    near({ 3, 3 }, autograd.grad(y:sum(), x)[1])
  end)
end)

describe("a Function", function()
  local function applying(forward) return autograd.Function { forward = forward }.apply end

  it("refuses a tensor that no derivative could reach, and takes a constant there", function()
    local scaled = applying(function(_, x, settings) return x * settings.by end)
    refuses("argument 2 holds a tensor that requires grad", scaled, leaf { 1 }, { by = leaf { 2 } })
    refuses("or has a tangent", func.jvp, function(x) return scaled(x, { by = x }) end, { double(1) }, { double(1) })
    near({ 2 }, scaled(leaf { 1 }, { by = double { 2 } }))
  end)

  it("tells its forward which tensors of a list need a gradient", function()
    applying(function(ctx)
      assert.same({ { false, true }, false }, ctx.needs_input_grad)
      assert.equal(ctx.needs_input_grad, ctx.needs_input_grad)
    end)({ double(1), leaf(2) }, 3)
  end)

  it("refuses a misuse of its ctx", function()
    local kept
    refuses("other values go in fields of the ctx", applying(function(ctx) ctx:save_for_backward(1) end), leaf(1))
    refuses("a method is called with ':'", applying(function(ctx, x) ctx.save_for_backward(x) end), leaf(1))
    refuses("must be an argument of forward", applying(function(ctx, x) ctx:mark_dirty(x * 1) end), leaf(1))
    applying(function(ctx) kept = ctx end)(leaf(1))
    refuses("only in forward or setup_context", kept.save_for_backward, kept)
  end)

  it("has a first tangent, and no second, through a tensor that only its jvp sees", function()
    local square = autograd.Function {
      forward = function(ctx, x)
        ctx:save_for_forward(2 * x)
        return x * x
      end,
      jvp = function(ctx, tangent) return ctx.saved_tensors[1] * tangent end,
    }.apply
    local function slope(x) return (select(2, func.jvp(square, { x }, { double(1) }))) end
    near(6, slope(double(3)))
    refuses("neither took nor returned", func.jvp, slope, { double(3) }, { double(1) })
  end)
end)

describe("forward mode", function()
  it("refuses a dual that would be wrong", function()
    local _ <close> = forward_ad.dual_level()
    local one = double { 1 }
    refuses("expected a tangent of the primal's shape {1}, got {}", forward_ad.make_dual, one, double(1))
    refuses("in inference mode", tycho.inference_mode, forward_ad.make_dual, one, one)
    refuses("has a tangent at this level already", forward_ad.make_dual, forward_ad.make_dual(one, one), one)
    refuses("cannot hold a tangent", forward_ad.make_dual, one:expand(2), double { 1, 2 })
    local part = forward_ad.make_dual(double { 1, 2 }[{ { 1, 1 } }], one)
    refuses("outside the dual tensor", function() return part:as_strided({ 2 }, { 1 }) * 2 end)
  end)

  it("hands an op's jvp what it names, and checks what it gives", function()
    local function total(jvp)
      local made = op "safeguards::total(Tensor x) -> Tensor" { forward = tycho.sum, jvp = jvp }
      return (select(2, func.jvp(made, { double { 1, 2 } }, { double { 3, 4 } })))
    end
    near(7, total(function(x_tangent, x_shape) return x_tangent:mean() * x_shape[1] end))
    refuses("expected a tangent of the result's shape", total, function() return double { 1, 2, 3 } end)
    refuses("did you mean 'x_tangent'?", total, function(x_tangnet) return x_tangnet end)
  end)
end)
