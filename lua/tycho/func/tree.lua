-- The tensors in nested plain tables, as transforms take and return them. A table with a metatable is a leaf.
local core = require "tycho.core"
local errors = require "tycho.errors"

local tree = {}

---@param value any
---@return boolean
function tree.is_branch(value) return type(value) == "table" and getmetatable(value) == nil end

local RANKS = { number = 1, string = 2 }

---The keys of a table in order: numbers, then strings, then any others.
---@param branch table
---@return any[]
function tree.keys(branch)
  local keys, others, sorted = {}, {}, true
  for key in next, branch do
    table.insert(RANKS[type(key)] and keys or others, key)
    sorted = sorted and key == #keys
  end
  if not sorted then
    table.sort(keys, function(a, b)
      if type(a) == type(b) then return a < b end
      return RANKS[type(a)] < RANKS[type(b)]
    end)
  end
  return table.move(others, 1, #others, #keys + 1, keys)
end

---A copy of `value` with each tensor replaced by `fn(tensor, position)`; positions count as in `flatten`.
---@param value any
---@param fn fun(tensor: tycho.Tensor, position: integer): any
---@return any
function tree.map(value, fn)
  local position, open = 0, {}
  local function visit(item, depth)
    if core.is_tensor(item) then
      position = position + 1
      return (fn(item, position))
    end
    if not tree.is_branch(item) then return item end
    if open[item] then errors.raise("expected tensors in nested tables, got a table that holds itself") end
    open[item] = true
    local copy, inner = {}, errors.deeper("a transform", depth)
    for _, key in ipairs(tree.keys(item)) do copy[key] = visit(item[key], inner) end
    open[item] = nil
    return copy
  end
  return visit(value)
end

---The tensors in `value`: in each table those of the sequence, then those under string keys, sorted.
---@param value any
---@return tycho.Tensor[]
function tree.flatten(value)
  local tensors = {}
  tree.map(value, function(tensor, position) tensors[position] = tensor end)
  return tensors
end

---A number that grows with each write to a tensor in `value`.
---@param value any
---@return integer
function tree.count_writes(value)
  local count = 0
  for _, x in ipairs(tree.flatten(value)) do count = count + (x:is_inference() and 0 or x._version) end
  return count
end

return tree
