-- One worker of host.c. All declare an op of the same name, each with formulas of its own, and train with it.
local tycho = require "tycho"

local k = ...

local scale = tycho.library.op "host::scale(Tensor x, Tensor w) -> Tensor" {
  forward = function(x, w) return k * x * w end,
  backward = {
    x = function(grad, w) return k * grad * w end,
    w = function(grad, x) return k * grad * x end,
  },
}

tycho.manual_seed(k)
local x = tycho.randn(1 << 17, { dtype = tycho.float64 }) -- large enough for the thread pool, which all states share
local w = tycho.zeros({}, { dtype = tycho.float64, requires_grad = true })
local optimizer = tycho.optim.SGD({ w }, { lr = 0.25 / k ^ 2 })

for _ = 1, 30 do
  optimizer:zero_grad()
  local residual = scale(x, w) - 24 * x
  residual:square():mean():backward()
  local expected = (2 * k * x * residual:detach()):mean()
  assert(w.grad:allclose(expected), "a wrong gradient")
  optimizer:step()
end

return ("%d * %.2f = %.2f"):format(k, w:item(), k * w:item())
