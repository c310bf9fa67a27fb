-- What the binding asks about a call that has a `ctx`: of a Function, or of an op whose backward is a function.
local core = require "tycho.core"
local errors = require "tycho.errors"

local is_tensor = core.is_tensor

---New for each call. It takes any field. Its methods and its two own fields work while its call is running.
---@class tycho.Context
---@field needs_input_grad (boolean|boolean[])[] one entry an argument; in backward, what this pass needs
---@field saved_tensors (tycho.Tensor|false|nil)[] reading it is an error if one has been changed in place
---@field save_for_backward fun(self: tycho.Context, ...: tycho.Tensor|false|nil)
---@field save_for_forward fun(self: tycho.Context, ...: tycho.Tensor|false|nil) for `jvp`
---@field mark_dirty fun(self: tycho.Context, ...: tycho.Tensor) the arguments that forward changes, and returns
---@field mark_non_differentiable fun(self: tycho.Context, ...: tycho.Tensor) results without a derivative
---@field set_materialize_grads fun(self: tycho.Context, value: boolean) with false, a zero gradient comes as nil
---@field [any] any

local context = {}

---Every tensor that a table holds, however deep, as a key or a value.
---@param root table
---@param closures boolean? also, after the others, those that the upvalues of its functions hold
---@return tycho.Tensor[]
---@return integer direct how many were reached without a closure
function context.tensors_in(root, closures)
  local tensors, seen, tables, functions = {}, { [root] = true }, { root }, {}
  local function meet(value)
    local waiting = is_tensor(value) and tensors or type(value) == "table" and tables
      or closures and type(value) == "function" and functions
    if waiting and not seen[value] then seen[value], waiting[#waiting + 1] = true, value end
  end
  local function search_tables()
    while #tables > 0 do
      for key, value in next, table.remove(tables) do
        meet(key)
        meet(value)
      end
    end
  end
  search_tables()
  local direct = #tensors
  while #functions > 0 do
    local fn = table.remove(functions)
    for i = 1, debug.getinfo(fn, "u").nups do
      local name, value = debug.getupvalue(fn, i)
      if name ~= "_ENV" then meet(value) end
    end
    search_tables()
  end
  return tensors, direct
end

local helpers = core.helpers
helpers.tensors_in = context.tensors_in

function helpers.check_argument(name, position, value)
  for _, tensor in ipairs((context.tensors_in(value))) do
    if tensor.requires_grad and core.mode_flags() & core.NO_GRAD == 0 or core.has_tangent(tensor) then
      errors.raise("%s: argument %d holds a tensor that requires grad or has a tangent, but is no sequence of tensors, "
        .. "so no derivative could reach it: pass the tensor as an argument of its own", name, position)
    end
  end
end

function helpers.check_result(name, position, value)
  for _, tensor in ipairs((context.tensors_in(value))) do
    if tensor:is_floating_point() then
      errors.raise("%s: result %d holds a floating-point tensor, but is no sequence of tensors, so that tensor would "
        .. "have no derivative: return it as a result of its own", name, position)
    end
  end
end

---Calls a Function's `setup_context`, given the arguments, the ctx and the results in a row.
function helpers.setup_function(setup_context, count, ...)
  local all = table.pack(...)
  local inputs = table.move(all, 1, count, 1, { n = count })
  local output = all.n == count + 2 and all[count + 2] or table.move(all, count + 2, all.n, 1, {})
  setup_context(all[count + 1], inputs, output)
end

---@param value any
---@param word fun(value: any): string
---@param deep boolean?
---@return string
local function structure(value, word, deep)
  if type(value) ~= "table" or deep then return word(value) end
  local parts, last = {}, 0
  for key in next, value do last = math.type(key) == "integer" and math.max(last, key) or last end
  for i = 1, math.min(last, 100) do parts[i] = structure(rawget(value, i), word, true) end
  return "{" .. table.concat(parts, ", ") .. "}"
end

---Shows both structures, when `backward` has returned another than `needs` has.
function helpers.describe_misfit(needs, ...)
  local expected, got = {}, table.pack(...)
  for i, need in ipairs(needs) do
    expected[i] = structure(need, function(wanted) return wanted and "Tensor" or "nil" end)
  end
  for i = 1, got.n do
    got[i] = structure(got[i], function(value) return value and core.type(value) or tostring(value) end)
  end
  return ("backward must return one value for each argument, shaped like needs_input_grad: expected (%s), got (%s); "
    .. "an explicit nil or false means zero"):format(table.concat(expected, ", "), table.concat(got, ", "))
end

return context
