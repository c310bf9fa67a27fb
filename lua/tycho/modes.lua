-- Context managers. Each runs a function in a mode, or returns a guard for a `<close>` variable.
local core = require "tycho.core"
local errors = require "tycho.errors"
local signature = require "tycho.signature"

local NO_GRAD, INFERENCE = core.NO_GRAD, core.INFERENCE

local modes = {
  ---The traces that are being taken, the innermost last. Under one, an op must not choose its method by values.
  ---@type tycho.Tracer[]
  tracers = {},
}

local Scope = { __close = function(scope) core.leave_mode(scope.mask, scope.before, scope.holder, scope.held) end }

---@param mask integer
---@param values integer
---@return table scope
local function enter(mask, values)
  local scope = { mask = mask, before = 0, holder = 0, held = 0 }
  scope.before, scope.holder, scope.held = core.enter_mode(mask, values)
  return setmetatable(scope, Scope)
end

---Sets the flags in `mask` to `values`: around the function that comes first in `...`, or until the guard closes.
---@param name string
---@param mask integer
---@param values integer
---@param ... any
---@return any ...
function modes.manage(name, mask, values, ...)
  if select("#", ...) == 0 then return require "tycho.guard"({ name = name, open = enter }, mask, values) end
  local fn = ...
  errors.check_callable(name, 1, "fn", fn)
  local _ <close> = enter(mask, values)
  return fn(select(2, ...))
end

---As `manage`, for a mode that a first boolean argument can turn off instead.
---@param name string
---@param mask integer
---@param ... any
---@return any ...
function modes.switch(name, mask, ...)
  local on = ...
  if type(on) == "table" and next(on) == "mode" and next(on, "mode") == nil then on = on.mode end
  if type(on) == "boolean" then return modes.manage(name, mask, on and mask or 0, select(2, ...)) end
  return modes.manage(name, mask, mask, ...)
end

---Records nothing for autograd: in `fn(...)`, whose results it returns, or until the guard closes.
---@overload fun(): tycho.Guard
---@param ... any fn and its arguments
---@return any ...
function modes.no_grad(...) return modes.manage("no_grad", NO_GRAD, NO_GRAD, ...) end

---Records again, inside `no_grad`.
---@overload fun(): tycho.Guard
---@param ... any fn and its arguments
---@return any ...
function modes.enable_grad(...) return modes.manage("enable_grad", NO_GRAD, 0, ...) end

---As `no_grad`, and the tensors made meanwhile can never take part in autograd.
---@overload fun(mode: boolean?): tycho.Guard
---@param ... any an optional boolean, then fn and its arguments
---@return any ...
function modes.inference_mode(...) return modes.switch("inference_mode", INFERENCE | NO_GRAD, ...) end

local read_mode = signature("set_grad_enabled", "mode: boolean")

---@param mode boolean
function modes.set_grad_enabled(mode) core.enter_mode(NO_GRAD, read_mode(mode) and 0 or NO_GRAD) end

---@return boolean
function modes.is_grad_enabled() return core.mode_flags() & NO_GRAD == 0 end

local recomputations = 0

local Recomputation = { __close = function() recomputations = recomputations - 1 end }

---Runs a function under `checkpoint` for the second time. It cannot yield, so no other coroutine sees the mode.
---@param fn function
---@param ... any
function modes.recompute(fn, ...)
  local _ <close> = setmetatable({}, Recomputation)
  recomputations = recomputations + 1
  fn(...)
end

---Whether the calling code has run before, and so must not count its batch in running statistics again.
---@return boolean
function modes.is_recomputing() return recomputations > 0 end

return modes
