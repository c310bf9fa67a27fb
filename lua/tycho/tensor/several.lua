-- Functions of any number of tensors or shapes, which no schema can describe.
local core = require "tycho.core"
local errors = require "tycho.errors"
local ops = require("tycho.ops.builtin").ops
local shapes = require "tycho.ops.shapes"
local signature = require "tycho.signature"

local several = {}

---The tensors of a call, which come spread or as one sequence.
---@param name string
---@param given table with the count of its values in `n`
---@return tycho.Tensor[]
local function tensors_of(name, given)
  if given.n == 1 and type(given[1]) == "table" then given = signature(name, "tensors: list")(given[1], {}) end
  for i = 1, given.n or #given do
    if not core.is_tensor(given[i]) then errors.argument(name, i, "tensors", "Tensor", given[i]) end
  end
  return table.move(given, 1, given.n or #given, 1, {})
end

---@param name string
---@param list integer[][]
---@return integer[]
local function common_shape(name, list)
  local common = {}
  for i, shape in ipairs(list) do
    local both = shapes.broadcast(common, shape)
    if not both then
      errors.raise("%s: argument %d: expected a shape that broadcasts with %s, got %s", name, i, shapes.text(common),
        shapes.text(shape))
    end
    common = both --[=[@as integer[]]=]
  end
  return common
end

---The shape that all of these broadcast to.
---@param ... integer[]|integer
---@return integer[]
function several.broadcast_shapes(...)
  local list = table.pack(...)
  for i = 1, list.n do
    local shape, sizes, count = type(list[i]) == "number" and { list[i] } or list[i], {}, 0
    if type(shape) ~= "table" then errors.argument("broadcast_shapes", i, "shapes", "a shape", shape) end
    for _ in pairs(shape) do count = count + 1 end
    for dim = 1, count do
      sizes[dim] = type(shape[dim]) == "number" and math.tointeger(shape[dim])
      if not sizes[dim] or sizes[dim] < 0 then
        errors.raise("broadcast_shapes: argument %d 'shapes': expected sizes of 0 or more, got %s", i, shape[dim])
      end
    end
    list[i] = sizes
  end
  return setmetatable(common_shape("broadcast_shapes", list), core.shape_metatable)
end

---Views of the tensors, all of the shape that they broadcast to.
---@param ... tycho.Tensor|tycho.Tensor[]
---@return tycho.Tensor[]
function several.broadcast_tensors(...)
  local tensors, list = tensors_of("broadcast_tensors", table.pack(...)), {}
  for i, x in ipairs(tensors) do list[i] = x.shape end
  local shape = common_shape("broadcast_tensors", list)
  for i, x in ipairs(tensors) do tensors[i] = list[i] == shape and x or x:expand(shape) end
  return tensors
end

local read_grid = signature("meshgrid", "tensors?: list, *, indexing?: string")

---For each vector, a view that repeats it over the grid that all of them span.
---@param ... any the vectors, then `{ indexing = "ij" }` or `"xy"`, which exchanges the first two dims
---@return tycho.Tensor[]
function several.meshgrid(...)
  local given, indexing = table.pack(...), nil
  if not core.is_tensor(given[1]) then
    given, indexing = read_grid(...)
    given = { given or {}, n = 1 }
  elseif type(given[given.n]) == "table" and given[given.n][1] == nil then
    indexing, given.n = select(2, read_grid(given[given.n])), given.n - 1
  end
  local vectors, shape, grids = tensors_of("meshgrid", given), {}, {}
  if #vectors == 0 then errors.raise("meshgrid: expected at least one tensor") end
  if indexing and indexing ~= "ij" and indexing ~= "xy" then
    errors.raise([[meshgrid: 'indexing': expected "ij" or "xy", got "%s"]], indexing)
  end
  local dims = indexing == "xy" and #vectors > 1 and { 2, 1 } or {}
  for i, x in ipairs(vectors) do
    if x.ndim > 1 or x.dtype ~= vectors[1].dtype or x.device ~= vectors[1].device then
      errors.raise("meshgrid: argument %d 'tensors': expected a vector of %s on %s, got %s of shape %s on %s", i,
        vectors[1].dtype, vectors[1].device, x.dtype, x.shape, x.device)
    end
    shape[dims[i] or i] = x:numel()
  end
  for i, x in ipairs(vectors) do grids[i] = x:view(shapes.along(x:numel(), dims[i] or i, #shape)):expand(shape) end
  return grids
end

---A matrix with these along its diagonal, and zeros elsewhere. A vector counts as one row.
---@param ... tycho.Tensor|tycho.Tensor[]
---@return tycho.Tensor
function several.block_diag(...)
  local blocks, width, before = tensors_of("block_diag", table.pack(...)), 0, 0
  if #blocks == 0 then return ops.empty { 1, 0 } end
  for i, x in ipairs(blocks) do
    if x.ndim > 2 then
      errors.raise("block_diag: argument %d 'tensors': expected at most 2 dims, got shape %s", i, x.shape)
    end
    blocks[i] = x.ndim == 2 and x or x:reshape(1, x:numel())
    width = width + blocks[i]:size(2)
  end
  for i, x in ipairs(blocks) do
    local zero, after = x:new_zeros {}, width - before - x:size(2)
    blocks[i], before = ops.cat({ zero:expand(#x, before), x, zero:expand(#x, after) }, 2), width - after
  end
  return ops.cat(blocks)
end

return several
