-- The runs of vmap, and the step between a batched tensor and the one that holds its examples along a first dim.
local core = require "tycho.core"
local errors = require "tycho.errors"
local ops = require("tycho.ops.builtin").ops

---One run of vmap. A later one has a higher id, and an op is served at the highest level of its tensors first.
---@class tycho.BatchLevel
---@field id integer
---@field size integer
---@field randomness "error"|"same"|"different"
---@field picks table<integer, true> the storages of the copies that stand for views
---@field arguments tycho.MappedArgument[]? while its function runs
---@field lane integer? the one example that its tensors stand for, while a loop runs below autograd
---@field looping boolean? a loop is running, so a random op draws for one example
---@field drawing boolean? a random op has been served at this level, and is on its way to the lower ones

local levels = {
  FIXED_SIZE = "under vmap a tensor that differs among the examples cannot be resized",
  UNKNOWN_SHAPE = "under vmap no shape can depend on the values, as a count of true or distinct elements does: "
    .. "tycho.where keeps the shape",
  ---Those whose functions are running, the outermost first.
  ---@type tycho.BatchLevel[]
  open = {},
}

---@type table<integer, tycho.BatchLevel>
local by_id = setmetatable({}, { __mode = "v" })

---@param id integer
---@param size integer
---@param randomness string?
---@return tycho.BatchLevel
function levels.get(id, size, randomness)
  local level = by_id[id] or { id = id, size = size, randomness = randomness or "different", picks = {} }
  by_id[id] = level
  return level
end

---Whether `x` differs among the examples of a level.
---@param x tycho.Tensor
---@param id integer
---@return boolean
function levels.has(x, id)
  local top = core.batch_of(x) or 0
  return top == id or top > id and levels.has(core.unwrap(x, top), id)
end

---The tensor that stands for each slice of `all`, which nothing else may hold.
---@param all tycho.Tensor
---@param id integer
---@param borrowed boolean? others do hold it
---@return tycho.Tensor
function levels.wrap(all, id, borrowed)
  local example, stride = core.wrap(all, id, borrowed)
  return example or core.wrap(ops._copy_strided(all, stride), id)
end

---`x` for each of `size` examples, along a new first dim.
---@param x tycho.Tensor
---@param size integer
---@return tycho.Tensor
function levels.spread(x, size) return ops.expand(x, { size, table.unpack(x.shape) }) end

---Says that `x` is a copy where a single example would have got a view.
---@param x tycho.Tensor
function core.helpers.stands_for_view(x)
  local level = by_id[core.batch_of(x) or 0]
  if level then level.picks[select(2, core.identify(x))] = true end
end

---Raises if `x`, which is about to be written to, is the caller's side of a mapped argument. The function may work on
---a copy of that, which would miss the write and then replace it.
---@param x tycho.Tensor
function levels.refuse_bypass(x)
  for _, level in ipairs(levels.open) do
    for _, argument in ipairs(level.arguments or {}) do
      if core.may_meet(x, argument.source) then
        errors.raise("under vmap this tensor shares memory with %s, which is being mapped: write to that argument "
          .. "itself, or to a clone", argument.path)
      end
    end
  end
end

---Says that `x` has been written to. If it lies on a mapped argument, the caller's side of that can no longer be read.
---@param x tycho.Tensor
function levels.note_write(x)
  for _, level in ipairs(levels.open) do
    for _, argument in ipairs(level.arguments or {}) do
      if not argument.outdated and core.shares_storage(x, argument.anchor) then
        -- An inner level's write has yet to reach `x`, which must not go on reading the caller's side meanwhile.
        if core.batch_of(x) == level.id then levels.separate(x, level) end
        core.outdate(level.id, argument.source)
        argument.outdated = true
        levels.note_write(argument.source) -- which may lie on an argument of an outer level
      end
    end
  end
end

local UNSEEN = core.NO_GRAD | core.INFERENCE -- a copy that stands in for a storage keeps all that was true of it

---Gives each example its own elements in the storage of `x`, which is about to be written to.
---@param x tycho.Tensor
---@param level tycho.BatchLevel
---@param overwritten boolean? all of `x` is about to be replaced
function levels.separate(x, level, overwritten)
  local own, _, borrowed = core.batch_of(x)
  local _, made, count = core.identify(x)
  if by_id[own] and by_id[own].picks[made] then
    errors.raise("under vmap x[i] is a copy if i differs among the examples, so a write to it would not reach x: "
      .. "assign with one index, as in x[{ i, j }] = value, or write to a clone")
  end
  if own == level.id and not borrowed then return end
  if own ~= level.id and made <= level.id then
    errors.raise("under vmap each example would write its own values to one tensor from outside, of the shape %s: "
      .. "pass that as a mapped argument, or write to a clone", x.shape)
  end
  local blank = overwritten and x:numel() == count
  local rows = core.sealed(UNSEEN, 0, function()
    if blank then return ops.empty({ level.size, count }, { dtype = x.dtype, device = x.device }) end
    local flat = core.window(x, { count }, { 1 }, 0)
    return ops._row_major_copy(core.unwrap(flat, level.id) or levels.spread(flat, level.size))
  end)
  core.rebatch(x, rows, level.id, blank)
end

return levels
