-- How the values of a view follow from those of the tensor that it was taken of, and the other way round.
local core = require "tycho.core"
local layout = require "tycho.func.layout"
local ops = require("tycho.ops.builtin").ops
local shapes = require "tycho.ops.shapes"

---Calls a view op, or its form that copies.
---@alias tycho.Viewer fun(op: tycho.Op, ...: any): tycho.Tensor

---@class tycho.Step
---@field take fun(view: tycho.Viewer, whole: tycho.Tensor): tycho.Tensor
---@field undo (fun(view: tycho.Viewer, part: tycho.Tensor): tycho.Tensor)? for a view that shows every element once
---@field put (fun(whole: tycho.Tensor, part: tycho.Tensor): tycho.Tensor)? a new whole, with the part replaced
---@field detaches boolean?

local steps = {}

local VIEW, NARROW, SELECT = core.find_op "tycho::view", core.find_op "tycho::narrow", core.find_op "tycho::select"
local AS_STRIDED, DETACH = core.find_op "tycho::_as_strided", core.find_op "tycho::detach"

local function unchanged(_, value) return value end

---Values need not lie in memory as the tensor that they stand for does.
---@param view tycho.Viewer
---@param value tycho.Tensor
---@param size integer[]
---@return tycho.Tensor
local function reshaped(view, value, size)
  return view(VIEW, (value:is_contiguous() or ops._viewable(value, size)) and value or ops._row_major_copy(value), size)
end

---@type tycho.Step
steps.detach = { take = function(view, whole) return view(DETACH, whole) end, put = ops._revalue, detaches = true }

---`value`, or a copy of it, with the strides of `lies`, unless those repeat elements.
---@param value tycho.Tensor
---@param lies tycho.Layout
---@return tycho.Tensor
function steps.laid_out(value, lies)
  if lies.overlaps or layout.has_strides(lies, value:stride()) then return value end
  return ops._copy_strided(value, lies.stride)
end

---Any elements of a tensor, by their offsets. They can be taken only of a dense one.
---@param part tycho.Layout
---@param whole tycho.Layout
---@return tycho.Step
function steps.window(part, whole)
  if layout.same(part, whole) then return { take = unchanged, undo = unchanged } end
  local offset = part.first < part.stop and part.first - whole.first or 0
  return {
    take = function(view, value)
      value = steps.laid_out(value, whole)
      local start = value:storage_offset()
      return view(AS_STRIDED, value, part.size, part.stride, start + offset, value:stride(), start)
    end,
    put = function(value, new)
      return ops._as_strided_scatter(value, new, part.size, part.stride, offset, whole.stride)
    end,
  }
end

---@param op tycho.Op
---@param ... any its arguments after the tensor
---@return tycho.Step
local function again(op, ...)
  local args = table.pack(...)
  return { take = function(view, whole) return view(op, whole, table.unpack(args, 1, args.n)) end }
end

---@param step tycho.Step
---@param scatter function
---@param ... any its arguments after the two tensors
---@return tycho.Step
local function scattered(step, scatter, ...)
  local args = table.pack(...)
  function step.put(whole, part) return scatter(whole, part, table.unpack(args, 1, args.n)) end
  return step
end

---@param whole tycho.Layout
---@param dim integer
---@param start integer
---@param length integer
---@return tycho.Step
local function narrowed(whole, dim, start, length)
  local first = start < 0 and start + whole.size[dim] + 1 or start
  return scattered(again(NARROW, dim, start, length), ops.slice_scatter, dim, first, first + length)
end

---@alias tycho.StepMaker fun(op: tycho.Op, whole: tycho.Layout, ...: any): tycho.Step|tycho.Step[]

---@type tycho.StepMaker
local function resizing(op, whole, ...)
  local step = again(op, ...)
  function step.undo(view, part) return reshaped(view, part, whole.size) end
  return step
end

---@type tycho.StepMaker
local function swapping(op, _, ...)
  local step = again(op, ...)
  step.undo = step.take
  return step
end

---For each built-in view op, its step; a sequence of them if it returns one.
---@type table<string, tycho.StepMaker>
steps.makers = {
  ["tycho::detach"] = function() return steps.detach end,
  ["tycho::view"] = function(op, whole, size)
    local step = resizing(op, whole)
    function step.take(view, value) return reshaped(view, value, size) end
    return step
  end,
  ["tycho::squeeze"] = resizing,
  ["tycho::squeeze.dims"] = function(op, whole, dims) return resizing(op, whole, dims, nil) end,
  ["tycho::unsqueeze"] = resizing,
  ["tycho::expand"] = resizing, -- nothing is written back through one that repeats elements
  ["tycho::t"] = swapping,
  ["tycho::transpose"] = swapping,
  ["tycho::permute"] = function(op, _, dims)
    local step, inverse = again(op, dims), {}
    for position, dim in ipairs(dims) do inverse[shapes.dim(dim, #dims)] = position end
    step.undo = again(op, inverse).take
    return step
  end,
  ["tycho::select"] = function(op, _, ...) return scattered(again(op, ...), ops.select_scatter, ...) end,
  ["tycho::slice"] = function(op, _, ...) return scattered(again(op, ...), ops.slice_scatter, ...) end,
  ["tycho::diagonal"] = function(op, _, ...) return scattered(again(op, ...), ops.diagonal_scatter, ...) end,
  ["tycho::narrow"] = function(_, whole, ...) return narrowed(whole, ...) end,
  ["tycho::unfold"] = function(op, _, ...) return again(op, ...) end,
  ["tycho::unbind"] = function(_, whole, dim)
    local parts = {}
    for index = 1, whole.size[dim] do
      parts[index] = scattered(again(SELECT, dim, index), ops.select_scatter, dim, index)
    end
    return parts
  end,
  ["tycho::split_with_sizes"] = function(_, whole, sizes, dim)
    local parts, start = {}, 1
    for i, length in ipairs(sizes) do parts[i], start = narrowed(whole, dim, start, length), start + length end
    return parts
  end,
}

return steps
