-- tycho.nn.functional: the built-in ops that are declared for it.
local builtin = require "tycho.ops"
local namespace = require "tycho.namespace"

return namespace("tycho.nn.functional", builtin.exposed.functional, nil, builtin)
