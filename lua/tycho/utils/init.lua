-- tycho.utils
local namespace = require "tycho.namespace"

return namespace("tycho.utils", {}, { checkpoint = "tycho.utils.checkpoint", data = "tycho.utils.data" })
