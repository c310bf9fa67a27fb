-- Norms of vectors, and the distances and angles that follow from them.
local builtin = require "tycho.ops.builtin"
local core = require "tycho.core"
local errors = require "tycho.errors"
local p_norms = require "tycho.ops.p_norms"
local reduced = require "tycho.ops.reduced"
local shapes = require "tycho.ops.shapes"
local op, ops, widened = builtin.op, builtin.ops, reduced.widened

local INF = math.huge

op "_p_norm(Tensor self, float p, Dim[1]? dim, bool keepdim) -> Tensor" {
  forward = p_norms.of,
  backward = {
    self = function(grad, self, p, dim, result)
      local shape = self.shape
      return p_norms.gradient(reduced.with_dims(grad, shape, dim), self, p, reduced.with_dims(result, shape, dim))
    end,
  },
  fuse = true,
}

---@param self tycho.Tensor
---@param p number
---@param dim integer[]?
---@param keepdim boolean
---@param dtype tycho.dtype?
---@return tycho.Tensor
local function vector_norm(self, p, dim, keepdim, dtype)
  reduced.check_floating(self, "1 'self'")
  if dtype and core.result_dtype(self.dtype, dtype) ~= dtype then
    errors.raise("'dtype': expected one that holds every %s, got %s", self.dtype, dtype)
  end
  local count = reduced.count(self, dim, "3 'dim'")
  if count == 0 and (p < 0 or p == INF) then
    errors.raise("argument 1 'self': expected elements along each reduced dim for a norm of order %g, got shape %s", p,
      self.shape)
  end
  dtype = dtype or self.dtype
  if count == 1 and p ~= 0 then p = 1 end -- which cannot overflow
  local norm = math.abs(p) == INF and p_norms.of or ops._p_norm
  return norm(widened(self:to(dtype)), p, dim, keepdim):to(dtype)
end

local REDUCED = "Dim[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor"

op("linalg_vector_norm(Tensor x, float ord=2, " .. REDUCED) {
  composite = vector_norm,
  as = "linalg.vector_norm",
  expose = "",
}

op("norm(Tensor self, float? p=None, " .. REDUCED) {
  composite = function(self, p, ...) return vector_norm(self, p or 2, ...) end,
}

op("norm.named(Tensor self, str p, " .. REDUCED) {
  composite = function(self, p, dim, keepdim, dtype)
    if p ~= "fro" and p ~= "nuc" then
      errors.raise([[argument 2 'p': expected a number, "fro" or "nuc", got "%s"]], p)
    end
    local count = dim and #dim or p == "nuc" and self.ndim or 0
    if count > 2 or p == "nuc" and count < 2 then
      errors.raise([[argument 3 'dim': expected the 2 dims of a matrix for "%s", got %d]], p, count)
    end
    if p == "fro" then return vector_norm(self, 2, dim, keepdim, dtype) end
    return ops.linalg_matrix_norm(self, p, dim, keepdim, { dtype = dtype })
  end,
}

op "normalize(Tensor input, float p=2.0, Dim[1]? dim=2, float eps=1e-12) -> Tensor" {
  composite = function(input, p, dim, eps)
    reduced.check_floating(input, "1 'input'")
    local wide = widened(input)
    return (wide / vector_norm(wide, p, dim, true):clamp(eps)):to(input.dtype)
  end,
  expose = "functional",
  fuse = true,
}

---@param x1 tycho.Tensor
---@param x2 tycho.Tensor
---@return integer[]
local function common_shape(x1, x2)
  local shape = shapes.broadcast(x1.shape, x2.shape)
  if not shape then
    errors.raise("argument 2 'x2': expected a shape that broadcasts with %s, got %s", x1.shape, x2.shape)
  end
  return shape --[=[@as integer[]]=]
end

