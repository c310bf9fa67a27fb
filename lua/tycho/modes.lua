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

---`x:item()`, for a value that decides which ops Tycho calls. A graph that is being traced then holds only for that.
---@param x tycho.Tensor
---@return any
function modes.assume(x)
  local value = x:item()
  if modes.tracers[1] then core.helpers.assume(x, value) end
  return value
end

---The same for `x:tolist()`.
---@param x tycho.Tensor
---@return any
function modes.assume_all(x)
  for i = 1, modes.tracers[1] and x:numel() or 0 do modes.assume(x:reshape(-1)[i]) end
  return x:tolist()
end

---Tells the traces that the strides of `x` have decided whether `result` shares its memory.
---@param x tycho.Tensor
---@param result tycho.Tensor
---@return tycho.Tensor result
function modes.view_or_copy(x, result)
  if modes.tracers[1] then core.helpers.view_or_copy(x, result) end
  return result
end

---@class tycho.ModeScope
---@field mask integer the flags that it has yet to restore
---@field before integer their values then
---@field owner integer the coroutine or the callback that opened it
---@field held integer which flags a coroutine had set already
---@field serial integer
---@field previous integer `latest` before it was opened

---@type table<tycho.ModeScope, true>
local open = setmetatable({}, { __mode = "k" })
local serial, latest = 0, 0 -- no open scope has a serial above `latest`

local Scope = {}

---A scope that ends before later ones of its owner ends their hold on its flags too, or they would bring its mode back.
---@param scope tycho.ModeScope
function Scope.__close(scope)
  core.leave_mode(scope.mask, scope.before, scope.owner, scope.held)
  open[scope] = nil
  local is_latest = latest == scope.serial
  latest = scope.previous
  if is_latest then return end
  for other in next, open do
    if other.serial > scope.serial and other.owner == scope.owner then other.mask = other.mask & ~scope.mask end
    latest = math.max(latest, other.serial)
  end
end

---@param mask integer
---@param values integer
---@return tycho.ModeScope
local function enter(mask, values)
  local scope = { mask = mask, before = 0, owner = 0, held = 0, serial = 0, previous = 0 }
  open[scope] = true
  scope.before, scope.owner, scope.held = core.enter_mode(mask, values)
  serial = serial + 1
  scope.serial, scope.previous, latest = serial, latest, serial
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
  local fn = errors.check_callable(name, 1, "fn", (...))
  local _ <close> = enter(mask, values)
  return fn(select(2, ...))
end

---As `manage`, for a mode that a first boolean argument can turn off instead.
---@param name string
---@param mask integer
---@param ... any
---@return any ...
function modes.switch(name, mask, ...)
  local first = ...
  if type(first) == "boolean" then
    if select("#", ...) > 1 then errors.check_callable(name, 2, "fn", (select(2, ...))) end
    return modes.manage(name, mask, first and mask or 0, select(2, ...))
  end
  local on, rest = errors.take_keyword(first, "mode")
  if on == nil and mask == core.ANOMALY then on, rest = errors.take_keyword(first, "check_nan") end
  if on == nil then return modes.manage(name, mask, mask, ...) end
  if type(on) ~= "boolean" then errors.argument(name, 1, "mode", "boolean", on) end
  if next(rest) == nil then return modes.switch(name, mask, on, select(2, ...)) end
  return modes.switch(name, mask, on, rest, select(2, ...))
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

---@param ... any mode
function modes.set_grad_enabled(...) core.enter_mode(NO_GRAD, read_mode(...) and 0 or NO_GRAD) end

---@return boolean
function modes.is_grad_enabled() return core.mode_flags() & NO_GRAD == 0 end

---Returns `fn(...)`, a yield out of which is an error. Where none could succeed, an error keeps its traceback.
---@param fn function
---@param ... any
---@return any ...
function modes.unyielding(fn, ...)
  if coroutine.isyieldable() then return core.unyielding(fn, ...) end
  return fn(...)
end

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
