-- Rank, the pseudoinverse and least squares: all count singular values up to a tolerance as zero.
local dtypes = require("tycho.core").dtypes
local errors = require "tycho.errors"
local finfo = require("tycho.tensor.limits").finfo
local matrices = require "tycho.linalg.matrices"
local ops = require("tycho.ops.builtin").ops
local shapes = require "tycho.ops.shapes"
local tracers = require("tycho.modes").tracers

local pseudoinverse = {}

---The size, relative to the largest singular value of `A`, up to which one may be only rounding.
---@param A tycho.Tensor
---@return number
local function noise(A) return finfo(A.dtype).eps * math.max(A:size(-2), A:size(-1)) end

---Both tolerances as tensors. Without `rtol`, it is the noise, unless there is an `atol` above 0.
---@param A tycho.Tensor
---@param atol (number|tycho.Tensor)?
---@param rtol (number|tycho.Tensor)?
---@return tycho.Tensor atol
---@return tycho.Tensor rtol
local function tolerances(A, atol, rtol)
  local function as_tensor(value)
    return type(value) == "number" and A:new_full({}, value, { dtype = dtypes.float64 }) or value:detach():double()
  end
  local absolute = as_tensor(atol or 0)
  return absolute, rtol and as_tensor(rtol) or absolute:le(0):double() * noise(A)
end

---Which of the sizes along the last dim are above both tolerances.
---@param sizes tycho.Tensor
---@param atol tycho.Tensor
---@param rtol tycho.Tensor
---@return tycho.Tensor
local function above(sizes, atol, rtol)
  local largest = sizes:size(-1) > 0 and sizes:amax(-1, true) or sizes
  return sizes:gt(ops.maximum(atol:unsqueeze(-1), rtol:unsqueeze(-1) * largest))
end

function pseudoinverse.matrix_rank(self, atol, rtol, hermitian)
  matrices.check(self, "1 'self'", hermitian)
  local A = self:detach()
  return above(hermitian and ops.linalg_eigvalsh(A):abs() or ops.linalg_svdvals(A), tolerances(A, atol, rtol)):sum(-1)
end

function pseudoinverse.matrix_rank_by_tol(self, tol, hermitian)
  return pseudoinverse.matrix_rank(self, tol, 0, hermitian)
end

function pseudoinverse.invert(A, atol, rtol, hermitian)
  matrices.check(A, "1 'A'", hermitian)
  local U, S, Vh = ops.linalg_svd(hermitian and matrices.mirrored(A) or A, false)
  local kept = above(S, atol, rtol)
  local inverse = (Vh.mT * ops.where(kept, S:reciprocal(), 0):unsqueeze(-2)):matmul(U.mT)
  return inverse, kept, (kept | ~above(S, tolerances(A))):all()
end

---What the gradient at constant rank lacks when singular values that are not zero were dropped: their vectors mix with
---the kept ones more as the values come closer.
local function grad_across_cut(grad, A, kept)
  local U, S, Vh = ops.linalg_svd(A, false)
  local across = kept:unsqueeze(-1) & ~kept:unsqueeze(-2)
  local larger, smaller = ops.where(across, S:unsqueeze(-1), 1), ops.where(across, S:unsqueeze(-2), 0)
  local ratio = smaller / larger
  local crossed = ratio / (larger * larger * (1 - ratio * ratio))
  local direct, turned = crossed * ratio, Vh:matmul(grad):matmul(U)
  return U:matmul((crossed + crossed.mT) * turned + (direct + direct.mT) * turned.mT):matmul(Vh)
end

---The gradient at constant rank, for a matrix with no fewer rows than columns. No product has rows by rows elements.
local function grad_of_tall(grad, A, P)
  local widening = grad.mT:matmul(P:matmul(P.mT))
  local outside_columns = widening - A:matmul(P:matmul(widening))
  local outside_rows = P.mT:matmul(P:matmul(grad.mT))
  outside_rows = outside_rows - outside_rows:matmul(P:matmul(A))
  return outside_columns + outside_rows - P.mT:matmul(grad:matmul(P.mT))
end

function pseudoinverse.grad_of_pinv(grad, A, P, kept, lossless, hermitian)
  if hermitian then A = matrices.mirrored(A) end
  local result = A:size(-2) >= A:size(-1) and grad_of_tall(grad, A, P) or grad_of_tall(grad.mT, A.mT, P.mT).mT
  -- A trace would keep the answer for these values, and be wrong for others.
  if not tracers[1] and ops._all_true(lossless) then return result end
  return result + grad_across_cut(grad, A, kept)
end

