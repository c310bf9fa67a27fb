-- Copies whose elements are reordered, repeated or cut to a triangle.
local builtin = require "tycho.ops.builtin"
local errors = require "tycho.errors"
local shapes = require "tycho.ops.shapes"
local op, ops = builtin.op, builtin.ops

op "flip(Tensor self, Dim[1] dims) -> Tensor" {
  composite = function(self, dims)
    local result, seen = self, {}
    for _, given in ipairs(dims) do
      local dim = shapes.dim(given, self.ndim, "2 'dims'")
      if seen[dim] then errors.raise("argument 2 'dims': dim %d is named twice", dim) end
      seen[dim] = true
      if self:numel() > 1 then
        result = result:index_select(dim, ops.arange(self:size(dim), 0, -1, { device = self.device }))
      end
    end
    return result == self and self:clone() or result
  end,
}

---@param self tycho.Tensor
---@param shift integer
---@param dim integer
---@return tycho.Tensor
local function rolled(self, shift, dim)
  local size = self:size(dim)
  local wrapped = size > 0 and shift % size or 0
  if wrapped == 0 then return self:clone() end
  return ops.cat({ self:narrow(dim, size - wrapped + 1, wrapped), self:narrow(dim, 1, size - wrapped) }, dim)
end

op "roll(Tensor self, int[1] shifts, Dim[1] dims=[]) -> Tensor" {
  composite = function(self, shifts, dims)
    if #shifts ~= math.max(#dims, 1) then
      errors.raise("argument 2 'shifts': expected one for each of %d dims, got %d", math.max(#dims, 1), #shifts)
    end
    if #dims == 0 then return rolled(self:reshape(-1), shifts[1], 1):view(self.shape) end
    if self.ndim == 0 then errors.raise("argument 3 'dims': expected none for a 0-dim tensor") end
    for i, dim in ipairs(dims) do self = rolled(self, shifts[i], shapes.dim(dim, self.ndim, "3 'dims'")) end
    return self
  end,
}

---Lays copies of `self` side by side, as many along each of the last dims as `counts` says.
---@param self tycho.Tensor
---@param counts integer[]
---@return tycho.Tensor
local function tiled(self, counts)
  for _ = self.ndim + 1, #counts do self = self:unsqueeze(1) end
  local result = self
  for dim = self.ndim, self.ndim - #counts + 1, -1 do
    local count, size = counts[dim - self.ndim + #counts], self:size(dim)
    if count < 0 or size > 0 and count > math.maxinteger // size then
      errors.raise("argument 2: expected counts of 0 or more that give a size in range, got %s", shapes.text(counts))
    end
    if count ~= 1 then
      -- As three dims, so that the extra one fits however many the tensor has.
      local shape, before, after = shapes.copy(result.shape), 1, 1
      for d = 1, #shape do
        if d < dim then before = before * shape[d] else after = after * shape[d] end
      end
      shape[dim] = size * count
      result = result:reshape(before, 1, after):expand(before, count, after):contiguous():view(shape)
    end
  end
  return (result == self or result:numel() == 0) and result:clone() or result
end

op "tile(Tensor self, int[] dims) -> Tensor" { composite = tiled }

op "repeat(Tensor self, int[] repeats) -> Tensor" {
  composite = function(self, repeats)
    if #repeats < self.ndim then
      errors.raise("argument 2 'repeats': expected a count for each of %d dims, got %s", self.ndim,
        shapes.text(repeats))
    end
    return tiled(self, repeats)
  end,
  expose = "method",
}

for name, compare in pairs { tril = "le", triu = "ge" } do
  op(name .. "(Tensor self, int diagonal=0) -> Tensor") {
    composite = function(self, diagonal)
      if self.ndim < 2 then
        errors.raise("argument 1 'self': expected at least 2 dims, got shape %s", shapes.text(self.shape))
      end
      if self:numel() == 0 then return self:clone() end
      local rows, columns, place = self:size(-2), self:size(-1), { device = self.device }
      local edge = math.max(-rows, math.min(diagonal, columns))
      local kept = ops[compare](ops.arange(0, columns, place), ops.arange(edge, edge + rows, place):unsqueeze(2))
      return ops.where(kept, self, self:new_zeros({}))
    end,
    inplace = true,
  }
end
