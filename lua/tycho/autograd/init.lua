-- tycho.autograd
local core = require "tycho.core"
local modes = require "tycho.modes"
local namespace = require "tycho.namespace"
local passes = require "tycho.autograd.passes"

local autograd = { backward = passes.backward, grad = passes.grad }

---Makes a backward pass raise at the first gradient that holds a NaN, naming the op and the line that called it.
---The forward computation must run in the mode too, for the line to be known.
---@overload fun(): tycho.Guard
---@param ... any an optional boolean, then fn and its arguments
---@return any ...
function autograd.detect_anomaly(...) return modes.switch("detect_anomaly", core.ANOMALY, ...) end

return namespace("tycho.autograd", autograd, {
  Function = "tycho.autograd.function",
  forward_ad = "tycho.autograd.forward_ad",
  gradcheck = function() return require("tycho.autograd.gradcheck").gradcheck end,
  gradgradcheck = function() return require("tycho.autograd.gradcheck").gradgradcheck end,
})
