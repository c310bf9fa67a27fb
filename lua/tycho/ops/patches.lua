-- Ops that trade the pixels of images for channels: sliding patches, and blocks of subpixels.
local builtin = require "tycho.ops.builtin"
local dtypes = require("tycho.core").dtypes
local errors = require "tycho.errors"
local reduced = require "tycho.ops.reduced"
local shapes = require "tycho.ops.shapes"
local op, ops = builtin.op, builtin.ops

local MOST = (1 << 31) - 1 -- the product of two such settings does not overflow

---@param name string
---@param pair integer[]
---@param least integer
local function check_pair(name, pair, least)
  if #pair ~= 2 or math.min(pair[1], pair[2]) < least or math.max(pair[1], pair[2]) > MOST then
    errors.raise("'%s': expected 2 integers from %d to %d, got %s", name, least, MOST, shapes.text(pair))
  end
end

---@class tycho.patches.Grid how patches cover an image; each field has an entry for the rows and one for the columns
---@field padded integer[] the size with the padding
---@field count integer[] of the patches
---@field kernel_size integer[]
---@field dilation integer[]
---@field stride integer[]

---@param size integer[] the image's height and width
---@param kernel_size integer[]
---@param dilation integer[]
---@param padding integer[]
---@param stride integer[]
---@return tycho.patches.Grid
local function grid_of(size, kernel_size, dilation, padding, stride)
  check_pair("kernel_size", kernel_size, 1)
  check_pair("dilation", dilation, 1)
  check_pair("padding", padding, 0)
  check_pair("stride", stride, 1)
  local padded, count = {}, {}
  for d = 1, 2 do
    padded[d] = size[d] + 2 * padding[d]
    count[d] = (padded[d] - dilation[d] * (kernel_size[d] - 1) - 1) // stride[d] + 1
    if count[d] < 1 then
      errors.raise("'kernel_size': a kernel of %s with a dilation of %s does not fit an image of %s "
        .. "with a padding of %s", shapes.text(kernel_size), shapes.text(dilation), shapes.text(size),
        shapes.text(padding))
    end
  end
  return { padded = padded, count = count, kernel_size = kernel_size, dilation = dilation, stride = stride }
end

---The sizes and strides of a view of padded images that has, after the channels, two dims for the elements of the
---kernel and two for the patches.
---@param padded tycho.Tensor
---@param grid tycho.patches.Grid
---@return integer[] size
---@return integer[] stride
local function windows(padded, grid)
  local size, stride, at = shapes.copy(padded.shape), shapes.copy(padded:stride()), padded.ndim - 2
  for d = 1, 2 do
    local pitch = stride[at + d]
    size[at + d], stride[at + d] = grid.kernel_size[d], pitch * math.min(grid.dilation[d], grid.padded[d])
    size[at + 2 + d], stride[at + 2 + d] = grid.count[d], pitch * math.min(grid.stride[d], grid.padded[d])
  end
  return size, stride
end

local WINDOW = "int[2] kernel_size, int[2] dilation=1, int[2] padding=0, int[2] stride=1) -> Tensor"

op("_unfold_patches(Tensor input, " .. WINDOW) {
  backward = {
    input = function(grad, input_shape, kernel_size, dilation, padding, stride)
      return ops._fold(grad, { input_shape[-2], input_shape[-1] }, kernel_size, dilation, padding, stride)
    end,
  },
  jvp = "linear",
  expose = "functional",
  as = "unfold",
}

---Adds the patches to the padded images. Each pass takes as many of the kernel's elements as cannot meet there.
---@param padded tycho.Tensor
---@param patches tycho.Tensor
---@param grid tycho.patches.Grid
local function add_patches(padded, patches, grid)
  local size, stride = windows(padded, grid)
  local targets, sources = padded:as_strided(size, stride), patches:reshape(size)
  local function parts(x, d)
    local apart = grid.count[d] == 1 and grid.kernel_size[d] or (grid.stride[d] - 1) // grid.dilation[d] + 1
    return x:split(apart, d - 5)
  end
  local source_rows = parts(sources, 1)
  for i, target_row in ipairs(parts(targets, 1)) do
    local source_row = parts(source_rows[i], 2)
    for j, target in ipairs(parts(target_row, 2)) do target:add_(source_row[j]) end
  end
end

