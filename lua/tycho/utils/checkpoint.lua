-- tycho.utils.checkpoint
local core = require "tycho.core"
local errors = require "tycho.errors"
local modes = require "tycho.modes"
local namespace = require "tycho.namespace"

-- Whether autocast is on, and its dtype, for both types of device.
local AUTOCAST = 3 * (core.AUTOCAST_CPU | core.AUTOCAST_OTHER_CPU)

local checkpoint = {}

---Returns `fn(...)`, but its ops keep no tensors for backward: the backward pass calls `fn` again, with autocast and
---the default generator as they were. It is an error if the values that its ops save are then not the same.
---@param fn function
---@param ... any
---@return any ...
function checkpoint.checkpoint(fn, ...)
  errors.check_callable("checkpoint", 1, "fn", fn)
  -- Tangents are computed from what ops save, so in forward mode there is nothing to put off.
  if not modes.is_grad_enabled() or core.visible_levels() ~= 0 then return core.sealed(0, 0, fn, ...) end
  local args, generator, flags = table.pack(...), core.default_generator, core.mode_flags()
  local seed, counter = core.generator_state(generator)
  local function again()
    local now = { core.generator_state(generator, seed, counter) }
    local _ <close> = setmetatable(now, { __close = function() core.generator_state(generator, now[1], now[2]) end })
    core.sealed(AUTOCAST, flags, modes.recompute, fn, table.unpack(args, 1, args.n))
  end
  return core.checkpoint(core.helpers.apply_mapped and core.helpers.keep_mapped(again) or again, fn, ...)
end

return namespace("tycho.utils.checkpoint", checkpoint)
