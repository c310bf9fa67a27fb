-- Prints everything that is public, from the real tables, the header and the sources. Run it in the project's root.
local catalog = require "tycho.help.catalog"
local core = require "tycho.core"
local samples = require "spec.surface.samples"
local system = require "spec.support.system"

local function section(title) print("\n# " .. title) end

---The keys of a table that match, sorted.
local function keys_of(value, pattern)
  local keys = {}
  for key in next, type(value) == "table" and value or {} do
    if type(key) == "string" and key:find(pattern) then table.insert(keys, key) end
  end
  table.sort(keys)
  return keys
end

local function print_keys(title, keys)
  if keys[1] then print(("%s: %s"):format(title, table.concat(keys, " "))) end
end

---What a script can read of an instance, by `pairs` or by `next`.
local function fields_of(instance)
  local fields = {}
  for key in next, instance do fields[key] = true end
  pcall(function() for key in pairs(instance) do fields[key] = true end end) -- loaders and samplers refuse
  return keys_of(fields, "^[^_]")
end

---@param entry tycho.help.Entry
local function print_entry(entry)
  local name, alias = catalog.spelling(entry), catalog.by_value[entry.value]
  if entry.op then return print(("%s = %s"):format(name, entry.op)) end
  if entry.kind == "field" and alias and alias ~= entry then return print(name .. " = " .. catalog.spelling(alias)) end
  local parameters = entry.parameters and "(" .. entry.parameters:gsub("^self%f[,\0],? ?", "") .. ")" or ""
  print(("%s%s: %s%s"):format(name, parameters, entry.kind, entry.parent and " of " .. entry.parent.name or ""))
  if entry.kind == "namespace" then print_keys(name .. " underscored", keys_of(entry.value, "^_%l")) end
  if entry.kind == "class" then
    print_keys(name .. " metamethods", keys_of(entry.value, "^__"))
    print_keys(name .. " fields", fields_of(samples.instance(entry) or {}))
  end
end

print "# What stays for good. To write it again: ./dev run spec/surface/list.lua > spec/surface/public.txt"

section "Names"
for _, entry in ipairs(catalog.entries) do
  local owner = samples.types[entry.owner]
  -- A member that only the manual lists must exist. The fields of a ctx are nil once its call has ended.
  assert(not owner or entry.value ~= nil or entry.kind == "field" and entry.owner == "Context"
    or owner[entry.key] ~= nil, entry.name)
  assert(entry.kind ~= "type" or samples.types[entry.name], entry.name)
  print_entry(entry)
end
print_keys("Tensor underscored", keys_of(core.members, "^_"))

section "What values show"
for _, name in ipairs(keys_of(samples.types, "")) do
  local value = samples.types[name]
  local metatable, shown = debug.getmetatable(value), getmetatable(value)
  print(("%s: a %s, whose getmetatable is %s"):format(name, type(value), type(shown) == "table" and "open" or shown))
  print_keys(name .. " fields", keys_of(value, ""))
  print_keys(name .. " methods", name == "Class" and {} or keys_of(metatable.__index, ""))
  print_keys(name .. " metamethods", keys_of(metatable, "^__"))
end

section "Ops"
local schemas = {}
for _, name in ipairs(core.op_names()) do
  local _, schema = core.op_texts(core.find_op(name))
  if schema and not name:find "::_" and not name:find "^surface::" then schemas[schema] = true end
end
print(table.concat(keys_of(schemas, ""), "\n"))

section "The command"
for option in system.run("tycho --help").out:gmatch "\n  (%S[^\n]-)  " do print("tycho " .. option) end

section "Environment variables"
local variables = {}
for file in system.run("grep -rl getenv core lua").out:gmatch "[^\n]+" do
  for name in system.read(file):gmatch '"(%u[%u_][%u_][%u_]+)"' do variables["$" .. name] = true end
end
variables["$NCCL"] = nil -- a word of a message
print(table.concat(keys_of(variables, ""), "\n"))

section "tycho.h, in its order"
local header = system.read("core/include/tycho.h"):gsub("/%*.-%*/", ""):gsub("\\\n", " ")
for line in header:gsub("(%([^\n)]*,)\n", "%1"):gsub("(%) *,)\n", "%1"):gmatch "%S[^\n]*" do
  print((line:gsub("%s+", " "):gsub(" $", "")))
end
