-- Interpolation along one dim, made of other ops: for a GPU, and for the nearest modes in 8 or 16 bits. Each new
-- element is a weighted sum of a few old ones, its taps. Coordinates round to the dtype of the sums, as in PyTorch.
local dtypes = require("tycho.core").dtypes
local ops = require("tycho.ops.builtin").ops
local shapes = require "tycho.ops.shapes"

local FEW_TAPS = 4 -- up to here, a pass for each tap is faster than gathering all of them at once

local taps = {}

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

---@class tycho.taps.Filter
---@field radius integer how far it reaches
---@field weight fun(distance: tycho.Tensor, antialias: boolean): tycho.Tensor of distances of 0 or more

---@type table<string, tycho.taps.Filter>
local FILTERS = {
  triangle = { radius = 1, weight = triangle },
  cubic = { radius = 2, weight = cubic },
  lanczos = { radius = 3, weight = lanczos },
}

---The position of the one old element that each new one repeats.
---@param axis tycho.resample.Axis
---@param name string "nearest" or "nearest-exact"
---@param device string
---@return tycho.Tensor
function taps.nearest(axis, name, device)
  local points = ops.arange(0, axis.to, { dtype = dtypes.float32, device = device }) + (name == "nearest" and 0 or 0.5)
  return (points * axis.step):long():clamp(nil, axis.from - 1) + 1
end

---The taps around each new element's point. Those beyond an end repeat the element there.
---@param axis tycho.resample.Axis
---@param filter tycho.taps.Filter
---@param align_corners boolean?
---@param place table the dtype and the device
---@return tycho.Tensor offsets a row for each tap, and a column for each new element
---@return tycho.Tensor weights
local function point_taps(axis, filter, align_corners, place)
  local points = ops.arange(0, axis.to, place)
  points = align_corners and points * axis.step or (points + 0.5) * axis.step - 0.5
  if filter.radius == 1 then points = points:clamp(0) end
  local offsets = points:floor() + ops.arange(1 - filter.radius, filter.radius + 1, place):unsqueeze(2)
  return offsets:long():clamp(0, axis.from - 1), filter.weight((offsets - points):abs(), false)
end

---The taps of a filter that widens with the step, so that no old element is skipped. It is cut at the ends, and scaled
---to sum to 1.
---@param axis tycho.resample.Axis
---@param filter tycho.taps.Filter
---@param place table
---@return tycho.Tensor offsets
---@return tycho.Tensor weights
local function wide_taps(axis, filter, place)
  local stretch = math.max(axis.step, 1)
  local reach = filter.radius * stretch
  local centres = (ops.arange(0, axis.to, place) + 0.5) * axis.step
  local first = (centres - reach + 0.5):floor():clamp(0)
  local last = (centres + reach - 0.5):floor():clamp(nil, axis.from - 1)
  local offsets = first + ops.arange(0, math.min(math.ceil(2 * reach), axis.from), place):unsqueeze(2)
  local weights = filter.weight((offsets - centres + 0.5):abs() / stretch, true):masked_fill(offsets:gt(last), 0)
  return offsets:minimum(last):long(), weights / weights:sum(1)
end

---@param axis tycho.resample.Axis
---@param name string of a filter
---@param align_corners boolean
---@param antialias boolean
---@param place table
---@return tycho.Tensor offsets
---@return tycho.Tensor weights
local function taps_of(axis, name, align_corners, antialias, place)
  if antialias then return wide_taps(axis, FILTERS[name], place) end
  return point_taps(axis, FILTERS[name], align_corners, place)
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

---The kernel of `_resample`.
function taps.resample(self, dim, size, step, name, align_corners, antialias, transposed)
  dim = shapes.dim(dim, self.ndim)
  local axis, shape = { dim = dim, from = self:size(dim), to = size, step = step }, shapes.copy(self.shape)
  if transposed then axis.from, axis.to, shape[dim] = axis.to, axis.from, size end
  if not FILTERS[name] then
    local positions = taps.nearest(axis, name, self.device)
    return transposed and self:new_zeros(shape):index_add_(dim, positions, self) or self:index_select(dim, positions)
  end
  local offsets, weights = taps_of(axis, name, align_corners, antialias, { dtype = self.dtype, device = self.device })
  if not transposed then return weighted_sum(self, dim, offsets, weights) end
  local along = shapes.along(axis.to, dim, self.ndim)
  table.insert(along, dim, #weights)
  local shares = (self:unsqueeze(dim) * weights:view(along)):flatten(dim, dim + 1)
  return self:new_zeros(shape):index_add_(dim, offsets:view(-1) + 1, shares)
end

---The kernel of `_resample_pixels`.
function taps.resample_pixels(self, dim, size, step, name, align_corners, antialias)
  dim = shapes.dim(dim, self.ndim)
  local axis = { dim = dim, from = self:size(dim), to = size, step = step }
  local place = { dtype = dtypes.float64, device = self.device }
  local offsets, weights = taps_of(axis, name, align_corners, antialias, place)
  local unit = 2 ^ (32767.5 / weights:max()):log2():floor():clamp(nil, 22)
  local rounded = ((weights * unit):round() / unit):float()
  return (weighted_sum(self:float(), dim, offsets, rounded) + 0.5):clamp(0, 255):to(dtypes.uint8)
end

return taps
