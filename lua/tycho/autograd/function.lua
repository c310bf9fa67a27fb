-- tycho.autograd.Function: a differentiable function with a backward of its own, and no schema.
local core = require "tycho.core"
local errors = require "tycho.errors"
require "tycho.autograd.context"

---@class tycho.FunctionDefinition
---@field name string? for messages and for `grad_fn`
---@field forward fun(ctx: tycho.Context, ...: any): ... without the ctx if there is a `setup_context`
---@field setup_context (fun(ctx: tycho.Context, inputs: any[], output: any))?
---@field backward (fun(ctx: tycho.Context, ...: any): ...)?
---@field jvp (fun(ctx: tycho.Context, ...: any): ...)? derived from `backward` if it is left out
---@field once_differentiable boolean?

---@class tycho.Function
---@field name string
---@field apply fun(...: any): ...

local helpers = core.helpers -- `apply_mapped` is there while a vmap runs

local FIELDS = {
  name = "string",
  forward = "function",
  setup_context = "function",
  backward = "function",
  jvp = "function",
  once_differentiable = "boolean",
}

local metatable = {
  __name = "tycho.Function",
  __metatable = "tycho.Function",
  __call = function(self) errors.raise("%s: a Function is called as %s.apply(...)", self.name, self.name) end,
}

---@param definition tycho.FunctionDefinition
---@return tycho.Function
return function(definition)
  if type(definition) ~= "table" then errors.argument("Function", 1, "definition", "table", definition) end
  for field, value in pairs(definition) do
    if not FIELDS[field] then errors.raise("Function: unknown field '%s'%s", field, errors.suggest(field, FIELDS)) end
    if (errors.is_callable(value) and "function" or type(value)) ~= FIELDS[field] then
      errors.raise("Function: '%s': expected %s, got %s", field, FIELDS[field], core.type(value))
    end
  end
  local name, jvp = definition.name or "Function", definition.jvp
  if not definition.forward then errors.raise("%s: a Function needs a 'forward'", name) end
  local backward = definition.backward or function() errors.raise("%s: the Function has no 'backward'", name) end
  local rule = jvp and require("tycho.autograd.tangents").context_rule(jvp)
    or definition.once_differentiable and require("tycho.autograd.tangents").once_rule or nil
  local native = core.new_function(name, definition.forward, core.context_class(backward), rule,
    definition.setup_context, definition.once_differentiable)
  local function apply(...)
    if helpers.apply_mapped then return helpers.apply_mapped(name, native, ...) end
    return native(...)
  end
  return setmetatable({ name = name, apply = apply }, metatable)
end
