-- Levels of forward mode and their dual tensors, for forward_ad, func.jvp and gradcheck.
local core = require "tycho.core"
local errors = require "tycho.errors"

local dual = {}

---The coroutine that opened each level, from level 0. It has room for all, so that nothing fails once one is open.
---@type table<integer, thread>
local owners = setmetatable(table.pack(table.unpack({}, 1, 32)), { __mode = "v" })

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
  owners[level.number + 1] = coroutine.running()
  return level
end

---Whether the coroutine that opened a level is running, or waits for the one that is.
---@param number integer
---@return boolean
function dual.is_in_force(number)
  local status = owners[number + 1] and coroutine.status(owners[number + 1])
  return status == "running" or status == "normal"
end

---The innermost level in force: one that a coroutine opened never reaches its resumer.
---@return integer?
function dual.innermost()
  local visible = core.visible_levels()
  for number = 31, 0, -1 do
    if visible >> number & 1 == 1 and dual.is_in_force(number) then return number end
  end
  return nil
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
  if core.mode_flags() & (core.BELOW_AUTOGRAD | core.INFERENCE) ~= 0 then
    errors.raise("%s: ops carry no tangents below autograd or in inference mode: func.jvp lifts both", name)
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
