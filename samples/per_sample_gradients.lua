-- The gradient of each example's own loss, in one pass. Examples with wrong labels stand out by its norm.
package.path = (arg[0]:match "^.*/" or "") .. "?.lua;" .. package.path

local command = require "lib.command"
local tycho = require "tycho"
local func, nn, F = tycho.func, tycho.nn, tycho.nn.functional

local options = command.parse({
  name = "per_sample_gradients",
  usage = "usage: tycho per_sample_gradients.lua [--device cpu|cuda]",
  options = { device = command.kinds.device },
  defaults = { device = "cpu" },
}, { ... })

tycho.manual_seed(1)

-- Two clouds of points, in which three labels are wrong.
local labels = tycho.arange(64) % 2 + 1
local points = tycho.randn(64, 2) * 0.5 + (labels * 4 - 6):unsqueeze(2)
for _, wrong in ipairs { 7, 21, 40 } do labels[wrong] = 3 - labels[wrong] end
points, labels = points:to(options.device), labels:to(options.device)

local model = nn.Sequential(nn.Linear(2, 16), nn.Tanh(), nn.Linear(16, 2)):to(options.device)
local optimizer = tycho.optim.SGD(model:parameters(), { lr = 0.1 })
for _ = 1, 50 do
  optimizer:zero_grad()
  F.cross_entropy(model(points), labels):backward()
  optimizer:step()
end

-- The loss of one example, as a function of the parameters. Every example gets the same parameters.
local function loss(parameters, point, label)
  return F.cross_entropy(func.functional_call(model, parameters, point), label)
end
local gradients = func.vmap(func.grad(loss), { in_dims = { false, 1, 1 } })(model:state_dict(), points, labels)

local squares = 0
for _, gradient in pairs(gradients) do squares = squares + gradient:flatten(2):square():sum(2) end
local _, largest = squares:topk(3)
print("largest gradients: examples " .. table.concat(largest:sort():tolist(), ", "))

local whole = func.grad(loss)(model:state_dict(), points, labels)
local gap = (gradients["0.weight"]:mean(1) - whole["0.weight"]):abs():max()
print("their mean differs from the batch's by less than 1e-5: " .. tostring(gap < 1e-5))
