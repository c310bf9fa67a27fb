-- The text behind `?name`.
local catalog = require "tycho.help.catalog"
local class = require "tycho.class"
local core = require "tycho.core"
local declare = require "tycho.library.declare"
local errors = require "tycho.errors"
local layout = require "tycho.help.layout"
local signatures = require "tycho.help.signatures"

local help = {}

---@param entry tycho.help.Entry
---@return string[] keys of its own members
local function members_of(entry)
  local keys, owner = {}, entry.name == "tycho" and "" or entry.name
  for _, other in ipairs(catalog.entries) do
    if other.owner == owner and other.kind ~= "type" and other ~= entry then table.insert(keys, other.key) end
  end
  table.sort(keys)
  return keys
end

---@param entry tycho.help.Entry
---@return string
local function describe_entry(entry)
  local kind = entry.parent and ", a kind of " .. catalog.spelling(entry.parent) or ""
  local lines = { table.concat(catalog.spellings(entry), ", ") .. kind }
  for _, line in ipairs(catalog.signatures(entry)) do table.insert(lines, layout.signature(line, "  ", 100)) end
  local parts, members = { table.concat(lines, "\n") }, members_of(entry)
  local description, example = catalog.words(entry)
  parts[#parts + 1] = description and layout.paragraph(description, "", 80)
  parts[#parts + 1] = example and "Example:\n  " .. example:gsub("\n", "\n  ")
  parts[#parts + 1] = members[1] and "Members:\n" .. layout.paragraph(table.concat(members, ", "), "  ", 80)
  return table.concat(parts, "\n\n")
end

---@param name string in the registry
---@return string
local function describe_op(name)
  for _, entry in ipairs(catalog.entries) do
    if entry.op == name:match "^[^.]*" then return describe_entry(catalog.by_value[entry.value]) end
  end
  local schemas, place = signatures.schemas(name)
  return table.concat(schemas, "\n") .. "\n\nAn op, defined at " .. (place or "an unknown place") .. "."
end

---@param fn function
---@return string
local function place_of(fn)
  local place = declare.place_of(signatures.unguarded(fn), "")
  return place == "" and "" or ", defined at " .. place
end

---A script's class: how to make and to call an instance, and the nearest ancestor that is Tycho's.
---@param Class table
---@return string
local function describe_class(Class)
  local name, lines, ancestor = class.name(Class), {}, class.parent(Class)
  while ancestor and not catalog.by_value[ancestor] do ancestor = class.parent(ancestor) end
  for _, key in ipairs { "init", "forward" } do
    local method = Class[key]
    if type(method) == "function" and method ~= (ancestor or {})[key] then
      local parameters = signatures.named(method):gsub("^self,? ?", "")
      table.insert(lines, ("  %s(%s)%s"):format(key == "init" and name or key, parameters, place_of(method)))
    end
  end
  table.insert(lines, 1, name .. (ancestor and ", a kind of " .. catalog.spelling(catalog.by_value[ancestor]) or ""))
  return table.concat(lines, "\n")
end

---The entry with this name, or else the one with the shortest name that ends in it.
---@param name string
---@return tycho.help.Entry?
local function find(name)
  if catalog.by_name[name] then return catalog.by_name[name] end
  local best
  for _, entry in ipairs(catalog.entries) do
    if entry.name:sub(-#name - 1) == "." .. name and not (best and #best.name <= #entry.name) then best = entry end
  end
  local owner, key = name:match "^(.+)%.([^.]+)$"
  if best or not owner then return best end
  local holder = find(owner)
  return key == "init" and holder and holder.kind == "class" and holder or catalog.member(holder, key)
end

---@param name string
---@return string
local function suggestion(name)
  local owner, key = name:match "^(.-)%.?([^.]*)$"
  local holder, near, anywhere = find(owner), {}, {}
  for _, entry in ipairs(catalog.entries) do
    local is_near = holder and catalog.member(holder, entry.key) == entry or owner == "" and entry.owner == ""
    local keys = is_near and near or anywhere
    keys[entry.key] = keys[entry.key] or entry
  end
  local text = errors.suggest(key, near, (owner == "" or anywhere[key]) and anywhere or {})
  local nearest = (text == "" and errors.suggest(key, anywhere) or text):match "'(.*)'"
  return nearest and ("; did you mean '%s'?"):format(catalog.spelling(near[nearest] or anywhere[nearest])) or ""
end

---@param given string
---@return string? text
---@return string? message
local function describe_name(given)
  local name = given:match "^%s*(.-)%s*$":gsub("^tycho%.ops%.([%w_]+)%.", "%1::")
  if name:find "::" then
    if core.find_op(name) then return describe_op(name) end
    local known = {}
    for _, other in ipairs(core.op_names()) do known[other] = true end
    return nil, ("there is no op '%s'%s"):format(name, errors.suggest(name, known))
  end
  name = name:gsub(":", "."):gsub("^tycho%.", ""):gsub("^F%f[.\0]", "nn.functional")
  local entry = find(name == "" and "tycho" or name)
  if entry then return describe_entry(entry) end
  return nil, ("there is no help for '%s'%s"):format(given, suggestion(name))
end

---Plain text about one of Tycho's names or values, or about a script's own op, class or function.
---@param subject any a name such as "tycho.sum", "F.relu", "Tensor.view" or "demo::op", or the value itself
---@return string? text
---@return string? message why there is none, with the nearest name
function help.describe(subject)
  if type(subject) == "string" then return describe_name(subject) end
  local metatable = debug.getmetatable(subject)
  local Class = class.is_class(subject) and subject or class.name(subject) and getmetatable(subject)
  local entry = catalog.by_value[Class or subject]
  if entry then return describe_entry(entry) end
  if Class then return describe_class(Class) end
  local op = signatures.op_name(subject)
  if op then return describe_op(op) end
  if type(subject) == "function" then
    local place = place_of(subject)
    return ("function(%s)\n\nA function%s."):format(signatures.named(subject), place == "" and " in C" or place)
  end
  local type_name = metatable and tostring(rawget(metatable, "__name")):match "^tycho%.(.*)"
  local of_type = type_name and find(type_name)
  if of_type then return describe_entry(of_type) end
  return nil, ("there is no help for a value of type %s"):format(core.type(subject))
end

return help
