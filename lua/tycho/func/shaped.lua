-- The nested values that go into a derivative transform and come out of it.
local core = require "tycho.core"
local errors = require "tycho.errors"
local tree = require "tycho.func.tree"

local shaped = { NOT_RECORDING = core.NO_GRAD | core.BELOW_AUTOGRAD | core.INFERENCE }

---@return boolean
function shaped.is_recording() return core.mode_flags() & shaped.NOT_RECORDING == 0 end

---`value` as the caller is to get it: without history, unless it depends on a tensor that the caller differentiates.
---@generic T
---@param started integer the engine's serial when the transform began
---@param value T
---@return T
function shaped.released(started, value)
  if shaped.is_recording() and core.reaches_older(tree.flatten(value), started) then return value end
  return tree.map(value, core.without_history)
end

---Raises unless `value` is a tensor, or nested plain tables of them: anything else would pass as its own derivative.
---@param name string
---@param what string
---@param value any
function shaped.check(name, what, value)
  tree.flatten(value) -- which refuses a cycle
  local function visit(item, path)
    if tree.is_branch(item) then
      for key, entry in next, item do visit(entry, ("%s[%s]"):format(path, key)) end
    elseif not core.is_tensor(item) then
      errors.raise("%s: %s: expected a tensor or a plain table of tensors, got %s", name, path, core.type(item))
    end
  end
  visit(value, what)
end

---What a function returned, as one value, and apart from it the last result under `has_aux`.
---@param name string
---@param results table with `n`
---@param has_aux boolean?
---@return any output a sequence, if there are several results
---@return any aux
function shaped.results(name, results, has_aux)
  local count = results.n - (has_aux and 1 or 0)
  local output = count == 1 and results[1] or table.move(results, 1, count, 1, {})
  if #tree.flatten(output) == 0 then
    errors.raise("%s: expected the function to return at least one tensor%s", name, has_aux and ", and then aux" or "")
  end
  shaped.check(name, "the result", output)
  return output, has_aux and results[results.n] or nil
end

---The tensors of `value`, which must have one for each of `like`, in the same place and of the same shape.
---@param name string
---@param what string
---@param value any
---@param like any
---@return tycho.Tensor[]
function shaped.like(name, what, value, like)
  local tensors = {}
  local function visit(given, model, path)
    if core.is_tensor(model) then
      if not core.is_tensor(given) or given.shape ~= model.shape then
        errors.raise("%s: %s: expected a tensor of the shape %s, got %s", name, path, model.shape,
          core.is_tensor(given) and given.shape or core.type(given))
      end
      tensors[#tensors + 1] = given
    elseif tree.is_branch(model) then
      if type(given) ~= "table" then errors.raise("%s: %s: expected a table, got %s", name, path, core.type(given)) end
      for _, key in ipairs(tree.keys(model)) do visit(given[key], model[key], ("%s[%s]"):format(path, key)) end
    end
  end
  local count = #tree.flatten(like)
  visit(value, like, what)
  if #tree.flatten(value) > count then
    errors.raise("%s: %s: expected %d tensors, got %d", name, what, count, #tree.flatten(value))
  end
  return tensors
end

return shaped
