-- tycho.nn
local namespace = require "tycho.namespace"

return namespace("tycho.nn", { functional = require "tycho.nn.functional" })
