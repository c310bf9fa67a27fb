-- tycho.autograd.forward_ad: dual tensors, which carry a tangent through every op.
local core = require "tycho.core"
local dual = require "tycho.autograd.dual"
local errors = require "tycho.errors"
local namespace = require "tycho.namespace"
local signature = require "tycho.signature"

local forward_ad = {}

local Guard = {
  __name = "tycho.Guard",
  __close = function(guard) guard.level:close() end,
  __gc = function(guard)
    if not guard.level.number then return end
    if not dual.is_in_force(guard.level.number) then guard.level:close() end
    errors.warn("the guard of dual_level from %s was collected without being closed: write "
      .. "`local _ <close> = dual_level()`", guard.place)
  end,
}

---Opens a level, in which tensors can have tangents: for `fn(...)`, or until the guard closes. Levels nest.
---@overload fun(): tycho.Guard
---@param ... any fn and its arguments
---@return any ...
function forward_ad.dual_level(...)
  if select("#", ...) == 0 then return setmetatable({ place = core.locate(), level = dual.open() }, Guard) end
  errors.check_callable("dual_level", 1, "fn", (...))
  local _ <close> = dual.open()
  return core.sealed(core.BELOW_AUTOGRAD, 0, ...)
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
