-- Generators, and the state of the default one.
local builtin = require "tycho.ops.builtin"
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

---A stream serves every device, so the one that a generator was made for is only remembered.
---@type table<tycho.Generator, string>
local devices = setmetatable({}, { __mode = "k" })

function metatable.__index(self, key)
  if key == "device" then return devices[self] or "cpu" end
  return Generator[key] or errors.raise("a Generator has no '%s'%s", key, errors.suggest(key, Generator))
end

local read_own_seed = signature("manual_seed", "self: Generator, seed: integer")

---Starts the stream that a seed names.
---@param ... any seed
---@return tycho.Generator self
function Generator:manual_seed(...)
  core.generator_state(self, select(2, read_own_seed(self, ...)), 0)
  return self
end

---@return integer
function Generator:initial_seed() return (core.generator_state(self)) end

---@return tycho.Tensor state of uint8
function Generator:get_state() return core.from_bytes(STATE:pack(core.generator_state(self)), core.dtypes.uint8) end

---@param name string for messages
---@param generator tycho.Generator
---@param state tycho.Tensor
local function restore(name, generator, state)
  if state.dtype ~= core.dtypes.uint8 or state:numel() ~= STATE:packsize() then
    errors.raise("%s: 'new_state': expected a generator's state, %d of uint8, got %s %s", name, STATE:packsize(),
      state.dtype, state.shape)
  end
  local seed, counter = STATE:unpack(state:tobytes())
  core.generator_state(generator, seed, counter)
end

local read_own_state = signature("set_state", "self: Generator, new_state: Tensor")

---@param ... any new_state, from `get_state`
---@return tycho.Generator self
function Generator:set_state(...)
  restore("set_state", read_own_state(self, ...))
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
  local generator = core.new_generator(DEFAULT_SEED)
  devices[generator] = device and builtin.ops.empty(0, { device = device }).device
  return generator
end

local read_seed = signature("manual_seed", "seed: integer")

---@param ... any seed
---@return tycho.Generator default
function random.manual_seed(...) return default:manual_seed(read_seed(...)) end

---@return tycho.Tensor
function random.get_rng_state() return default:get_state() end

local read_state = signature("set_rng_state", "new_state: Tensor")

---@param ... any new_state, from `get_rng_state`
function random.set_rng_state(...) restore("set_rng_state", default, read_state(...)) end

return random
