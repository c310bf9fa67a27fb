-- Values as the REPL shows them. However large, deep or cyclic a table is, its text is short.
local core = require "tycho.core"
local lexer = require "tycho.cli.lexer"
local lookup = require "tycho.cli.repl.lookup"

local MAX_DEPTH = 6
local MAX_ENTRIES = 100 -- of one table's sequence, and of its other keys
local MAX_VALUES = 500 -- of all the tables together
local MAX_SORTED = 5000
local MAX_STRING = 200 -- bytes, inside a table

---@class tycho.cli.View
---@field paint tycho.cli.Paint
---@field width integer
---@field path table<table, boolean> the tables that are being shown
---@field depth integer
---@field budget integer

local ESCAPES = { ["\n"] = "\\n", ["\t"] = "\\t", ["\r"] = "\\r", ['"'] = '\\"', ["\\"] = "\\\\" }

---@param text string
---@return string
local function quoted(text)
  local head = #text > MAX_STRING and text:sub(1, MAX_STRING):gsub("[\194-\244][\128-\191]*$", "") or text
  local escaped = head:gsub(utf8.len(head) and '[%c"\\]' or '[%c"\\\128-\255]', function(character)
    return ESCAPES[character] or ("\\x%02x"):format(character:byte())
  end)
  return ('"%s"%s'):format(escaped, #head < #text and ("... (%d bytes)"):format(#text) or "")
end

---The columns that a text takes, if it is one line.
---@param text string
---@return integer
local function length(text)
  if text:find("\n", 1, true) then return 1 << 30 end
  return #text:gsub("\27%[%d+m", ""):gsub("[\128-\191]", "")
end

---A tensor inside a table shows its values only if they fit on a line.
---@param view tycho.cli.View
---@param x tycho.Tensor
---@return string
local function tensor_text(view, x)
  local values, facts = tostring(x):match "^tensor%((.*),%s+dtype=(.*)%)$"
  local joint = values:find "\n" and ",\n       " or ", "
  if view.depth > 0 and joint ~= ", " then values, joint = "...", ", " end
  values = values:gsub("[^{}\n, ][^{}\n,]*", function(cell) return view.paint("number", cell) end)
  return ("tensor(%s%s%s)"):format(values, joint, view.paint("faint", "dtype=" .. facts))
end

---@param view tycho.cli.View
---@param module table
---@return string
local function module_text(view, module)
  return (tostring(module):gsub("([%w_]+)%(", function(name) return view.paint("name", name) .. "(" end))
end

local KEY_ORDER = { number = 1, string = 2 }

local function precedes(a, b)
  local rank, other = KEY_ORDER[type(a)] or 3, KEY_ORDER[type(b)] or 3
  if rank ~= other or rank == 3 then return rank < other end
  return a < b
end

---@param list table
---@return integer count of its sequence
---@return any[] keys some of the others, sorted
---@return integer others
local function survey(list)
  local count, keys, others = 0, {}, 0
  while rawget(list, count + 1) ~= nil do count = count + 1 end
  for key in next, list do
    if math.type(key) ~= "integer" or key < 1 or key > count then
      others = others + 1
      if others <= MAX_SORTED then keys[others] = key end
    end
  end
  table.sort(keys, precedes)
  return count, keys, others
end

---Short items of a sequence share lines; any other item has its own.
---@param view tycho.cli.View
---@param items string[]
---@param packed boolean
---@return string
local function lay_out(view, items, packed)
  local room, line = view.width - 2 * view.depth - 4, "{ " .. table.concat(items, ", ") .. " }"
  if length(line) <= room then return line end
  local lines = {}
  for _, item in ipairs(items) do
    if packed and #lines > 0 and length(lines[#lines]) + length(item) + 2 <= room then
      lines[#lines] = lines[#lines] .. ", " .. item
    else
      table.insert(lines, item)
    end
  end
  return ("{\n" .. table.concat(lines, ",\n")):gsub("\n", "\n  ") .. ",\n}"
end

local text_of

---@param view tycho.cli.View
---@param list table
---@return string
local function table_text(view, list)
  if next(list) == nil then return "{}" end
  if view.path[list] then return view.paint("faint", "<cycle>") end
  if view.depth == MAX_DEPTH then return view.paint("faint", "{...}") end
  local count, keys, others = survey(list)
  local items, packed = {}, others == 0
  local function add(total, item_at)
    for at = 1, total do
      if at > MAX_ENTRIES or view.budget <= 0 then
        table.insert(items, view.paint("faint", ("... %d more"):format(total - at + 1)))
        return
      end
      view.budget = view.budget - 1
      table.insert(items, item_at(at))
    end
  end
  view.path[list], view.depth = true, view.depth + 1
  add(count, function(at)
    packed = packed and type(list[at]) ~= "table" and type(list[at]) ~= "userdata"
    return text_of(view, list[at])
  end)
  add(others, function(at)
    local key = keys[at]
    local is_name = type(key) == "string" and key:find "^[A-Za-z_][%w_]*$" and not lexer.KEYWORDS[key]
    return (is_name and key or "[" .. text_of(view, key) .. "]") .. " = " .. text_of(view, list[key])
  end)
  view.path[list], view.depth = nil, view.depth - 1
  return lay_out(view, items, packed)
end

---@param view tycho.cli.View
---@param value any
---@return string
function text_of(view, value)
  local kind, members = type(value), package.loaded["tycho.nn.members"]
  if kind == "number" then return view.paint("number", tostring(value)) end
  if kind == "string" then return view.depth == 0 and value or view.paint("string", quoted(value)) end
  if kind == "nil" or kind == "boolean" then return view.paint("constant", tostring(value)) end
  if core.is_tensor(value) then return tensor_text(view, value) end
  if members and members.records[value] then return module_text(view, value) end
  if kind ~= "table" or lookup.metafield(value, "__tostring") then return tostring(value) end
  local name = lookup.metafield(value, "__name")
  if type(name) ~= "string" then return table_text(view, value) end
  local is_namespace = lookup.metafield(value, "tycho_names")
  return view.paint("name", name) .. " "
    .. (is_namespace and view.paint("faint", "(Tab after a dot lists its names)") or table_text(view, value))
end

---The values of one result: side by side as `print` has them, unless one takes several lines.
---@param values { n: integer }
---@param paint tycho.cli.Paint
---@param width integer
---@return string
return function(values, paint, width)
  local texts, joint = {}, "\t"
  for i = 1, values.n do
    texts[i] = text_of({ paint = paint, width = width, path = {}, depth = 0, budget = MAX_VALUES }, values[i])
    if texts[i]:find("\n", 1, true) or core.is_tensor(values[i]) then joint = "\n" end
  end
  return table.concat(texts, joint)
end
