-- Turns nested tables into named tensors and a tree of JSON values, and back. docs/files.md gives the format, which
-- saved files depend on. Both directions refuse what does not fit it.
local core = require "tycho.core"
local file = require "tycho.io.file"

local is_text, refuse = file.is_text, file.refuse

local MAX_DEPTH = 200

local tree = {}

---@param value any
---@return boolean
local function is_key(value) return type(value) == "string" or math.type(value) == "integer" end

local hex_of_byte, byte_of_hex = {}, {}
for code = 0, 255 do
  local byte, hex = string.char(code), ("%02x"):format(code)
  hex_of_byte[byte], byte_of_hex[hex] = hex, byte
end

---@param bytes string
---@return string
local function to_hex(bytes) return (bytes:gsub(".", hex_of_byte)) end

---@param hex any
---@return string
local function from_hex(hex)
  if type(hex) ~= "string" or #hex % 2 ~= 0 or hex:find "[^0-9a-f]" then refuse "expected hexadecimal bytes" end
  return (hex:gsub("..", byte_of_hex))
end

---@param value any a string, number or boolean
---@return any node
local function scalar_node(value)
  if type(value) == "string" and not is_text(value) then return { "bytes", to_hex(value) } end
  if value ~= value or value == math.huge or value == -math.huge then
    return { "float", to_hex(string.pack(">d", value)) }
  end
  return value
end

---The way to a value as a script would write it, such as `state[1].step`.
---@param keys (string|integer)[]
---@return string
local function show_path(keys)
  local parts = {}
  for i, key in ipairs(keys) do
    if type(key) == "string" and key:find "^[%a_][%w_]*$" then
      parts[i] = (i > 1 and "." or "") .. key
    else
      parts[i] = (type(key) == "string" and "[%q]" or "[%d]"):format(key)
    end
  end
  return #keys > 0 and table.concat(parts) or "the table"
end

---Integers, then strings, so that equal tables give equal files.
---@param value table
---@param path (string|integer)[]
---@return (string|integer)[]
local function sorted_keys(value, path)
  local integers, strings = {}, {}
  for key in next, value do
    if not is_key(key) then
      local kind = math.type(key) or core.type(key)
      refuse("%s has a key that is a %s: expected a string or an integer", show_path(path), kind)
    end
    table.insert(type(key) == "string" and strings or integers, key)
  end
  table.sort(integers)
  table.sort(strings)
  return table.move(strings, 1, #strings, #integers + 1, integers)
end

---@class tycho.io.Packed
---@field names string[]
---@field tensors tycho.Tensor[]
---@field root table? the tree; none if the names say all there is to say

---@param top table
---@return tycho.io.Packed
function tree.pack(top)
  local names, tensors, path, open = {}, {}, {}, {}
  local uses = { __metadata__ = 1 }
  local plain, bytes = true, 0

  -- A lower bound on the header: it stops tables that share their parts before they have filled memory.
  local function spend(amount)
    bytes = bytes + amount
    if bytes > core.max_header_bytes then refuse "what is not a tensor needs a header of more than 100 MB" end
  end

  local function add_tensor(tensor)
    local stem = table.concat(path, ".")
    if not is_text(stem) then stem = stem:gsub("[\0\128-\255]", function(byte) return "%" .. hex_of_byte[byte] end) end
    local name = stem
    while uses[name] do
      uses[stem] = uses[stem] + 1
      name = stem .. "~" .. uses[stem]
    end
    uses[name] = 1
    spend(#name + 40)
    plain = plain and name == path[1]
    names[#names + 1], tensors[#tensors + 1] = name, tensor
    return { "tensor", name }
  end

  local function node_of(value)
    if core.is_tensor(value) then return add_tensor(value) end
    plain = plain and #path == 0
    local kind = core.type(value)
    if kind == "string" or kind == "number" or kind == "boolean" then
      spend(kind == "string" and #value + 2 or 2)
      return scalar_node(value)
    elseif kind ~= "table" then
      refuse("%s is a %s: expected a tensor, table, number, string or boolean", show_path(path), kind)
    elseif debug.getmetatable(value) and debug.getmetatable(value) ~= core.shape_metatable then
      refuse("%s has a metatable, which a file cannot hold; of a module or an optimiser, save the state_dict()",
        show_path(path))
    elseif open[value] then
      refuse("%s makes a cycle: it is %s again", show_path(path), show_path { table.unpack(path, 1, open[value]) })
    elseif #path == MAX_DEPTH then
      refuse("tables are nested more than %d deep under %s", MAX_DEPTH, show_path { path[1] })
    end
    spend(10)
    open[value] = #path
    local node = { "table" } ---@type any[]
    for i, key in ipairs(sorted_keys(value, path)) do
      spend(type(key) == "string" and #key + 2 or 2)
      path[#path + 1] = key
      node[2 * i], node[2 * i + 1] = scalar_node(key), node_of(rawget(value, key))
      path[#path] = nil
    end
    open[value] = nil
    return node
  end

  local root = node_of(top)
  return { names = names, tensors = tensors, root = not plain and root or nil }
end

---@param root any
---@param tensors table<string, tycho.Tensor> is emptied
---@return table
function tree.unpack(root, tensors)
  ---@return any
  local function value_of(node, depth)
    if type(node) ~= "table" then return node end
    local kind, content = node[1], node[2]
    if kind == "table" and #node % 2 == 1 then
      if depth > MAX_DEPTH then refuse("tables are nested more than %d deep", MAX_DEPTH) end
      local result = {}
      for i = 2, #node, 2 do
        local key = value_of(node[i], depth + 1)
        if not is_key(key) then refuse "expected a string or an integer as key" end
        if result[key] ~= nil then refuse("the key %q stands twice in one table", key) end
        result[key] = value_of(node[i + 1], depth + 1)
      end
      return result
    elseif #node == 2 and kind == "bytes" then
      return from_hex(content)
    elseif #node == 2 and kind == "float" and #from_hex(content) == 8 then
      return (string.unpack(">d", from_hex(content)))
    elseif #node == 2 and kind == "tensor" and type(content) == "string" then
      local tensor = tensors[content] or refuse("it names the tensor '%s' twice, or the file lacks it", content)
      tensors[content] = nil
      return tensor
    end
    refuse 'expected a well-formed "table", "tensor", "bytes" or "float"'
  end

  if type(root) ~= "table" or root[1] ~= "table" then refuse "expected a table at the top" end
  local result = value_of(root, 1)
  if next(tensors) then refuse("it has no place for the tensor '%s'", (next(tensors))) end
  return result
end

return tree
