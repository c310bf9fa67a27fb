-- Ops that trade the pixels of images for channels: sliding patches, and blocks of subpixels.
local builtin = require "tycho.ops.builtin"
local dtypes = require("tycho.core").dtypes
local errors = require "tycho.errors"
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

---@param input tycho.Tensor
---@param dims integer of one sample
local function check_input(input, dims)
  if input.ndim ~= dims and input.ndim ~= dims + 1 then
    errors.raise("argument 1 'input': expected %d or %d dims, got shape %s", dims, dims + 1, shapes.text(input.shape))
  end
  if not input:is_floating_point() and input.dtype ~= dtypes.bool then
    errors.raise("argument 1 'input': expected a floating-point or bool dtype, got %s", input.dtype)
  end
  shapes.check_samples(input, dims)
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
      errors.raise("a kernel of %s with a dilation of %s does not fit an image of %s with a padding of %s",
        shapes.text(kernel_size), shapes.text(dilation), shapes.text(size), shapes.text(padding))
    end
  end
  return { padded = padded, count = count, kernel_size = kernel_size, dilation = dilation, stride = stride }
end

---Where the patches lie in the padded image, with its rows laid end to end.
---@param grid tycho.patches.Grid
---@param device string
---@return tycho.Tensor positions a row for each element of the kernel, and a column for each patch
local function patch_positions(grid, device)
  local function offsets(count, step)
    local rows, columns = ops.arange(count[1], { device = device }), ops.arange(count[2], { device = device })
    return rows:unsqueeze(2) * (step[1] * grid.padded[2]) + columns * step[2]
  end
  return (offsets(grid.kernel_size, grid.dilation) + 1):view(-1, 1) + offsets(grid.count, grid.stride):view(-1)
end

local WINDOW = "int[2] kernel_size, int[2] dilation=1, int[2] padding=0, int[2] stride=1) -> Tensor"

op("_unfold_patches(Tensor input, " .. WINDOW) {
  composite = function(input, kernel_size, dilation, padding, stride)
    check_input(input, 3)
    local grid = grid_of({ input:size(-2), input:size(-1) }, kernel_size, dilation, padding, stride)
    local rows, columns = padding[1], padding[2]
    local padded = rows + columns > 0 and ops.pad(input, { columns, columns, rows, rows }) or input
    local positions = patch_positions(grid, input.device)
    return padded:flatten(-2):index_select(-1, positions:view(-1)):unflatten(-1, positions.shape):flatten(-3, -2)
  end,
  expose = "functional",
  as = "unfold",
}

op("fold(Tensor input, int[2] output_size, " .. WINDOW) {
  composite = function(input, output_size, kernel_size, dilation, padding, stride)
    check_input(input, 2)
    check_pair("output_size", output_size, 1)
    local grid = grid_of(output_size, kernel_size, dilation, padding, stride)
    local elements, patches = kernel_size[1] * kernel_size[2], grid.count[1] * 1.0 * grid.count[2] -- cannot wrap
    if input:size(-2) % elements ~= 0 or input:size(-1) ~= patches then
      errors.raise("argument 1 'input': expected a multiple of %d rows, and a column for each of %.0f patches, got "
        .. "shape %s", elements, patches, shapes.text(input.shape))
    end
    local is_narrow = input.dtype == dtypes.float16 or input.dtype == dtypes.bfloat16
    local values = (is_narrow and input:float() or input):unflatten(-2, { -1, elements }):flatten(-2)
    local shape = shapes.copy(input.shape)
    table.move({ input:size(-2) // elements, grid.padded[1], grid.padded[2] }, 1, 3, #shape - 1, shape)
    local zeros = values:new_zeros(shape):flatten(-2)
    local sums = zeros:index_add(-1, patch_positions(grid, input.device):view(-1), values):view(shape)
    local image = sums:narrow(-2, padding[1] + 1, output_size[1]):narrow(-1, padding[2] + 1, output_size[2])
    return image:to(input.dtype):contiguous()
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
