-- What `tycho --version` and `tycho info` show.
local tycho = require "tycho"
local core = require "tycho.core"

local info = {}

---@return string
function info.version() return ("%s (%s)"):format(tycho._VERSION, _VERSION) end

---Where the header for C extensions is: beside the Lua files once installed, and in core/ in a checkout.
---@return string
local function include_folder()
  local package_folder = debug.getinfo(1, "S").source:match "^@?(.*)/cli/"
  local installed <close> = io.open(package_folder .. "/include/tycho.h")
  return installed and package_folder .. "/include" or package_folder:gsub("lua/tycho$", "core/include")
end

---@return string
local function gpus()
  local count, missing = core.gpu_count()
  local lines = {}
  for index = 0, count - 1 do
    local gpu = core.gpu_facts(index)
    lines[index + 1] = ("cuda:%d %s, compute capability %d.%d, %.1f GiB"):format(index, gpu.name, gpu.major, gpu.minor,
      gpu.total_memory / 2 ^ 30)
  end
  return missing and "none: " .. missing or table.concat(lines, "\n" .. (" "):rep(17))
end

---@return string
function info.report()
  local engine = core.info()
  return table.concat({
    info.version(),
    "instruction set  " .. engine.isa,
    "BLAS             " .. engine.blas,
    "threads          " .. tycho.get_num_threads(),
    "GPUs             " .. gpus(),
    "tycho.h in       " .. include_folder(),
    "",
  }, "\n")
end

return info
