-- Eigenvalues of symmetric matrices, singular values, and the vectors of both.
local dtypes = require("tycho.core").dtypes
local errors = require "tycho.errors"
local matrices = require "tycho.linalg.matrices"
local ops = require("tycho.ops.builtin").ops
local orthogonal = require "tycho.linalg.orthogonal"

local spectral = {}

local FAILURE = "holds NaN or an infinity, or the iteration did not converge for it"

---@param total tycho.Tensor?
---@param term tycho.Tensor
---@return tycho.Tensor
local function plus(total, term) return total and total + term or term end

---U diag(values) Vh
local function composed(U, values, Vh) return (U * values:unsqueeze(-2)):matmul(Vh) end

---(M[i][j] - M[j][i]) / (values[j] - values[i]), and 0 on the diagonal: how vectors turn towards each other.
---A gap that is only rounding counts as zero if a gradient crosses it, since the quotient would be finite but wrong.
---@param M tycho.Tensor
---@param values tycho.Tensor
---@return tycho.Tensor
local function over_gaps(M, values)
  local row, crossing = values:unsqueeze(-2), M:ne(0)
  local gaps = row - values:unsqueeze(-1)
  gaps = gaps:masked_fill(matrices.is_rounding(gaps, row) & (crossing | crossing.mT), 0)
  return (M - M.mT) / gaps:masked_fill(matrices.identity(M, M:size(-1), dtypes.bool), 1)
end

---@param self tycho.Tensor
---@param UPLO string
---@param vectors boolean
---@return tycho.Tensor values
---@return tycho.Tensor vectors
local function diagonalise(self, UPLO, vectors)
  matrices.check(self, "1 'self'", true)
  if not UPLO:find "^[LlUu]$" then errors.raise([[argument 2 'UPLO': expected "L" or "U", got "%s"]], UPLO) end
  local values, V, info = ops._syevd(UPLO:upper() == "U" and self.mT or self, vectors)
  matrices.refuse_failures(info, FAILURE)
  return values, orthogonal.mended(V)
end

function spectral.eigh(self, UPLO) return diagonalise(self, UPLO, true) end

function spectral.eigvalsh(self, UPLO) return (diagonalise(self, UPLO, false)) end

---The gradient among symmetric matrices.
function spectral.grad_of_eigh(ctx, grad_values, grad_V)
  local values, V = table.unpack(ctx.saved_tensors)
  local left = grad_values and V * grad_values:unsqueeze(-2)
  if grad_V then left = plus(left, V:matmul(over_gaps(V.mT:matmul(grad_V), values) / 2)) end
  return left and left:matmul(V.mT), nil
end

function spectral.grad_of_eigvalsh(grad, self, UPLO)
  local _, V = ops.linalg_eigh(self, UPLO)
  return composed(V, grad, V.mT)
end

local DRIVERS = { gesvd = true, gesvdj = true, gesvda = true }

---@param A tycho.Tensor
---@param driver string? is checked, but there is one method
---@param vectors boolean
---@param full boolean
---@return tycho.Tensor U
---@return tycho.Tensor S
---@return tycho.Tensor Vh
local function decompose(A, driver, vectors, full)
  matrices.check(A, "1 'A'")
  if driver and (A.device == "cpu" or not DRIVERS[driver]) then
    errors.raise([['driver': expected none on the CPU, and "gesvd", "gesvdj" or "gesvda" on CUDA, got "%s"]], driver)
  end
  local wide = A:size(-2) < A:size(-1)
  local U, S, Vh, info = ops._gesvd(wide and A.mT or A, vectors, full)
  matrices.refuse_failures(info, FAILURE)
  U, Vh = orthogonal.mended(orthogonal.filled(U, A)), orthogonal.mended(Vh)
  if wide then return Vh.mT:clone(), S, U.mT:clone() end -- a view could not be written to
  return U, S, Vh
end

function spectral.svd(A, full_matrices, driver) return decompose(A, driver, true, full_matrices) end

function spectral.svdvals(A, driver)
  local _, S = decompose(A, driver, false, false)
  return S
end

---What the gradient of U adds to that of A. For V it is the same, with everything transposed.
local function through_vectors(grad, U, S, Vh)
  local count, row = S:size(-1), S:unsqueeze(-2)
  U, grad = orthogonal.determined(U, grad, count)
  local M = U.mT:matmul(grad)
  local sums = row + S:unsqueeze(-1) + matrices.identity(S, count)
  local left = U:matmul(over_gaps(M, S) * row / sums)
  if U:size(-2) > count then left = left + (grad - U:matmul(M)) / row end
  return left:matmul(Vh)
end

function spectral.grad_of_svd(ctx, grad_U, grad_S, grad_Vh)
  local U, S, Vh = table.unpack(ctx.saved_tensors)
  local thin_U, thin_Vh = U:narrow(-1, 1, S:size(-1)), Vh:narrow(-2, 1, S:size(-1))
  local grad = grad_S and composed(thin_U, grad_S, thin_Vh)
  if grad_U then grad = plus(grad, through_vectors(grad_U, U, S, thin_Vh)) end
  if grad_Vh then grad = plus(grad, through_vectors(grad_Vh.mT, Vh.mT, S, thin_U.mT).mT) end
  return grad, nil
end

function spectral.grad_of_svdvals(grad, A)
  local U, _, Vh = ops.linalg_svd(A, false)
  return composed(U, grad, Vh)
end

return spectral
