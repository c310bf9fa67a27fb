local tycho = require "tycho"
local core = require "tycho.core"
local signature = require "tycho.signature"
local file = require "tycho.io.file"
local tree = require "tycho.io.tree"

local read_arguments = signature("load", "path: string, *, device?: string")

---@param text string
---@param tensors table<string, tycho.Tensor>
---@return table
local function arrange(text, tensors) return tree.unpack(file.check(core.from_json(text)), tensors) end

---Reads a safetensors file: the table that `tycho.save` was given, or else the file's tensors by name. Runs no code.
---@param ... any the path, then the keyword `device`: where the tensors go, the CPU by default
---@return table
local function load(...)
  local path, device = read_arguments(...)
  file.check_path("load", 1, "path", path)
  if device then tycho.empty(0, { device = device }) end -- refuses a bad device before the file is read

  return file.read("load", path, function(input)
    local entries, text = file.check(core.read_safetensors_header(input))
    local tensors = {}
    for _, entry in ipairs(entries) do
      local tensor, reason = input:tensor(entry.dtype, entry.shape)
      if not tensor then return file.refuse("tensor '%s': %s", entry.name, reason) end
      tensors[entry.name] = device and tensor:to(device) or tensor
    end
    return text and file.within("the metadata 'tycho.tree' is damaged", arrange, text, tensors) or tensors
  end)
end

return load
