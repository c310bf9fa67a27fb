local tycho = require "tycho"
local core = require "tycho.core"
local errors = require "tycho.errors"
local signature = require "tycho.signature"
local check_path = require "tycho.io.path"
local tree = require "tycho.io.tree"

local read = signature("save", "table: any, path: string")

---Writes a table of tensors, tables, numbers, strings and booleans as a safetensors file. If that fails, or the
---process dies, an old file at `path` stays whole.
---@param value table
---@param ... any path
local function save(value, ...)
  if type(value) ~= "table" then
    local expected = tycho.is_tensor(value) and "table, such as { name = tensor }" or "table"
    errors.argument("save", 1, "table", expected, value)
  end
  local _, path = read(value, ...)
  check_path("save", 2, "path", path)
  local packed, reason = tree.pack(value)
  local saved = packed ~= nil
  if packed then
    saved, reason = core.save_tensors(path, packed.names, packed.tensors, packed.root and core.to_json(packed.root))
  end
  if not saved then errors.raise("save: cannot write '%s': %s", path, reason) end
end

return save
