-- Every public name, found in the real tables, with its signature and its text. Loading this loads all of Tycho.
local class = require "tycho.class"
local core = require "tycho.core"
local signatures = require "tycho.help.signatures"
local texts = require "tycho.help.texts"
local tycho = require "tycho"

---@class tycho.help.Entry
---@field name string without "tycho."
---@field owner string the name before the last dot, or ""
---@field key string the name after it
---@field kind "namespace"|"class"|"function"|"field"|"type"
---@field value any nil for a type, and for the members that only its text lists
---@field parent tycho.help.Entry? of a class
---@field op string? its name in the registry
---@field parameters string? of another function, or of a class; a method's start with `self`
---@field text tycho.help.Text? its own, or one that it shares
---@field in_place boolean? the text is that of the name without its last "_"

local catalog = {
  ---Each owner comes before its members.
  ---@type tycho.help.Entry[]
  entries = {},
  ---@type table<string, tycho.help.Entry>
  by_name = {},
  ---The entry that describes a function, a table or a dtype.
  ---@type table<any, tycho.help.Entry>
  by_value = {},
}
local by_name, by_value = catalog.by_name, catalog.by_value

---@param name string
---@param kind string
---@param value any
---@return tycho.help.Entry
local function add(name, kind, value)
  local owner, key = name:match "^(.-)%.?([^.]+)$"
  local entry = { name = name, owner = owner, key = key, kind = kind, value = value, op = signatures.op_name(value) }
  table.insert(catalog.entries, entry)
  by_name[name] = entry
  return entry
end

---@param value any
---@return string
local function kind_of(value)
  if type(value) ~= "table" then return type(value) == "function" and "function" or "field" end
  if class.is_class(value) then return "class" end
  local metatable = debug.getmetatable(value)
  return (not metatable or metatable.__index) and "namespace" or "field"
end

-- The names that start with "_" and are public all the same.
local UNDERSCORED = { _VERSION = true, ["Tensor._base"] = true, ["Tensor._version"] = true }

---Adds the members of a namespace or a class. A class is described by its `init`, which so has no entry.
---@param prefix string
---@param members table
local function walk(prefix, members)
  local keys, is_class = {}, class.is_class(members)
  for key in pairs(members) do
    local name = type(key) == "string" and prefix .. key
    local is_public = name and (not key:find "^_" or UNDERSCORED[name]) and not (is_class and key == "init")
    -- The tables in tycho.ops come and go with the scripts' ops.
    if is_public and not (prefix == "ops." and type(members[key]) == "table") then table.insert(keys, key) end
  end
  table.sort(keys)
  for _, key in ipairs(keys) do
    local entry = add(prefix .. key, kind_of(members[key]), members[key])
    if entry.kind == "namespace" or entry.kind == "class" then walk(entry.name .. ".", entry.value) end
  end
end

add("tycho", "namespace", tycho)
walk("", tycho)
add("Tensor", "type")
walk("Tensor.", core.members)

---@type table<string, tycho.help.Text>
local patterns = {}
for _, text in ipairs(texts.all) do
  for _, name in ipairs(text.names) do
    if name:find "*" then
      patterns["^" .. name:gsub("%.", "%%."):gsub("%*", "[^.]+") .. "$"] = text
    else
      local entry = by_name[name] or add(name, text.type == "type" and "type" or text.type and "field" or "function")
      entry.text = text
      if entry.value ~= nil and (entry.kind ~= "field" or core.type(entry.value) == "dtype") then
        by_value[entry.value] = by_value[entry.value] or entry
      end
    end
  end
end

for _, entry in ipairs(catalog.entries) do
  if entry.value ~= nil and entry.kind ~= "field" then by_value[entry.value] = by_value[entry.value] or entry end
end

---The entry of a class's member, which may be an ancestor's.
---@param owner tycho.help.Entry?
---@param key string
---@return tycho.help.Entry?
function catalog.member(owner, key)
  return owner and (by_name[owner.name .. "." .. key] or catalog.member(owner.parent, key))
end

