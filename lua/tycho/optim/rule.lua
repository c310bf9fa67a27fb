-- Declares an optimiser from the signature of its constructor and its update of one parameter.
local class = require "tycho.class"
local core = require "tycho.core"
local errors = require "tycho.errors"
local fuse = require "tycho.fuse"
local modes = require "tycho.modes"
local Optimizer = require "tycho.optim.optimizer"
local parameter = require "tycho.nn.parameter"
local signature = require "tycho.signature"

---@class tycho.optim.Rule
---@field settings string as `signature` takes them; they follow `params`
---@field defaults table<string, any>
---@field complete fun(given: table)? adds the settings whose defaults depend on others
---@field check fun(name: string, group: table)? raises for settings that are wrong in more than their type or sign
---@field one_group boolean? it takes no more
---@field moments string[] the entries of a parameter's state that have its shape
---@field check_state fun(place: string, state: table, group: table)? raises for other entries that do not fit
---@field update fun(group: table, states: table)? updates the parameters of a group, under no_grad
---@field fuse boolean? `update` runs as under `tycho.fuse`
---@field step (fun(optimizer: table, closure: function?): any)? in place of `update`, to call the closure itself

-- The settings that may be negative. A schedule can take the rate below 0 on its last step.
local SIGNED, SIGNED_WHEN_SAVED = { dampening = true }, { dampening = true, lr = true }

---Raises unless each setting is of its default's type.
---@param name string
---@param rule tycho.optim.Rule
---@param group table
local function check_types(name, rule, group)
  for key, default in pairs(rule.defaults) do
    if type(group[key]) ~= type(default) then
      errors.raise("%s: '%s': expected %s, got %s", name, key, type(default), core.type(group[key]))
    end
  end
end

---Raises unless each setting is of its default's type, no number is negative, and the rule's own check passes.
---@param name string
---@param rule tycho.optim.Rule
---@param group table
---@param signed table<string, boolean>
local function check(name, rule, group, signed)
  check_types(name, rule, group)
  for key in pairs(rule.defaults) do
    local value = group[key]
    if type(value) == "number" and not (math.abs(value) < math.huge and (value >= 0 or signed[key])) then
      errors.raise("%s: '%s': expected a finite number%s, got %s", name, key, signed[key] and "" or " of 0 or more",
        value)
    end
  end
  if rule.check then rule.check(name, group) end
end

---Raises unless the state of each parameter is one that the rule can go on from.
---@param rule tycho.optim.Rule
---@param optimizer table with `param_groups` and `state`
local function check_state(rule, optimizer)
  for index, group in ipairs(optimizer.param_groups) do
    for position, param in ipairs(group.params) do
      local state = optimizer.state[param] or {}
      local place = ("load_state_dict: group %d, parameter %d"):format(index, position)
      if type(state) ~= "table" then errors.raise("%s: expected a table, got %s", place, core.type(state)) end
      for _, key in ipairs(rule.moments) do
        local moment = state[key]
        if moment and not (core.is_tensor(moment) and moment.shape == param.shape) then
          errors.raise("%s: '%s': expected a tensor of the shape %s, got %s", place, key, param.shape,
            core.is_tensor(moment) and moment.shape or core.type(moment))
        end
      end
      if rule.check_state then rule.check_state(place, state, group) end
      if core.is_tensor(state.step) then state.step = state.step:item() end
    end
  end
end

---For each optimiser, `parameter.conversions` when its state was last where its parameters are.
---@type table<table, integer>
local followed = setmetatable({}, { __mode = "k" })

---@param state table
---@param param tycho.Tensor
---@param depth integer?
local function follow(state, param, depth)
  for key, value in pairs(state) do
    if class.is_plain(value) then follow(value, param, errors.deeper("step", depth)) end
    if core.is_tensor(value) and value:is_floating_point() and param:is_floating_point() then
      state[key] = value:to(param)
    end
  end
end

---Gives the state the device and the dtype that `Module:to` has given its parameters.
---@param optimizer table
local function follow_parameters(optimizer)
  for param, state in pairs(optimizer.state) do follow(state, param) end
  followed[optimizer] = parameter.conversions
end

---@param name string
---@param rule tycho.optim.Rule
---@param Parent table? Optimizer by default
---@return table
return function(name, rule, Parent)
  local Class = class.extend(Parent or Optimizer, name)
  -- PyTorch's last three choose among ways to compute the same step.
  local read = signature(name,
    "params: list, " .. rule.settings .. ", foreach?: boolean, fused?: boolean, capturable?: boolean")
  local update_group = (rule.fuse and fuse(rule.update) or rule.update) --[[@as function]]
  local read_step = signature("step", "self: any, closure?: function")

  function Class:init(...)
    local values, defaults, position = { read(...) }, {}, 1
    for key in rule.settings:gmatch "([%w_]+)%?" do
      position = position + 1
      defaults[key] = values[position]
    end
    if rule.complete then rule.complete(defaults) end
    for key, default in pairs(rule.defaults) do
      if defaults[key] == nil then defaults[key] = default end
    end
    check(name, rule, defaults, SIGNED)
    Optimizer.init(self, values[1], defaults)
  end

  function Class:add_param_group(param_group)
    if rule.one_group and self.param_groups[1] then errors.raise("%s: expected one parameter group, got more", name) end
    if type(param_group) == "table" then
      local settings = {}
      for _, source in ipairs { self.defaults, param_group } do
        for key, value in pairs(source) do settings[key] = value end
      end
      check(name, rule, settings, SIGNED)
    end
    Optimizer.add_param_group(self, param_group)
  end

  function Class:load_state_dict(...)
    local trial = class.allocate(Optimizer)
    trial.param_groups = self.param_groups
    trial:load_state_dict(...)
    for index, group in ipairs(trial.param_groups) do
      check(("load_state_dict: group %d"):format(index), rule, group, SIGNED_WHEN_SAVED)
    end
    check_state(rule, trial)
    self.param_groups, self.state = trial.param_groups, trial.state
  end

  ---A script may have changed the settings, so they are all checked before any parameter moves.
  local function update(optimizer, closure)
    for _, group in ipairs(optimizer.param_groups) do check_types(name, rule, group) end
    if followed[optimizer] ~= parameter.conversions then follow_parameters(optimizer) end
    if rule.step then return rule.step(optimizer, closure) end
    for _, group in ipairs(optimizer.param_groups) do update_group(group, optimizer.state) end
  end

  ---Updates every parameter that has a gradient.
  ---@param ... any closure, which computes the loss and its gradients first
  ---@return any loss
  function Class:step(...)
    local closure = ... ~= nil and select(2, read_step(self, ...))
    if rule.step then return modes.no_grad(update, self, closure) end
    local loss = closure and modes.enable_grad(closure) or nil
    modes.no_grad(update, self)
    return loss
  end

  return Class
end
