-- The composite of F.interpolate. Every mode is separable, so it resamples one dim after another.
local dtypes = require("tycho.core").dtypes
local errors = require "tycho.errors"
local ops = require("tycho.ops.builtin").ops
local shapes = require "tycho.ops.shapes"
local taps = require "tycho.ops.taps"

---@class tycho.resample.Axis
---@field dim integer
---@field from integer the old size
---@field to integer the new size
---@field step number the distance between new elements, in old ones

---@class tycho.resample.Mode
---@field dims integer? the number of spatial dims, if it is fixed
---@field filter string? absent for a mode that blends no elements by their distance

---@type table<string, tycho.resample.Mode>
local MODES = {
  nearest = {},
  ["nearest-exact"] = {},
  area = {},
  linear = { dims = 1, filter = "triangle" },
  bilinear = { dims = 2, filter = "triangle" },
  trilinear = { dims = 3, filter = "triangle" },
  bicubic = { dims = 2, filter = "cubic" },
  lanczos = { dims = 2, filter = "lanczos" },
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
---@param axes tycho.resample.Axis[]
---@param filter string
---@param align_corners boolean
---@param antialias boolean
---@return tycho.Tensor
local function filtered(input, axes, filter, align_corners, antialias)
  local blends, dtype = not filter:find "^nearest", input.dtype
  local is_wide, is_bytes = dtype == dtypes.float32 or dtype == dtypes.float64, dtype == dtypes.uint8
  -- Repeating an element rounds nothing, but its gradient is a sum along each dim.
  local widens = not (is_wide or is_bytes) and (blends or input.requires_grad)
  local result = widens and input:float() or input
  is_wide = is_wide or widens
  -- The last dim costs most, so its turn comes when the tensor is smallest. Bytes round in a fixed order.
  local last_first = is_bytes and blends or axes[1].to >= axes[1].from
  if is_wide and not (blends or last_first) and #axes == 2 and axes[2].dim == input.ndim then
    return ops._pick_pixels(result, axes[1].to, axes[1].step, axes[2].to, axes[2].step, filter):to(dtype)
  end
  for i = 1, #axes do
    local axis = axes[last_first and #axes + 1 - i or i]
    if align_corners then axis.step = axis.to > 1 and (axis.from - 1) / (axis.to - 1) or 0 end
    if not (blends or is_wide) then
      result = result:index_select(axis.dim, taps.nearest(axis, filter, input.device))
    -- A dim that keeps its size keeps its values under a filter, whatever the factor, except under the plain cubic.
    elseif axis.to ~= axis.from or not blends or filter ~= "triangle" and not (antialias or is_bytes) then
      local resample = is_bytes and ops._resample_pixels or ops._resample
      result = resample(result, axis.dim, axis.to, axis.step, filter, align_corners, antialias)
    end
  end
  return result == input and input:clone() or result:to(dtype)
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
  local shape, elements = shapes.copy(input.shape), math.max(#input * 1.0 * input:size(2), 1)
  for _, axis in ipairs(axes) do
    if axis.to == 0 then errors.raise("expected a new size of at least 1, got 0 for dim %d", axis.dim) end
    shape[axis.dim], elements = axis.to, elements * axis.to
  end
  -- Refuses a result that memory cannot hold, before its taps fill the memory.
  if elements > 1 << 24 then input:new_empty(shape) end
  local channels_last = shapes.is_channels_last(input)
  for _, axis in ipairs(channels_last and axes or {}) do axis.dim = axis.dim - 1 end
  local result = filtered(channels_last and input:movedim(2, -1) or input, axes, mode.filter or name,
    align_corners or false, antialias)
  return channels_last and result:movedim(-1, 2) or result
end
