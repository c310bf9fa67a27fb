-- The distances between the rows of two matrices, and their gradients: the work of cdist.
local dtypes = require("tycho.core").dtypes
local ops = require("tycho.ops.builtin").ops
local p_norms = require "tycho.ops.p_norms"
local shapes = require "tycho.ops.shapes"
local tracers = require("tycho.modes").tracers

local INF = math.huge
local HAS_KERNEL = { [1] = true, [2] = true, [INF] = true }

-- A square below this share of the two rows' own has lost a third of its bits.
local CANCELLED = { [dtypes.float32] = 2 ^ -8, [dtypes.float64] = 2 ^ -18 }

local MANY_DIFFERENCES = 1 << 21 -- beside which a look at a sample costs little

local row_pairs = {}

---How many rows of differences are held at a time.
---@param x tycho.Tensor gives the device
---@param width integer the elements of each
---@return integer
local function block_height(x, width)
  return math.max((x.device == "cpu" and 1 << 16 or 1 << 24) // math.max(width, 1), 1)
end

---Joins what `fn` makes of the differences from each block of rows of `x1` to all rows of `x2`. Its second argument
---takes the same rows from another matrix.
---@param x1 tycho.Tensor
---@param x2 tycho.Tensor with the same batch dims
---@param fn fun(differences: tycho.Tensor, block: fun(matrix: tycho.Tensor): tycho.Tensor): tycho.Tensor
---@return tycho.Tensor
local function by_blocks(x1, x2, fn)
  local count, others, parts, height = x1:size(-2), x2:unsqueeze(-3), {}, block_height(x1, x2:numel())
  if x1:numel() == 0 and x2:size(-2) == 0 then height = math.max(count, 1) end
  for first = 1, math.max(count, 1), height do
    local function block(matrix) return matrix:narrow(-2, first, math.min(height, count - first + 1)) end
    parts[#parts + 1] = fn(block(x1):unsqueeze(-2) - others, block)
  end
  return ops.cat(parts, -2)
end

function row_pairs.by_differences(x1, x2, p)
  if x1:size(-1) == 0 then p = 1 end -- nothing has a sum, but no maximum
  local shape = shapes.copy(x1.shape)
  shape[#shape] = x2:size(-2)
  x1:new_empty(shape) -- refuses a result that memory cannot hold, before its blocks fill the memory
  return by_blocks(x1, x2, function(differences) return p_norms.of(differences, p, -1) end)
end

function row_pairs.from_products(products, x1, x2)
  local both = (x1 * x1):sum(-1, true) + (x2 * x2):sum(-1, true).mT
  local squares = both:sub(products, { alpha = 2 })
  local close = squares:gt(both:mul_(CANCELLED[x1.dtype])):logical_not_():nonzero()
  for _, some in ipairs(close:split(block_height(x1, x1:size(-1)))) do
    local pair = some:unbind(2)
    local row, other = table.move(pair, 1, #pair - 1, 1, {}), table.move(pair, 1, #pair - 1, 1, {})
    other[#other] = pair[#pair]
    squares:index_put_(pair, (ops.index(x1, row) - ops.index(x2, other)):square_():sum(-1))
  end
  return squares:sqrt_()
end

---Whether a sample of many rows lie so close together, and so far from the origin, that their products would cancel.
---The CPU would then measure each pair anyway.
---@param x1 tycho.Tensor
---@param x2 tycho.Tensor
---@return boolean
local function is_far_cluster(x1, x2)
  if x1.device ~= "cpu" or x1:numel() * 1.0 * x2:size(-2) < MANY_DIFFERENCES then return false end
  local function sample(x) return x[{ "...", { 1, -1, x:size(-2) // 4 + 1 }, {} }] end
  local some = sample(x1)
  local least = (some * some):sum(-1, true) * (2 * CANCELLED[x1.dtype])
  return ops._all_true(ops._distances(some, sample(x2), 2):square():lt(least))
end

function row_pairs.distances(x1, x2, p, by_product)
  if by_product and not is_far_cluster(x1, x2) then return ops._root_distances_(x1:matmul(x2.mT), x1, x2) end
  return (HAS_KERNEL[p] and ops._distances or row_pairs.by_differences)(x1, x2, p)
end

---The terms that `_pull` sums, or for any other `p` those of the gradient.
local function pulled(weights, differences, p, distances)
  return p == 2 and weights * differences or p_norms.gradient(weights, differences, p, distances:unsqueeze(-1))
end

function row_pairs.pull(weights, x1, x2, p, distances)
  return by_blocks(x1, x2, function(differences, block)
    return pulled(block(weights):unsqueeze(-1), differences, p, block(distances)):sum(-2)
  end)
end

function row_pairs.grad_of_weights(grad, x1, x2, p, distances)
  return by_blocks(x1, x2, function(differences, block)
    return pulled(block(grad):unsqueeze(-2), differences, p, block(distances)):sum(-1)
  end)
end

---The gradient of `x1`. A product of matrices serves unless two distinct rows are so close that its terms cancel.
function row_pairs.gradient(grad, x1, x2, p, by_product, distances)
  if p ~= 2 then return (HAS_KERNEL[p] and ops._pull or row_pairs.pull)(grad, x1, x2, p, distances) end
  local gaps = distances:masked_fill(distances:eq(0), INF)
  local pulls = grad / gaps
  -- A trace would keep the method for these values, and be wrong for others.
  if by_product and gaps:numel() > 0 and not tracers[1] then
    local least = p_norms.of(x1:detach(), 2, -1) * CANCELLED[x1.dtype]
    if ops._all_true(gaps:detach():amin(-1):ge(least)) then return x1 * pulls:sum(-1, true) - pulls:matmul(x2) end
  end
  return ops._pull(pulls, x1, x2, p, distances)
end

return row_pairs
