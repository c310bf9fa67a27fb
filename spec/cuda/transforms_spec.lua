local support = require "spec.cuda.support"
local tycho = require "tycho"
local func, F = tycho.func, tycho.nn.functional
local agree = support.agree

before_each(function() tycho.manual_seed(7) end)

describe("on a GPU, vmap", function()
  it("gives each example its gradient", function()
    local function loss(w, x, label) return F.cross_entropy((w * x:mean(1)):sum(2), label) + x[1][label] end
    agree(func.vmap(func.grad(loss), { in_dims = { false, 1, 1 } }), tycho.randn(3, 5), tycho.randn(4, 2, 5),
      tycho.randint(1, 4, { 4 }))
  end)

  it("gives a Hessian", function()
    agree(func.hessian(function(x) return x:outer(x):tanh():sum() end), tycho.randn(3))
  end)

  it("lets a looped step read its example", function()
    local Scale = tycho.autograd.Function {
      forward = function(ctx, x)
        ctx:save_for_backward(x)
        return x * x
      end,
      backward = function(ctx, grad) return grad * 2 * ctx.saved_tensors[1]:item() end,
    }
    agree(func.vmap(func.grad(Scale.apply)), tycho.randn(3))
  end)
end)
