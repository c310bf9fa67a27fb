-- Changes of shape and order that are made of other views.
local builtin = require "tycho.ops.builtin"
local errors = require "tycho.errors"
local modes = require "tycho.modes"
local shapes = require "tycho.ops.shapes"
local op, ops = builtin.op, builtin.ops

op "_viewable(Tensor self, int[] shape) -> bool" { backward = false }

op "reshape(Tensor(a) self, int[] shape) -> Tensor(a)" {
  composite = function(self, shape)
    local viewable = self:is_contiguous() or ops._viewable(self, shape)
    return ops.view(modes.view_or_copy(self, viewable and self or ops._row_major_copy(self)), shape)
  end,
}

op "view_as(Tensor(a) self, Tensor other) -> Tensor(a)" {
  composite = function(self, other) return self:view(other.shape) end,
  expose = "method",
}

op "reshape_as(Tensor(a) self, Tensor other) -> Tensor(a)" {
  composite = function(self, other) return self:reshape(other.shape) end,
  expose = "method",
}

---`shape` with the sizes from `first` to `last` replaced by `sizes`.
local function spliced(shape, first, last, sizes)
  local result = table.move(shape, 1, first - 1, 1, {})
  table.move(sizes, 1, #sizes, first, result)
  return table.move(shape, last + 1, #shape, #result + 1, result)
end

op "flatten(Tensor(a) self, Dim start_dim=1, Dim end_dim=-1) -> Tensor(a)" {
  composite = function(self, start_dim, end_dim)
    local shape = self.shape
    local first, last = shapes.dim(start_dim, #shape, "2 'start_dim'"), shapes.dim(end_dim, #shape, "3 'end_dim'")
    if first > last then errors.raise("'start_dim': start_dim %d comes after end_dim %d", start_dim, end_dim) end
    if #shape == 0 then return self:view(1) end
    local size = 1
    for dim = first, last do size = size * shape[dim] end
    return first == last and self or self:reshape(spliced(shape, first, last, { size }))
  end,
}

op "unflatten(Tensor(a) self, Dim dim, int[] sizes) -> Tensor(a)" {
  composite = function(self, dim, sizes)
    if #sizes == 0 then errors.raise("argument 3 'sizes': expected at least one size") end
    -- The one dim alone checks the sizes, and gives a -1 its value even beside a dim of size 0.
    local split = ops.empty {}:expand(shapes.size(self, dim, "2 'dim'"))
    local at = shapes.dim(dim, self.ndim)
    return self:view(spliced(self.shape, at, at, split:view(sizes).shape))
  end,
}

op "broadcast_to(Tensor(a) self, int[] size) -> Tensor(a)" {
  composite = function(self, size) return self:expand(size) end,
}

op "expand_as(Tensor(a) self, Tensor other) -> Tensor(a)" {
  composite = function(self, other) return self:expand(other.shape) end,
  expose = "method",
}

op "sum_to_size(Tensor self, int[] size) -> Tensor" {
  composite = function(self, size)
    local shape, dims = self.shape, {}
    local extra = #shape - #size
    for dim = math.min(1, 1 + extra), #shape do
      local wanted = size[dim - extra] or 1
      if dim < 1 or (wanted ~= 1 and wanted ~= shape[dim]) then
        errors.raise("'size': the size %s does not broadcast to the shape %s", shapes.text(size), shapes.text(shape))
      end
      if wanted ~= shape[dim] then dims[#dims + 1] = dim end
    end
    return (#dims > 0 and self:sum(dims, true) or self):reshape(size)
  end,
  expose = "method",
}

op "resize_as_(Tensor(a!) self, Tensor the_template) -> Tensor(a!)" {
  composite = function(self, the_template) return self:resize_(the_template.shape) end,
}

op "movedim(Tensor(a) self, Dim[1] source, Dim[1] destination) -> Tensor(a)" {
  composite = function(self, source, destination)
    if #source ~= #destination then
      errors.raise("'destination': expected a destination for each of %d sources, got %d", #source, #destination)
    end
    local ndim, order, moved = self.ndim, {}, {}
    for i = 1, #source do
      local from, to = shapes.dim(source[i], ndim, "2 'source'"), shapes.dim(destination[i], ndim, "3 'destination'")
      if moved[from] or order[to] then errors.raise("dim %d is named twice", moved[from] and from or to) end
      order[to], moved[from] = from, true
    end
    local free = 1
    for from = 1, ndim do
      while order[free] do free = free + 1 end
      if not moved[from] then order[free] = from end
    end
    return self:permute(ndim > 0 and order or {})
  end,
}
