-- Reading and writing elements by position. Where several writes meet at an element the last one wins, and it alone
-- gets the gradient.
local builtin = require "tycho.ops.builtin"
local core = require "tycho.core"
local errors = require "tycho.errors"
local shapes = require "tycho.ops.shapes"
local sums = require "tycho.ops.sums"
local tracers = require("tycho.modes").tracers
local op, ops = builtin.op, builtin.ops
local widened = require("tycho.ops.reduced").widened

---Which of some writes to a tensor no later one overwrote.
---@param picked tycho.Tensor has an element for each write
---@param shape integer[] of the tensor
---@param read fun(whole: tycho.Tensor): tycho.Tensor picks the elements that were written
---@param write fun(whole: tycho.Tensor, values: tycho.Tensor) writes them in place
---@return tycho.Tensor
local function last_writes(picked, shape, read, write)
  local count = picked:numel()
  local place = { dtype = count < 1 << 31 and core.dtypes.int32 or core.dtypes.int64, device = picked.device }
  local turns = ops.arange(0, count, place):view(picked.shape)
  local last = turns:new_empty(shape)
  write(last, turns)
  return read(last):eq(turns)
end

---The gradient of values that were written over a tensor: zero for each that a later one overwrote.
---@param grad tycho.Tensor of the whole result
---@param read fun(whole: tycho.Tensor): tycho.Tensor
---@param write fun(whole: tycho.Tensor, values: tycho.Tensor)
---@return tycho.Tensor
local function of_last_writes(grad, read, write)
  local picked = read(grad)
  return picked:numel() > 1 and ops.where(last_writes(picked, grad.shape, read, write), picked, 0) or picked
end

-- Whole slices along one dim.

op "index_select(Tensor self, Dim dim, IndexTensor index) -> Tensor" {
  backward = {
    self = function(grad, self_shape, dim, index) return sums.of_slices(grad, self_shape, dim, index) end,
    index = false,
  },
  jvp = "linear",
}

op "index_add(Tensor self, Dim dim, IndexTensor index, Tensor source, *, Number alpha=1) -> Tensor" {
  backward = {
    self = function(grad) return grad end,
    index = false,
    source = function(grad, dim, index, source_shape, alpha)
      local picked = grad:index_select(dim, index):reshape(source_shape)
      return alpha == 1 and picked or picked * alpha
    end,
  },
  jvp = function(self_tangent, dim, index, source_tangent, alpha)
    return widened(self_tangent):index_add(dim, index, widened(source_tangent), { alpha = alpha })
  end,
  inplace = true,
}

local function without_slices(grad, dim, index) return grad:index_fill(dim, index, 0) end

