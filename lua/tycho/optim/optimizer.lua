-- optim.Optimizer: groups of parameters with their settings, and a state for each parameter.
local class = require "tycho.class"
local core = require "tycho.core"
local errors = require "tycho.errors"
local gradients = require "tycho.nn.gradients"
local signature = require "tycho.signature"

---@class tycho.optim.Optimizer
---@field defaults table<string, any>
---@field param_groups table[]
---@field state table<tycho.Tensor, table> nil for a parameter until a step gives it some
---@field extend fun(self: tycho.optim.Optimizer, name: string?): any
---@field [string] any
local Optimizer = class.new "Optimizer"

local is_plain = class.is_plain

---Copies tensors and plain tables, all the way down.
---@param value any
---@param like tycho.Tensor? gives tensors their device, and floating-point ones their dtype
---@param open table<table, boolean>? those that `value` lies in
---@return any
local function copy(value, like, open)
  if core.is_tensor(value) then
    local dtype = like and like:is_floating_point() and value:is_floating_point() and like.dtype or nil
    return value:detach():to { device = like and like.device, dtype = dtype, copy = true }
  end
  if not is_plain(value) then return value end
  local result = {}
  open = open or {}
  if open[value] then errors.raise("an optimiser's settings and state cannot have a table that holds itself") end
  open[value] = true
  for key, field in next, value do result[key] = copy(field, key ~= "step" and like or nil, open) end
  open[value] = nil
  return result
end

---A copy of a group's settings, with these `params`.
---@param group table
---@param params any[]
---@return table
local function with_params(group, params)
  local result = { params = params }
  for key, value in pairs(group) do
    if key ~= "params" then result[key] = copy(value) end
  end
  return result
end

---The elements of a sequence that has no holes and no names.
---@param name string for messages
---@param params any
---@return any[]
local function elements(name, params)
  if not is_plain(params) and not (class.name(params) and params.__len) then
    errors.raise("%s: 'params': expected a sequence of tensors or of groups, such as model:parameters(), got %s", name,
      class.describe(params))
  end
  local list = {}
  for position, value in ipairs(params) do list[position] = value end
  for key in pairs(params) do
    if list[key] == nil then
      errors.raise("%s: 'params': expected a sequence without holes or names, got the key '%s'", name, key)
    end
  end
  return list
end

---@param params tycho.Tensor[]|table[] tensors, or groups such as `{ params = ..., lr = 0.1 }`
---@param defaults table<string, any>? the settings that a group has unless it gives its own
function Optimizer:init(params, defaults)
  local name = assert(class.name(self))
  if defaults == nil and is_plain(params) and rawget(params, "params") and not params[1] then
    params, defaults = signature(name, "params: any, defaults?: table")(params)
  end
  if defaults ~= nil and type(defaults) ~= "table" then errors.argument(name, 2, "defaults", "table", defaults) end
  local list = elements(name, params)
  if #list == 0 then errors.raise("%s: argument 1 'params': expected at least one parameter, got none", name) end
  self.defaults, self.param_groups, self.state = copy(defaults or {}), {}, {}
  for _, group in ipairs(is_plain(list[1]) and list or { { params = list } }) do self:add_param_group(group) end
end

---Adds parameters, with settings of their own. The optimiser keeps a copy of the table.
---@param param_group table `params`, and any settings
function Optimizer:add_param_group(param_group)
  local name = assert(class.name(self))
  if not is_plain(param_group) or param_group.params == nil then
    errors.raise("%s: expected a group such as { params = ... }, got %s", name,
      is_plain(param_group) and "a table without 'params'" or class.describe(param_group))
  end
  local params = core.is_tensor(param_group.params) and { param_group.params } or elements(name, param_group.params)
  local taken = {}
  for index, group in ipairs(self.param_groups) do
    for _, param in ipairs(group.params) do taken[param] = "group " .. index end
  end
  for position, param in ipairs(params) do
    if not core.is_tensor(param) then
      errors.raise("%s: parameter %d: expected Tensor, got %s", name, position, class.describe(param))
    elseif not param.is_leaf then
      errors.raise("%s: parameter %d: expected a leaf, got the result of an op (%s), which never gets a gradient", name,
        position, param.grad_fn:name())
    elseif taken[param] then
      errors.raise("%s: parameter %d is a duplicate: it is already in %s", name, position, taken[param])
    end
    taken[param] = "this group, at " .. position
  end
  local group = with_params(param_group, params)
  for key, value in pairs(self.defaults) do
    if group[key] == nil then group[key] = copy(value) end
  end
  table.insert(self.param_groups, group)
end

---@param ... any set_to_none, true by default
function Optimizer:zero_grad(...)
  local set_to_none = gradients.read_zero_grad(self, ...)
  for _, group in ipairs(self.param_groups) do gradients.clear(group.params, set_to_none) end
end

---Updates the parameters. A subclass has its own.
function Optimizer:step()
  errors.raise("%s has no step: define it as `function %s:step(closure)`", class.name(self), class.name(self))
end

---A copy of the settings and the state, in which each parameter is its position, counted through all the groups.
---@return { state: table<integer, table>, param_groups: table[] }
function Optimizer:state_dict()
  local saved, count = { state = {}, param_groups = {} }, 0
  for index, group in ipairs(self.param_groups) do
    local positions = {}
    for i, param in ipairs(group.params) do
      count = count + 1
      positions[i], saved.state[count] = count, copy(self.state[param])
    end
    saved.param_groups[index] = with_params(group, positions)
  end
  return saved
end

local read_load = signature("load_state_dict", "self: any, state_dict: table")

---Takes a copy of what `state_dict` gave. If it raises, nothing has changed.
---@param ... any state_dict
function Optimizer:load_state_dict(...)
  local _, saved = read_load(self, ...)
  if type(saved.state) ~= "table" or type(saved.param_groups) ~= "table" then
    errors.raise("load_state_dict: expected an optimiser's state, with the tables 'state' and 'param_groups'")
  elseif #saved.param_groups ~= #self.param_groups then
    errors.raise("load_state_dict: expected %d parameter groups, got %d", #self.param_groups, #saved.param_groups)
  end
  local groups, state = {}, {}
  for index, group in ipairs(self.param_groups) do
    local given = saved.param_groups[index]
    local positions = type(given) == "table" and type(given.params) == "table" and given.params or {}
    if #positions ~= #group.params or type(given) ~= "table" then
      errors.raise("load_state_dict: group %d: expected %d parameters, got %d", index, #group.params, #positions)
    end
    for i, param in ipairs(group.params) do state[param] = copy(saved.state[positions[i]], param) end
    groups[index] = with_params(given, group.params)
  end
  self.param_groups, self.state = groups, state
end

function Optimizer:__tostring()
  local lines = {}
  for index, group in ipairs(self.param_groups) do
    local settings = {}
    for key, value in pairs(group) do
      if key ~= "params" then
        local text = is_plain(value) and math.type(value[1]) and "{" .. table.concat(value, ", ") .. "}" or value
        table.insert(settings, ("%s=%s"):format(key, text))
      end
    end
    table.sort(settings)
    lines[index] = ("  group %d: %d parameters, %s\n"):format(index, #group.params, table.concat(settings, ", "))
  end
  return ("%s(\n%s)"):format(class.name(self), table.concat(lines))
end

return Optimizer
