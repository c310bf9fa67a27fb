-- A new activation, written as ordinary ops and made fast by fuse: no kernel, no derivative, no compiler.
package.path = (arg[0]:match "^.*/" or "") .. "?.lua;" .. package.path

local command = require "lib.command"
local tycho = require "tycho"

local options = command.parse({
  name = "fused_activation",
  usage = "usage: tycho fused_activation.lua [--size ROWS] [--device cpu|cuda]",
  options = { size = command.kinds.count, device = command.kinds.device },
  defaults = { size = 1024, device = "cpu" },
}, { ... })
local size, place = options.size, { device = options.device }

-- A ReLU whose corner is rounded over a width that each feature learns, with a little leak.
local function soft_corner(x, width)
  local rounded = (x + (x * x + width * width):sqrt()) * 0.5
  return rounded * 0.99 + x * 0.01
end

local x = tycho.randn(size, size, place):requires_grad_()
local width = tycho.full({ size }, 0.5, place):requires_grad_()

---The best time of a forward and a backward pass, and the gradients.
local function measure(activation)
  local best, gradients = math.huge, {}
  for _ = 1, 5 do
    local start = tycho.clock()
    local y = activation(x, width)
    gradients = tycho.autograd.grad(y, { x, width }, { grad_outputs = { y:detach() } })
    tycho.cuda.synchronize()
    best = math.min(best, tycho.clock() - start)
  end
  return best, gradients
end

local eager_time, expected = measure(soft_corner)
local fused_time, gradients = measure(tycho.fuse(soft_corner))
print(("eager %.2f ms, fused %.2f ms"):format(eager_time * 1e3, fused_time * 1e3))
print("the same gradients:", gradients[1]:allclose(expected[1]) and gradients[2]:allclose(expected[2]))
