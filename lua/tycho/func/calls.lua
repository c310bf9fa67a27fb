-- Calls of ops, as the handlers of functionalize and trace get them.
local core = require "tycho.core"

local calls = {}

---What a schema says.
---@class tycho.OpFacts
---@field name string
---@field word string the name in messages
---@field parameters tycho.Parameter[]
---@field results tycho.Parameter[]
---@field positional integer
---@field mutates boolean
---@field has_views boolean
---@field draws boolean whether it takes a generator

---Arguments by position, and those that go only by name.
---@class tycho.Arguments
---@field n integer
---@field keywords table<string, any>?
---@field [integer] any

---@type table<string, tycho.OpFacts>
local known = {}

---@param op tycho.Op
---@return tycho.OpFacts
function calls.facts(op)
  local _, schema = core.op_texts(op)
  if known[schema] then return known[schema] end
  local parameters, results, name = core.signature(schema)
  local facts = { name = name, parameters = parameters, results = results, positional = 0, mutates = false }
  facts.word, facts.draws, facts.has_views = name:match "^tycho::([^.]*)" or name, false, false
  for position, parameter in ipairs(parameters) do
    facts.positional = parameter.keyword_only and facts.positional or position
    facts.mutates = facts.mutates or parameter.mutated == true
    facts.draws = facts.draws or parameter.generator == true
  end
  for _, result in ipairs(results) do
    facts.has_views = facts.has_views or result.aliased ~= nil and not result.mutated
  end
  known[schema] = facts
  return facts
end

---@param facts tycho.OpFacts
---@param ... any what a handler gets after the op
---@return tycho.Arguments
function calls.gather(facts, ...)
  local all = { ... }
  return table.move(all, 1, facts.positional, 1, { n = facts.positional, keywords = all[facts.positional + 1] })
end

---The argument for the parameter at `position`.
---@param facts tycho.OpFacts
---@param args tycho.Arguments
---@param position integer
---@return any
function calls.argument(facts, args, position)
  if position <= args.n then return args[position] end
  return args.keywords[facts.parameters[position].name]
end

---The arguments that the op writes to.
---@param facts tycho.OpFacts
---@param args tycho.Arguments
---@return table
function calls.mutated(facts, args)
  local written = {}
  for position, parameter in ipairs(facts.parameters) do
    written[#written + 1] = parameter.mutated and calls.argument(facts, args, position) or nil
  end
  return written
end

---Calls `op`. Something always follows the last argument, so that an empty list is not taken for keywords.
---@param op tycho.Op|function
---@param args tycho.Arguments
---@return any ...
function calls.run(op, args)
  local all = table.move(args, 1, args.n, 1, {})
  all[args.n + 1] = args.keywords
  return op(table.unpack(all, 1, args.n + 1))
end

---Runs the device's kernel, unseen by any transform.
---@param op tycho.Op
---@param facts tycho.OpFacts
---@param args tycho.Arguments
---@return any ...
function calls.run_unseen(op, facts, args)
  local all = {}
  for position = 1, #facts.parameters do all[position] = calls.argument(facts, args, position) end
  return core.redispatch(op, 0, table.unpack(all, 1, #facts.parameters))
end

return calls
