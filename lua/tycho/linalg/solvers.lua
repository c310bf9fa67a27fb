-- Square systems of equations: by LU factors, by a triangle, and by Cholesky factors.
local errors = require "tycho.errors"
local matrices = require "tycho.linalg.matrices"
local ops = require("tycho.ops.builtin").ops

local solvers = {}

---x yᵀ. If one matrix `A` served their whole batch, its sum over that, with no matrix made for each element.
---@param x tycho.Tensor
---@param y tycho.Tensor
---@param A tycho.Tensor
---@return tycho.Tensor
local function outer_products(x, y, A)
  if A.ndim == 2 and x.ndim > 2 then x, y = x:movedim(-2, 1):flatten(2), y:movedim(-2, 1):flatten(2) end
  return x:matmul(y.mT)
end

function solvers.lu_factor(A)
  local LU, pivots, info = ops._getrf(A)
  matrices.refuse_failures(info, "is singular: pivot %d of its LU factorisation is zero")
  return LU, pivots
end

function solvers.grad_of_system(grad, A, X, LU, pivots, transposed)
  local grad_B = ops._lu_solve(A, grad, LU, pivots, not transposed):neg()
  return transposed and outer_products(X, grad_B, A) or outer_products(grad_B, X, A)
end

function solvers.solve(A, B, left)
  matrices.check(A, "1 'A'", true)
  matrices.check_same_dtype(A, B, "B")
  local vectors = matrices.holds_vectors(A, B)
  if vectors and not left then
    errors.raise("argument 2 'B': expected matrices for the equation X A = B, got vectors, of shape %s: "
      .. "write B:unsqueeze(-2)", B.shape)
  end
  if vectors then B = B:unsqueeze(-1) end
  matrices.check_system(A, B, left, "2 'B'")
  local LU, pivots = ops._lu_factor(A)
  if not left then return ops._lu_solve(A, B.mT, LU, pivots, true).mT end
  local X = ops._lu_solve(A, B, LU, pivots, false)
  return vectors and X:squeeze(-1) or X
end

function solvers.inv(A)
  local LU, pivots = solvers.lu_factor(A)
  return ops._getrs(LU, matrices.identity(A, A:size(-1)), pivots, false)
end

function solvers.matrix_power(self, n)
  matrices.check_shape(self, "1 'self'", true)
  if n == 0 then return self:clone():copy_(matrices.identity(self, self:size(-1))) end
  if n == 1 then return self:clone() end
  if n < 0 then matrices.check(self, "1 'self'") end
  local square, bits, power = n < 0 and ops.linalg_inv(self) or self, math.abs(n), nil
  while true do
    if bits & 1 == 1 then power = power and power:matmul(square) or square end
    bits = bits >> 1
    if bits == 0 then return power end
    square = square:matmul(square)
  end
end

function solvers.grad_of_triangle(grad, A, X, upper, unit)
  local whole = outer_products(ops._trsm(A.mT, grad, not upper, unit):neg(), X, A)
  local offset = unit and 1 or 0
  return upper and whole:triu(offset) or whole:tril(-offset)
end

function solvers.solve_triangular(self, B, upper, left, unitriangular)
  matrices.check(self, "1 'self'", true)
  matrices.check_same_dtype(self, B, "B")
  matrices.check_system(self, B, left, "2 'B'")
  if left then return ops._trsm(self, B, upper, unitriangular) end
  return ops._trsm(self.mT, B.mT, not upper, unitriangular).mT
end

function solvers.cholesky(self, upper)
  matrices.check(self, "1 'self'", true)
  local factor, info = ops._potrf(upper and self.mT or self)
  matrices.refuse_failures(info, "is not positive-definite, because its leading minor of order %d is not")
  return upper and factor.mT:triu() or self.device == "cpu" and factor or factor:tril()
end

---The gradient among symmetric matrices.
function solvers.grad_of_cholesky(grad, L, upper)
  if upper then grad, L = grad.mT, L.mT end
  local half = ops._trsm(L.mT, matrices.mirrored(L.mT:matmul(grad)) / 2, true, false)
  return ops._trsm(L.mT, half.mT, true, false)
end

function solvers.cholesky_solve(self, factor, upper)
  matrices.check(factor, "2 'input2'", true)
  matrices.check_same_dtype(self, factor, "input2")
  matrices.check_system(factor, self, true, "1 'self'")
  local L = upper and factor.mT or factor
  return ops._trsm(L.mT, ops._trsm(L, self, false, false), true, false)
end

return solvers
