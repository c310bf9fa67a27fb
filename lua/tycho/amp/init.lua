-- tycho.amp
local namespace = require "tycho.namespace"

return namespace("tycho.amp", { autocast = require("tycho.amp.autocast").autocast }, {
  GradScaler = "tycho.amp.grad_scaler",
})
