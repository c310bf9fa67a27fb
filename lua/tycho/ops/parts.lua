-- Views of several parts at once.
local builtin = require "tycho.ops.builtin"
local core = require "tycho.core"
local errors = require "tycho.errors"
local modes = require "tycho.modes"
local shapes = require "tycho.ops.shapes"
local op, ops = builtin.op, builtin.ops

op "unbind(Tensor(a) self, Dim dim=1) -> Tensor(a)[]" {
  backward = { self = function(grad, dim) return ops.stack(grad, dim) end },
  jvp = "linear",
}

op "split_with_sizes(Tensor(a) self, int[] split_sizes, Dim dim=1) -> Tensor(a)[]" {
  backward = { self = function(grad, dim) return ops.cat(grad, dim) end },
  jvp = "linear",
  expose = "",
}

local MAX_PARTS = 1 << 24

---@param count integer
local function check_parts(count)
  if count < 1 or count > MAX_PARTS then errors.raise("expected 1 to %d parts, got %d", MAX_PARTS, count) end
end

---Parts of `size`, the last perhaps smaller. A dim of size 0 gives `when_empty` of them.
local function split_evenly(self, size, dim, when_empty)
  local length, sizes = self:size(dim), {}
  local count = length == 0 and when_empty or (length - 1) // size + 1
  check_parts(count)
  for i = 1, count do sizes[i] = length == 0 and 0 or math.min(size, length - (i - 1) * size) end
  return ops.split_with_sizes(self, sizes, dim)
end

op "split(Tensor(a) self, int split_size_or_sections, Dim dim=1) -> Tensor(a)[]" {
  composite = function(self, size, dim)
    if size < math.min(1, shapes.size(self, dim, "3 'dim'")) then
      errors.raise("argument 2 'split_size_or_sections': expected parts of size 1 or more, got %d", size)
    end
    return split_evenly(self, size, dim, 1)
  end,
}

op "split.sizes(Tensor(a) self, int[] split_size_or_sections, Dim dim=1) -> Tensor(a)[]" {
  composite = function(self, sizes, dim) return ops.split_with_sizes(self, sizes, dim) end,
}

op "chunk(Tensor(a) self, int chunks, Dim dim=1) -> Tensor(a)[]" {
  composite = function(self, chunks, dim)
    if chunks < 1 then errors.raise("argument 2 'chunks': expected 1 or more, got %d", chunks) end
    return split_evenly(self, (shapes.size(self, dim, "3 'dim'") - 1) // chunks + 1, dim, chunks)
  end,
}

---The parts between cuts, which count the elements before them, or with a minus those after them.
local function split_at(self, cuts, dim)
  local length, parts, start = shapes.size(self, dim, "3 'dim'"), {}, nil
  for i = 1, #cuts + 1 do
    local stop = cuts[i] and (cuts[i] < 0 and cuts[i] or math.min(cuts[i], length) + 1)
    parts[i], start = ops.slice(self, dim, start, stop), stop
  end
  return parts
end

local function split_in_sections(self, sections, dim)
  check_parts(sections)
  local length, cuts = shapes.size(self, dim, "3 'dim'"), {}
  for i = 1, sections - 1 do cuts[i] = i * (length // sections) + math.min(i, length % sections) end
  return split_at(self, cuts, dim)
end

op "tensor_split(Tensor(a) self, int sections, Dim dim=1) -> Tensor(a)[]" { composite = split_in_sections }
op "tensor_split.indices(Tensor(a) self, int[] indices, Dim dim=1) -> Tensor(a)[]" { composite = split_at }

op "tensor_split.tensor(Tensor(a) self, Tensor tensor_indices_or_sections, Dim dim=1) -> Tensor(a)[]" {
  composite = function(self, cuts, dim)
    if cuts.ndim > 1 or cuts.dtype ~= core.dtypes.int64 then
      errors.raise("'tensor_indices_or_sections': expected an int64 tensor of at most one dim, got %s %s",
        cuts.dtype, cuts.shape)
    end
    return (cuts.ndim == 0 and split_in_sections or split_at)(self, modes.assume_all(cuts), dim)
  end,
}
