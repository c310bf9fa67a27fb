-- The gradients of ops that read by position, and so may read an element many times. Each adds `grad` to zeros of
-- `shape`, in 32 bits at least: in bfloat16, a sum of ones stops growing at 256.
local ops = require("tycho.ops.builtin").ops
local shapes = require "tycho.ops.shapes"
local widened = require("tycho.ops.reduced").widened

local SPARSE = 3 -- slices for each one that was read, from which it pays to widen only those

local sums = {}

---For `gather`.
---@param grad tycho.Tensor
---@param shape integer[]
---@param dim integer
---@param index tycho.Tensor
---@return tycho.Tensor
function sums.of_elements(grad, shape, dim, index)
  grad = widened(grad)
  return grad:new_zeros(shape):scatter_add_(dim, index, grad)
end

---For `index_select`.
---@param grad tycho.Tensor
---@param shape integer[]
---@param dim integer
---@param index tycho.Tensor
---@return tycho.Tensor
function sums.of_slices(grad, shape, dim, index)
  local wide = widened(grad)
  local size = wide ~= grad and shape[shapes.dim(dim, #shape)]
  if not size or size <= SPARSE * index:numel() then return wide:new_zeros(shape):index_add_(dim, index, wide) end
  -- The readings of one slice are summed in the place of the last of them.
  local turns = ops.arange(1, index:numel() + 1, { device = grad.device })
  local last = turns:new_empty({ size }):index_copy_(1, index, turns):index_select(1, index)
  local totals = wide:new_zeros(grad.shape):index_add_(dim, last, wide)
  return grad:new_zeros(shape):index_copy_(dim, index, totals:to(grad.dtype))
end

return sums
