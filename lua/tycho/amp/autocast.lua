-- tycho.autocast: the mode in which each op runs in the precision that suits it.
local class = require "tycho.class"
local core = require "tycho.core"
local errors = require "tycho.errors"
local modes = require "tycho.modes"
local policies = require "tycho.amp.policies"
local signature = require "tycho.signature"

local float16, bfloat16 = core.dtypes.float16, core.dtypes.bfloat16

---For each device type: the flag that turns autocast on, and the one that asks for `other_dtype` instead of `dtype`.
local DEVICES = {
  cpu = { on = core.AUTOCAST_CPU, other = core.AUTOCAST_OTHER_CPU, dtype = bfloat16, other_dtype = float16 },
  cuda = { on = core.AUTOCAST_CPU << 1, other = core.AUTOCAST_OTHER_CPU << 1, dtype = float16, other_dtype = bfloat16 },
}

for device_type, lists in pairs(policies) do
  for policy, names in pairs(lists) do
    for name in names:gmatch "%S+" do
      core.register_autocast(assert(core.find_op("tycho::" .. name), name), device_type, policy)
    end
  end
end

local autocast = {}

---The type of a device, such as "cuda" for "cuda:1".
---@param name string for messages
---@param device string
---@return string
function autocast.device_type(name, device)
  if device == "cpu" then return device end
  if device == "cuda" or device:find "^cuda:%d+$" then return "cuda" end
  return errors.raise("%s: expected the device type \"cpu\" or \"cuda\", got %q", name, device) --[[@as string]]
end

local read_enabled = signature("is_autocast_enabled", "device_type?: string")

---@param ... any device_type, "cuda" by default
---@return boolean
function autocast.is_autocast_enabled(...)
  return core.mode_flags() & DEVICES[autocast.device_type("is_autocast_enabled", read_enabled(...) or "cuda")].on ~= 0
end

local read_dtype = signature("get_autocast_dtype", "device_type: string")

---The lower precision of that device type, whether or not autocast is on.
---@param ... any device_type
---@return tycho.dtype
function autocast.get_autocast_dtype(...)
  local device = DEVICES[autocast.device_type("get_autocast_dtype", read_dtype(...))]
  return core.mode_flags() & device.other == 0 and device.dtype or device.other_dtype
end

---How many of the arguments come before `fn`.
---@param args table with `n`
---@return integer
local function count_settings(args)
  for position = 1, args.n do
    if class.is_plain(args[position]) then return position end
    if position > 1 and errors.is_callable(args[position]) then return position - 1 end
  end
  return args.n > 1 and args[args.n] == nil and args.n - 1 or args.n
end

local read = signature("autocast", "device_type: string, dtype?: dtype, enabled?: boolean, cache_enabled?: boolean")

---Casts the arguments of ops on one type of device: in `fn(...)`, whose results it returns, or until the guard closes.
---@param ... any device_type, dtype, enabled, cache_enabled (which changes nothing); then fn and its arguments
---@return any ...
function autocast.autocast(...)
  local args = table.pack(...)
  local count = count_settings(args)
  local fn, rest = errors.take_keyword(count == args.n and args[count], "fn")
  if fn ~= nil then args[count], args[count + 1], args.n = rest, fn, count + 1 end
  local given, dtype, enabled = read(table.unpack(args, 1, count))
  if count < args.n then errors.check_callable("autocast", count + 1, "fn", args[count + 1]) end
  local device_type = autocast.device_type("autocast", given)
  local device, on = DEVICES[device_type], enabled ~= false
  if dtype ~= float16 and dtype ~= bfloat16 then
    if dtype and on then
      errors.warn("autocast: 'dtype': expected float16 or bfloat16, got %s, so autocast is off", dtype)
    end
    on, dtype = on and not dtype, autocast.get_autocast_dtype(device_type)
  end
  if on and device_type == "cuda" and not require("tycho.cuda").is_available() then
    errors.warn("autocast: CUDA is not available, so autocast is off")
    on = false
  end
  local values = (on and device.on or 0) | (dtype == device.other_dtype and device.other or 0)
  return modes.manage("autocast", device.on | device.other, values, table.unpack(args, count + 1, args.n))
end

local read_register = signature("register_autocast", "op: any, device_type: string, cast_inputs: dtype")

---Under autocast, an op of the script's then gets its floating-point arguments as `cast_inputs`.
---@param ... any op, device_type, cast_inputs
function autocast.register_autocast(...)
  local target, device, dtype = read_register(...)
  local op = require("tycho.library.op").resolve("register_autocast", target)
  core.register_autocast(op, autocast.device_type("register_autocast", device), (tostring(dtype):gsub("^tycho%.", "")))
end

return autocast
