-- Determinants. One is a polynomial in the elements, so it has derivatives of every order at singular matrices too.
local finfo = require("tycho.tensor.limits").finfo
local matrices = require "tycho.linalg.matrices"
local modes = require "tycho.modes"
local ops = require("tycho.ops.builtin").ops
local orthogonal = require "tycho.linalg.orthogonal"

local determinant = {}

---@param LU tycho.Tensor
---@param pivots tycho.Tensor
---@return tycho.Tensor factors whose product along the last dim is the determinant
local function signed_diagonal(LU, pivots)
  local diagonal = LU:diagonal(0, -2, -1)
  local unswapped = pivots:eq(ops.arange(1, LU:size(-1) + 1, { dtype = pivots.dtype, device = pivots.device }))
  return ops.where(unswapped, diagonal, -diagonal)
end

function determinant.det(A)
  local LU, pivots = ops._getrf(A)
  return signed_diagonal(LU, pivots):prod(-1) + 0 -- which turns -0 into 0
end

function determinant.slogdet(A)
  local LU, pivots = ops._getrf(A)
  local factors = signed_diagonal(LU, pivots)
  return factors:sign():prod(-1) + 0, factors:abs():log():sum(-1)
end

function determinant.logdet(self)
  matrices.check(self, "1 'self'", true)
  local sign, logarithm = ops.linalg_slogdet(self)
  return logarithm + sign:detach():log()
end

function determinant.grad_of_logarithm(grad, A)
  local LU, pivots = ops._getrf(A)
  return matrices.each(grad) * ops._lu_solve(A, matrices.identity(A, A:size(-1)), LU, pivots, true)
end

---The derivative of adj(I + N) at N = 0, once in each of the directions. With the directions of a subset as bits,
---(I + N) adj = det I and d det = trace(adj dN) give each subset's from those that are one smaller.
---@param directions tycho.Tensor[]
---@param identity tycho.Tensor
---@return tycho.Tensor
local function adjugate_near_identity(directions, identity)
  local by_subset = { [0] = identity }
  for subset = 1, (1 << #directions) - 1 do
    local total
    for i, direction in ipairs(directions) do
      local bit = 1 << i - 1
      if subset & bit ~= 0 then
        local term = direction:matmul(by_subset[subset ~ bit])
        total = (total or matrices.each(term:diagonal(0, -2, -1):sum(-1)) * identity) - term
      end
    end
    by_subset[subset] = total
  end
  return by_subset[(1 << #directions) - 1]
end

---What `cofactors` gives for the diagonal matrices with the falling values `S`, of which any may be zero.
---
---The result is affine in each value. So the smallest ones, one for each order of the derivative, can be replaced by
---plus and minus the next larger, and interpolated. That one then cancels, and nothing is divided by a smaller number.
---@param S tycho.Tensor
---@param directions tycho.Tensor[] fewer than the values
---@return tycho.Tensor
local function cofactors_of_diagonal(S, directions)
  local size, order = S:size(-1), #directions + 1
  local large, small = S:narrow(-1, 1, size - order), S:narrow(-1, -order, order)
  local bound = order < size and large:narrow(-1, -1, 1) or math.huge
  local inverses, fractions = (bound / large):nan_to_num(0), (small / bound):nan_to_num(0)
  local identity, total = matrices.identity(S, size), nil
  for pattern = 0, (1 << order) - 1 do
    local signs = ops.ones_like(small)
    for i = 1, order do signs:select(-1, i):fill_(pattern >> i - 1 & 1 == 1 and -1 or 1) end
    local inverse, scaled = ops.cat({ inverses, signs }, -1):unsqueeze(-1), {}
    for i, direction in ipairs(directions) do scaled[i] = inverse * direction end
    local weight = matrices.each(((signs + fractions) / 2):prod(-1))
    local term = weight * inverse * adjugate_near_identity(scaled, identity).mT
    total = total and total + term or term
  end
  return matrices.each(large:prod(-1)) * total
end

---@param A tycho.Tensor
---@param directions tycho.Tensor[]
---@return tycho.Tensor
local function cofactors_by_svd(A, directions)
  local U, S, Vh, info = ops._gesvd(A, true, false)
  U, Vh = orthogonal.mended(U), orthogonal.mended(Vh)
  local turned = {}
  for i, direction in ipairs(directions) do turned[i] = U.mT:matmul(direction):matmul(Vh.mT) end
  local sign = determinant.slogdet(U:matmul(Vh)):masked_fill(info:ne(0), 0 / 0)
  return matrices.each(sign) * U:matmul(cofactors_of_diagonal(S, turned)):matmul(Vh)
end

function determinant.cofactors(A, directions)
  matrices.check(A, "1 'A'", true)
  if #directions >= A:size(-1) then return ops.zeros_like(A) end
  if #directions > 0 then return cofactors_by_svd(A, directions) end
  -- The errors of a determinant and an inverse from the same factors cancel, unless one leaves the range of the dtype.
  local LU, pivots = ops._getrf(A)
  local det = matrices.each(signed_diagonal(LU, pivots):prod(-1))
  local quick = det * ops._getrs(LU, matrices.identity(A, A:size(-1)), pivots, true)
  local in_range = quick:isfinite():all({ -2, -1 }, true) & det:abs():ge(finfo(A.dtype).tiny)
  if not modes.tracers[1] and ops._all_true(in_range) then return quick end
  return ops.where(in_range, quick, cofactors_by_svd(A, directions))
end

---The derivative is symmetric in its directions, the gradient's among them.
function determinant.grads_of_directions(grad, A, directions)
  local grads = {}
  for i = 1, #directions do
    local others = { table.unpack(directions) }
    others[i] = grad
    grads[i] = ops._cofactors(A, others)
  end
  return grads
end

return determinant
