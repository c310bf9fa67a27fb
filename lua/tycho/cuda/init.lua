-- tycho.cuda. Where a function takes a device, it is "cuda", "cuda:N" or the number N.
local core = require "tycho.core"
local errors = require "tycho.errors"
local namespace = require "tycho.namespace"
local random = require "tycho.random"
local signature = require "tycho.signature"

local cuda = {
  -- One generator serves every device.
  manual_seed = random.manual_seed,
  manual_seed_all = random.manual_seed,
}

---@return integer
function cuda.device_count() return (core.gpu_count()) end

---@return boolean
function cuda.is_available() return cuda.device_count() > 0 end

---Makes the reader of a function's one argument, which gives the GPU's number, or nil if none is named.
---@param name string
---@return fun(...: any): integer?
local function device_reader(name)
  local read = signature(name, "device?: integer|string")
  return function(...)
    local device = read(...)
    if type(device) ~= "string" then return device end
    return device == "cuda" and 0 or math.tointeger(device:match "^cuda:(%d+)$" or false)
      or errors.raise("%s: argument 1 'device': expected \"cuda\" or \"cuda:N\", got \"%s\"", name, device)
  end
end

---Calls `action` with the number of each GPU that this Lua state has used.
---@param action fun(gpu: integer)
local function each_opened(action)
  local opened = core.gpus_opened()
  for gpu = 0, 63 do
    if opened >> gpu & 1 == 1 then action(gpu) end
  end
end

local read_synchronized = device_reader "synchronize"

---Waits for the work on a GPU, or on all of them, and raises if a part of it failed.
---@param ... any device
function cuda.synchronize(...)
  local gpu = read_synchronized(...)
  if gpu then core.gpu_synchronize(gpu) else each_opened(core.gpu_synchronize) end
end

---Gives the memory that no reachable tensor needs back to the driver.
function cuda.empty_cache() each_opened(core.gpu_empty_cache) end

---Adds a function of one GPU, the first by default.
---@param name string
---@param answer fun(gpu: integer): ...
local function about_gpu(name, answer)
  local read = device_reader(name)
  cuda[name] = function(...) return answer(read(...) or 0) end
end

---@param gpu integer
---@param reset_peak boolean?
---@return integer allocated
---@return integer peak
---@return integer reserved
local function usage(gpu, reset_peak)
  if gpu == 0 and core.gpus_opened() & 1 == 0 then return 0, 0, 0 end
  return core.gpu_usage(gpu, reset_peak)
end

about_gpu("memory_allocated", function(gpu) return (usage(gpu)) end)
about_gpu("max_memory_allocated", function(gpu) return (select(2, usage(gpu))) end)
about_gpu("memory_reserved", function(gpu) return (select(3, usage(gpu))) end)
about_gpu("reset_peak_memory_stats", function(gpu) usage(gpu, true) end)
about_gpu("get_device_properties", core.gpu_facts)
about_gpu("get_device_name", function(gpu) return core.gpu_facts(gpu).name end)
about_gpu("get_device_capability", function(gpu)
  local facts = core.gpu_facts(gpu)
  return facts.major, facts.minor
end)

return namespace("tycho.cuda", cuda, { compile = "tycho.cuda.compile" })
