-- Copies with one part, or all, replaced: what functionalize makes of a write. Each is one op, not a composite, so that
-- the writes to its copy show in no trace.
local builtin = require "tycho.ops.builtin"
local core = require "tycho.core"
local errors = require "tycho.errors"
local shapes = require "tycho.ops.shapes"
local slopes = require "tycho.ops.slopes"
local op, ops = builtin.op, builtin.ops

---@param part tycho.Tensor
---@param src tycho.Tensor
local function replace(part, src)
  if part.shape ~= src.shape then
    errors.raise("argument 2 'src': expected the shape %s, got %s", part.shape, src.shape)
  end
  part:copy_(src)
end

---Declares the op that replaces what `take` shows.
---@param name string
---@param parameters string those after `src`
---@param forward function
---@param take function
local function scatter(name, parameters, forward, take)
  local function formula(fn, ...)
    local names = { "grad", ... }
    for parameter in parameters:gmatch "[^, ]+ ([%w_]+)[^,]*" do names[#names + 1] = parameter end
    names[#names + 1] = fn
    return names
  end
  local function outside(grad, src_shape, ...) return ops[name](grad, grad:new_zeros(src_shape), ...) end
  op(("%s(Tensor self, Tensor src, %s) -> Tensor"):format(name, parameters)) {
    forward = forward,
    backward = { self = formula(outside, "src_shape"), src = formula(take) },
    jvp = "linear",
  }
end

for _, form in ipairs {
  { "select", "Dim dim, Index index" },
  { "slice", "Dim dim=1, Index? start=None, Index? end=None, int step=1" },
  { "diagonal", "int offset=0, Dim dim1=1, Dim dim2=2" },
} do
  local take = ops[form[1]]
  scatter(form[1] .. "_scatter", form[2], function(self, src, ...)
    local whole = ops.clone(self)
    replace(take(whole, ...), src)
    return whole
  end, take)
end

---Lays a copy of `self` out in zeroed memory with `self_stride`. Returns that copy, and a window on the memory that
---starts `offset` elements after it.
local function laid_out(self, size, stride, offset, self_stride)
  if #stride ~= #size or #self_stride ~= self.ndim then errors.raise("'stride': expected one stride for each size") end
  local start = math.max(0, -offset)
  local stop = math.max(shapes.span(self.shape, self_stride), offset + shapes.span(size, stride))
  local memory = self:new_zeros { start + stop }
  return memory:as_strided(self.shape, self_stride, start):copy_(self), memory:as_strided(size, stride, start + offset)
end

-- The strides of `self` are an argument, so the result depends on its values alone.
scatter("_as_strided_scatter", "int[] size, int[] stride, int offset, int[] self_stride", function(self, src, ...)
  local whole, part = laid_out(self, ...)
  replace(part, src)
  return ops.clone(whole)
end, function(...) return (select(2, laid_out(...))) end)

op "as_strided_scatter(Tensor self, Tensor src, int[] size, int[] stride, int? storage_offset=None) -> Tensor" {
  composite = function(self, src, size, stride, storage_offset)
    if core.overlaps_itself(self) then self = self:contiguous() end
    local offset = self:as_strided(size, stride, storage_offset):storage_offset() - self:storage_offset()
    return ops._as_strided_scatter(self, src, size, stride, offset, self:stride())
  end,
}

op "_copy_strided(Tensor self, int[] stride) -> Tensor" {
  forward = function(self, stride)
    return ops._empty_strided(self.shape, stride, { dtype = self.dtype, device = self.device }):copy_(self)
  end,
  backward = { self = slopes.one },
  jvp = "linear",
}

local function copied(self, src) return ops.empty_like(self):copy_(src) end

-- What `copy_` leaves in `self`.
op "_copy(Tensor self, Tensor src) -> Tensor" {
  forward = copied,
  backward = { self = slopes.zero, src = slopes.one },
  jvp = "elementwise",
}

-- What a write that autograd does not record leaves in `self`: other values, and the same derivatives.
op "_revalue(Tensor self, Tensor src) -> Tensor" {
  forward = copied,
  backward = { self = slopes.one, src = false },
  jvp = "elementwise",
}
