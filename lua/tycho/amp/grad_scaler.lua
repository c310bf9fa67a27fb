-- amp.GradScaler: scales a loss up so that small float16 gradients survive, and skips the steps that overflow.
-- The scale is a Lua number, so the only value read from a device is whether an optimiser's gradients are finite.
local autocast = require "tycho.amp.autocast"
local class = require "tycho.class"
local core = require "tycho.core"
local errors = require "tycho.errors"
local modes = require "tycho.modes"
local ops = require("tycho.ops").ops
local Optimizer = require "tycho.optim.optimizer"
local signature = require "tycho.signature"

local LARGEST = 0x1.fffffep127 -- of float32

---What has happened to one optimiser since the last `update`.
---@class tycho.amp.Progress
---@field checks table<string, tycho.Tensor> by device: whether all its gradients were finite
---@field finite boolean? the same, once it has been read
---@field stepped boolean?

---@class tycho.amp.GradScaler
---@field private _state table<string, number> as `state_dict` gives it
---@field private _progress table<table, tycho.amp.Progress>
---@field [string] any
local GradScaler = class.new "GradScaler"

---@type table<string, { text: string, holds: fun(value: number): any }>
local LIMITS = {
  scale = { text = "a finite number of 0 or more", holds = function(x) return x >= 0 and x <= LARGEST end },
  growth_factor = { text = "a number above 1", holds = function(x) return x > 1 end },
  backoff_factor = { text = "a number above 0 and below 1", holds = function(x) return x > 0 and x < 1 end },
  growth_interval = { text = "an integer of 1 or more", holds = function(x) return x >= 1 and math.tointeger(x) end },
  _growth_tracker = { text = "an integer of 0 or more", holds = function(x) return x >= 0 and math.tointeger(x) end },
}

---@param x number
---@return number
local function to_float32(x) return (string.unpack("f", string.pack("f", x))) end

---@param name string for messages
---@param key string
---@param value any
---@return number
local function checked(name, key, value)
  if not (math.type(value) and LIMITS[key].holds(value)) then
    errors.raise("%s: '%s': expected %s, got %s", name, key, LIMITS[key].text,
      math.type(value) and value or core.type(value))
  end
  return key == "scale" and to_float32(value) or value
end

---@param name string for messages
---@param given table
---@return table<string, number>
local function checked_state(name, given)
  local state = {}
  for key in pairs(LIMITS) do state[key] = checked(name, key, given[key]) end
  return state
end

local read = signature("GradScaler", "device?: string, init_scale?: number, growth_factor?: number, "
  .. "backoff_factor?: number, growth_interval?: integer, enabled?: boolean")

---@param ... any device, init_scale, growth_factor, backoff_factor, growth_interval, enabled
function GradScaler:init(...)
  local device, scale, growth, backoff, interval, enabled = read(...)
  self._state = checked_state("GradScaler", {
    scale = scale or 65536, growth_factor = growth or 2.0, backoff_factor = backoff or 0.5,
    growth_interval = interval or 2000, _growth_tracker = 0,
  })
  self._enabled, self._progress = enabled ~= false, {}
  local on_cuda = autocast.device_type("GradScaler", device or "cuda") == "cuda"
  if self._enabled and on_cuda and not require("tycho.cuda").is_available() then
    errors.warn("GradScaler: CUDA is not available, so the scaler is off; for the CPU, write GradScaler(\"cpu\")")
    self._enabled = false
  end
end

---@param outputs any
---@param factor number
---@param depth integer?
---@return any
local function scaled(outputs, factor, depth)
  if core.is_tensor(outputs) then
    return outputs * ops.full({}, factor, { dtype = core.dtypes.float32, device = outputs.device })
  end
  if not class.is_plain(outputs) then errors.argument("scale", 2, "outputs", "Tensor or a table of them", outputs) end
  local results = {}
  for key, output in next, outputs do results[key] = scaled(output, factor, errors.deeper("scale", depth)) end
  return results
end

---@param outputs tycho.Tensor|table
---@return any scaled
function GradScaler:scale(outputs)
  if not self._enabled then return outputs end
  self._used = true
  return scaled(outputs, self._state.scale)
end

---@param name string
---@param scaler tycho.amp.GradScaler
local function check_used(name, scaler)
  if scaler._used then return end
  errors.raise("%s: nothing has been scaled: call scaler:scale(loss):backward() first", name)
end

---@param name string
---@param optimizer any an optimiser, or keywords with one
---@return table optimizer
local function read_optimizer(name, optimizer)
  if class.is_plain(optimizer) then optimizer = signature(name, "optimizer: any")(optimizer) end
  if not class.instances(Optimizer)[optimizer] then
    errors.raise("%s: argument 2 'optimizer': expected an optimiser, got %s", name, class.describe(optimizer))
  end
  return optimizer
end

