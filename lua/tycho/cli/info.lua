-- What `tycho --version` and `tycho info` show.
local tycho = require "tycho"
local core = require "tycho.core"

local info = {}

---@return string
function info.version() return ("%s (%s)"):format(tycho._VERSION, _VERSION) end

---@return string
function info.report()
  local engine = core.info()
  return table.concat({
    info.version(),
    "instruction set  " .. engine.isa,
    "BLAS             " .. engine.blas,
    "threads          " .. tycho.get_num_threads(),
    "GPUs             none: this build runs only on the CPU",
    "",
  }, "\n")
end

return info
