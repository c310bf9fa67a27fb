-- tycho.ops: every op, by namespace and name.
local core = require "tycho.core"
local errors = require "tycho.errors"
local op = require "tycho.library.op"
local signature = require "tycho.signature"

local ops = {}

local read_path = signature("load_library", "path: string")

---Loads a C extension from a file, as `require` loads one by name. Loading it again does nothing.
---@param path string
function ops.load_library(path)
  path = read_path(path)
  local file, reason = io.open(path, "rb")
  if not file then errors.raise("load_library: cannot open %s", reason) end
  file --[[@as file*]]:close()
  -- A name without a folder would be looked for among the system's libraries.
  local open, problem, step = package.loadlib(path:find "/" and path or "./" .. path, "tycho_extension_open")
  if step == "init" then errors.raise("load_library: %s is no Tycho extension: it lacks TY_EXTENSION", path) end
  if not open then errors.raise("load_library: cannot load %s: %s", path, problem) end
  (open --[[@as function]])()
end

---@param prefix string a namespace and "::"
---@return table
local function namespace_of(prefix)
  local title = "tycho.ops." .. prefix:sub(1, -3)
  return setmetatable({}, {
    __name = title,
    __metatable = title,
    tycho_names = function() return op.names_after(prefix) end,
    __index = function(members, name)
      local found = type(name) == "string" and core.find_op(prefix .. name)
      if not found then
        errors.raise("there is no op %s%s%s", prefix, name, errors.suggest(name, op.names_after(prefix)))
      end
      members[name] = found
      return found
    end,
  })
end

return setmetatable(ops, {
  __name = "tycho.ops",
  __metatable = "tycho.ops",
  tycho_names = function() return op.names_after "" end,
  __index = function(_, name)
    local known = op.names_after ""
    if not known[name] then
      errors.raise("tycho.ops has no namespace '%s'%s", name, errors.suggest(name, known, ops))
    end
    ops[name] = namespace_of(name .. "::")
    return ops[name]
  end,
})
