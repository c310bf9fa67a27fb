-- A Function whose backward skips the products that a pass does not need.
local tycho = require "tycho"

local products = 0

local function product(a, b)
  products = products + 1
  return a:matmul(b)
end

local Linear = tycho.autograd.Function {
  name = "Linear",
  forward = function(ctx, x, weight)
    ctx:save_for_backward(x, weight)
    return x:matmul(weight.T)
  end,
  backward = function(ctx, grad)
    local x, weight = table.unpack(ctx.saved_tensors)
    local needs = ctx.needs_input_grad
    return needs[1] and product(grad, weight), needs[2] and product(grad.T, x)
  end,
}

local x = tycho.randn(4, 3, { dtype = tycho.float64, requires_grad = true })
local weight = tycho.randn(2, 3, { dtype = tycho.float64, requires_grad = true })

-- Both require grad, but needs_input_grad says what each pass asks for.
for _, inputs in ipairs { { x, weight }, { weight } } do
  products = 0
  tycho.autograd.grad(Linear.apply(x, weight):sum(), inputs)
  print(("gradients %d, products %d"):format(#inputs, products))
end

print("gradcheck", tycho.autograd.gradcheck(Linear.apply, { x, weight }, { check_forward_ad = true }))
