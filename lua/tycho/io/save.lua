local tycho = require "tycho"
local core = require "tycho.core"
local errors = require "tycho.errors"
local signature = require "tycho.signature"
local file = require "tycho.io.file"
local tree = require "tycho.io.tree"

local read = signature("save", "table: any, path: string")

---The widest elements first, so that each tensor is aligned with no gap before it.
---@param packed tycho.io.Packed
---@return string[] names
---@return tycho.Tensor[] tensors
local function in_file_order(packed)
  local names, tensors = {}, {}
  for _, size in ipairs { 8, 4, 2, 1 } do
    for i, tensor in ipairs(packed.tensors) do
      if tensor:element_size() == size then names[#names + 1], tensors[#tensors + 1] = packed.names[i], tensor end
    end
  end
  return names, tensors
end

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
  file.check_path("save", 2, "path", path)
  file.write("save", path, function(output)
    local packed = tree.pack(value)
    local names, tensors = in_file_order(packed)
    file.check(core.write_safetensors_header(output, names, tensors, packed.root and core.to_json(packed.root)))
    for i, tensor in ipairs(tensors) do
      local written, reason, at_fault = output:write(tensor:cpu())
      if at_fault and not written then reason = ("tensor '%s': %s"):format(names[i], reason) end
      file.check(written, reason)
    end
  end)
end

return save
