-- tycho.cuda. The engine has no CUDA back end, so no device is ever available.
local namespace = require "tycho.namespace"

local cuda = {}

---@return integer
function cuda.device_count() return 0 end

---@return boolean
function cuda.is_available() return cuda.device_count() > 0 end

return namespace("tycho.cuda", cuda)
