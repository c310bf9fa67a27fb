-- tycho.func: transforms of functions. They nest in any order.
local grad = require "tycho.func.grad"
local namespace = require "tycho.namespace"

---Loads a function of a module that has several.
---@param module string
---@param name string
---@return fun(): function
local function from(module, name)
  return function() return require("tycho.func." .. module)[name] end
end

return namespace("tycho.func", { grad = grad.grad, grad_and_value = grad.grad_and_value, vjp = grad.vjp }, {
  functional_call = from("modules", "functional_call"),
  functionalize = "tycho.func.functionalize",
  hessian = from("jacobian", "hessian"),
  jacfwd = from("jacobian", "jacfwd"),
  jacrev = from("jacobian", "jacrev"),
  jvp = from("jvp", "jvp"),
  stack_module_state = from("modules", "stack_module_state"),
  trace = "tycho.func.trace",
  vmap = "tycho.func.vmap",
})