op "index_copy(Tensor self, Dim dim, IndexTensor index, Tensor source) -> Tensor" {
  backward = {
    self = without_slices,
    index = false,
    source = function(grad, dim, index, source_shape)
      local picked = grad:index_select(dim, index)
      if index:numel() <= 1 then return picked:reshape(source_shape) end
      local function read(slices) return slices:index_select(1, index) end
      local function write(slices, turns) slices:index_copy_(1, index, turns) end
      local kept = last_writes(index, { grad:size(dim) }, read, write)
      return ops.where(kept:view(shapes.along(#index, shapes.dim(dim, grad.ndim), grad.ndim)), picked, 0)
    end,
  },
  jvp = "linear",
  inplace = true,
}

op "index_fill(Tensor self, Dim dim, IndexTensor index, Tensor value) -> Tensor" {
  backward = {
    self = without_slices,
    index = false,
    value = function(grad, dim, index)
      local filled = grad:new_zeros(grad.shape, { dtype = core.dtypes.bool }):index_fill_(dim, index, true)
      return ops.where(filled, grad, 0):sum()
    end,
  },
  jvp = "linear",
  inplace = true,
}

op "index_fill.Scalar(Tensor self, Dim dim, IndexTensor index, Scalar value) -> Tensor" {
  backward = { self = without_slices, index = false },
  inplace = true,
}

-- Single elements along one dim.

op "gather(Tensor self, Dim dim, IndexTensor index) -> Tensor" {
  backward = {
    self = function(grad, self_shape, dim, index) return sums.of_elements(grad, self_shape, dim, index) end,
    index = false,
  },
  jvp = "linear",
}

---Pads a gradient of the index's shape to that of `src`, whose elements beyond the index were not used.
---@param grad tycho.Tensor
---@param shape integer[]
---@return tycho.Tensor
local function padded_to(grad, shape)
  if grad:numel() == 0 then return grad:new_zeros(shape) end
  if #shape == 0 then return grad:reshape(shape) end
  if grad.ndim == 0 then grad = grad:unsqueeze(1) end
  for dim = 1, #shape do
    local missing = shape[dim] - grad:size(dim)
    if missing > 0 then
      local rest = shapes.copy(grad.shape)
      rest[dim] = missing
      grad = ops.cat({ grad, grad:new_zeros(rest) }, dim)
    end
  end
  return grad
end

local function without_elements(grad, dim, index) return grad:scatter(dim, index, 0) end

op "scatter(Tensor self, Dim dim, IndexTensor index, Tensor src) -> Tensor" {
  backward = {
    self = without_elements,
    index = false,
    src = function(grad, dim, index, src_shape)
      local function read(whole) return whole:gather(dim, index) end
      local function write(whole, values) whole:scatter_(dim, index, values) end
      return padded_to(of_last_writes(grad, read, write), src_shape)
    end,
  },
  jvp = "linear",
  inplace = true,
}

op "scatter.value(Tensor self, Dim dim, IndexTensor index, Scalar value) -> Tensor" {
  backward = { self = without_elements, index = false },
  inplace = true,
}

op "scatter_add(Tensor self, Dim dim, IndexTensor index, Tensor src) -> Tensor" {
  backward = {
    self = function(grad) return grad end,
    index = false,
    src = function(grad, dim, index, src_shape) return padded_to(grad:gather(dim, index), src_shape) end,
  },
  jvp = function(self_tangent, dim, index, src_tangent)
    return widened(self_tangent):scatter_add(dim, index, widened(src_tangent))
  end,
  inplace = true,
}

---The part of `src` that a scatter reads, in the shape of `index`.
---@param src tycho.Tensor
---@param index tycho.Tensor
---@return tycho.Tensor
local function part_read(src, index)
  if index:numel() == 0 then return src:new_zeros(index.shape) end
  if src.ndim == 0 then return src:reshape(index.shape) end
  if index.ndim == 0 then return src:select(1, 1) end
  for dim = 1, index.ndim do src = src:narrow(dim, 1, index:size(dim)) end
  return src
end

---What each element that ties for an extreme gets of the gradient, and which elements of `self` and `src` tie.
local function share_of_ties(grad, self, dim, index, src, include_self, result)
  local own = ops.logical_or(self:eq(result), self:isnan())
  local incoming = ops.logical_or(src:eq(result:gather(dim, index)), src:isnan())
  local ties = own:long():scatter_add_(dim, index, incoming:long())
  if include_self then return grad / ties, own, incoming end
  local beside_others = own & ties:gt(1)
  return grad / (ties - beside_others:long()), own & ~beside_others, incoming
end

-- `reduce` is "prod", "amax" or "amin". Without `include_self`, the elements of `self` that values reach are neutral.
op("_scatter_combine(Tensor self, Dim dim, IndexTensor index, Tensor src, str reduce, bool include_self=True) "
  .. "-> Tensor") {
  backward = {
    self = function(grad, self, dim, index, src, reduce, include_self, result)
      if reduce == "prod" then
        return grad * ops._scatter_combine(ops.ones_like(widened(self)), dim, index, widened(src), reduce)
      end
      local share, tied = share_of_ties(grad, self, dim, index, part_read(src, index), include_self, result)
      return ops.where(tied, share, 0)
    end,
    index = false,
    src = function(grad, self, dim, index, src, reduce, include_self, result)
      local values = part_read(src, index)
      if reduce == "prod" then
        local others = require "tycho.ops.factors"(self, dim, index, values, result)
        return padded_to(grad:gather(dim, index) * others, src.shape)
      end
      local share, _, tied = share_of_ties(grad, self, dim, index, values, include_self, result)
      return padded_to(ops.where(tied, share:gather(dim, index), 0), src.shape)
    end,
  },
}

---How many values a scatter sends to each element, after `start`, in a shape that broadcasts to that of `self`.
---@param self tycho.Tensor
---@param dim integer
---@param index tycho.Tensor
---@param start integer
---@return tycho.Tensor
local function arrivals(self, dim, index, start)
  local shape = shapes.copy(self.shape)
  -- Along a dim where the index is expanded, one slice tells for all. A trace may later get another index.
  for d = 1, not tracers[1] and index.ndim == #shape and index:numel() > 0 and #shape or 0 do
    if d ~= shapes.dim(dim, #shape) and index:stride(d) == 0 and index:size(d) == shape[d] then
      index, shape[d] = index:narrow(d, 1, 1), 1
    end
  end
  local ones = index:new_ones({}, { dtype = core.dtypes.int64 }):expand(index.shape)
  return ones:new_full(shape, start):scatter_add_(dim, index, ones)
end

local NEUTRAL = { sum = 0, mean = 0, prod = 1, amax = -math.huge, amin = math.huge }

op("scatter_reduce(Tensor self, Dim dim, IndexTensor index, Tensor src, str reduce, *, bool include_self=True) "
  .. "-> Tensor") {
  composite = function(self, dim, index, src, reduce, include_self)
    local neutral, floating = NEUTRAL[reduce], self:is_floating_point()
    if not neutral then
      errors.raise([[argument 5 'reduce': expected "sum", "prod", "mean", "amax" or "amin", got "%s"]], reduce)
    end
    if not include_self then
      -- No integer is infinite, but any of the values does as well to start an extreme from.
      self = self:scatter(dim, index, (floating or math.abs(neutral) <= 1) and neutral or src)
    end
    if neutral ~= 0 then return ops._scatter_combine(self, dim, index, src, reduce, include_self) end
    local sum = self:scatter_add(dim, index, src)
    if reduce == "sum" then return sum end
    local count = arrivals(self, dim, index, include_self and 1 or 0):clamp(1)
    if not floating then return (sum // count):to(sum.dtype) end
    return sum:div_(sum:element_size() == 8 and count:double() or count:float())
  end,
  inplace = true,
}

-- Several dims at once. An entry of `indices` is a tensor of positions, a mask, or None to keep a dim.

---Whether `indices` might name an element twice, which masks cannot.
---@param indices (tycho.Tensor|false)[]
---@return boolean
local function may_repeat(indices)
  for _, entry in ipairs(indices) do
    if entry and entry.dtype ~= core.dtypes.bool and entry:numel() > 1 then return true end
  end
  return false
end

op "index(Tensor self, Tensor?[] indices) -> Tensor" {
  backward = {
    self = function(grad, self_shape, indices)
      if may_repeat(indices) then grad = widened(grad) end
      return grad:new_zeros(self_shape):index_put_(indices, grad, true)
    end,
    indices = false,
  },
  jvp = "linear",
  expose = "",
}

op "index_put(Tensor self, Tensor?[] indices, Tensor values, bool accumulate=False) -> Tensor" {
  backward = {
    self = function(grad, indices, accumulate)
      return accumulate and grad or grad:index_put(indices, grad:new_zeros({}))
    end,
    indices = false,
    values = function(grad, indices, accumulate)
      local function read(whole) return ops.index(whole, indices) end
      if accumulate or not may_repeat(indices) then return read(grad) end
      return of_last_writes(grad, read, function(whole, values) whole:index_put_(indices, values) end)
    end,
  },
  jvp = function(self_tangent, indices, values_tangent, accumulate)
    if accumulate then self_tangent, values_tangent = widened(self_tangent), widened(values_tangent) end
    return self_tangent:index_put(indices, values_tangent, accumulate)
  end,
  inplace = true,
}

op "nonzero(Tensor self) -> Tensor" { backward = false }

op "nonzero.as_tuple(Tensor self, *, bool as_tuple) -> Tensor[]" {
  composite = function(self, as_tuple)
    if not as_tuple then errors.raise("'as_tuple': expected true; leave it out to get one tensor") end
    return (self.ndim == 0 and self:unsqueeze(1) or self):nonzero():unbind(2)
  end,
}

---The type of the result follows the value of `as_tuple`, which no schema can say, so `false` is dropped here.
---@param ... any the arguments of either overload
---@return tycho.Tensor|tycho.Tensor[]
local function nonzero(...)
  local arguments = table.pack(...)
  local keywords = arguments[arguments.n]
  if type(keywords) == "table" and not getmetatable(keywords) and keywords.as_tuple == false then
    local rest = {}
    for name, value in pairs(keywords) do rest[name] = value end
    rest.as_tuple = nil
    arguments[arguments.n] = rest
  end
  return ops.nonzero(table.unpack(arguments, 1, arguments.n))
end

builtin.expose("nonzero", nonzero, "function method")
