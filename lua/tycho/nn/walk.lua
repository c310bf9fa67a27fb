-- Finds the modules, parameters and buffers below a module, in PyTorch's order.
local class = require "tycho.class"
local core = require "tycho.core"
local errors = require "tycho.errors"
local members = require "tycho.nn.members"
local marked = require("tycho.nn.parameter").marked

local records, is_plain, is_tensor = members.records, class.is_plain, core.is_tensor

---@class tycho.nn.Entry
---@field name string its path
---@field value any
---@field kind "module"|"parameter"|"buffer"
---@field owner tycho.nn.Module? of a tensor that is not in a plain table
---@field slot tycho.nn.Slot? where the owner has it

---@class tycho.nn.Search
---@field depth integer? how many levels of modules to enter; all by default
---@field repeats boolean? list what is shared under each of its names
---@field prefix string?
---@field new boolean? the module was just made, so results of ops that it holds are no activations kept by `forward`

---@type table<table, table<any, boolean>>
local reported = setmetatable({}, { __mode = "k" })

---A plain table's path is spelled out only for a member within it, since a linked list or a graph can be very deep.
---@alias tycho.nn.Path string|{ prefix: tycho.nn.Path, name: any, text: string? }

---@param prefix tycho.nn.Path
---@param name any
---@return string
local function join(prefix, name)
  if type(prefix) == "table" then
    prefix.text = prefix.text or join(prefix.prefix, prefix.name)
    prefix = prefix.text
  end
  return prefix == "" and tostring(name) or prefix .. "." .. tostring(name)
end

---Warns, once for each field, of something that looks trainable but that no optimiser will be given.
---@param holder table
---@param key any
---@param prefix tycho.nn.Path
---@param reason string
local function report(holder, key, prefix, reason)
  local keys = reported[holder] or setmetatable({}, getmetatable(reported))
  if keys[key] then return end
  reported[holder], keys[key] = keys, true
  errors.warn("'%s' will not be trained or saved: %s", join(prefix, members.name_of(key) or key), reason)
end

---@param search tycho.nn.Search
---@param holder table
---@param key any of a tensor that is no parameter and no buffer
---@param prefix tycho.nn.Path
local function check_loose(search, holder, key, prefix)
  local tensor = holder[key]
  if tensor.requires_grad and (search.new or tensor.is_leaf) then
    report(holder, key, prefix, "it requires grad but is no parameter; wrap it in nn.Parameter(...)")
  end
end

local function positions_then_names(a, b)
  if type(a) == type(b) then return a < b end
  return type(a) == "number"
end

---The keys of a plain table that are worth a visit, in order.
---@param search tycho.nn.Search
---@param plain table
---@param prefix tycho.nn.Path
---@return (string|integer)[]
local function keys_of(search, plain, prefix)
  local keys = {}
  for key, value in next, plain do
    local member = records[value] or marked[value]
    if member or is_plain(value) then
      if members.name_of(key) then
        keys[#keys + 1] = key
      elseif member then
        report(plain, key, prefix, "its key is no name and no position (positions start at 1)")
      end
    elseif is_tensor(value) then
      check_loose(search, plain, key, prefix)
    end
  end
  table.sort(keys, positions_then_names)
  return keys
end

---Lists `root` and all that is below it. A module comes before its own tensors, and those before its children.
---@param root tycho.nn.Module
---@param search tycho.nn.Search
---@return tycho.nn.Entry[]
local function walk(root, search)
  local entries, skipped = {}, {}
  local visit ---@type fun(value: any, path: tycho.nn.Path, depth: integer)

  local function add(entry)
    if skipped[entry.value] then return end
    skipped[entry.value] = not search.repeats
    entries[#entries + 1] = entry
  end

  local function visit_module(module, path, depth)
    local record = records[module]
    local fields, slot_of = record.fields, record.slot_of
    for key, value in next, fields do
      if not slot_of[key] and is_tensor(value) then
        check_loose(search, fields, key, path == "" and class.name(module) or path)
      end
    end
    for _, slot in ipairs(record.slots) do
      local value = slot.kind ~= "child" and rawget(fields, slot.key)
      if value then
        add { name = join(path, slot.name), value = value, kind = slot.kind, owner = module, slot = slot }
      end
    end
    for _, slot in ipairs(record.slots) do
      local value = slot.kind == "child" and rawget(fields, slot.key)
      if value then visit(value, join(path, slot.name), depth - 1) end
    end
  end

  function visit(value, path, depth)
    if marked[value] then return add { name = path, value = value, kind = "parameter" } end
    if skipped[value] then return end
    skipped[value] = true -- at least while it is being searched, which ends cycles
    local before = #entries
    if records[value] then
      entries[before + 1] = { name = path, value = value, kind = "module" }
      if depth > 0 then visit_module(value, path, depth) end
    elseif is_plain(value) then
      for _, key in ipairs(keys_of(search, value, path)) do
        local field, name = value[key], members.name_of(key)
        visit(field, is_plain(field) and { prefix = path, name = name } or join(path, name), depth)
      end
    end
    skipped[value] = not search.repeats or #entries == before
  end

  visit(root, search.prefix or "", search.depth or math.maxinteger)
  return entries
end

return walk
