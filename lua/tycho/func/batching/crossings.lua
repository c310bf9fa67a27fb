-- The differentiable ways into and out of a vmap. Each is the other's gradient, and each copies, so that autograd need
-- not follow a write from one side to the other.
local core = require "tycho.core"
local declare = require "tycho.library.declare"
local errors = require "tycho.errors"
local levels = require "tycho.func.batching.levels"
local ops = require("tycho.ops.builtin").ops

local wrap = levels.wrap

local crossings = {}

---@param x tycho.Tensor
---@param id integer
---@return tycho.Tensor? all its examples, if it is batched at a level above `id`
---@return integer level
local function above(x, id)
  local top = core.batch_of(x) or 0
  return top > id and core.unwrap(x, top) or nil, top
end

---@param all tycho.Tensor
---@param id integer
---@return tycho.Tensor
local function copy_in(all, id)
  local higher, top = above(all, id)
  if higher then return wrap(copy_in(higher:transpose(1, 2), id), top) end
  return wrap(core.wrap(all, id) and ops.clone(all) or all, id)
end

---@param x tycho.Tensor
---@param id integer
---@param size integer
---@return tycho.Tensor
local function copy_out(x, id, size)
  local higher, top = above(x, id)
  if higher then return wrap(copy_out(higher, id, size):transpose(1, 2), top) end
  return ops._row_major_copy(core.unwrap(x, id) or levels.spread(x, size))
end

---@param x tycho.Tensor
---@param id integer
---@param size integer
---@return tycho.Tensor
local function total(x, id, size)
  local higher, top = above(x, id)
  if higher then return wrap(total(higher, id, size), top) end
  local all = core.unwrap(x, id)
  if not all then return x * size end
  return size > 0 and all:stride(1) == 0 and all[1] * size or all:sum(1)
end

---The kernel lies above the key of vmap, and above the traces, which see only what it does to plain tensors.
---@param schema string
---@param kernel function
---@param formula function
---@return tycho.Op
local function crossing(schema, kernel, formula)
  local definition = { forward = kernel, backward = { self = formula }, jvp = "linear" }
  local op = declare.op("vmap::_" .. schema .. " -> Tensor", definition, "vmap", {})
  core.register(op, "ADInplaceOrView", kernel, "vmap")
  return op
end

---The tensor that stands for each slice. `is_argument` says that it comes from outside the function.
crossings.enter = crossing("enter(Tensor self, int level, int size, bool is_argument=False)", copy_in,
  function(grad, level, size, is_argument)
    if is_argument and core.is_mapping(level) then
      errors.raise("a backward pass inside vmap cannot go on through a mapped argument to what that was made of: "
        .. "differentiate by the argument itself, or run the pass outside")
    end
    return crossings.leave(grad, level, size)
  end)

---The examples along a new first dim.
crossings.leave = crossing("leave(Tensor self, int level, int size)", copy_out, function(grad, level, size)
  return crossings.enter(grad, level, size)
end)

---The sum over the examples.
crossings.sum = crossing("sum(Tensor self, int level, int size)", total, function(grad, level, size)
  return crossings.enter(levels.spread(grad, size), level, size)
end)

core.helpers.sum_examples = crossings.sum

return crossings
