-- An op with its own derivative formulas: a softplus whose sharpness is learned.
local tycho = require "tycho"

local softplus = tycho.library.op "demo::softplus(Tensor x, Tensor beta) -> Tensor" {
  forward = function(x, beta) return tycho.nn.functional.softplus(x * beta) / beta end,
  -- The names of a formula's parameters say what is saved for it. A formula that no gradient needs never runs.
  backward = {
    x = function(grad, x, beta) return grad * (x * beta):sigmoid() end,
    beta = function(grad, x, beta, result) return grad * (x * (x * beta):sigmoid() - result) / beta end,
  },
}

tycho.manual_seed(1)
local x = tycho.randn(8, { dtype = tycho.float64, requires_grad = true })
local beta = tycho.tensor(1.0, { dtype = tycho.float64, requires_grad = true })

-- Raises unless the formulas agree with finite differences: in reverse mode, forward mode and the second order.
tycho.library.opcheck(softplus, { x, beta })
print("opcheck passed")

local target = softplus(x:detach(), tycho.tensor(3.0))
local optimizer = tycho.optim.Adam({ beta }, { lr = 0.1 })
for _ = 1, 500 do
  optimizer:zero_grad()
  tycho.nn.functional.mse_loss(softplus(x:detach(), beta), target):backward()
  optimizer:step()
end
print(("learned beta %.2f"):format(beta:item()))