---@param name string for messages
---@param optimizer tycho.optim.Optimizer
---@param scale number
---@return tycho.amp.Progress
local function unscale(name, optimizer, scale)
  local grads, checks, inverse = {}, {}, 1 / scale
  for _, group in ipairs(optimizer.param_groups) do
    for _, param in ipairs(group.params) do
      if param.grad and param.grad.dtype == core.dtypes.float16 then
        errors.raise("%s: float16 gradients cannot be unscaled: keep the parameters in float32, and use autocast", name)
      end
      grads[#grads + 1] = param.grad
    end
  end
  local _ <close> = modes.no_grad()
  for _, grad in ipairs(grads) do
    checks[grad.device] = checks[grad.device] or {}
    table.insert(checks[grad.device], grad:mul_(inverse):isfinite():all())
  end
  for device, each in pairs(checks) do checks[device] = ops.stack(each):all() end
  return { checks = checks }
end

---@param progress tycho.amp.Progress
---@return boolean
local function is_finite(progress)
  if progress.finite == nil then
    local finite = true
    for _, check in pairs(progress.checks) do finite = finite and modes.assume(check) end
    progress.finite = finite
  end
  return progress.finite
end

---Divides the optimiser's gradients by the scale, in place, so that they can be clipped or read before `step`.
---@param optimizer tycho.optim.Optimizer
function GradScaler:unscale_(optimizer)
  optimizer = read_optimizer("unscale_", optimizer)
  if not self._enabled then return end
  check_used("unscale_", self)
  local progress = self._progress[optimizer]
  if progress then
    errors.raise("unscale_: %s has been called for this optimiser since the last update()",
      progress.stepped and "step()" or "unscale_()")
  end
  self._progress[optimizer] = unscale("unscale_", optimizer, self._state.scale)
end

---Unscales the gradients, unless `unscale_` has, and calls `optimizer:step(...)` if they are all finite.
---@param optimizer table
---@param ... any
---@return any ... what that returns, or nil if it is skipped
function GradScaler:step(optimizer, ...)
  optimizer = read_optimizer("step", optimizer)
  if not self._enabled then return optimizer:step(...) end
  local first = ...
  if errors.is_callable(first) or class.is_plain(first) and first.closure then
    errors.raise("step: a GradScaler takes no closure, since it could not check the gradients that one computes")
  end
  check_used("step", self)
  local progress = self._progress[optimizer] or unscale("step", optimizer, self._state.scale)
  if progress.stepped then errors.raise("step: step() has been called for this optimiser since the last update()") end
  if not next(progress.checks) then errors.raise("step: none of the optimiser's parameters has a gradient") end
  self._progress[optimizer], progress.stepped = progress, true
  if not is_finite(progress) then return nil end
  return optimizer:step(...)
end

local read_update = signature("update", "self: any, new_scale?: number|Tensor")

---Ends an iteration: lowers the scale after an overflow, and raises it after `growth_interval` iterations without one.
---@param ... any new_scale, to set it instead
function GradScaler:update(...)
  local _, new_scale = read_update(self, ...)
  if not self._enabled then return end
  check_used("update", self)
  local state, finite = self._state, true
  if new_scale then
    state.scale = checked("update", "scale", core.is_tensor(new_scale) and new_scale:item() or new_scale)
  elseif not next(self._progress) then
    errors.raise("update: no gradients have been checked: call scaler:step(optimizer) first")
  else
    for _, progress in pairs(self._progress) do finite = finite and is_finite(progress) end
    state._growth_tracker = finite and state._growth_tracker + 1 or 0
    local grows = state._growth_tracker >= state.growth_interval
    if grows then state._growth_tracker = 0 end
    local scale = state.scale * (grows and state.growth_factor or finite and 1 or state.backoff_factor)
    if scale <= LARGEST then state.scale = to_float32(scale) end
  end
  self._progress = {}
end

---@return number
function GradScaler:get_scale() return self._enabled and self._state.scale or 1.0 end

---@return boolean
function GradScaler:is_enabled() return self._enabled end

for _, key in ipairs { "growth_factor", "backoff_factor", "growth_interval" } do
  GradScaler["get_" .. key] = function(self) return self._state[key] end
  local read_value = signature("set_" .. key, key == "growth_interval" and "self: any, new_interval: integer"
    or "self: any, new_factor: number")
  GradScaler["set_" .. key] = function(self, ...)
    self._state[key] = checked("set_" .. key, key, (select(2, read_value(self, ...))))
  end
end

---@return table<string, number> state empty if the scaler is off
function GradScaler:state_dict() return self._enabled and checked_state("state_dict", self._state) or {} end

local read_load = signature("load_state_dict", "self: any, state_dict: table")

---If it raises, nothing has changed.
---@param ... any state_dict
function GradScaler:load_state_dict(...)
  local _, saved = read_load(self, ...)
  if not self._enabled then return end
  if not next(saved) then errors.raise("load_state_dict: the state is empty, as that of a scaler that was off is") end
  self._state = checked_state("load_state_dict", saved)
end

return GradScaler
