-- The composite of F.interpolate. Every mode is separable: along one dim after another, each new element is a weighted
-- sum of a few old ones, its taps. Coordinates are computed in the dtype of the sums, so they round as PyTorch's do.
local dtypes = require("tycho.core").dtypes
local errors = require "tycho.errors"
local ops = require("tycho.ops.builtin").ops
local shapes = require "tycho.ops.shapes"

local FEW_TAPS = 4 -- up to here, a pass for each tap is faster than gathering all of them at once

---@class tycho.resample.Axis
---@field dim integer
---@field from integer the old size
---@field to integer the new size
---@field step number the distance between new elements, in old ones

---@class tycho.resample.Mode
---@field dims integer? the number of spatial dims, if it is fixed
---@field radius integer? how far the filter reaches; absent for a mode that has none
---@field filter (fun(distance: tycho.Tensor, antialias: boolean): tycho.Tensor)? the weights of distances of 0 or more

local function triangle(distance) return (1 - distance):clamp(0) end

---Keys's cubic. Its free parameter is OpenCV's, or Pillow's when antialiasing.
local function cubic(distance, antialias)
  local a, x = antialias and -0.5 or -0.75, distance:clamp(nil, 2)
  return ops.where(x:lt(1), (x * (a + 2) - (a + 3)) * x * x + 1, (((x - 5) * x + 8) * x - 4) * a)
end

local function lanczos(distance)
  local angle = distance * math.pi
  local lobes = angle:sin() * (angle / 3):sin() * 3 / (angle * angle)
  return lobes:masked_fill(distance:eq(0), 1):masked_fill(distance:ge(3), 0)
end

---@type table<string, tycho.resample.Mode>
local MODES = {
  nearest = {},
  ["nearest-exact"] = {},
  area = {},
  linear = { dims = 1, radius = 1, filter = triangle },
  bilinear = { dims = 2, radius = 1, filter = triangle },
  trilinear = { dims = 3, radius = 1, filter = triangle },
  bicubic = { dims = 2, radius = 2, filter = cubic },
  lanczos = { dims = 2, radius = 3, filter = lanczos },
}

---@param input tycho.Tensor
---@param name string
---@param align_corners boolean?
---@param antialias boolean
---@return tycho.resample.Mode
local function checked_mode(input, name, align_corners, antialias)
  local mode, dims = MODES[name], input.ndim - 2
  if not mode then
    errors.raise("argument 4 'mode': expected nearest, nearest-exact, area, linear, bilinear, trilinear, bicubic or "
      .. "lanczos, got %q", name)
  end
  if dims < 1 or dims > 3 or dims ~= (mode.dims or dims) then
    errors.raise("argument 1 'input': expected %s dims for mode %q, got shape %s",
      mode.dims and mode.dims + 2 or "3 to 5", name, shapes.text(input.shape))
  end
  if align_corners ~= nil and not mode.filter or align_corners and name == "lanczos" then
    errors.raise("argument 5 'align_corners': mode %q does not take it", name)
  end
  if antialias and mode.dims ~= 2 then
    errors.raise("argument 7 'antialias': expected mode bilinear, bicubic or lanczos with it, got %q", name)
  end
  if name == "lanczos" and not antialias then errors.raise("mode \"lanczos\" needs antialias = true") end
  local takes_bytes = mode.dims == 2 or name:find "^nearest"
  if not (input:is_floating_point() or takes_bytes and input.dtype == dtypes.uint8) then
    errors.raise("argument 1 'input': expected a floating-point dtype%s for mode %q, got %s",
      takes_bytes and " or uint8" or "", name, input.dtype)
  end
  return mode
end

