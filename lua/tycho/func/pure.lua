-- The pure form of an op that mutates or returns a view, declared when it is first needed. Below autograd it is one op
-- that works on copies. Above, it is the same calls in the open, so it has the derivatives of the original.
local calls = require "tycho.func.calls"
local core = require "tycho.core"
local ops = require("tycho.ops.builtin").ops
local tree = require "tycho.func.tree"

local PLACE = "functionalize"
local MAX_STEM = 40

local pure = {
  ---The op that each pure form stands for, by the form's name.
  ---@type table<string, string>
  origins = {},
}

---@type table<tycho.OpFacts, tycho.Op>
local forms = {}

---A name that no op has yet.
---@param facts tycho.OpFacts
---@return string
local function name_for(facts)
  local stem = facts.name:gsub("^tycho::", ""):gsub("_?[:.]+", "_"):gsub("_$", ""):sub(1, MAX_STEM)
  local name = "pure::" .. stem .. (facts.mutates and "_on_copies" or "_copy")
  local free, count = name, 1
  while core.find_op(free) do free, count = name .. count + 1, count + 1 end
  return free
end

---@param op tycho.Op
---@param facts tycho.OpFacts
---@return string
local function schema_for(op, facts)
  local unmarked = op.schema:gsub("Tensor%s*%([%a!%s]*%)", "Tensor")
  local parameters, results = unmarked:match "^[^(]*(%(.*%))%s*%->%s*%(?([^)]*)"
  local kept, position = {}, 0
  for result in results:gmatch "[^,%s][^,]*" do
    position = position + 1
    kept[#kept + 1] = not facts.results[position].mutated and result or nil
  end
  kept[#kept + 1] = facts.mutates and "Tensor[]" or nil
  return ("%s%s -> (%s)"):format(name_for(facts), parameters, table.concat(kept, ", "))
end

local function copy_of(x) return ops.clone(x) end

---@param op tycho.Op
---@param facts tycho.OpFacts
---@return function
local function kernel_for(op, facts)
  return function(...)
    local args, copies, written = { ... }, {}, {}
    for position, parameter in ipairs(facts.parameters) do
      if args[position] == nil and parameter.has_other_default then args[position] = false end
      if parameter.mutated then
        args[position] = tree.map(args[position], function(x)
          local identity = core.identify(x)
          copies[identity] = copies[identity] or ops.clone(x)
          written[#written + 1] = copies[identity]
          return copies[identity]
        end)
      end
    end
    local results, kept, count = { core.redispatch(op, nil, table.unpack(args, 1, #facts.parameters)) }, {}, 0
    for position, result in ipairs(facts.results) do
      if not result.mutated then
        count = count + 1
        kept[count] = result.aliased and tree.map(results[position], copy_of) or results[position]
      end
    end
    kept[count + 1] = written
    return table.unpack(kept, 1, facts.mutates and count + 1 or count)
  end
end

---The op with the parameters of `op` that leaves its arguments alone. It returns copies for views, no result that is a
---mutated argument and, if `op` mutates, a last sequence with the new value of each tensor that `op` writes to.
---@param op tycho.Op
---@return tycho.Op
function pure.form(op)
  local facts = calls.facts(op)
  if not forms[facts] then
    local form, kernel = core.define(schema_for(op, facts), PLACE, false), kernel_for(op, facts)
    core.register(form, "CompositeExplicitAutograd", kernel, PLACE)
    core.register(form, "Autograd", kernel, PLACE)
    forms[facts], pure.origins[form.name] = form, facts.name
  end
  return forms[facts]
end

return pure
