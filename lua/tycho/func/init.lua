-- tycho.func: transforms of functions. They nest in any order.
local grad = require "tycho.func.grad"
local namespace = require "tycho.namespace"

return namespace("tycho.func", { grad = grad.grad, grad_and_value = grad.grad_and_value, vjp = grad.vjp }, {
  functionalize = "tycho.func.functionalize",
  jvp = "tycho.func.jvp",
  trace = "tycho.func.trace",
})
