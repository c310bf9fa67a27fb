-- tycho.fuse. The engine does the work (core/ops/pending.h): this sets its mode, and evaluates what is returned.
local core = require "tycho.core"
local errors = require "tycho.errors"
local modes = require "tycho.modes"

local FUSE = core.FUSE

-- A tensor that lies deeper, or further on, in a returned table is evaluated when it is read.
local MAX_ENTRIES = 64

---Adds the tensors in a plain table to `found`.
---@param found tycho.Tensor[]
---@param branch table
---@param budget integer how many entries may yet be looked at
---@return integer budget
local function gather(found, branch, budget)
  for _, value in next, branch do
    if budget == 0 then break end
    budget = budget - 1
    if core.is_tensor(value) then found[#found + 1] = value end
    if type(value) == "table" and not getmetatable(value) then budget = gather(found, value, budget) end
  end
  return budget
end

---@param ... any
---@return any ...
local function settled(...)
  if select("#", ...) <= 1 and type((...)) ~= "table" then
    core.settle(...)
  else
    local found = {}
    gather(found, { ... }, MAX_ENTRIES)
    core.settle(table.unpack(found))
  end
  return ...
end

---A function with the results, side effects and gradients of `f`, which runs each chain of elementwise ops, and a
---reduction that ends one, in a single pass over memory.
---@generic F: function
---@param f F
---@return F
return function(f)
  f = errors.check_callable("fuse", 1, "f", f)
  return function(...)
    if core.mode_flags() & FUSE ~= 0 then return modes.unyielding(f, ...) end
    return settled(modes.unyielding(modes.manage, "fuse", FUSE, FUSE, f, ...))
  end
end
