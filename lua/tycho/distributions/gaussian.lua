-- What the density and the divergence of multivariate normal distributions share. L is a lower Cholesky factor.
local core = require "tycho.core"
local ops = require("tycho.ops").ops
local shapes = require "tycho.ops.shapes"

local gaussian = {}

---The logarithm of the determinant of L.
---@param L tycho.Tensor
---@return tycho.Tensor
function gaussian.log_volume(L) return L:diagonal(0, -2, -1):log():sum(-1) end

---The squares of the elements of L⁻¹ X, in the wider dtype of the two.
---@param L tycho.Tensor
---@param X tycho.Tensor
---@return tycho.Tensor
function gaussian.whitened_squares(L, X)
  local dtype = core.result_dtype(L.dtype, X.dtype)
  return ops.linalg_solve_triangular(L:to(dtype), X:to(dtype), { upper = false }):square()
end

---xᵀ (L Lᵀ)⁻¹ x for each vector of `x`. Those that share an L become the columns of one system.
---@param L tycho.Tensor
---@param x tycho.Tensor has the whole batch of L, and may have more dims before it
---@return tycho.Tensor
function gaussian.squared_distance(L, x)
  local columns = x:unsqueeze(1):flatten(1, x.ndim - L.ndim + 2):movedim(1, -1)
  return gaussian.whitened_squares(L, columns):sum(-2):movedim(-1, 1):reshape(shapes.batch(x, 1))
end

return gaussian
