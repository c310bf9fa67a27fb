-- What `tycho --version` and `tycho info` show.
local tycho = require "tycho"
local core = require "tycho.core"

local info = {}

---@return string
function info.version() return ("%s (%s)"):format(tycho._VERSION, _VERSION) end

---Where a folder for other tools is: beside the Lua files once installed, and elsewhere in a checkout.
---@param name string
---@param in_checkout string
---@return string
local function folder_of(name, in_checkout)
  local package_folder = debug.getinfo(1, "S").source:match "^@?(.*)/cli/"
  local installed <close> = io.open(package_folder .. "/include/tycho.h")
  return installed and package_folder .. "/" .. name or package_folder:gsub("lua/tycho$", in_checkout)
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
    "tycho.h in       " .. folder_of("include", "core/include"),
    "editor types in  " .. folder_of("types", "build/types"),
    "",
  }, "\n")
end

return info
