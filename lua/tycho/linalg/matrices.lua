-- Checks and small steps that the files of this folder share.
local dtypes = require("tycho.core").dtypes
local errors = require "tycho.errors"
local finfo = require("tycho.tensor.limits").finfo
local ops = require("tycho.ops.builtin").ops
local shapes = require "tycho.ops.shapes"

local matrices = {}

---The `eps` of the two dtypes that LAPACK takes. `finfo` costs as much as a small factorisation.
matrices.EPS = { [dtypes.float32] = finfo(dtypes.float32).eps, [dtypes.float64] = finfo(dtypes.float64).eps }

---Raises unless `x` is a matrix or a batch of them.
---@param x tycho.Tensor
---@param argument string as in "1 'A'"
---@param square boolean?
function matrices.check_shape(x, argument, square)
  if x.ndim < 2 or square and x:size(-1) ~= x:size(-2) then
    errors.raise("argument %s: expected a %smatrix or a batch of them, got shape %s", argument,
      square and "square " or "", x.shape)
  end
end

---The same, and raises unless LAPACK takes its dtype.
---@param x tycho.Tensor
---@param argument string
---@param square boolean?
function matrices.check(x, argument, square)
  matrices.check_shape(x, argument, square)
  if x.dtype ~= dtypes.float32 and x.dtype ~= dtypes.float64 then
    errors.raise("argument %s: expected dtype float32 or float64, got %s", argument, x.dtype)
  end
end

---Raises unless the second argument has the dtype of the first.
---@param first tycho.Tensor
---@param second tycho.Tensor
---@param name string of the second
function matrices.check_same_dtype(first, second, name)
  if first.dtype ~= second.dtype then
    errors.raise("argument 2 '%s': expected dtype %s, as argument 1 has, got %s", name, first.dtype, second.dtype)
  end
end

---Whether the right-hand side `B` is a vector, or one for each matrix of `A`.
---@param A tycho.Tensor
---@param B tycho.Tensor
---@return boolean
function matrices.holds_vectors(A, B) return B.ndim == 1 or B.ndim < A.ndim and B.shape == shapes.batch(A, 1) end

---Raises unless A X = B, or X A = B, has matrices that fit.
---@param A tycho.Tensor
---@param B tycho.Tensor
---@param left boolean
---@param argument string where B came from
function matrices.check_system(A, B, left, argument)
  matrices.check_shape(B, argument)
  local dim = left and -2 or -1
  if A:size(dim) ~= B:size(dim) then
    errors.raise("argument %s: expected %d %s for the equation %s with A of shape %s, got %d", argument, A:size(dim),
      left and "rows" or "columns", left and "A X = B" or "X A = B", A.shape, B:size(dim))
  end
  if A.ndim > 2 and not shapes.broadcast(shapes.batch(A, 2), shapes.batch(B, 2)) then
    errors.raise("argument %s: expected a batch that broadcasts with that of shape %s, got shape %s", argument, A.shape,
      B.shape)
  end
end

---Raises for the first matrix whose `info` is not 0.
---@param info tycho.Tensor
---@param fault string what is wrong with it; a %d stands for its `info`
function matrices.refuse_failures(info, fault)
  if ops._all_true(info:eq(0)) then return end
  local flat = info:reshape(-1)
  local first = flat:ne(0):long():argmax():item()
  local position, rest = {}, first - 1
  for dim = info.ndim, 1, -1 do position[dim], rest = rest % info:size(dim) + 1, rest // info:size(dim) end
  local element = "batch element " .. (info.ndim > 1 and shapes.text(position) or first)
  errors.raise("%s " .. fault, info.ndim == 0 and "the matrix" or element, flat:select(1, first):item())
end

---@param x tycho.Tensor gives the dtype and the device
---@param size integer
---@param dtype tycho.dtype?
---@return tycho.Tensor
function matrices.identity(x, size, dtype) return ops.eye(size, { dtype = dtype or x.dtype, device = x.device }) end

---The symmetric matrices that have the lower triangles of `x`.
---@param x tycho.Tensor
---@return tycho.Tensor
function matrices.mirrored(x) return x:tril() + x:tril(-1).mT end

---One number for each matrix, shaped to broadcast against the matrices.
---@param x tycho.Tensor
---@return tycho.Tensor
function matrices.each(x) return x:unsqueeze(-1):unsqueeze(-1) end

---Where `x` is so small beside `scale` that it may be only the rounding of a factorisation.
---@param x tycho.Tensor
---@param scale tycho.Tensor
---@return tycho.Tensor
function matrices.is_rounding(x, scale)
  return x:detach():abs():le(scale:detach():abs() * (16 * matrices.EPS[x.dtype]))
end

return matrices
