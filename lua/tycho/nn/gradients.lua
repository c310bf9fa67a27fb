-- `zero_grad`, for modules and optimisers.
local signature = require "tycho.signature"

local gradients = {}

local read = signature("zero_grad", "self: any, set_to_none?: boolean")

---Reads the arguments of `zero_grad`.
---@param ... any self, set_to_none
---@return boolean set_to_none
function gradients.read_zero_grad(...) return select("#", ...) == 1 or select(2, read(...)) ~= false end

---Drops the gradients, or else fills them with zeros and cuts off their history.
---@param parameters tycho.Tensor[]
---@param set_to_none boolean
function gradients.clear(parameters, set_to_none)
  for i = 1, #parameters do
    local parameter = parameters[i]
    local grad = not set_to_none and parameter.grad
    parameter.grad = grad and (grad.requires_grad and grad:detach() or grad):zero_() or nil
  end
end

return gradients
