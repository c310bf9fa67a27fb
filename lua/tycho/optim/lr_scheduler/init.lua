-- tycho.optim.lr_scheduler
local namespace = require "tycho.namespace"

local members = {
  LRScheduler = require("tycho.optim.lr_scheduler.base").LRScheduler,
  ReduceLROnPlateau = require "tycho.optim.lr_scheduler.plateau",
}

for _, file in ipairs { "combined", "cycles", "formulas" } do
  for name, Class in pairs(require("tycho.optim.lr_scheduler." .. file)) do members[name] = Class end
end

return namespace("tycho.optim.lr_scheduler", members)
