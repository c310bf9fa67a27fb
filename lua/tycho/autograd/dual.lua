-- Levels of forward mode and their dual tensors, for forward_ad, func.jvp and gradcheck.
local core = require "tycho.core"
local errors = require "tycho.errors"

local dual = {}

---@class tycho.Level
---@field number integer? nil once it is closed
local Level = {}
Level.__index = Level

---Drops every tangent of the level.
function Level:close()
  local number = self.number
  self.number = nil
  if number then core.close_level(number) end
end

Level.__close = Level.close

---@return tycho.Level
function dual.open()
  local level = setmetatable({ number = false }, Level)
  level.number = core.open_level()
  return level
end

---@param name string for messages
---@param primal tycho.Tensor
---@param tangent tycho.Tensor
---@param level integer
---@return tycho.Tensor
function dual.make(name, primal, tangent, level)
  if not (primal:is_floating_point() and tangent:is_floating_point()) then
    errors.raise("%s: expected a floating-point primal and tangent, got %s and %s", name, primal.dtype, tangent.dtype)
  end
  if primal.shape ~= tangent.shape then
    errors.raise("%s: expected a tangent of the primal's shape %s, got %s", name, primal.shape, tangent.shape)
  end
  if primal:is_inference() then errors.raise("%s: an inference tensor cannot have a tangent: clone it", name) end
  if core.tangent_of(primal, level) or core.tangent_of(tangent, level) then
    errors.raise("%s: the primal or the tangent has a tangent at this level already", name)
  end
  local made = primal:view(primal.shape)
  core.set_tangent(made, level, tangent)
  return made
end

return dual
