-- tycho.utils.checkpoint
local core = require "tycho.core"
local errors = require "tycho.errors"
local modes = require "tycho.modes"
local namespace = require "tycho.namespace"

local checkpoint = {}

---Returns `fn(...)`, but its ops keep no tensors for backward: the backward pass calls `fn` again, with the default
---generator as it was. It is an error if the values that its ops save are then not the same.
---@param fn function
---@param ... any
---@return any ...
function checkpoint.checkpoint(fn, ...)
  errors.check_callable("checkpoint", 1, "fn", fn)
  -- Tangents are computed from what ops save, so in forward mode there is nothing to put off.
  if not modes.is_grad_enabled() or core.visible_levels() ~= 0 then return core.sealed(0, 0, fn, ...) end
  local args, generator = table.pack(...), core.default_generator
  local seed, counter = core.generator_state(generator)
  local function again()
    local now = { core.generator_state(generator, seed, counter) }
    local _ <close> = setmetatable(now, { __close = function() core.generator_state(generator, now[1], now[2]) end })
    modes.recompute(fn, table.unpack(args, 1, args.n))
  end
  return core.checkpoint(again, fn, ...)
end

return namespace("tycho.utils.checkpoint", checkpoint)
