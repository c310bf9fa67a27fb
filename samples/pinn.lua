-- A physics-informed network. It learns the temperature u(x, t) of a rod from the heat equation u_t = k u_xx alone, for
-- x and t from 0 to 1, with u = sin(pi x) at the start and u = 0 at both ends. The exact solution only grades it.
package.path = (arg[0]:match "^.*/" or "") .. "?.lua;" .. package.path

local command = require "lib.command"
local tycho = require "tycho"
local nn, kinds = tycho.nn, command.kinds

local DIFFUSIVITY, POINTS, LEARNING_RATE = 0.1, 128, 0.02

local options = command.parse({
  name = "pinn",
  usage = [[
usage: tycho pinn.lua [options]

  --steps N       of the optimiser (1000)
  --seed N        for the weights and the points (1)
  --device NAME   cpu (the default) or cuda
  --help          this text]],
  options = { steps = kinds.count, seed = kinds.integer, device = kinds.device },
  defaults = { steps = 1000, seed = 1, device = "cpu" },
}, { ... })

tycho.manual_seed(options.seed)
local place = { device = options.device }
local network = nn.Sequential(nn.Linear(2, 24), nn.Tanh(), nn.Linear(24, 24), nn.Tanh(), nn.Linear(24, 1))
network:to(options.device)

-- The network's term is 0 at the start and at the ends, so those conditions hold whatever it learns.
local function temperature(x, t)
  return (math.pi * x):sin() + t * x * (1 - x) * network(tycho.stack({ x, t }, 2) * 2 - 1):squeeze(2)
end

-- Each point's value depends on that point alone, so the gradient of the sum holds the derivative at each.
local function derivatives(y, ...)
  return table.unpack(tycho.autograd.grad(y:sum(), { ... }, { create_graph = true }))
end

local optimizer = tycho.optim.Adam(network:parameters())
for step = 1, options.steps do
  optimizer.param_groups[1].lr = LEARNING_RATE * (1 - (step - 1) / options.steps)
  local x, t = tycho.rand({ POINTS }, place):requires_grad_(), tycho.rand({ POINTS }, place):requires_grad_()
  local u_x, u_t = derivatives(temperature(x, t), x, t)
  local loss = (u_t - DIFFUSIVITY * derivatives(u_x, x)):square():mean()
  optimizer:zero_grad()
  loss:backward()
  optimizer:step()
  if step % 200 == 0 then print(("step %d: mean squared residual %.2e"):format(step, loss:item())) end
end

local line = tycho.linspace(0, 1, 51, place)
local x, t = line:tile(#line), line:unsqueeze(2):tile(1, #line):flatten()
local exact = (math.pi * x):sin() * (-DIFFUSIVITY * math.pi ^ 2 * t):exp()
print(("largest error against the exact solution %.5f"):format((temperature(x, t) - exact):abs():max():item()))
