-- tycho.linalg: the built-in ops whose names start with "linalg_".
local namespace = require "tycho.namespace"
local ops = require("tycho.ops").ops

local linalg = {}
for name, fn in pairs(ops) do
  local public = name:match "^linalg_(.+)"
  if public then linalg[public] = fn end
end

return namespace("tycho.linalg", linalg)
