-- tycho.autograd.forward_ad: dual tensors, which carry a tangent through every op.
local core = require "tycho.core"
local dual = require "tycho.autograd.dual"
local errors = require "tycho.errors"
local guard = require "tycho.guard"
local namespace = require "tycho.namespace"
local signature = require "tycho.signature"

local forward_ad = {}

local yield = coroutine.yield

local function refuse_yield()
  if debug.getinfo(2, "f").func ~= yield then return end
  errors.raise "attempt to yield out of dual_level: close its guard first"
end

---How many guards each coroutine has open.
---@type table<thread, integer>
local counts = setmetatable({}, { __mode = "k" })

local Held = {}

function Held.__close(held)
  local thread = held.thread
  counts[thread] = counts[thread] - 1
  if counts[thread] == 0 and debug.gethook(thread) == refuse_yield then debug.sethook(thread) end
  held.level:close()
end

---Opens a level for a guard. No frame of C stands in the way of a yield there, so a hook does, unless one is in use.
---@return table scope
local function hold()
  local thread, is_main = coroutine.running()
  local held = setmetatable({ thread = thread, level = false }, Held)
  counts[thread] = counts[thread] or 0
  held.level = dual.open()
  counts[thread] = counts[thread] + 1
  if not is_main and not debug.gethook() then debug.sethook(refuse_yield, "c") end
  return held
end

---@param held table
local function abandon(held)
  if not dual.is_in_force(held.level.number) then Held.__close(held) end
end

---@param fn function
---@param ... any
---@return any ...
local function call_in_level(fn, ...)
  local _ <close> = dual.open()
  return fn(...)
end

---Opens a level, in which tensors can have tangents: for `fn(...)`, or until the guard closes. Levels nest.
---@overload fun(): tycho.Guard
---@param ... any fn and its arguments
---@return any ...
function forward_ad.dual_level(...)
  if select("#", ...) == 0 then return guard { name = "dual_level", open = hold, abandon = abandon } end
  local fn = errors.check_callable("dual_level", 1, "fn", (...))
  return core.sealed(core.BELOW_AUTOGRAD, 0, call_in_level, fn, select(2, ...))
end

local read_make = signature("make_dual", "tensor: Tensor, tangent: Tensor")

---A view of `primal` that has `tangent` at the innermost level. The tangent is not copied if it lies in memory as the
---primal does, so a write to the dual then changes both.
---@param ... any primal, tangent
---@return tycho.Tensor
function forward_ad.make_dual(...)
  local primal, tangent = read_make(...)
  local level = dual.innermost()
  if not level then errors.raise("make_dual: there is no level: call it inside dual_level") end
  return dual.make("make_dual", primal, tangent, level --[[@as integer]])
end

local read_unpack = signature("unpack_dual", "tensor: Tensor")

---@param ... any the tensor
---@return tycho.Tensor primal a view without the tangent of the innermost level
---@return tycho.Tensor? tangent
function forward_ad.unpack_dual(...)
  local x, level = read_unpack(...), dual.innermost()
  if not level then return x, nil end
  local primal = x:view(x.shape)
  core.set_tangent(primal, level, nil)
  return primal, core.tangent_of(x, level)
end

return namespace("tycho.autograd.forward_ad", forward_ad)
