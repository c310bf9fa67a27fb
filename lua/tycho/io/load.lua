local tycho = require "tycho"
local core = require "tycho.core"
local errors = require "tycho.errors"
local signature = require "tycho.signature"
local check_path = require "tycho.io.path"
local tree = require "tycho.io.tree"

local read_arguments = signature("load", "path: string, *, device?: string")

---Reads a safetensors file: the table that `tycho.save` was given, or else the file's tensors by name. Runs no code.
---@param ... any the path, then the keyword `device`: where the tensors go, the CPU by default
---@return table
local function load(...)
  local path, device = read_arguments(...)
  check_path("load", 1, "path", path)
  if device then tycho.empty(0, { device = device }) end -- refuses a bad device before the file is read

  local tensors, text = core.load_tensors(path)
  if not tensors then errors.raise("load: cannot read '%s': %s", path, text) end
  if device then
    for name, tensor in pairs(tensors) do tensors[name] = tensor:to(device) end
  end
  if not text then return tensors end

  local value, reason = core.from_json(text)
  if value then value, reason = tree.unpack(value, tensors) end
  if reason then errors.raise("load: cannot read '%s': the metadata 'tycho.tree' is damaged: %s", path, reason) end
  return value --[[@as table]]
end

return load
