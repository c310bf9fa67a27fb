-- Declares an elementwise op of two operands together with the overloads in which one of them is a number.
local builtin = require "tycho.ops.builtin"

local overloads = {}

---A copy of `definition` without the derivative for the parameter `number`.
---@param definition table
---@param number string
---@return table
local function without(definition, number)
  local copy = {}
  for key, value in pairs(definition) do copy[key] = value end
  if definition.backward then
    copy.backward = {}
    for input, formula in pairs(definition.backward) do
      if input ~= number then copy.backward[input] = formula end
    end
  end
  if number == "self" then copy.inplace = nil end
  return copy
end

---Declares NAME as `schema` has it, and NAME.Scalar, whose last tensor is a number instead.
---@param schema string
---@param number_type "Number"|"Scalar"
---@return fun(definition: table)
function overloads.number_last(schema, number_type)
  local name, before, last, after = schema:match "^([%w_]+)(%(.*)Tensor ([%w_]+)(.*)$"
  return function(definition)
    builtin.op(schema)(definition)
    builtin.op(("%s.Scalar%s%s %s%s"):format(name, before, number_type, last, after))(without(definition, last))
  end
end

---Declares those two and NAME.ScalarSelf, so that a number can stand on either side.
---@param schema string
---@return fun(definition: table)
function overloads.either_side(schema)
  return function(definition)
    overloads.number_last(schema, "Number")(definition)
    builtin.op((schema:gsub("%(Tensor self", ".ScalarSelf(Number self")))(without(definition, "self"))
  end
end

return overloads