---@param input tycho.Tensor
---@param size integer|integer[]|nil
---@param scale_factor number|number[]|nil
---@param recompute boolean? the step follows from the sizes, even if a factor is given
---@return tycho.resample.Axis[]
local function axes_of(input, size, scale_factor, recompute)
  if (size == nil) == (scale_factor == nil) then
    errors.raise("expected one of 'size' and 'scale_factor', got %s", size and "both" or "neither")
  end
  if size and recompute then errors.raise("'recompute_scale_factor' goes with 'scale_factor', not with 'size'") end
  local given, name, axes = size or scale_factor, size and "2 'size'" or "3 'scale_factor'", {}
  if type(given) == "table" and #given ~= input.ndim - 2 then
    errors.raise("argument %s: expected one for each of %d spatial dims, got %s", name, input.ndim - 2,
      shapes.text(given))
  end
  for dim = 3, input.ndim do
    local from, value = input:size(dim), type(given) == "table" and given[dim - 2] or given
    local to = value >= 0 and math.tointeger(size and value or from * value // 1)
    if not to then errors.raise("argument %s: expected a size in range for dim %d, got %s", name, dim, value) end
    local step = scale_factor and not recompute and 1 / value or from / to
    axes[dim - 2] = { dim = dim, from = from, to = to, step = step }
  end
  return axes
end

---@param input tycho.Tensor
---@param axes tycho.resample.Axis[]
---@return tycho.Tensor
local function by_area(input, axes)
  if #axes == 1 then return ops.adaptive_avg_pool1d(input, axes[1].to) end
  local plane = { axes[#axes - 1].to, axes[#axes].to }
  if #axes == 2 then return ops.adaptive_avg_pool2d(input, plane) end
  local wide = input.dtype == dtypes.float64 and input or input:float()
  local height, width = axes[2].from, axes[3].from
  local layers = ops.adaptive_avg_pool2d(wide:flatten(4), { axes[1].to, height * width })
  local pooled = ops.adaptive_avg_pool2d(layers:flatten(1, 3):unflatten(2, { 1, height, width }), plane)
  return pooled:reshape(input:size(1), input:size(2), axes[1].to, plane[1], plane[2]):to(input.dtype)
end

---@param input tycho.Tensor
---@param axis tycho.resample.Axis
---@param shift number from a new element's start to the point that picks the old one
---@return tycho.Tensor
local function nearest(input, axis, shift)
  local points = ops.arange(0, axis.to, { dtype = dtypes.float32, device = input.device }) + shift
  return input:index_select(axis.dim, (points * axis.step):long():clamp(nil, axis.from - 1) + 1)
end

---The taps around each new element's point. Those beyond an end repeat the element there.
---@param axis tycho.resample.Axis
---@param mode tycho.resample.Mode
---@param align_corners boolean?
---@param place table the dtype and the device
---@return tycho.Tensor offsets a row for each tap, and a column for each new element
---@return tycho.Tensor weights
local function point_taps(axis, mode, align_corners, place)
  local points = ops.arange(0, axis.to, place)
  points = align_corners and points * axis.step or (points + 0.5) * axis.step - 0.5
  if mode.radius == 1 then points = points:clamp(0) end
  local offsets = points:floor() + ops.arange(1 - mode.radius, mode.radius + 1, place):unsqueeze(2)
  return offsets:long():clamp(0, axis.from - 1), mode.filter((offsets - points):abs(), false)
end

---The taps of a filter that widens with the step, so that no old element is skipped. It is cut at the ends, and scaled
---to sum to 1.
---@param axis tycho.resample.Axis
---@param mode tycho.resample.Mode
---@param place table
---@return tycho.Tensor offsets
---@return tycho.Tensor weights
local function wide_taps(axis, mode, place)
  local stretch = math.max(axis.step, 1)
  local reach = mode.radius * stretch
  local centres = (ops.arange(0, axis.to, place) + 0.5) * axis.step
  local first = (centres - reach + 0.5):floor():clamp(0)
  local last = (centres + reach - 0.5):floor():clamp(nil, axis.from - 1)
  local offsets = first + ops.arange(0, math.min(math.ceil(2 * reach), axis.from), place):unsqueeze(2)
  local weights = mode.filter((offsets - centres + 0.5):abs() / stretch, true):masked_fill(offsets:gt(last), 0)
  return offsets:minimum(last):long(), weights / weights:sum(1)
end

---@param input tycho.Tensor
---@param dim integer
---@param offsets tycho.Tensor
---@param weights tycho.Tensor
---@return tycho.Tensor
local function weighted_sum(input, dim, offsets, weights)
  local positions, shape = offsets + 1, shapes.along(weights:size(2), dim, input.ndim)
  if #weights > FEW_TAPS then
    table.insert(shape, dim, #weights)
    return (input:index_select(dim, positions:view(-1)):unflatten(dim, positions.shape) * weights:view(shape)):sum(dim)
  end
  local sum = input:index_select(dim, positions[1]):mul_(weights[1]:view(shape))
  for tap = 2, #weights do sum:addcmul_(input:index_select(dim, positions[tap]), weights[tap]:view(shape)) end
  return sum
end

---The same for pixels from 0 to 255, in PyTorch's fixed point: weights of 16 bits, and a result in whole numbers.
---@param input tycho.Tensor
---@param dim integer
---@param offsets tycho.Tensor
---@param weights tycho.Tensor
---@return tycho.Tensor
local function weighted_bytes(input, dim, offsets, weights)
  local unit = 2 ^ (32767.5 / weights:max()):log2():floor():clamp(nil, 22)
  local rounded = ((weights * unit):round() / unit):to(input.dtype)
  return (weighted_sum(input, dim, offsets, rounded) + 0.5):floor():clamp(0, 255)
end

---@param input tycho.Tensor
---@param axes tycho.resample.Axis[]
---@param mode tycho.resample.Mode
---@param align_corners boolean?
---@param antialias boolean
---@return tycho.Tensor
local function filtered(input, axes, mode, align_corners, antialias)
  local is_bytes = input.dtype == dtypes.uint8
  local result = input.dtype == dtypes.float64 and input or input:float()
  local place = { dtype = is_bytes and dtypes.float64 or result.dtype, device = input.device }
  -- The last dim costs most, so its turn comes when the tensor is smallest. Bytes round in a fixed order.
  local last_first = is_bytes or axes[1].to >= axes[1].from
  for i = 1, #axes do
    local axis = axes[last_first and #axes + 1 - i or i]
    if align_corners then axis.step = axis.to > 1 and (axis.from - 1) / (axis.to - 1) or 0 end
    -- A dim that keeps its size keeps its values, whatever the factor, except under the plain cubic.
    if axis.to ~= axis.from or mode.radius > 1 and not (antialias or is_bytes) then
      local offsets, weights
      if antialias then
        offsets, weights = wide_taps(axis, mode, place)
      else
        offsets, weights = point_taps(axis, mode, align_corners, place)
      end
      result = (is_bytes and weighted_bytes or weighted_sum)(result, axis.dim, offsets, weights)
    end
  end
  return result == input and input:clone() or result:to(input.dtype)
end

---@param input tycho.Tensor
---@param size integer|integer[]|nil
---@param scale_factor number|number[]|nil
---@param name string the mode
---@param align_corners boolean?
---@param recompute_scale_factor boolean?
---@param antialias boolean
---@return tycho.Tensor
return function(input, size, scale_factor, name, align_corners, recompute_scale_factor, antialias)
  local mode = checked_mode(input, name, align_corners, antialias)
  local axes = axes_of(input, size, scale_factor, recompute_scale_factor)
  if name == "area" then return by_area(input, axes) end
  shapes.check_samples(input, input.ndim - 1)
  local shape = shapes.copy(input.shape)
  for _, axis in ipairs(axes) do
    if axis.to == 0 then errors.raise("expected a new size of at least 1, got 0 for dim %d", axis.dim) end
    shape[axis.dim] = axis.to
  end
  input:new_empty(shape) -- refuses a result that memory cannot hold, before its taps fill the memory
  if mode.filter then return filtered(input, axes, mode, align_corners, antialias) end
  for i = #axes, 1, -1 do input = nearest(input, axes[i], name == "nearest" and 0 or 0.5) end
  return input
end
