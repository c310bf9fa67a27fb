-- Norms of matrices, and the norm that chooses between those and the norms of vectors.
local errors = require "tycho.errors"
local matrices = require "tycho.linalg.matrices"
local ops = require("tycho.ops.builtin").ops
local shapes = require "tycho.ops.shapes"

local norms = {}

---@param self tycho.Tensor
---@param dtype tycho.dtype?
---@return tycho.Tensor
local function widened(self, dtype)
  if not self:is_floating_point() then
    errors.raise("argument 1 'self': expected a floating-point dtype, got %s", self.dtype)
  end
  if dtype and dtype ~= self.dtype and not (dtype.is_floating_point and dtype.itemsize > self.dtype.itemsize) then
    errors.raise("argument 5 'dtype': expected a floating-point dtype that holds %s, got %s", self.dtype, dtype)
  end
  return dtype and self:to(dtype) or self
end

---The sizes among which the norm of this order takes the largest or the smallest, along the last dim.
---@param A tycho.Tensor
---@param ord number|string
---@return tycho.Tensor
local function candidates(A, ord)
  if ord == 1 or ord == -1 then return A:abs():sum(-2) end
  if ord == math.huge or ord == -math.huge then return A:abs():sum(-1) end
  if ord ~= 2 and ord ~= -2 and ord ~= "nuc" then
    errors.raise([[argument 2 'ord': expected "fro", "nuc", or plus or minus 1, 2 or inf for a matrix, got %s]], ord)
  end
  matrices.check(A, "1 'self'")
  return ops.linalg_svdvals(A)
end

function norms.matrix_norm(self, ord, dim, keepdim, dtype)
  matrices.check_shape(self, "1 'self'")
  if #dim ~= 2 then errors.raise("argument 3 'dim': expected 2 dims for a matrix, got %s", shapes.text(dim)) end
  local rows, columns = shapes.dim(dim[1], self.ndim, "3 'dim'"), shapes.dim(dim[2], self.ndim, "3 'dim'")
  if rows == columns then errors.raise("argument 3 'dim': dim %d is named twice", rows) end
  self = widened(self, dtype)
  if ord == "fro" then return ops.linalg_vector_norm(self, 2, dim, keepdim) end

  local sizes = candidates(self:movedim({ rows, columns }, { -2, -1 }), ord)
  local empty, smallest = sizes:size(-1) == 0, ord ~= "nuc" and ord < 0
  if empty and smallest then
    errors.raise("argument 1 'self': the norm of order %s is a minimum, which shape %s has none of", ord, self.shape)
  end
  local norm = (empty or ord == "nuc") and sizes:sum(-1) or smallest and sizes:amin(-1) or sizes:amax(-1)
  return keepdim and norm:unsqueeze(math.min(rows, columns)):unsqueeze(math.max(rows, columns)) or norm
end

function norms.norm(self, ord, dim, keepdim, dtype)
  if dim and #dim ~= 1 and #dim ~= 2 then
    errors.raise("argument 3 'dim': expected 1 or 2 dims, got %s", shapes.text(dim))
  end
  if ord and not dim and self.ndim ~= 1 and self.ndim ~= 2 then
    errors.raise("argument 1 'self': expected a vector or a matrix when there is an 'ord' but no 'dim', got shape %s",
      self.shape)
  end
  if type(ord) == "string" or ord and (dim and #dim or self.ndim) == 2 then
    return norms.matrix_norm(self, ord, dim or { 1, 2 }, keepdim, dtype)
  end
  return ops.linalg_vector_norm(self, ord or 2, dim, keepdim, { dtype = dtype })
end

return norms
