-- Padding: growing or cropping the last dims of a tensor.
local builtin = require "tycho.ops.builtin"
local dtypes = require("tycho.core").dtypes
local errors = require "tycho.errors"
local shapes = require "tycho.ops.shapes"
local op, ops = builtin.op, builtin.ops
local widened = require("tycho.ops.reduced").widened

local MOST = 1 << 60 -- a size and two such counts add up without overflow

---@class tycho.pad.Side how one dim changes
---@field dim integer
---@field size integer before the change
---@field before integer elements added at the start, or with a minus removed
---@field after integer the same at the end
---@field kept integer how many of the elements stay

---@param input tycho.Tensor
---@param pad integer[]
---@return tycho.pad.Side[]
local function sides_of(input, pad)
  if #pad % 2 ~= 0 or #pad > 2 * input.ndim then
    errors.raise("argument 2 'pad': expected two counts a dim, for at most %d dims, got %s", input.ndim,
      shapes.text(pad))
  end
  local sides = {}
  for i = 1, #pad // 2 do
    local dim, before, after = input.ndim - i + 1, pad[2 * i - 1], pad[2 * i]
    if math.max(before, after) > MOST or math.min(before, after) < -MOST then
      errors.raise("argument 2 'pad': expected counts that give a size in range, got %s", shapes.text(pad))
    end
    local size = input:size(dim)
    local kept = size + math.min(before, 0) + math.min(after, 0)
    sides[i] = { dim = dim, size = size, before = before, after = after, kept = kept }
  end
  return sides
end

---@param side tycho.pad.Side
---@param expected string
local function refuse(side, expected)
  errors.raise("argument 2 'pad': expected %s, got %d and %d for dim %d of size %d", expected, side.before, side.after,
    side.dim, side.size)
end

---@param input tycho.Tensor
---@param pad integer[]
---@param value number|boolean
---@return tycho.Tensor
local function with_constant(input, pad, value)
  local sides = sides_of(input, pad)
  local shape, grows = shapes.copy(input.shape), false
  for _, side in ipairs(sides) do
    if side.kept < 0 then refuse(side, "to remove no more elements than there are") end
    if side.kept < side.size then input = input:narrow(side.dim, 1 - math.min(side.before, 0), side.kept) end
    shape[side.dim] = side.size + side.before + side.after
    grows = grows or shape[side.dim] > side.kept
  end
  if not grows then return input:clone() end
  if #sides <= 3 and math.min(table.unpack(pad)) >= 0 then return ops._pad_borders(input, pad, "constant", value) end
  local result = input:new_full(shape, value)
  local inside = result
  for _, side in ipairs(sides) do inside = inside:narrow(side.dim, 1 + math.max(side.before, 0), side.kept) end
  inside:copy_(input)
  return result
end

---For each mode, a function from offsets along a dim, which may lie outside it, to the offsets that they show.
---@type table<string, fun(offsets: tycho.Tensor, side: tycho.pad.Side): tycho.Tensor>
local FOLDS = {}

function FOLDS.reflect(offsets, side) return side.size - 1 - (offsets:abs() - (side.size - 1)):abs() end

function FOLDS.replicate(offsets, side) return offsets:clamp(0, side.size - 1) end

function FOLDS.circular(offsets, side)
  local first = -math.min(side.before, 0)
  return (offsets - first) % math.max(side.kept, 1) + first
end

---For each element of the result's padded dims, its position in the input's. Those count as one dim.
---@param sides tycho.pad.Side[]
---@param mode string
---@param device string
---@return tycho.Tensor
local function sources(sides, mode, device)
  local positions, stride = ops.ones({}, { dtype = dtypes.int64, device = device }), 1
  for i, side in ipairs(sides) do
    local offsets = ops.arange(-side.before, side.size + side.after, { device = device })
    positions = positions + (FOLDS[mode](offsets, side) * stride):view(shapes.along(#offsets, 1, i))
    stride = stride * side.size
  end
  return positions:view(-1)
end

-- Padding of at most three dims that crops nothing.
op "_pad_borders(Tensor input, int[] pad, str mode, Scalar value) -> Tensor" {
  backward = {
    input = function(grad, input_shape, pad, mode)
      local ndim = #input_shape
      if mode == "constant" then
        for i = 1, #pad // 2 do
          grad = ops.slice(grad, -i, pad[2 * i - 1] + 1, pad[2 * i - 1] + 1 + input_shape[ndim - i + 1])
        end
        return grad
      end
      if #pad == 0 then return grad end
      grad = widened(grad)
      local sums, first = grad:new_zeros(input_shape), ndim - #pad // 2 + 1
      local positions = sources(sides_of(sums, pad), mode, grad.device)
      return sums:flatten(first):index_add_(-1, positions, grad:flatten(first)):view(input_shape)
    end,
  },
  jvp = function(input_tangent, pad, mode) return ops._pad_borders(input_tangent, pad, mode, 0) end,
}

---@param input tycho.Tensor
---@param pad integer[]
---@param mode string
---@return tycho.Tensor
local function with_own_elements(input, pad, mode)
  local sides = sides_of(input, pad)
  local leading = input.ndim - #sides
  if #sides < 1 or #sides > 3 or leading < 1 or leading > 2 then
    errors.raise("mode %q pads 1 to 3 dims that follow 1 or 2 others, got %d counts for shape %s", mode, 2 * #sides,
      shapes.text(input.shape))
  end
  local may_be_empty = mode == "circular"
  if not may_be_empty then
    if input.dtype == dtypes.bool then errors.raise("argument 1 'input': mode %q takes no bool tensor", mode) end
    shapes.check_samples(input, #sides + 1)
  end
  local shape = shapes.copy(input.shape)
  for _, side in ipairs(sides) do
    shape[side.dim] = side.size + side.before + side.after
    if shape[side.dim] < (may_be_empty and 0 or 1) then refuse(side, "to leave an element") end
    local most = math.max(side.before, side.after)
    if mode == "reflect" and most >= side.size then refuse(side, "counts below the size, to reflect") end
    if mode == "circular" and math.max(most, 0) > side.kept then
      refuse(side, "counts that wrap around at most once")
    end
  end
  if math.min(table.unpack(pad)) >= 0 then return ops._pad_borders(input, pad, mode, 0) end
  input:new_empty(shape) -- refuses a result that memory cannot hold, before its positions fill the memory
  return input:flatten(leading + 1):index_select(-1, sources(sides, mode, input.device)):view(shape)
end

op 'pad(Tensor input, int[] pad, str mode="constant", Scalar? value=None) -> Tensor' {
  composite = function(input, pad, mode, value)
    if mode == "constant" then return with_constant(input, pad, value or 0) end
    if not FOLDS[mode] then
      errors.raise([[argument 3 'mode': expected "constant", "reflect", "replicate" or "circular", got %q]], mode)
    end
    if value and value ~= 0 then errors.raise("argument 4 'value': mode %q takes none, got %s", mode, value) end
    return with_own_elements(input, pad, mode)
  end,
  expose = "functional",
}
