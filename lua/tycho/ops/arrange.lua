-- Copies whose elements are reordered, repeated or cut to a triangle.
local builtin = require "tycho.ops.builtin"
local core = require "tycho.core"
local errors = require "tycho.errors"
local modes = require "tycho.modes"
local shapes = require "tycho.ops.shapes"
local op, ops = builtin.op, builtin.ops

op "flip(Tensor self, Dim[1] dims) -> Tensor" {
  backward = { self = function(grad, dims) return grad:flip(dims) end },
  jvp = "linear",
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

---`x` expanded by a new dim in front of some of its own. The dims between those count as one, so that the new ones fit
---however many `x` has.
---@param x tycho.Tensor
---@param counts table<integer, integer> the sizes of the new dims, by the dim that each stands before
---@return tycho.Tensor
local function spread(x, counts)
  local source, copies, shape = { 1 }, { 1 }, x.shape
  for dim = 1, #shape + 1 do
    local last = #source
    if counts[dim] then
      source[last + 1], copies[last + 1], source[last + 2], last = 1, counts[dim], 1, last + 2
    end
    source[last] = source[last] * (shape[dim] or 1)
    copies[last] = source[last]
  end
  return x:reshape(source):expand(copies)
end

local AT_ONCE = 4 -- dims that one copy tiles

---Lays copies of `self` side by side, as many along each of the last dims as `counts` says.
---@param self tycho.Tensor
---@param counts integer[]
---@param parameter string? its name, if not "dims"
---@return tycho.Tensor
local function tiled(self, counts, parameter)
  for _ = self.ndim + 1, #counts do self = self:unsqueeze(1) end
  local result, shape, due = self, shapes.copy(self.shape), {}
  for i = #counts, 1, -1 do
    local dim = #shape - #counts + i
    local count, size = counts[i], shape[dim]
    if count < 0 or size > 0 and count > math.maxinteger // size then
      errors.raise("'%s': expected counts of 0 or more that give a size in range, got %s", parameter or "dims",
        shapes.text(counts))
    end
    shape[dim], due[dim] = size * count, count ~= 1 and count or nil
    if (i - 1) % AT_ONCE == 0 and next(due) then
      result, due = ops._row_major_copy(spread(result, due)):view(shape), {}
    end
  end
  return result == self and self:clone() or result
end

op "tile(Tensor self, int[] dims) -> Tensor" { composite = tiled }

op "repeat(Tensor self, int[] repeats) -> Tensor" {
  composite = function(self, repeats)
    if #repeats < self.ndim then
      errors.raise("argument 2 'repeats': expected a count for each of %d dims, got %s", self.ndim,
        shapes.text(repeats))
    end
    return tiled(self, repeats, "repeats")
  end,
  expose = "method",
}

---@param output_size integer?
---@param total integer
local function check_output_size(output_size, total)
  if output_size and output_size ~= total then
    errors.raise("'output_size': expected %d, the sum of the repeats, got %d", total, output_size)
  end
end

---Each position of `repeats`, as often as it says there.
---@param repeats tycho.Tensor
---@param output_size integer?
---@return tycho.Tensor
local function repeated_positions(repeats, output_size)
  if repeats.ndim ~= 1 or repeats:is_floating_point() or repeats.dtype == core.dtypes.bool then
    errors.raise("'repeats': expected a vector of integers, got %s of shape %s", repeats.dtype, repeats.shape)
  end
  local ends = repeats:cumsum(1)
  if (repeats:lt(0) | ends:lt(0)):any():item() then
    errors.raise("'repeats': expected counts of 0 or more that give a size in range")
  end
  local total = #ends > 0 and modes.assume(ends[-1]) or 0
  check_output_size(output_size, total)
  -- The position goes up by one wherever a run starts.
  local starts = ends:new_zeros { total + 1 }:index_add_(1, ends - repeats + 1, ends:new_ones {}:expand(#ends))
  return starts:narrow(1, 1, total):cumsum(1)
end

op "repeat_interleave(Tensor self, Tensor repeats, Dim? dim=None, *, int? output_size=None) -> Tensor" {
  composite = function(self, repeats, dim, output_size)
    if not dim then self, dim = self:reshape(-1), 1 end
    local size = shapes.size(self, dim, "3 'dim'")
    if repeats.ndim > 1 or repeats:numel() ~= 1 and repeats:numel() ~= size then
      errors.raise("argument 2 'repeats': expected one count, or a vector of %d, got shape %s", size, repeats.shape)
    end
    return self:index_select(dim, repeated_positions(repeats:expand(size), output_size))
  end,
}

op "repeat_interleave.int(Tensor self, int repeats, Dim? dim=None, *, int? output_size=None) -> Tensor" {
  composite = function(self, repeats, dim, output_size)
    if not dim then self, dim = self:reshape(-1), 1 end
    local size, shape = shapes.size(self, dim, "3 'dim'"), shapes.copy(self.shape)
    if repeats < 0 or size > 0 and repeats > math.maxinteger // size then
      errors.raise("argument 2 'repeats': expected a count of 0 or more that gives a size in range, got %d", repeats)
    end
    check_output_size(output_size, size * repeats)
    dim = shapes.dim(dim, #shape)
    shape[dim] = size * repeats
    return ops._row_major_copy(spread(self, { [dim + 1] = repeats })):view(shape)
  end,
}

op "repeat_interleave.positions(Tensor repeats, *, int? output_size=None) -> Tensor" {
  composite = function(repeats, output_size) return repeated_positions(repeats, output_size):to(repeats.dtype) end,
}

for name, compare in pairs { tril = "le", triu = "ge" } do
  op(name .. "(Tensor self, int diagonal=0) -> Tensor") {
    cuda = function(self, diagonal)
      if self.ndim < 2 then
        errors.raise("argument 1 'self': expected at least 2 dims, got shape %s", shapes.text(self.shape))
      end
      if self:numel() == 0 then return self:clone() end
      local rows, columns, place = self:size(-2), self:size(-1), { device = self.device }
      local edge = math.max(-rows, math.min(diagonal, columns))
      -- Each row of the mask is the one below it, moved by one.
      local diagonals = ops[compare](ops.arange(1 - rows, columns, place), edge)
      local kept = diagonals:as_strided({ rows, columns }, { 1, 1 }):index_select(1, ops.arange(rows, 0, -1, place))
      return ops.where(kept, self, self:new_zeros({}))
    end,
    backward = { self = function(grad, diagonal) return ops[name](grad, diagonal) end },
    jvp = "linear",
    inplace = true,
  }
end
