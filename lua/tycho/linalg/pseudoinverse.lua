-- Rank, the pseudoinverse and least squares: all count singular values up to a tolerance as zero.
local core = require "tycho.core"
local errors = require "tycho.errors"
local matrices = require "tycho.linalg.matrices"
local modes = require "tycho.modes"
local ops = require("tycho.ops.builtin").ops
local shapes = require "tycho.ops.shapes"

local dtypes = core.dtypes

local pseudoinverse = {}

---The size, relative to the largest singular value of `A`, up to which one may be only rounding.
---@param A tycho.Tensor
---@return number
local function noise(A) return matrices.EPS[A.dtype] * math.max(A:size(-2), A:size(-1)) end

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

function pseudoinverse.invert(A, atol, rtol, hermitian, U, S, Vh)
  matrices.check(A, "1 'A'", hermitian)
  if not (U and S and Vh) then U, S, Vh = ops.linalg_svd(hermitian and matrices.mirrored(A) or A, false) end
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
  if not modes.tracers[1] and ops._all_true(lossless) then return result end
  return result + grad_across_cut(grad, A, kept)
end

function pseudoinverse.pinv(self, atol, rtol, hermitian)
  matrices.check(self, "1 'self'", hermitian)
  atol, rtol = tolerances(self, atol, rtol)
  return (ops._pinv(self, atol, rtol, hermitian))
end

function pseudoinverse.pinv_by_rcond(self, rcond, hermitian) return pseudoinverse.pinv(self, 0, rcond, hermitian) end

local LARGE_ORDER = 32

---Whether the condition numbers of the triangles `R` are below `limit`.
---@param R tycho.Tensor
---@param limit number
---@return boolean
local function is_conditioned(R, limit)
  local size = R:size(-1)
  if size >= LARGE_ORDER then -- the spread of the diagonal is at most the condition number, and spares an inverse
    local pivots = R:diagonal(0, -2, -1):abs()
    if not ops._all_true(pivots:amax(-1):lt(pivots:amin(-1) * limit)) then return false end
  end
  local inverse = ops._trsm(R, matrices.identity(R, size), true, false)
  -- The square of a number from the condition number up to `size` times that.
  local bound = R:square():sum { -2, -1 } * inverse:square():sum { -2, -1 }
  if ops._all_true(bound:lt(limit ^ 2)) then return true end
  if not ops._all_true(bound:lt((limit * size) ^ 2)) then return false end
  local values = ops.linalg_svdvals(R)
  return ops._all_true(values:select(-1, 1):lt(values:select(-1, -1) * limit))
end

---@param A tycho.Tensor
---@param B tycho.Tensor
---@param rtol number
---@param U tycho.Tensor with the next two, the thin SVD of `A`, without history
---@param S tycho.Tensor
---@param Vh tycho.Tensor
---@return tycho.Tensor solution
---@return tycho.Tensor rank
---@return tycho.Tensor S
local function solve_at_any_rank(A, B, rtol, U, S, Vh)
  local absolute, relative = tolerances(A, 0, rtol)
  local P, kept = ops._pinv(A, absolute, relative, false, U, S, Vh)
  local X = P:matmul(B)
  -- One step of refinement keeps the residual small for an ill-conditioned matrix. But for rounding, it is always 0.
  return X + P:detach():matmul(B:detach() - A:detach():matmul(X:detach())):nan_to_num(0, 0, 0), kept:sum(-1), S
end

---Whether the reflections that make a tall `A` a triangle can act on `B` beside it. That spares forming Q, which a
---derivative would need.
---@param A tycho.Tensor
---@param B tycho.Tensor
---@return boolean
local function may_reflect_together(A, B)
  if A.device ~= "cpu" or A.ndim ~= 2 or B.ndim ~= 2 or B:size(2) > A:size(2) or B:numel() == 0 then return false end
  return not (core.has_derivatives(A) or core.has_derivatives(B) or core.batch_of(A) or core.batch_of(B))
end

---The QR factorisation solves it, several times faster than the SVD, unless some rank may not be full. Then the SVD
---follows from that of the triangle.
---@param A tycho.Tensor
---@param B tycho.Tensor
---@param rtol number
---@param with_values boolean?
---@return tycho.Tensor solution
---@return tycho.Tensor rank
---@return tycho.Tensor? values the singular ones, without history
local function least_squares(A, B, rtol, with_values)
  -- A trace would keep the method for these values, and be wrong for others.
  if modes.tracers[1] or A:numel() == 0 then return solve_at_any_rank(A, B, rtol, ops.linalg_svd(A:detach(), false)) end
  local tall = A:size(-2) >= A:size(-1)
  local Q, R
  if tall and may_reflect_together(A, B) then
    local size, _, both = A:size(2), ops._householder(ops.cat({ A, B }, 2), false, false)
    local top = both:narrow(1, 1, size)
    R, B = top:narrow(2, 1, size):triu(), top:narrow(2, size + 1, B:size(2))
  else
    Q, R = ops._qr(tall and A or A.mT, false)
  end
  local triangle = R:detach()
  if is_conditioned(triangle, 0.5 / math.max(rtol, 16 * matrices.EPS[A.dtype])) then
    local X = tall and ops._trsm(R, Q and Q.mT:matmul(B) or B, true, false)
      or Q:matmul(ops._trsm(R.mT, B, false, false))
    local rank = A:new_full(shapes.batch(A, 2), R:size(-1), { dtype = dtypes.int64 })
    return X:contiguous(), rank, with_values and ops.linalg_svdvals(triangle) or nil
  end
  local U, S, Vh = ops.linalg_svd(triangle, false)
  if not Q then
    local kept = above(S, tolerances(A, 0, rtol))
    return Vh.mT:mm(ops.where(kept, S:reciprocal(), 0):unsqueeze(2) * U.mT:mm(B)), kept:sum(), S
  end
  U = Q:detach():matmul(U)
  return solve_at_any_rank(A, B, rtol, tall and U or Vh.mT, S, tall and Vh or U.mT)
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

  local rtol = gives.rank and rcond and (rcond < 0 and matrices.EPS[self.dtype] or rcond) or noise(self)
  local X, rank, values = least_squares(self, B, rtol, gives.values)
  local overdetermined = gives.residuals and self:size(-2) > self:size(-1)
    and (not gives.rank or modes.assume(rank:eq(self:size(-1)):all()))
  return vectors and X:squeeze(-1) or X,
    overdetermined and (self:matmul(X) - B):square():sum(-2) or self:new_empty { 0 },
    gives.rank and rank or self:new_empty({ 0 }, { dtype = dtypes.int64 }),
    gives.values and ops._known_svdvals(self, values) or self:new_empty { 0 }
end

return pseudoinverse
