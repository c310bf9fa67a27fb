-- Diagonals and triangles of matrices.
local builtin = require "tycho.ops.builtin"
local core = require "tycho.core"
local errors = require "tycho.errors"
local reduced = require "tycho.ops.reduced"
local shapes = require "tycho.ops.shapes"
local op, ops = builtin.op, builtin.ops

op "diag_embed(Tensor self, int offset=0, Dim dim1=-2, Dim dim2=-1) -> Tensor" {
  forward = function(self, offset, dim1, dim2)
    local side, ndim = shapes.size(self, -1, "1 'self'") + math.abs(offset), self.ndim + 1
    dim1, dim2 = shapes.dim(dim1, ndim, "3 'dim1'"), shapes.dim(dim2, ndim, "4 'dim2'")
    if dim1 == dim2 then errors.raise("argument 4 'dim2': expected another dim than 'dim1', got %d twice", dim1) end
    if side < 0 then errors.raise("argument 2 'offset': expected one that gives a size in range, got %d", offset) end
    local shape = shapes.batch(self, 1)
    table.insert(shape, math.min(dim1, dim2), side)
    table.insert(shape, math.max(dim1, dim2), side)
    local result = self:new_zeros(shape)
    result:diagonal(offset, dim1, dim2):copy_(self)
    return result
  end,
  backward = { self = function(grad, offset, dim1, dim2) return grad:diagonal(offset, dim1, dim2) end },
  jvp = "linear",
}

op "diag(Tensor self, int diagonal=0) -> Tensor" {
  composite = function(self, diagonal)
    if self.ndim == 1 then return self:diag_embed(diagonal) end
    if self.ndim ~= 2 then
      errors.raise("argument 1 'self': expected a vector or a matrix, got shape %s", self.shape)
    end
    return self:diagonal(diagonal):clone()
  end,
}

op "trace(Tensor self) -> Tensor" {
  composite = function(self)
    if self.ndim ~= 2 then errors.raise("argument 1 'self': expected a matrix, got shape %s", self.shape) end
    reduced.check_numeric(self, "1 'self'")
    return self:diagonal():sum()
  end,
}

op "fill_diagonal_(Tensor(a!) self, Scalar fill_value, bool wrap=False) -> Tensor(a!)" {
  composite = function(self, fill_value, wrap)
    local shape, part = self.shape, self
    if #shape < 2 or #shape > 2 and math.min(table.unpack(shape)) ~= math.max(table.unpack(shape)) then
      errors.raise("argument 1 'self': expected a matrix, or more dims of one size, got shape %s", shape)
    end
    -- Wrapped, the diagonal starts again after one row without any of it.
    local period = shape[2] + 1
    local rounds = wrap and shape[2] > 0 and shape[1] // period or 0
    if rounds > 0 then
      self:narrow(1, 1, rounds * period):unflatten(1, { rounds, period }):diagonal(0, 2, 3):fill_(fill_value)
      part = ops.slice(self, 1, rounds * period + 1)
    end
    for _ = 2, #shape do part = part:diagonal() end
    part:fill_(fill_value)
    return self
  end,
  expose = "method",
}

for _, name in ipairs { "tril", "triu" } do
  op(name .. "_indices(int row, int col, int offset=0, *, ScalarType? dtype=None, Device? device=None) -> Tensor") {
    forward = function(row, col, offset, dtype, device)
      if row < 0 or col < 0 then errors.raise("expected 'row' and 'col' of 0 or more, got %d and %d", row, col) end
      dtype = dtype or core.dtypes.int64
      if dtype ~= core.dtypes.int64 and dtype ~= core.dtypes.int32 then
        errors.raise("argument 4 'dtype': expected int32 or int64, got %s", dtype)
      end
      local place, edge = { device = device }, math.max(-row, math.min(offset, col))
      -- Row i has the `counts[i]` columns up to `last[i]`.
      local diagonal = ops.arange(1, row + 1, place) + edge
      local counts = (name == "tril" and diagonal or col - diagonal + 1):clamp(0, col)
      local last = name == "tril" and counts or col
      local rows = ops.repeat_interleave(counts)
      local columns = ops.arange(1, #rows + 1, place) + (last - counts:cumsum(1)):index_select(1, rows)
      return ops.stack { rows, columns }:to(dtype)
    end,
    backward = false,
  }
end
