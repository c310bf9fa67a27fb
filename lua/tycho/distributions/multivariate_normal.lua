-- The normal distribution of vectors. It computes with the Cholesky factor of the covariance, kept without
-- broadcasting in `_factor`.
local Distribution = require "tycho.distributions.distribution"
local errors = require "tycho.errors"
local family = require "tycho.distributions.family"
local gaussian = require "tycho.distributions.gaussian"
local matrices = require "tycho.linalg.matrices"
local ops = require("tycho.ops").ops
local shapes = require "tycho.ops.shapes"

local LOG_2_PI = math.log(2 * math.pi)

local function inverse_of(triangle)
  return ops.linalg_solve_triangular(triangle, matrices.identity(triangle, triangle:size(-1)), { upper = false })
end

---@param self tycho.Distribution
---@param name string which matrix it is
---@param matrix tycho.Tensor
---@return tycho.Tensor
local function factor_of(self, name, matrix)
  if name == "scale_tril" then
    family.check(self, name, "zeros above the diagonal", matrix, function(x) return x:eq(x:tril()) end)
    family.check(self, name, "values above 0 on the diagonal", matrix:diagonal(0, -2, -1),
      function(x) return x:gt(0) end)
    return matrix
  end
  family.check(self, name, "symmetric matrices", matrix, function(x) return x:isclose(x.mT, 1e-5, 1e-6) end)
  if name == "covariance_matrix" then return ops.linalg_cholesky(matrix) end
  -- Reversing rows and columns gives the precision as U Uᵀ, so the covariance has the lower factor U⁻ᵀ.
  return inverse_of(ops.linalg_cholesky(matrix:flip { -2, -1 }):flip({ -2, -1 }).mT)
end

local function for_batch(self, matrix) return matrix:expand(family.joined(self.batch_shape, { -1, -1 })) end

return family.define("MultivariateNormal", {
  parameters = "loc: Tensor, covariance_matrix?: Tensor, precision_matrix?: Tensor, scale_tril?: Tensor",
  stored = { loc = 1, covariance_matrix = 2, precision_matrix = 2, scale_tril = 2 },
  init = function(self, loc, covariance_matrix, precision_matrix, scale_tril, validate_args)
    local name, matrix = family.one_of(self, "'covariance_matrix', 'precision_matrix' and 'scale_tril'",
      { covariance_matrix = covariance_matrix, precision_matrix = precision_matrix, scale_tril = scale_tril })
    local size = loc.shape[-1]
    local batch = size and matrix.shape[-1] == size and matrix.shape[-2] == size
      and shapes.broadcast(shapes.batch(loc, 1), shapes.batch(matrix, 2))
    if not batch then
      errors.raise("MultivariateNormal: expected vectors as 'loc' and square matrices of their size as '%s', with "
        .. "batches that broadcast, got shapes %s and %s", name, loc.shape, matrix.shape)
    end
    Distribution.init(self, batch, { size }, validate_args)
    family.check(self, "loc", "numbers", loc)
    self.loc = loc:expand(family.joined(self.batch_shape, { -1 }))
    self[name], self._factor = for_batch(self, matrix), factor_of(self, name, matrix)
  end,

  fields = {
    scale_tril = function(self) return for_batch(self, self._factor) end,
    covariance_matrix = function(self) return for_batch(self, self._factor:matmul(self._factor.mT)) end,
    precision_matrix = function(self)
      local inverse = inverse_of(self._factor)
      return for_batch(self, inverse.mT:matmul(inverse))
    end,
    mean = function(self) return self.loc end,
    mode = function(self) return self.loc end,
    variance = function(self) return self._factor:square():sum(-1):expand(self.loc.shape) end,
  },

  support = "numbers",
  contains = function(_, value) return value:eq(value) end,

  rsample = function(self, shape)
    local noise = ops.randn(shape, family.options(self._factor))
    return self.loc + noise:unsqueeze(-2):matmul(self._factor.mT):squeeze(-2)
  end,
  log_prob = function(self, value)
    local distance = gaussian.squared_distance(self._factor, value - self.loc)
    return (distance + self.event_shape[1] * LOG_2_PI) * -0.5 - gaussian.log_volume(self._factor)
  end,
  entropy = function(self)
    return (gaussian.log_volume(self._factor) + self.event_shape[1] * (1 + LOG_2_PI) / 2):expand(self.batch_shape)
  end,
})