function pseudoinverse.pinv(self, atol, rtol, hermitian)
  matrices.check(self, "1 'self'", hermitian)
  atol, rtol = tolerances(self, atol, rtol)
  return (ops._pinv(self, atol, rtol, hermitian))
end

function pseudoinverse.pinv_by_rcond(self, rcond, hermitian) return pseudoinverse.pinv(self, 0, rcond, hermitian) end

---Whether the first of some falling values is less than `limit` times the last.
---@param values tycho.Tensor
---@param limit number
---@return boolean
local function are_within(values, limit)
  return ops._all_true(values:select(-1, 1):lt(values:select(-1, -1) * limit))
end

---Whether the condition numbers of the triangles `R` are below `limit`.
---@param R tycho.Tensor
---@param limit number
---@return boolean
local function is_conditioned(R, limit)
  local size = R:size(-1)
  local inverse = ops._trsm(R, matrices.identity(R, size), true, false)
  -- The square of a number from the condition number up to `size` times that.
  local bound = R:square():sum { -2, -1 } * inverse:square():sum { -2, -1 }
  if ops._all_true(bound:lt(limit ^ 2)) then return true end
  return ops._all_true(bound:lt((limit * size) ^ 2)) and are_within(ops.linalg_svdvals(R), limit)
end

---The solution by the QR factorisation, which is several times faster, unless some rank may not be full.
---@param A tycho.Tensor not empty
---@param B tycho.Tensor
---@param rtol number
---@param values tycho.Tensor?
---@return tycho.Tensor?
local function solve_at_full_rank(A, B, rtol, values)
  local tall, limit = A:size(-2) >= A:size(-1), 0.5 / math.max(rtol, 16 * finfo(A.dtype).eps)
  if values and not are_within(values:detach(), limit) then return nil end
  local Q, R = ops._qr(tall and A or A.mT, false)
  if not (values or is_conditioned(R:detach(), limit)) then return nil end
  return tall and ops._trsm(R, Q.mT:matmul(B), true, false):contiguous() or Q:matmul(ops._trsm(R.mT, B, false, false))
end

---@param A tycho.Tensor
---@param B tycho.Tensor
---@param rtol number
---@param values tycho.Tensor? the singular values of `A`, if they are known
---@return tycho.Tensor solution
---@return tycho.Tensor rank
local function least_squares(A, B, rtol, values)
  -- A trace would keep the method for these values, and be wrong for others.
  local X = not tracers[1] and A:numel() > 0 and solve_at_full_rank(A, B, rtol, values)
  if X then return X, A:new_full(shapes.batch(A, 2), math.min(A:size(-2), A:size(-1)), { dtype = dtypes.int64 }) end
  local absolute, relative = tolerances(A, 0, rtol)
  local P, kept = ops._pinv(A, absolute, relative, false)
  X = P:matmul(B)
  -- One step of refinement keeps the residual small for an ill-conditioned matrix. But for rounding, it is always 0.
  return X + P:detach():matmul(B:detach() - A:detach():matmul(X:detach())):nan_to_num(0, 0, 0), kept:sum(-1)
end

-- The driver only says which results are not left empty.
local DRIVERS = {
  gels = { residuals = true },
  gelsy = { rank = true },
  gelsd = { residuals = true, rank = true, values = true },
  gelss = { residuals = true, rank = true, values = true },
}

function pseudoinverse.lstsq(self, b, rcond, driver)
  matrices.check(self, "1 'self'")
  matrices.check_same_dtype(self, b, "b")
  local gives = DRIVERS[driver and driver:lower() or self.device == "cpu" and "gelsy" or "gels"]
    or errors.raise([['driver': expected "gels", "gelsy", "gelsd" or "gelss", got "%s"]], driver)
  local vectors = matrices.holds_vectors(self, b)
  local B = vectors and b:unsqueeze(-1) or b
  matrices.check_system(self, B, true, "2 'b'")

  local values = gives.values and ops.linalg_svdvals(self)
  local X, rank = least_squares(self, B, gives.rank and rcond and (rcond < 0 and finfo(self.dtype).eps or rcond)
    or noise(self), values)
  local overdetermined = gives.residuals and self:size(-2) > self:size(-1)
    and (not gives.rank or rank:eq(self:size(-1)):all():item())
  return vectors and X:squeeze(-1) or X,
    overdetermined and (self:matmul(X) - B):square():sum(-2) or self:new_empty { 0 },
    gives.rank and rank or self:new_empty({ 0 }, { dtype = dtypes.int64 }),
    values or self:new_empty { 0 }
end

return pseudoinverse
