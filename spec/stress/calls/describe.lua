-- The text of a call, for the replay of a round. It runs no op and no metamethod.
local class = require "tycho.class"
local core = require "tycho.core"
local operators = require "spec.stress.calls.operators"
local targets = require "spec.stress.calls.targets"
local values = require "spec.stress.calls.values"

local function show(value, depth)
  local kind = core.type(value)
  if kind == "Tensor" then
    local strides = value:is_contiguous() and "" or " by " .. tostring(value:stride())
    return ("%s%s%s%s"):format(value.dtype, value.shape, strides, value.requires_grad and " with grad" or "")
  end
  if kind == "string" then return ("%q"):format(value:sub(1, 80)) end
  if kind == "number" or kind == "boolean" or kind == "nil" or kind == "dtype" then return tostring(value) end
  if kind ~= "table" or getmetatable(value) then
    return targets.names[value] or operators.sources[value] or class.name(value) or kind
  end
  if depth > 2 then return "{...}" end
  local parts = {}
  for i, key in ipairs(values.sorted_keys(value)) do
    parts[i] = i > 8 and "..." or (key == i and "" or key .. " = ") .. show(value[key], depth + 1)
    if i > 8 then break end
  end
  return "{" .. table.concat(parts, ", ") .. "}"
end

---`settings` names those that it is made under, the innermost first.
return function(call, settings)
  local parts = {}
  for i = 1, call.args.n do parts[i] = show(call.args[i], 0) end
  return ("%s(%s)%s"):format(show(call.fn, 0), table.concat(parts, ", "),
    #settings > 0 and " under " .. table.concat(settings, " under ") or "")
end
