-- Hooks around a module's `forward`. Only a module that has some pays for them: its own `__call` is replaced.
local class = require "tycho.class"
local handle = require "tycho.handle"
local members = require "tycho.nn.members"
local modes = require "tycho.modes"

local records = members.records

local hooks = {}

---The values that a hook gave back: one plain table stands for its elements.
---@param values table packed
---@return table packed
local function spread(values)
  local list = values[1]
  if values.n > 1 or not class.is_plain(list) or (list[1] == nil and not list.n) then return values end
  return table.pack(table.unpack(list, 1, math.max(list.n or 0, #list)))
end

local function call_with_hooks(module, ...)
  local lists, args = assert(records[module].hooks), table.pack(...)
  for _, hook in ipairs(lists.before) do
    local given = table.pack(modes.unyielding(hook.fn, module, args))
    if given[1] ~= nil then args = spread(given) end
  end
  local results = table.pack(getmetatable(module).__call(module, table.unpack(args, 1, args.n)))
  for _, hook in ipairs(lists.after) do
    local several = results.n > 1
    local given = table.pack(modes.unyielding(hook.fn, module, args, several and results or results[1]))
    if given[1] ~= nil then results = several and spread(given) or given end
  end
  return table.unpack(results, 1, results.n)
end

---Gives a module these hooks. The lists are never changed afterwards, so a hook can remove itself while it runs.
---@param module tycho.nn.Module
---@param lists table<string, table[]>
function hooks.install(module, lists)
  local record, any = records[module], #lists.before + #lists.after > 0
  record.hooks = any and lists or nil
  record.metatable.__call = any and call_with_hooks or getmetatable(module).__call
end

---Replaces one list of a module's hooks by a copy that `change` has changed.
---@param module tycho.nn.Module
---@param when "before"|"after"
---@param change fun(list: table[])
local function edit(module, when, change)
  local old = records[module].hooks or { before = {}, after = {} }
  local lists = { before = old.before, after = old.after }
  lists[when] = table.move(old[when], 1, #old[when], 1, {})
  change(lists[when])
  hooks.install(module, lists)
end

---@param module tycho.nn.Module
---@param when "before"|"after"
---@param fn function
---@param prepend boolean?
---@return tycho.Handle
function hooks.add(module, when, fn, prepend)
  local hook = { fn = fn }
  local made = handle(function()
    edit(module, when, function(list)
      for position = #list, 1, -1 do
        if list[position] == hook then table.remove(list, position) end
      end
    end)
  end)
  edit(module, when, function(list) table.insert(list, prepend and 1 or #list + 1, hook) end)
  return made
end

return hooks
