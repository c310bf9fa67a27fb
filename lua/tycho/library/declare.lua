-- Declares an op whole: its schema, kernels and derivatives. Built-in ops and scripts' ops both come through here.
local core = require "tycho.core"
local derivatives = require "tycho.library.derivatives"
local errors = require "tycho.errors"

local KEYS = {
  composite = "CompositeImplicitAutograd",
  forward = "CompositeExplicitAutograd",
  cpu = "CPU",
  cuda = "CUDA",
}
local DERIVATIVE_FIELDS = { backward = true, setup_context = true, jvp = true, once_differentiable = true }

---@class tycho.Definition: tycho.DerivativeFields
---@field composite function? made of other ops, which supply its derivatives
---@field forward function? for every device, below autograd
---@field cpu function?
---@field cuda function?

local declare = {}

---Where a function was written, or else `otherwise`.
---@param fn any
---@param otherwise string
---@return string
function declare.place_of(fn, otherwise)
  local info = type(fn) == "function" and debug.getinfo(fn, "S")
  return info and info.linedefined > 0 and info.short_src .. ":" .. info.linedefined or otherwise
end

---@param name string
---@param definition tycho.Definition
---@param extra table<string, boolean>
local function check_fields(name, definition, extra)
  for field, value in pairs(definition) do
    if KEYS[field] and not errors.is_callable(value) then
      errors.raise("%s: '%s': expected function, got %s", name, field, core.type(value))
    elseif not (KEYS[field] or DERIVATIVE_FIELDS[field] or extra[field]) then
      errors.raise("%s: unknown field '%s'%s", name, field, errors.suggest(field, KEYS, DERIVATIVE_FIELDS))
    end
  end
  if not definition.composite then return end
  if definition.forward or definition.backward ~= nil and not (definition.cpu or definition.cuda) then
    errors.raise("%s: a 'composite' gets its derivatives from its ops, so it goes without 'forward' and 'backward': "
      .. "call it 'forward' to give the op derivatives of its own", name)
  end
end

---Declares an op, in place of any that a script declared under that name.
---@param schema string
---@param definition tycho.Definition
---@param place string
---@param extra table<string, boolean> the fields that the caller deals with
---@param node_name string?
---@return tycho.Op
function declare.op(schema, definition, place, extra, node_name)
  check_fields(schema:match "[^(]*", definition, extra)
  local register_derivatives = derivatives.prepare(schema, definition, node_name)
  local op = core.define(schema, place, true)
  if register_derivatives then
    register_derivatives(op, place)
  elseif definition.forward or definition.cpu or definition.cuda then
    core.register_backward(op, nil, nil, place) -- it raises, whatever the autograd fallback's mode
  end
  for field, key in pairs(KEYS) do
    local kernel = definition[field]
    if kernel then core.register(op, key, kernel, declare.place_of(kernel, place)) end
  end
  return op
end

return declare
