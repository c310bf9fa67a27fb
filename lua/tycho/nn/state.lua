-- A module's state as a whole: reading, loading, converting and copying it.
local class = require "tycho.class"
local core = require "tycho.core"
local errors = require "tycho.errors"
local hooks = require "tycho.nn.hooks"
local members = require "tycho.nn.members"
local modes = require "tycho.modes"
local parameter = require "tycho.nn.parameter"
local walk = require "tycho.nn.walk"

local MOST_LISTED = 12

local state = {}

---The parameters and the persistent buffers, a shared one under each of its names.
---@param module tycho.nn.Module
---@param prefix string?
---@return tycho.nn.Entry[]
function state.entries(module, prefix)
  local entries = {}
  for _, entry in ipairs(walk(module, { repeats = true })) do
    if entry.kind ~= "module" and not (entry.slot and entry.slot.transient) then
      entry.name = (prefix or "") .. entry.name
      entries[#entries + 1] = entry
    end
  end
  return entries
end

---One line of the message of `load_state_dict`, or "".
---@param title string
---@param items string[]
---@param separator string
---@return string
local function listing(title, items, separator)
  if #items == 0 then return "" end
  local more = #items > MOST_LISTED and (" and %d more"):format(#items - MOST_LISTED) or ""
  return ("\n  %s: %s%s"):format(title, table.concat(items, separator, 1, math.min(#items, MOST_LISTED)), more)
end

---Copies `given` into the module, or raises before anything is written.
---@param module tycho.nn.Module
---@param given table
---@param strict boolean
---@return string[] missing_keys
---@return string[] unexpected_keys
function state.load(module, given, strict)
  local entries, known = state.entries(module), {}
  local missing, unexpected, unfit = {}, {}, {}
  for _, entry in ipairs(entries) do
    local name, target, value = entry.name, entry.value, given[entry.name]
    known[name] = true
    if value == nil then
      table.insert(missing, name)
    elseif not core.is_tensor(value) then
      table.insert(unfit, ("%s: expected Tensor, got %s"):format(name, core.type(value)))
    elseif value.shape ~= target.shape then
      table.insert(unfit, ("%s: expected the shape %s, got %s"):format(name, target.shape, value.shape))
    elseif core.overlaps_itself(target) then
      table.insert(unfit, name .. ": the module's tensor cannot be written, since its elements overlap")
    end
  end
  for name in pairs(given) do
    if not known[name] then table.insert(unexpected, tostring(name)) end
  end
  table.sort(unexpected)
  local faults = listing("mismatched keys", unfit, "; ")
  if strict then
    faults = listing("missing keys", missing, ", ") .. listing("unexpected keys", unexpected, ", ") .. faults
  end
  if faults ~= "" then errors.raise("load_state_dict: the state does not fit %s:%s", class.name(module), faults) end
  modes.no_grad(function()
    for _, entry in ipairs(entries) do
      if given[entry.name] then entry.value:copy_(given[entry.name]) end
    end
  end)
  return missing, unexpected
end

---Moves every tensor to `device`, and gives the floating-point ones `dtype`. A parameter stays the same Lua value, so
---optimisers keep working; a buffer is replaced.
---@param module tycho.nn.Module
---@param device string?
---@param dtype tycho.dtype?
function state.convert(module, device, dtype)
  local function converted(tensor)
    return tensor:to { device = device, dtype = tensor:is_floating_point() and dtype or nil }
  end
  local buffers = {}
  for _, entry in ipairs(walk(module, { repeats = true })) do
    local tensor = entry.value
    if entry.kind == "buffer" then
      buffers[tensor] = buffers[tensor] or converted(tensor)
      members.store(entry.owner, entry.slot.key, buffers[tensor], "buffer")
    elseif entry.kind == "parameter" then
      local data, grad = modes.no_grad(converted, tensor), tensor.grad
      if data ~= tensor then
        tensor.data, parameter.conversions = data, parameter.conversions + 1
        tensor.grad = grad and modes.no_grad(converted, grad)
      end
    end
  end
end

---@param tensor tycho.Tensor
---@param key any where it is held
---@return tycho.Tensor
local function clone_tensor(tensor, key)
  if not tensor.is_leaf then
    errors.raise("clone: '%s' holds the result of an op, with its history: detach it or remove it first", key)
  end
  local copy = tensor:detach():clone():requires_grad_(tensor.requires_grad)
  parameter.marked[copy] = parameter.marked[tensor]
  return copy
end

---Copies modules, tensors and plain tables, each once, so what was shared is shared in the copy too.
---@param value any
---@param key any where it is held
---@param copies table
---@return any
function state.clone(value, key, copies)
  if copies[value] then return copies[value] end
  local record, source, target = members.records[value], value, {}
  if core.is_tensor(value) then
    copies[value] = clone_tensor(value, key)
    return copies[value]
  elseif record then
    local module, fresh = members.allocate(getmetatable(value))
    for _, slot in ipairs(record.slots) do
      members.store(module, slot.key, nil, slot.kind).transient = slot.transient
    end
    if record.hooks then hooks.install(module, record.hooks) end
    copies[value], source, target = module, record.fields, fresh.fields
  elseif class.is_plain(value) then
    copies[value] = target
  else
    return value
  end
  for name, field in next, source do target[state.clone(name, key, copies)] = state.clone(field, name, copies) end
  return copies[value]
end

return state
