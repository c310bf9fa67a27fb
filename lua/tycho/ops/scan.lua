-- Products, running values other than sums, and differences.
local builtin = require "tycho.ops.builtin"
local core = require "tycho.core"
local errors = require "tycho.errors"
local reduced = require "tycho.ops.reduced"
local shapes = require "tycho.ops.shapes"
local sums = require "tycho.ops.sums"
local op, ops = builtin.op, builtin.ops

---`x` moved on by one along `dim`, with the number `first` in front.
---@param x tycho.Tensor
---@param dim integer
---@param first number
---@return tycho.Tensor
local function delayed(x, dim, first)
  if x:numel() <= 1 then return ops.full_like(x, first) end
  return ops.cat({ ops.full_like(x:narrow(dim, 1, 1), first), x:narrow(dim, 1, x:size(dim) - 1) }, dim)
end

-- result[i] = self[i] + factors[i] * result[i - 1], or in reverse, self[i] + factors[i + 1] * result[i + 1]. Each is
-- the transpose of the other, so the derivatives of any order are such scans too, and never divide.
op "_recurrence(Tensor self, Dim dim, Tensor factors, bool reverse) -> Tensor" {
  backward = {
    self = function(grad, dim, factors, reverse) return ops._recurrence(grad, dim, factors, not reverse) end,
    factors = function(grad, dim, factors, reverse, result)
      local carried = ops._recurrence(grad, dim, factors, not reverse)
      return reverse and delayed(carried, dim, 0) * result or carried * delayed(result, dim, 0)
    end,
  },
}

op "cumprod(Tensor self, Dim dim, *, ScalarType? dtype=None) -> Tensor" {
  backward = {
    self = function(grad, self, dim, result)
      -- In float64, since a product of the later factors may overflow where no product from the first does.
      return ops._recurrence(grad:double(), dim, self, true) * delayed(result, dim, 1)
    end,
  },
  inplace = true,
}

op "logcumsumexp(Tensor self, Dim dim) -> Tensor" {
  backward = {
    self = function(grad, self, dim, result)
      -- The powers would add up to 1 at each step but for the rounding of the result, which grows with its size.
      local shift = reduced.widened(result:detach())
      local decay = (delayed(shift, dim, -math.huge) - shift):nan_to_num():exp()
      -- An element of -inf is masked out: it gets no gradient, and spoils no other's.
      local powers = (self - shift):masked_fill(self:eq(-math.huge), -math.huge):exp()
      local totals = ops._recurrence(powers, dim, decay, false)
      return ops._recurrence(grad / ops.where(totals:gt(0), totals, 1), dim, decay, true) * powers
    end,
  },
}

---For each element, `scale` times the product of the others in its line. It multiplies the halves of the line together
---and never divides, so it is exact at zeros, and so are its derivatives.
---@param x tycho.Tensor
---@param dim integer
---@param scale tycho.Tensor of size 1 along `dim`
---@return tycho.Tensor
local function times_others(x, dim, scale)
  local length = x:size(dim)
  if length <= 1 then return scale:expand(x.shape) end
  local front, back, last = table.unpack(ops.split_with_sizes(x, { length // 2, length // 2, length % 2 }, dim))
  local paired = front * back
  local rest = times_others(paired, dim, length % 2 == 1 and scale * last or scale)
  return ops.cat({ rest * back, rest * front, length % 2 == 1 and scale * ops._product(paired, dim, true) or nil }, dim)
end

op "_product(Tensor self, Dim dim, bool keepdim) -> Tensor" {
  backward = {
    self = function(grad, self, dim, keepdim)
      return self.ndim == 0 and grad or times_others(self, dim, keepdim and grad or grad:unsqueeze(dim))
    end,
  },
}

local SHORT_LINE = 64 -- up to here a product is found in float64, where no part of it overflows before the whole does

op "prod(Tensor self, Dim? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor" {
  composite = function(self, dim, keepdim, dtype)
    dtype = dtype or self:is_floating_point() and self.dtype or core.dtypes.int64
    if dim then dim = shapes.dim(dim, self.ndim, "2 'dim'") end
    local factors = reduced.widened(self:to(dtype))
    if dtype == core.dtypes.bool then return factors:all(dim, keepdim) end
    if dtype.is_floating_point and reduced.count(self, dim and { dim }) <= SHORT_LINE then
      factors = factors:double()
    end
    if dim then return ops._product(factors, dim, keepdim):to(dtype) end
    return ops._product(factors:reshape(-1), 1, false):to(dtype):view(shapes.along(1, 1, keepdim and self.ndim or 0))
  end,
}

-- Of equal elements the last one wins, and so does the last NaN.
for _, name in ipairs { "max", "min" } do
  op("_running_" .. name .. "(Tensor self, Dim dim) -> Tensor") { backward = false }

  op("cum" .. name .. "(Tensor self, Dim dim) -> (Tensor values, Tensor indices)") {
    backward = {
      self = function(grad_values, dim, indices)
        return sums.of_elements(grad_values, grad_values.shape, dim, indices)
      end,
    },
    cuda = function(self, dim)
      local ndim = self.ndim
      local leads = self:eq(ops["_running_" .. name](self, dim)) | self:isnan()
      local length = ndim > 0 and self:size(dim) or 1
      local positions = ops.arange(1, length + 1, { device = self.device })
      local indices = ops._running_max(leads * positions:view(shapes.along(length, shapes.dim(dim, ndim), ndim)), dim)
      return self:gather(dim, indices), indices
    end,
  }
end

---@param self tycho.Tensor
---@param dim integer counted from the front
---@param edge tycho.Tensor?
---@param argument string
local function check_edge(self, dim, edge, argument)
  if not edge then return end
  local expected = shapes.copy(self.shape)
  expected[dim] = edge.shape[dim]
  if edge.ndim == self.ndim and edge.shape == expected then return end
  errors.raise("argument %s: expected the shape %s but for dim %d, got %s", argument, self.shape, dim, edge.shape)
end

op "diff(Tensor self, int n=1, Dim dim=-1, Tensor? prepend=None, Tensor? append=None) -> Tensor" {
  composite = function(self, n, dim, prepend, append)
    shapes.size(self, dim, "3 'dim'")
    dim = shapes.dim(dim, self.ndim)
    if n < 0 then errors.raise("argument 2 'n': expected 0 or more, got %d", n) end
    check_edge(self, dim, prepend, "4 'prepend'")
    check_edge(self, dim, append, "5 'append'")
    if n == 0 then return self:clone() end
    local parts = prepend and { prepend, self, append } or { self, append }
    local result = #parts > 1 and ops.cat(parts, dim) or self
    if n >= result:size(dim) then return result:narrow(dim, 1, 0):clone() end
    local minus = result.dtype == core.dtypes.bool and ops.logical_xor or ops.sub
    for length = result:size(dim) - 1, result:size(dim) - n, -1 do
      result = minus(result:narrow(dim, 2, length), result:narrow(dim, 1, length))
    end
    return result
  end,
}
