-- tycho.utils.checkpoint
local class = require "tycho.class"
local core = require "tycho.core"
local errors = require "tycho.errors"
local modes = require "tycho.modes"
local namespace = require "tycho.namespace"

-- Whether autocast is on, and its dtype, for both types of device.
local AUTOCAST = 3 * (core.AUTOCAST_CPU | core.AUTOCAST_OTHER_CPU)

-- PyTorch's keywords that choose among ways to find the same gradients.
local OWN_KEYWORDS = { use_reentrant = true, preserve_rng_state = true }

local checkpoint = {}

---The arguments for `fn`: a last table is passed on as it is, unless it holds keywords of checkpoint's own.
---@param ... any
---@return table
local function arguments_of(...)
  local args, rest, found = table.pack(...), {}, false
  for key, value in next, class.is_plain(args[args.n]) and args[args.n] or rest do
    if OWN_KEYWORDS[key] then found = true else rest[key] = value end
  end
  if found then args[args.n], args.n = rest, next(rest) == nil and args.n - 1 or args.n end
  return args
end

---Returns `fn(...)`, but its ops keep no tensors for backward: the backward pass calls `fn` again, with autocast and
---the default generator as they were. It is an error if the values that its ops save are then not the same.
---@param fn function
---@param ... any
---@return any ...
function checkpoint.checkpoint(fn, ...)
  fn = errors.check_callable("checkpoint", 1, "fn", arguments_of(fn)[1])
  local args = arguments_of(...)
  -- Tangents are computed from what ops save, so in forward mode there is nothing to put off.
  if not modes.is_grad_enabled() or core.visible_levels() ~= 0 then
    return core.sealed(0, 0, fn, table.unpack(args, 1, args.n))
  end
  local generator, flags = core.default_generator, core.mode_flags()
  local seed, counter = core.generator_state(generator)
  local function again()
    local now = { core.generator_state(generator) }
    local _ <close> = setmetatable(now, { __close = function() core.generator_state(generator, now[1], now[2]) end })
    core.generator_state(generator, seed, counter)
    core.sealed(AUTOCAST, flags, modes.recompute, fn, table.unpack(args, 1, args.n))
  end
  return core.checkpoint(core.helpers.apply_mapped and core.helpers.keep_mapped(again) or again, fn,
    table.unpack(args, 1, args.n))
end

return namespace("tycho.utils.checkpoint", checkpoint)
