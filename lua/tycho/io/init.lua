-- Files in other programs' formats.
local core = require "tycho.core"
local errors = require "tycho.errors"
local namespace = require "tycho.namespace"
local signature = require "tycho.signature"
local check_path = require "tycho.io.path"

local formats = {}

local read_path = signature("read_idx", "path: string")

---Reads an IDX file, plain or gzip-compressed, into a tensor of its shape and type.
---@param ... any path
---@return tycho.Tensor
function formats.read_idx(...)
  local path = read_path(...)
  check_path("read_idx", 1, "path", path)
  local tensor, reason = core.read_idx(path)
  if not tensor then errors.raise("read_idx: cannot read '%s': %s", path, reason) end
  return tensor
end

return namespace("tycho.io", formats)