---@param entry tycho.help.Entry
---@return tycho.help.Text?
local function text_of(entry)
  if entry.text then return entry.text end
  for pattern, text in pairs(patterns) do
    if entry.name:find(pattern) then return text end
  end
  local alias = entry.value ~= nil and by_value[entry.value]
  if alias and alias.text then return alias.text end
  local inherited = catalog.member((by_name[entry.owner] or {}).parent, entry.key)
  if inherited then return text_of(inherited) end
  local pure = entry.op and entry.key:find "_$" and (by_name["Tensor." .. entry.key:sub(1, -2)])
  entry.in_place = pure and true or nil
  return pure and text_of(pure) or nil
end

---@param entry tycho.help.Entry
---@return string?
local function parameters_of(entry)
  if entry.op or entry.kind ~= "function" and entry.kind ~= "class" then return nil end
  local written = entry.text and entry.text.parameters
  local fn = entry.kind == "class" and entry.value.init or entry.value
  if not fn then return written end
  local owner, alias = by_name[entry.owner], by_value[entry.value]
  local names = { [entry.name] = true, [entry.key] = true, [alias.key] = true }
  if entry.key == "forward" then names[owner.key] = true end
  local is_own = entry.text and entry.text.names[1] == entry.name
  local named = signatures.named(fn)
  local inherited = owner and catalog.member(owner.parent, entry.key)
  local parameters = is_own and written or signatures.checked(fn, names) or written
    or named == "self, ..." and inherited and parameters_of(inherited) or named
  if entry.kind == "class" then return (parameters:gsub("^self,? ?", "")) end
  if not owner or owner.kind == "namespace" then return parameters end
  if named:find "^self" and not parameters:find "^self" then parameters = "self, " .. parameters end
  return (parameters:gsub("^self: %w+", "self"))
end

for _, entry in ipairs(catalog.entries) do
  if entry.kind == "class" then entry.parent = by_value[class.parent(entry.value) or false] end
end
for _, entry in ipairs(catalog.entries) do
  entry.text = text_of(entry)
  entry.parameters = parameters_of(entry)
end

---The name as a script writes it.
---@param entry tycho.help.Entry
---@return string
function catalog.spelling(entry)
  local owner, first = by_name[entry.owner], by_name[entry.name:match "^[^.]+"]
  local is_method = entry.kind == "function" and owner and owner.kind ~= "namespace"
    and (entry.op or (entry.parameters or ""):find "^self")
  local name = is_method and entry.owner .. ":" .. entry.key or entry.name
  if first.kind == "type" or name == "tycho" then return name end
  return name:find "^nn%." and name:gsub("^nn%.functional%.", "F.") or "tycho." .. name
end

---The spellings of all the names that have the entry's value, its own first.
---@param entry tycho.help.Entry
---@return string[]
function catalog.spellings(entry)
  local names = { catalog.spelling(entry) }
  for _, other in ipairs(by_value[entry.value] and catalog.entries or {}) do
    local is_alias = other ~= entry and other.value == entry.value and (by_name[other.owner] or {}).kind ~= "class"
    names[#names + 1] = is_alias and catalog.spelling(other) or nil
  end
  return names
end

---The ways to call it, or its type: one line each. A layer's `forward` is among them if it has options.
---@param entry tycho.help.Entry
---@return string[]
function catalog.signatures(entry)
  local text, lines = entry.text or {}, {}
  if entry.op then
    for i, schema in ipairs((signatures.schemas(entry.op))) do lines[i] = schema:gsub("^[%w_:]+", entry.key) end
  elseif entry.parameters then
    local results = text.results and " -> " .. text.results or ""
    lines[1] = ("%s(%s)%s"):format(entry.key, entry.parameters:gsub("^self%f[,\0],? ?", ""), results)
    local forward = entry.kind == "class" and by_name[entry.name .. ".forward"]
    local with_options = forward and forward.parameters:match "^self, (.*%?.*)$"
    lines[2] = with_options and ("forward(%s)"):format(with_options) or nil
  elseif entry.kind == "field" and text.type then
    lines[1] = entry.key .. ": " .. text.type
  end
  return lines
end

---What the entry's text says of it.
---@param entry tycho.help.Entry
---@return string? description
---@return string? example
function catalog.words(entry)
  local text = entry.text
  if not text then return nil end
  if not entry.in_place then return text.description, text.example end
  local pure = entry.key:sub(1, -2)
  return ("`%s` in place: it changes self and returns it. %s"):format(pure, text.description),
    (text.example:gsub(":" .. pure .. "%f[^%w_]", ":" .. entry.key):gsub(" %-%->[^\n]*", ""))
end

return catalog
