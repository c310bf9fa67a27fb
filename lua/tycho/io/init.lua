-- Files in other programs' formats.
local core = require "tycho.core"
local namespace = require "tycho.namespace"
local file = require "tycho.io.file"

local formats = {}

---Reads an IDX file, plain or gzip-compressed, into a tensor of its shape and type.
---@type fun(path: string): tycho.Tensor
formats.read_idx = file.reader("read_idx", function(input) return file.check(core.read_idx(input)) end)

---Reads a JSON file of at most 1 GB. Objects and arrays become tables, and null becomes `false`.
---@type fun(path: string): any
formats.read_json = file.reader("read_json", function(input)
  if input:size() > 1e9 then file.refuse("expected at most 1 GB of JSON, got %d bytes", input:size()) end
  if file.check(input:read(3)) ~= "\u{FEFF}" then file.check(input:seek(0, input:size())) end
  return file.check(core.from_json(file.check(input:read(input:size())), true))
end)

local lazy = { read_csv = "tycho.io.csv" } ---@type table<string, string|function>
for module, names in pairs {
  ["tycho.io.image"] = { "read_image", "write_png" },
  ["tycho.io.numpy"] = { "read_npy", "write_npy", "read_npz", "write_npz" },
} do
  for _, name in ipairs(names) do lazy[name] = function() return require(module)[name] end end
end

return namespace("tycho.io", formats, lazy)
