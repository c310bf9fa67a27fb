-- Padding: growing or cropping the last dims of a tensor.
local builtin = require "tycho.ops.builtin"
local dtypes = require("tycho.core").dtypes
local errors = require "tycho.errors"
local shapes = require "tycho.ops.shapes"
local op, ops = builtin.op, builtin.ops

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
---@param sides tycho.pad.Side[]
---@param value number|boolean
---@return tycho.Tensor
local function with_constant(input, sides, value)
  local shape, grows = shapes.copy(input.shape), false
  for _, side in ipairs(sides) do
    if side.kept < 0 then refuse(side, "to remove no more elements than there are") end
    if side.kept < side.size then input = input:narrow(side.dim, 1 - math.min(side.before, 0), side.kept) end
    shape[side.dim] = side.size + side.before + side.after
    grows = grows or shape[side.dim] > side.kept
  end
  if not grows then return input:clone() end
  local result = input:new_full(shape, value)
  local inside = result
  for _, side in ipairs(sides) do inside = inside:narrow(side.dim, 1 + math.max(side.before, 0), side.kept) end
  inside:copy_(input)
  return result
end

---For each mode, a function from offsets along a dim, which may lie outside it, to the offsets that they show.
---@type table<string, fun(offsets: tycho.Tensor, side: tycho.pad.Side): tycho.Tensor>
local FOLDS = {}

function FOLDS.reflect(offsets, side)
  if math.max(side.before, side.after) >= side.size then refuse(side, "counts below the size, to reflect") end
  return side.size - 1 - (offsets:abs() - (side.size - 1)):abs()
end

function FOLDS.replicate(offsets, side) return offsets:clamp(0, side.size - 1) end

function FOLDS.circular(offsets, side)
  if math.max(side.before, side.after, 0) > side.kept then refuse(side, "counts that wrap around at most once") end
  local first = -math.min(side.before, 0)
  return (offsets - first) % math.max(side.kept, 1) + first
end

---@param input tycho.Tensor
---@param sides tycho.pad.Side[]
---@param mode string
---@return tycho.Tensor
local function with_own_elements(input, sides, mode)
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
  end
  input:new_empty(shape) -- refuses a result that memory cannot hold, before its positions fill the memory
  -- The padded dims count as one, so that the elements are copied once.
  local positions, stride = ops.ones({}, { dtype = dtypes.int64, device = input.device }), 1
  for i, side in ipairs(sides) do
    local offsets = ops.arange(-side.before, side.size + side.after, { device = input.device })
    positions = positions + (FOLDS[mode](offsets, side) * stride):view(shapes.along(#offsets, 1, i))
    stride = stride * side.size
  end
  return input:flatten(leading + 1):index_select(-1, positions:view(-1)):view(shape)
end

op 'pad(Tensor input, int[] pad, str mode="constant", Scalar? value=None) -> Tensor' {
  composite = function(input, pad, mode, value)
    if mode == "constant" then return with_constant(input, sides_of(input, pad), value or 0) end
    if not FOLDS[mode] then
      errors.raise([[argument 3 'mode': expected "constant", "reflect", "replicate" or "circular", got %q]], mode)
    end
    if value and value ~= 0 then errors.raise("argument 4 'value': mode %q takes none, got %s", mode, value) end
    return with_own_elements(input, sides_of(input, pad), mode)
  end,
  expose = "functional",
}
