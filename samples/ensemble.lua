-- Trains eight small networks at once, as one batch of models. Where they disagree, there was no data.
package.path = (arg[0]:match "^.*/" or "") .. "?.lua;" .. package.path

local command = require "lib.command"
local tycho = require "tycho"
local func, nn, F = tycho.func, tycho.nn, tycho.nn.functional

local options = command.parse({
  name = "ensemble",
  usage = "usage: tycho ensemble.lua [--device cpu|cuda]",
  options = { device = command.kinds.device },
  defaults = { device = "cpu" },
}, { ... })
local place = { device = options.device }

tycho.manual_seed(1)

local models = {}
for i = 1, 8 do models[i] = nn.Sequential(nn.Linear(1, 32), nn.Tanh(), nn.Linear(32, 1)):to(place) end

-- Each parameter gets a first dim of models. Any one of the modules supplies the forward.
local parameters = func.stack_module_state(models)
local function predict(own, x) return func.functional_call(models[1], own, x) end
local function loss(own, x, y) return F.mse_loss(predict(own, x), y) end

local stacks = {}
for name in models[1]:named_parameters() do table.insert(stacks, parameters[name]) end
local optimizer = tycho.optim.Adam(stacks, { lr = 0.02 })
for _ = 1, 300 do
  local x = tycho.rand(#models, 32, 1, place) * 6 - 3 -- a batch for each model
  optimizer:zero_grad()
  func.vmap(loss)(parameters, x, x:sin()):sum():backward()
  optimizer:step()
end

for _, x in ipairs { 1, 2.5, 8 } do
  local guesses = func.vmap(predict, { in_dims = { 1, false } })(parameters, tycho.tensor({ x + 0.0 }, place))
  print(("x = %.1f: %.2f +- %.2f, and the sine is %.2f"):format(x, guesses:mean():item(), guesses:std():item(),
    math.sin(x)))
end
