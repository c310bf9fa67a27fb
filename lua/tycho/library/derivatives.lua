-- Checks the `backward` of a declaration and registers it.
local core = require "tycho.core"
local errors = require "tycho.errors"
require "tycho.library.op"

local derivatives = {}

---@class tycho.Parameter
---@field name string
---@field tensor boolean?
---@field dim boolean?
---@field generator boolean?
---@field list boolean?
---@field mutated boolean?
---@field keyword_only boolean?
---@field has_other_default boolean? than None, though it is optional
---@field aliased integer? of a result: the parameter whose memory it shares

---What a formula reads and then its function, as in `{ "grad", "w", fn }`.
---@param name string the op
---@param what string which formula
---@param formula any
---@return any[]
local function spelt_out(name, what, formula)
  if type(formula) == "table" and #formula > 0 and errors.is_callable(formula[#formula]) then
    for i = 1, #formula - 1 do
      if type(formula[i]) ~= "string" then
        errors.raise("%s: %s: expected names before the function, got %s", name, what, core.type(formula[i]))
      end
    end
    return table.move(formula, 1, #formula, 1, {})
  end
  if type(formula) ~= "function" then
    errors.raise("%s: %s: expected a function or false, got %s", name, what, core.type(formula))
  end
  local info, reads = debug.getinfo(formula, "u"), {}
  for i = 1, info.nparams do reads[#reads + 1] = debug.getlocal(formula, i) end
  if info.isvararg or #reads < info.nparams then
    errors.raise("%s: the names of the parameters of %s cannot be read, as with '...', a C function or stripped "
      .. "bytecode: write them out, as in { \"grad\", \"x\", fn }", name, what)
  end
  reads[#reads + 1] = formula
  return reads
end

---The formulas by the position of their input.
---@param name string
---@param parameters tycho.Parameter[]
---@param backward table<string, any>
---@return table<integer, any[]>
local function by_position(name, parameters, backward)
  local formulas, inputs = {}, {}
  for position, parameter in ipairs(parameters) do
    local formula = backward[parameter.name]
    inputs[parameter.name] = parameter.tensor or formula == false or nil
    if parameter.tensor and formula == nil then
      errors.raise("%s: 'backward' has no formula for the input '%s': give one, or false if the op is not "
        .. "differentiable in it", name, parameter.name)
    end
    if parameter.tensor and formula then
      formulas[position] = spelt_out(name, "the formula for '" .. parameter.name .. "'", formula)
    end
  end
  for key in pairs(backward) do
    if not inputs[key] then
      errors.raise("%s: 'backward' has a formula for '%s', which is no tensor input%s", name, key,
        errors.suggest(key, inputs))
    end
  end
  return formulas
end

---@class tycho.DerivativeFields
---@field backward (table<string, any>|function|false)?
---@field setup_context function?
---@field jvp (function|"linear"|"elementwise")?
---@field once_differentiable boolean?

---@param name string
---@param fields tycho.DerivativeFields
local function check_companions(name, fields)
  local jvp, once = fields.jvp, fields.once_differentiable
  if jvp and jvp ~= "linear" and jvp ~= "elementwise" and type(jvp) ~= "table" and not errors.is_callable(jvp) then
    errors.raise("%s: 'jvp': expected a function, \"linear\" or \"elementwise\", got %s", name, core.type(jvp))
  end
  if once ~= nil and type(once) ~= "boolean" then
    errors.raise("%s: 'once_differentiable': expected boolean, got %s", name, core.type(once))
  end
  if fields.setup_context and not errors.is_callable(fields.setup_context) then
    errors.raise("%s: 'setup_context': expected function, got %s", name, core.type(fields.setup_context))
  end
  if fields.setup_context and not errors.is_callable(fields.backward) then
    errors.raise("%s: 'setup_context' goes with a 'backward' that is a function: formulas name what they save", name)
  end
end

---The rule for tangents that the engine is to keep: none, the name of one, or a function.
---@param name string
---@param fields tycho.DerivativeFields
---@param parameters tycho.Parameter[]
---@param results tycho.Parameter[]
---@return (string|tycho.TangentRule)?
local function rule_of(name, fields, parameters, results)
  local jvp = fields.jvp
  if type(jvp) == "string" or not (jvp or fields.once_differentiable and fields.backward) then return jvp or nil end
  local tangents = require "tycho.autograd.tangents"
  if not jvp then return tangents.once_rule end
  if not errors.is_callable(fields.backward) then
    return tangents.named_rule(name, spelt_out(name, "'jvp'", jvp), parameters, results)
  end
  local positional = 0
  for _, parameter in ipairs(parameters) do positional = positional + (parameter.keyword_only and 0 or 1) end
  return tangents.context_rule(jvp --[[@as function]], positional)
end

---Checks the fields against the schema.
---@param schema string
---@param fields tycho.DerivativeFields
---@param node_name string?
---@return (fun(op: tycho.Op, place: string): integer)? register nil if there is nothing to register
function derivatives.prepare(schema, fields, node_name)
  local backward, once = fields.backward, fields.once_differentiable
  if backward == nil and not (fields.jvp or fields.setup_context or once) then return nil end
  local parameters, results, name = core.signature(schema)
  check_companions(name, fields)
  local rule = rule_of(name, fields, parameters, results)
  if backward == nil then
    return rule and function(op, place) return core.register_backward(op, nil, nil, place, false, rule) end
  end
  if errors.is_callable(backward) then
    require "tycho.autograd.context"
    for _, parameter in ipairs(parameters) do
      if parameter.tensor and parameter.keyword_only then
        errors.raise("%s: a 'backward' function has no result for the keyword-only tensor '%s': make it positional, "
          .. "or give a table of formulas", name, parameter.name)
      end
    end
    return function(op, place)
      return core.register_backward(op, core.context_class(backward), fields.setup_context, place, once, rule)
    end
  end
  if backward and type(backward) ~= "table" then
    errors.raise("%s: 'backward': expected a table of formulas, a function or false, got %s", name, core.type(backward))
  end
  local formulas = backward and by_position(name, parameters, backward --[[@as table]])
  core.check_formulas(schema, formulas)
  return function(op, place) return core.register_formulas(op, formulas, place, once, node_name, rule) end
end

function core.helpers.push_forward(...) return require("tycho.autograd.tangents").push_forward(...) end

return derivatives