op "cosine_similarity(Tensor x1, Tensor x2, Dim dim=2, float eps=1e-08) -> Tensor" {
  composite = function(x1, x2, dim, eps)
    local shape, dtype = common_shape(x1, x2), core.result_dtype(x1, x2)
    if not dtype.is_floating_point then reduced.check_floating(x1, "1 'x1'") end
    if eps < 0 then errors.raise("argument 4 'eps': expected 0 or more, got %g", eps) end
    dim = shapes.dim(dim, #shape, "3 'dim'")
    -- Beside an empty tensor, the other is not spread along a dim that may be vast.
    if x1:numel() == 0 or x2:numel() == 0 then return (x1 * x2):sum(dim) end
    local function direction(x)
      local own = shapes.broadcast(x.shape, shapes.along(shape[dim], dim, #shape))
      return ops.normalize(widened(x:to(dtype)):expand(own), 2, dim, eps)
    end
    return (direction(x1) * direction(x2)):sum(dim):to(dtype)
  end,
  expose = "function functional",
  fuse = true,
}

op "pairwise_distance(Tensor x1, Tensor x2, float p=2.0, float eps=1e-06, bool keepdim=False) -> Tensor" {
  composite = function(x1, x2, p, eps, keepdim)
    common_shape(x1, x2)
    return vector_norm(x1 - x2 + eps, p, { -1 }, keepdim)
  end,
  expose = "function functional",
  fuse = true,
}

---@param name string
---@return function stand-in for the function of that name in tycho.ops.pairs, which loads on first use
local function of_pairs(name)
  return function(...) return require("tycho.ops.pairs")[name](...) end
end

-- The next three take matrices in batches of one shape, and a `p` of 1, 2 or inf. core/ops/distance.h describes them.

op "_distances(Tensor x1, Tensor x2, float p) -> Tensor" { cuda = of_pairs "by_differences" }

op "_root_distances(Tensor self, Tensor x1, Tensor x2) -> Tensor" {
  cuda = of_pairs "from_products",
  inplace = true,
}

op "_pull(Tensor weights, Tensor x1, Tensor x2, float p, Tensor distances) -> Tensor" {
  cuda = of_pairs "pull",
  backward = {
    weights = { "grad", "x1", "x2", "p", "distances", of_pairs "grad_of_weights" },
    x1 = function(grad, weights, p) return p == 2 and grad * weights:sum(-1, true) or ops.zeros_like(grad) end,
    x2 = function(grad, weights, x2_shape, p)
      return p == 2 and -weights.mT:matmul(grad) or grad:new_zeros(x2_shape)
    end,
    distances = false,
  },
}

local gradient = of_pairs "gradient"

-- `by_product` finds Euclidean distances from a matrix product, which is faster and less accurate.
op "_cdist(Tensor x1, Tensor x2, float p, bool by_product) -> Tensor" {
  forward = of_pairs "distances",
  backward = {
    x1 = function(grad, x1, x2, p, by_product, result) return gradient(grad, x1, x2, p, by_product, result) end,
    x2 = function(grad, x1, x2, p, by_product, result) return gradient(grad.mT, x2, x1, p, by_product, result.mT) end,
  },
}

local FEW_COLUMNS = 8 -- whose differences the CPU takes as fast as their products

-- For each `compute_mode`, the most rows at which the differences themselves are taken.
local MOST_DIRECT_ROWS = {
  use_mm_for_euclid_dist_if_necessary = 25,
  use_mm_for_euclid_dist = -1,
  donot_use_mm_for_euclid_dist = INF,
}

local NO_BATCH = {}

---@param x tycho.Tensor
---@param batch integer[]
---@return tycho.Tensor matrices in that batch, and in the dtype of their arithmetic
local function batched(x, batch)
  if #batch == 0 then return widened(x) end
  local shape = shapes.copy(batch)
  shape[#batch + 1], shape[#batch + 2] = x:size(-2), x:size(-1)
  return widened(x):expand(shape)
end

op 'cdist(Tensor x1, Tensor x2, float p=2.0, str compute_mode="use_mm_for_euclid_dist_if_necessary") -> Tensor' {
  composite = function(x1, x2, p, compute_mode)
    reduced.check_floating(x1, "1 'x1'")
    if x2.dtype ~= x1.dtype then errors.raise("argument 2 'x2': expected dtype %s, got %s", x1.dtype, x2.dtype) end
    if p < 0 or p ~= p then errors.raise("argument 3 'p': expected 0 or more, got %g", p) end
    local most = MOST_DIRECT_ROWS[compute_mode]
    if not most then
      errors.raise([[argument 4 'compute_mode': expected "use_mm_for_euclid_dist_if_necessary", ]]
        .. [["use_mm_for_euclid_dist" or "donot_use_mm_for_euclid_dist", got "%s"]], compute_mode)
    end
    local shape, other = x1.shape, x2.shape
    local batch = #shape >= 2 and #other >= 2
      and (#shape + #other == 4 and NO_BATCH or shapes.broadcast(shapes.batch(x1, 2), shapes.batch(x2, 2)))
    if not batch or shape[-1] ~= other[-1] then
      errors.raise("'x2': expected matrices with as many columns, in batches that broadcast, got the shapes %s and %s",
        shape, other)
    end
    ---@cast batch integer[]
    local by_product = p == 2 and math.max(shape[-2], other[-2]) > most
      and (x1.device ~= "cpu" or shape[-1] > FEW_COLUMNS)
    local distances = ops._cdist(batched(x1, batch), batched(x2, batch), p, by_product)
    return distances.dtype == x1.dtype and distances or distances:to(x1.dtype)
  end,
}