op("_fold(Tensor self, int[2] output_size, " .. WINDOW) {
  cuda = function(self, output_size, kernel_size, dilation, padding, stride)
    local grid = grid_of(output_size, kernel_size, dilation, padding, stride)
    local values = reduced.widened(self)
    local channels = self:size(-2) // (kernel_size[1] * kernel_size[2])
    local shape = table.move({ channels, table.unpack(grid.padded) }, 1, 3, self.ndim - 1, shapes.batch(self, 2))
    local padded = values:new_zeros(shape)
    if values:numel() > 0 then add_patches(padded, values, grid) end
    local inside = padded:narrow(-2, padding[1] + 1, output_size[1]):narrow(-1, padding[2] + 1, output_size[2])
    return (padding[1] + padding[2] > 0 and ops._row_major_copy(inside) or padded):to(self.dtype)
  end,
  backward = {
    self = function(grad, kernel_size, dilation, padding, stride)
      return ops._unfold_patches(grad, kernel_size, dilation, padding, stride)
    end,
  },
  jvp = "linear",
}

op("fold(Tensor input, int[2] output_size, " .. WINDOW) {
  composite = function(input, output_size, kernel_size, dilation, padding, stride)
    if input.ndim ~= 2 and input.ndim ~= 3 then
      errors.raise("argument 1 'input': expected 2 or 3 dims, got shape %s", shapes.text(input.shape))
    end
    if not input:is_floating_point() and input.dtype ~= dtypes.bool then
      errors.raise("argument 1 'input': expected a floating-point or bool dtype, got %s", input.dtype)
    end
    shapes.check_samples(input, 2)
    check_pair("output_size", output_size, 1)
    local grid = grid_of(output_size, kernel_size, dilation, padding, stride)
    local elements, patches = kernel_size[1] * kernel_size[2], grid.count[1] * 1.0 * grid.count[2] -- cannot wrap
    if input:size(-2) % elements ~= 0 or input:size(-1) ~= patches then
      errors.raise("argument 1 'input': expected a multiple of %d rows, and a column for each of %.0f patches, got "
        .. "shape %s", elements, patches, shapes.text(input.shape))
    end
    return ops._fold(input, output_size, kernel_size, dilation, padding, stride)
  end,
  expose = "functional",
}

---The last three sizes of `input`, after the checks that both shuffles share.
---@param input tycho.Tensor
---@param name string
---@param factor integer
---@return integer channels
---@return integer height
---@return integer width
local function image_sizes(input, name, factor)
  if input.ndim < 3 then
    errors.raise("argument 1 'input': expected at least 3 dims, got shape %s", shapes.text(input.shape))
  end
  if factor < 1 or factor > MOST then errors.raise("argument 2 '%s': expected 1 to %d, got %d", name, MOST, factor) end
  return input:size(-3), input:size(-2), input:size(-1)
end

---Splits each image into five dims, copies them in another order, and joins them into three again.
---@param input tycho.Tensor
---@param parts integer[] the five sizes
---@param order integer[] with the dim of the images as the first
---@param sizes integer[] the three sizes
---@return tycho.Tensor
local function shuffled(input, parts, order, sizes)
  local shape = table.move(sizes, 1, 3, input.ndim - 2, shapes.copy(input.shape))
  if input:numel() == 0 then return input:clone():view(shape) end
  return ops._row_major_copy(input:reshape(-1, table.unpack(parts)):permute(order)):view(shape)
end

op "pixel_shuffle(Tensor input, int upscale_factor) -> Tensor" {
  composite = function(input, factor)
    local deep, height, width = image_sizes(input, "upscale_factor", factor)
    local channels = deep // (factor * factor)
    if channels * factor * factor ~= deep then
      errors.raise("argument 1 'input': expected a multiple of %d channels, got %d", factor * factor, deep)
    end
    return shuffled(input, { channels, factor, factor, height, width }, { 1, 2, 5, 3, 6, 4 },
      { channels, height * factor, width * factor })
  end,
  expose = "function functional",
}

op "pixel_unshuffle(Tensor input, int downscale_factor) -> Tensor" {
  composite = function(input, factor)
    local channels, high, wide = image_sizes(input, "downscale_factor", factor)
    if high % factor ~= 0 or wide % factor ~= 0 then
      errors.raise("argument 1 'input': expected a height and a width that %d divides, got %d and %d", factor, high,
        wide)
    end
    local height, width = high // factor, wide // factor
    return shuffled(input, { channels, height, factor, width, factor }, { 1, 2, 4, 6, 3, 5 },
      { channels * factor * factor, height, width })
  end,
  expose = "function functional",
}
