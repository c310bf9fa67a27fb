-- Where a tensor lies in its storage.
local core = require "tycho.core"
local shapes = require "tycho.ops.shapes"

local layout = {}

---@class tycho.Layout
---@field size integer[]
---@field stride integer[]
---@field first integer the offset of the first element
---@field stop integer the offset after the last; `first` if there is none
---@field dense boolean whether the elements fill that range exactly once
---@field overlaps boolean whether some are the same memory

---@param x tycho.Tensor
---@return tycho.Layout
function layout.of(x)
  local size, stride, first = x.shape, x:stride(), x:storage_offset()
  return {
    size = size,
    stride = stride,
    first = first,
    stop = first + shapes.span(size, stride),
    dense = core.is_dense(x),
    overlaps = core.overlaps_itself(x),
  }
end

---A vector over a range of the storage.
---@param first integer
---@param stop integer
---@return tycho.Layout
function layout.flat(first, stop)
  return { size = { stop - first }, stride = { 1 }, first = first, stop = stop, dense = true, overlaps = false }
end

---Whether the range of `self` meets that from `first` to before `stop`.
---@param self tycho.Layout
---@param first integer
---@param stop integer
---@return boolean
function layout.meets(self, first, stop) return math.max(self.first, first) < math.min(self.stop, stop) end

---Whether every offset from `first` to before `stop` is an element of `self`.
---@param self tycho.Layout
---@param first integer
---@param stop integer
---@return boolean
function layout.covers(self, first, stop) return self.dense and self.first <= first and stop <= self.stop end

---Whether these strides order a tensor of this size as those of `self` do.
---@param self tycho.Layout
---@param stride integer[]
---@return boolean
function layout.has_strides(self, stride)
  for dim, size in ipairs(self.size) do
    if size > 1 and stride[dim] ~= self.stride[dim] then return self.first == self.stop end
  end
  return true
end

---@param a tycho.Layout
---@param b tycho.Layout
---@return boolean
function layout.same(a, b) return a.first == b.first and a.size == b.size and layout.has_strides(a, b.stride) end

---A tensor with this layout on the storage of `x`, made by no op.
---@param self tycho.Layout
---@param x tycho.Tensor
---@param identity integer? of the tensor that transforms are to take it for
---@return tycho.Tensor
function layout.on(self, x, identity) return core.window(x, self.size, self.stride, self.first, identity) end

return layout
