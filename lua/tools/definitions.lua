-- Definitions for the Lua language server, by the names of their files. A namespace or a type is a class of its name.
local catalog = require "tycho.help.catalog"
local parameters = require "tools.parameters"

local OPERATORS = { "add", "sub", "mul", "div", "idiv", "mod", "pow", "band", "bor", "bxor", "shl", "shr" }

-- What the language server cannot learn from the members of a class.
local EXTRA = {
  Tensor = {
    "---@field [integer|table|tycho.Tensor] tycho.Tensor|any",
    "---@operator unm: tycho.Tensor",
    "---@operator bnot: tycho.Tensor",
    "---@operator len: integer",
  },
  Shape = { "---@field [integer] integer" },
  Graph = { "---@overload fun(...: any): ..." },
  Op = { "---@field [string] any", "---@overload fun(...: any): ..." },
  Context = { "---@field [any] any" },
  ops = { "---@field [string] table<string, tycho.Op>" },
}
for _, name in ipairs(OPERATORS) do
  table.insert(EXTRA.Tensor, ("---@operator %s(tycho.Tensor|number): tycho.Tensor"):format(name))
end

local function add(lines, format, ...) table.insert(lines, format:format(...)) end

local function class_name(name) return name == "tycho" and name or "tycho." .. name end

local function add_comment(lines, entry)
  local description, example = catalog.words(entry)
  if example then add(lines, "---%s\n---```lua\n---%s\n---```", description, example:gsub("\n", "\n---")) end
end

local function function_type(list, results)
  local parts = {}
  for i, parameter in ipairs(list) do
    parts[i] = ("%s%s: %s"):format(parameter.name, parameter.optional and "?" or "", parameter.type)
  end
  return ("fun(%s)%s"):format(table.concat(parts, ", "), results[1] and ": " .. table.concat(results, ", ") or "")
end

---The ways to call a function, each a list of parameters with its results: all of a form's by position, or only the
---first few, and then the table of keywords. The class of that table is added to `classes`.
local function calls_of(entry, is_method, classes)
  local calls, seen, keywords, types, order = {}, {}, class_name(entry.name) .. ".Keywords", {}, {}
  for _, form in ipairs(parameters.forms(entry)) do
    local positional, last = form.positional, form.positional[#form.positional]
    local table_of_keywords = { name = "keywords", type = keywords }
    local function add_call(count, ...)
      local call = table.move(positional, 1, count, 1, { results = form.results })
      local text = function_type(table.move({ ... }, 1, select("#", ...), count + 1, call), {})
      calls[#calls + 1], seen[text] = not seen[text] and call or nil, true
    end
    local first = is_method and 1 or 0
    if last and last.name == "..." then
      add_call(#positional - 1, { name = "...", type = last.type .. (form.named[#positional] and "|table" or "") })
    elseif not form.named[1] or not form.named[2] and form.named[1].name == "self" then
      add_call(#positional)
    elseif not is_method or last and positional[1].name == "self" and not positional[1].type:find "^number" then
      add_call(#positional, { name = "keywords", type = keywords, optional = true })
      for count = first, #positional - 1 do add_call(count, table_of_keywords) end
      if form.spread then add_call(#positional - 1, { name = "...", type = "integer|" .. keywords }) end
    end
    for _, parameter in ipairs(form.named) do
      local known = types[parameter.name]
      if not known and parameter.name ~= "self" then table.insert(order, parameter) end
      types[parameter.name] = not known and parameter.type
        or known:find(parameter.type, 1, true) and known or known .. "|" .. parameter.type
    end
  end
  if order[1] then add(classes, "\n---@class %s", keywords) end
  for _, parameter in ipairs(order) do
    local default = parameter.default and " default: " .. parameter.default or ""
    add(classes, "---@field %s? %s%s", parameter.name, types[parameter.name], default)
  end
  return calls
end

local function add_function(lines, classes, entry)
  local is_method = catalog.spelling(entry):find ":" ~= nil
  local calls, names = calls_of(entry, is_method, classes), {}
  for position, parameter in ipairs(calls[1]) do
    if not (is_method and position == 1) then
      table.insert(names, parameter.name)
      add(lines, "---@param %s%s %s%s", parameter.name, parameter.optional and "?" or "", parameter.type,
        parameter.default and " default: " .. parameter.default or "")
    end
  end
  for _, result in ipairs(calls[1].results) do add(lines, "---@return %s", result) end
  for i = 2, #calls do add(lines, "---@overload %s", function_type(calls[i], calls[i].results)) end
  if load("return _." .. entry.key) then
    add(lines, "function members%s%s(%s) end", is_method and ":" or ".", entry.key, table.concat(names, ", "))
  else
    add(lines, "members[%q] = function(self, %s) end", entry.key, table.concat(names, ", "))
  end
end

---A class as a value has the methods of its instances, but calling it makes one.
local function add_constructor(classes, entry)
  local calls = calls_of(entry, false, classes)
  add(classes, "\n---@class %s.Class: %s", class_name(entry.name), class_name(entry.name))
  for _, call in ipairs(calls) do add(classes, "---@overload %s", function_type(call, call.results)) end
end

local function field_type(entry)
  if entry.kind == "field" then return entry.text and entry.text.type and parameters.type(entry.text.type) or "any" end
  return class_name(entry.name) .. (entry.kind == "class" and ".Class" or "")
end

local function definition_of(owner, members)
  local lines, classes = { "" }, {}
  add_comment(lines, owner)
  add(lines, "---@class %s%s", class_name(owner.name), owner.parent and ": " .. class_name(owner.parent.name) or "")
  for _, line in ipairs(EXTRA[owner.name] or {}) do add(lines, "%s", line) end
  if owner.kind == "class" then
    add(lines, "---@field [any] any")
    if owner.value.forward then add(lines, "---@overload fun(...: any): tycho.Tensor|any, any") end
    add_constructor(classes, owner)
  end
  add(lines, "local members = {}")
  for _, member in ipairs(members) do
    add(lines, "")
    add_comment(lines, member)
    if member.kind == "function" then
      add_function(lines, classes, member)
    else -- a `@field` would be missed in every table that is given for "a tensor or a sequence"
      add(lines, "---@type %s\nmembers.%s = nil", field_type(member), member.key)
    end
  end
  return table.concat(lines, "\n") .. "\n" .. table.concat(classes, "\n") .. "\n"
end

local members_of = {}
for _, entry in ipairs(catalog.entries) do
  local owner = entry.owner == "" and "tycho" or entry.owner
  members_of[owner] = members_of[owner] or {}
  if entry.kind ~= "type" and entry.name ~= "tycho" then table.insert(members_of[owner], entry) end
end

-- The language server leaves out files of more than 500 kB, so there are several.
local FILES = { tycho = "tycho.lua", Tensor = "tensor.lua", nn = "nn.lua" }
local HEADER = "-- Tycho's definitions for the Lua language server. They are generated: never run or edit them.\n"

local files = {}
for _, entry in ipairs(catalog.entries) do
  if members_of[entry.name] or entry.kind ~= "function" and entry.kind ~= "field" then
    local file = FILES[entry.name:match "^[^.]+"] or "others.lua"
    files[file] = (files[file] or ("---@meta %s\n%s"):format(entry.name == "tycho" and "tycho" or "_", HEADER))
      .. definition_of(entry, members_of[entry.name] or {})
  end
end
files["tycho.lua"] = files["tycho.lua"] .. "\nreturn members\n"

return files
