local errors = require "tycho.errors"

---Makes reading an unknown name from `members` an error that suggests the nearest one.
---@generic T: table
---@param name string as a script writes it, such as "tycho.nn"
---@param members T
---@param lazy table<string, string|fun(): any>? names that load on first use: from a module, or by a function
---@param ops tycho.Builtins? if `members` is among the tables that built-in ops are exposed in
---@return T
return function(name, members, lazy, ops)
  lazy = lazy or {}

  local function index(_, key)
    local source = lazy[key]
    if not source then
      local op = ops and ops.find(members, key)
      if op then return op end
      errors.raise("%s has no '%s'%s", name, tostring(key), require "tycho.foreign"(name, key, members, lazy))
    end
    local value = type(source) == "function" and source() or require(source --[[@as string]])
    rawset(members, key, value)
    return value
  end

  local function all_pairs()
    if ops then ops.declare_all() end
    for key in pairs(lazy) do
      if rawget(members, key) == nil then index(nil, key) end
    end
    return next, members, nil
  end

  -- `tycho_names` marks a namespace, and gives the names that its `__index` serves.
  local function lazy_names()
    if ops then ops.declare_all() end
    return lazy
  end

  return setmetatable(members,
    { __index = index, __pairs = all_pairs, __name = name, __metatable = name, tycho_names = lazy_names })
end
