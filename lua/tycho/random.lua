-- Generators, and the state of the default one.
local core = require "tycho.core"
local errors = require "tycho.errors"
local signature = require "tycho.signature"

local STATE = "<i8i8" -- the seed, and how far the stream has come
local DEFAULT_SEED = 67280421310721

---A stream of random numbers, for the keyword `generator`.
---@class tycho.Generator
local Generator = {}

local metatable = core.generator_metatable
metatable.__name = "tycho.Generator"
metatable.__metatable = "tycho.Generator"

function metatable.__index(_, key)
  if key == "device" then return "cpu" end
  return Generator[key] or errors.raise("a Generator has no '%s'%s", key, errors.suggest(key, Generator))
end

local read_seed = signature("manual_seed", "seed: integer")

---Starts the stream that `seed` names.
---@param seed integer
---@return tycho.Generator self
function Generator:manual_seed(seed)
  core.generator_state(self, read_seed(seed), 0)
  return self
end

---@return integer
function Generator:initial_seed() return (core.generator_state(self)) end

---@return tycho.Tensor state of uint8
function Generator:get_state() return core.from_bytes(STATE:pack(core.generator_state(self)), core.dtypes.uint8) end

---@param state tycho.Tensor from `get_state`
---@return tycho.Generator self
function Generator:set_state(state)
  if not core.is_tensor(state) then errors.argument("set_state", 2, "new_state", "Tensor", state) end
  if state.dtype ~= core.dtypes.uint8 or state:numel() ~= STATE:packsize() then
    errors.raise("set_state: expected a generator's state, %d of uint8, got %s %s", STATE:packsize(), state.dtype,
      state.shape)
  end
  local seed, counter = STATE:unpack(state:tobytes())
  core.generator_state(self, seed, counter)
  return self
end

---@type tycho.Generator
local default = core.default_generator
local read_device = signature("Generator", "device?: string")

local random = {}

---@param ... any the device
---@return tycho.Generator
function random.Generator(...)
  local device = read_device(...)
  if device and device ~= "cpu" then errors.raise("Generator: argument 1 'device': %s is not available", device) end
  return core.new_generator(DEFAULT_SEED)
end

---@param seed integer
---@return tycho.Generator default
function random.manual_seed(seed) return default:manual_seed(seed) end

---@return tycho.Tensor
function random.get_rng_state() return default:get_state() end

---@param state tycho.Tensor
function random.set_rng_state(state) default:set_state(state) end

return random
