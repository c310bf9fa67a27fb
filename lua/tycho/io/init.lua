-- Files in other programs' formats.
local core = require "tycho.core"
local namespace = require "tycho.namespace"
local signature = require "tycho.signature"
local file = require "tycho.io.file"
local image = require "tycho.io.image"

local formats = { read_image = image.read_image, write_png = image.write_png }

local idx_arguments = signature("read_idx", "path: string")

---Reads an IDX file, plain or gzip-compressed, into a tensor of its shape and type.
---@param ... any path
---@return tycho.Tensor
function formats.read_idx(...)
  local path = idx_arguments(...)
  file.check_path("read_idx", 1, "path", path)
  return file.read("read_idx", path, function(input) return file.check(core.read_idx(input)) end)
end

local json_arguments = signature("read_json", "path: string")

---Reads a JSON file of at most 1 GB. Objects and arrays become tables, and null becomes `false`.
---@param ... any path
---@return any
function formats.read_json(...)
  local path = json_arguments(...)
  file.check_path("read_json", 1, "path", path)
  return file.read("read_json", path, function(input)
    if input:size() > 1e9 then file.refuse("expected at most 1 GB of JSON, got %d bytes", input:size()) end
    if file.check(input:read(3)) ~= "\u{FEFF}" then file.check(input:seek(0, input:size())) end
    return file.check(core.from_json(file.check(input:read(input:size())), true))
  end)
end

return namespace("tycho.io", formats)
