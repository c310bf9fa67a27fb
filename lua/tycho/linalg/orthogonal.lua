-- The QR factorisation, and what it shares with the SVD: matrices whose columns are orthonormal.
local dtypes = require("tycho.core").dtypes
local errors = require "tycho.errors"
local matrices = require "tycho.linalg.matrices"
local ops = require("tycho.ops.builtin").ops

local orthogonal = {}

local MOST_MENDS = 64 -- each doubles a length that is too short, and then the digits that are right

---LAPACK has no columns for an empty matrix, but any orthonormal ones serve.
---@param Q tycho.Tensor from a factorisation of `A`
---@param A tycho.Tensor
---@return tycho.Tensor
function orthogonal.filled(Q, A)
  return A:numel() == 0 and Q:numel() > 0 and Q + matrices.identity(Q, Q:size(-1)) or Q
end

---cuSOLVER's reflections lose their length where a remainder of the matrix is so small that its squares underflow, as
---happens on the way through a matrix of ones. Only vectors of the null space suffer, and any basis of that will do.
---@param Q tycho.Tensor columns that a factorisation gave
---@return tycho.Tensor Q or the nearest matrix whose columns are orthonormal
function orthogonal.mended(Q)
  if Q.device == "cpu" or Q:numel() == 0 then return Q end
  local identity, rounding = matrices.identity(Q, Q:size(-1)), (100 + Q:size(-2)) * matrices.EPS[Q.dtype]
  for _ = 1, MOST_MENDS do
    local gram = Q.mT:matmul(Q)
    if ops._all_true((gram - identity):abs():gt(rounding):logical_not()) then break end
    Q = 2 * ops.linalg_solve(gram + identity, Q.mT).mT
  end
  return Q
end

---The first `count` columns of Q, which the input determines, and a gradient for them that includes that of the rest.
---One further column follows from the first ones. Several can turn among themselves, and so have no derivative.
---@param Q tycho.Tensor
---@param grad tycho.Tensor
---@param count integer
---@return tycho.Tensor Q
---@return tycho.Tensor grad
function orthogonal.determined(Q, grad, count)
  local spare = Q:size(-1) - count
  if spare == 0 then return Q, grad end
  local first, grad_first, grad_rest = Q:narrow(-1, 1, count), grad:narrow(-1, 1, count), grad:narrow(-1, -spare, spare)
  if spare == 1 then return first, grad_first - Q:narrow(-1, -1, 1):matmul(grad_rest.mT:matmul(first)) end
  -- It is applied before and after the sum, so that nothing cancels in reverse mode or in forward mode.
  local used = ops._times_undefined(grad_rest):sum({ -2, -1 }, true)
  return first, grad_first + ops._times_undefined(used:expand_as(grad_first))
end

function orthogonal.factor(A, complete)
  local Q, factors = ops._householder(A, complete)
  return orthogonal.mended(orthogonal.filled(Q, A)), factors:narrow(-2, 1, Q:size(-1)):triu()
end

function orthogonal.qr(A, mode)
  if mode ~= "reduced" and mode ~= "complete" and mode ~= "r" then
    errors.raise([[argument 2 'mode': expected "reduced", "complete" or "r", got "%s"]], mode)
  end
  local Q, R = ops._qr(A, mode == "complete")
  return mode == "r" and A:new_empty { 0 } or Q, R
end

---The gradient for matrices with a square R. Columns that depend on each other, up to rounding, give inf or NaN.
local function grad_of_tall(grad_Q, grad_R, Q, R)
  local on_diagonal = matrices.identity(R, R:size(-1), dtypes.bool)
  local divisor = R:masked_fill(on_diagonal & matrices.is_rounding(R, R:detach():abs():amax(-2, true)), 0)
  local turn = matrices.mirrored(R:matmul(grad_R.mT) - grad_Q.mT:matmul(Q))
  return ops._trsm(divisor, (grad_Q + Q:matmul(turn)).mT, true, false).mT
end

function orthogonal.grad_of_qr(grad_Q, grad_R, Q, R)
  if R:numel() == 0 then return Q:matmul(grad_R) end
  local count = math.min(R:size(-2), R:size(-1))
  local spare = R:size(-1) - count
  Q, grad_Q = orthogonal.determined(Q, grad_Q, count)
  R, grad_R = R:narrow(-2, 1, count), grad_R:narrow(-2, 1, count)
  if spare == 0 then return grad_of_tall(grad_Q, grad_R, Q, R) end
  -- The first columns of a wide matrix determine Q, and the rest of R is Qᵀ times the other columns.
  local rest, grad_rest = R:narrow(-1, -spare, spare), grad_R:narrow(-1, -spare, spare)
  grad_Q = grad_Q + Q:matmul(rest:matmul(grad_rest.mT))
  local grad_first = grad_of_tall(grad_Q, grad_R:narrow(-1, 1, count), Q, R:narrow(-1, 1, count))
  return ops.cat({ grad_first, Q:matmul(grad_rest) }, -1)
end

return orthogonal
