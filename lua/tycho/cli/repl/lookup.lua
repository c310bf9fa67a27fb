-- Looks into values for the prompt, and runs no code of the user's: it follows an `__index` that is a table, and knows
-- what Tycho's own `__index` functions would give.
local core = require "tycho.core"
local lexer = require "tycho.cli.lexer"
local op = require "tycho.library.op"

local lookup = {}

local MAX_CHAIN = 100 -- of `__index` tables, which can form a circle

---@param value any
---@param event string
---@return any
function lookup.metafield(value, event)
  local metatable = debug.getmetatable(value)
  return metatable and rawget(metatable, event)
end

---The tables in which `value[key]` looks, in order.
---@param value any
---@return table[]
local function chain_of(value)
  local chain, link = {}, type(value) == "table" and value or lookup.metafield(value, "__index")
  while type(link) == "table" and #chain < MAX_CHAIN do
    table.insert(chain, link)
    link = lookup.metafield(link, "__index")
    -- An instance whose class has an `__index` of its own looks in the class first.
    if type(link) == "function" and getmetatable(value) ~= debug.getmetatable(value) then
      link, value = getmetatable(value), nil
    end
  end
  return chain
end

---The names, as keys, that an `__index` function of Tycho's serves for the value.
---@param value any
---@return table<any, any>
local function served(value)
  local kind = core.type(value)
  if kind == "Tensor" then
    local names = { T = true, mT = true }
    require("tycho.ops").declare_all()
    for name in pairs(core.members) do names[name] = true end
    return names
  elseif kind == "op" then
    local names = op.names_after(value.name .. ".")
    names.name, names.schema, names.redispatch = true, true, true
    return names
  elseif kind == "dtype" then
    return { itemsize = true, is_floating_point = true }
  end
  local list_names = lookup.metafield(value, "tycho_names")
  return list_names and list_names() or {}
end

---`value[key]`, or nil if only the user's code could tell. It may load a part of Tycho.
---@param value any
---@param key any
---@return any
function lookup.get(value, key)
  for _, link in ipairs(chain_of(value)) do
    if rawget(link, key) ~= nil then return rawget(link, key) end
  end
  local class, containers = getmetatable(value), package.loaded["tycho.nn.containers"]
  local is_item = math.type(key) == "integer" and (core.is_tensor(value)
    or containers and (rawequal(class, containers.Sequential) or rawequal(class, containers.ModuleList)))
  if not is_item and not served(value)[key] then return nil end
  local found, member = pcall(function() return value[key] end)
  if found then return member end
end

---The keys of a value's fields and methods.
---@param value any
---@return table<any, boolean>
function lookup.keys(value)
  local keys, sources = {}, chain_of(value)
  table.insert(sources, served(value))
  for _, source in ipairs(sources) do
    for key in next, source do keys[key] = true end
  end
  return keys
end

---The value of a path such as `model.layers[1].weight` that ends with the token at `last`; nil for anything else.
---@param session tycho.cli.Session
---@param tokens tycho.cli.Token[]
---@param last integer
---@return any
function lookup.path(session, tokens, last)
  local token = tokens[last]
  if not token then return nil end
  if lexer.is_variable(tokens, last) then return session:get(token.text) end
  if token.kind == "name" then return lookup.get(lookup.path(session, tokens, last - 2), token.text) end
  if token.text ~= "]" or last < 4 or tokens[last - 2].text ~= "[" then return nil end
  local inner = tokens[last - 1]
  local key = tonumber(inner.text) or inner.text:match "^['\"](.*).$" or lookup.path(session, tokens, last - 1)
  return lookup.get(lookup.path(session, tokens, last - 3), key)
end

return lookup
