-- Forward mode: how a whole trajectory depends on one parameter, in a single run.
local tycho = require "tycho"

local STEPS, DT = 100, 0.01

-- A mass on a spring, stepped in place. Returns its position at each step.
local function trajectory(stiffness)
  local state = tycho.tensor({ 1, 0 }, { dtype = tycho.float64 })
  local position, velocity = state[1], state[2]
  local path = state:new_zeros { STEPS }
  for step = 1, STEPS do
    velocity:sub_(DT * stiffness * position:clone())
    position:add_(DT * velocity)
    path[step] = position
  end
  return path
end

local stiffness = tycho.tensor(4.0, { dtype = tycho.float64 })
local path, sensitivity = tycho.func.jvp(trajectory, { stiffness }, { tycho.ones_like(stiffness) })
print(("last position %.4f"):format(path[-1]:item()))
print(("its derivative by the stiffness %.4f"):format(sensitivity[-1]:item()))

-- Forward over reverse gives a second derivative, or a Hessian-vector product.
local slope = tycho.func.grad(function(k) return trajectory(k)[-1] end)
local _, curvature = tycho.func.jvp(slope, { stiffness }, { tycho.ones_like(stiffness) })
print(("the same in reverse mode %.4f, and its own derivative %.4f"):format(slope(stiffness):item(), curvature:item()))
