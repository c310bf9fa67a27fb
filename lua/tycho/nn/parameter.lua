-- A parameter is an ordinary tensor, marked as something for modules to hand to optimisers.
local create = require "tycho.tensor.create"
local ops = require("tycho.ops").ops
local signature = require "tycho.signature"

local parameter = {
  ---Counts the times that a module gave a parameter another device or dtype, so that optimisers notice.
  conversions = 0,
}

---@type table<any, boolean>
parameter.marked = setmetatable({}, { __mode = "k" })

local read = signature("Parameter", "data?: Tensor, requires_grad?: boolean")

---A new leaf on the memory of `data`, which requires grad unless told otherwise.
---@param ... any data, requires_grad
---@return tycho.Tensor
function parameter.new(...)
  local data, requires_grad = read(...)
  local tensor = create.leaf("Parameter", (data or ops.empty(0)):detach(), requires_grad ~= false)
  parameter.marked[tensor] = true
  return tensor
end

return parameter
