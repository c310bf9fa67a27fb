-- Matrix products.
local builtin = require "tycho.ops.builtin"
local errors = require "tycho.errors"
local op, ops = builtin.op, builtin.ops

---The vectors along the last dim, as the rows of one matrix.
---@param x tycho.Tensor
---@return tycho.Tensor
local function rows(x)
  local ndim = x.ndim
  if ndim == 2 then return x end
  return ndim == 1 and x:unsqueeze(1) or x:flatten(1, -2)
end

---The sum of the outer products of their vectors. It is one product, so no matrix is made for each item of a batch.
---@param x tycho.Tensor
---@param y tycho.Tensor
---@return tycho.Tensor
local function contract(x, y) return rows(x):t():mm(rows(y)) end

---@param x tycho.Tensor
---@param factor number|boolean
---@return tycho.Tensor
local function scaled(x, factor)
  if factor == 1 or factor == true then return x end
  return x * (factor or 0)
end

---The product of two matrices, or of two batches, times `alpha`. It is scaled before it is rounded to 16 bits.
---@param x tycho.Tensor
---@param y tycho.Tensor
---@param alpha number|boolean
---@return tycho.Tensor
local function scaled_product(x, y, alpha)
  local batched = x.ndim == 3
  if alpha == 1 then return batched and x:bmm(y) or x:mm(y) end
  return (batched and ops.baddbmm or ops.addmm)(x:new_zeros({}), x, y, { beta = 0, alpha = alpha })
end

-- The gradients of `x` and of `vector` in the product of the two.
local function grad_beside_vector(grad, vector) return grad:unsqueeze(-1) * vector end
local function grad_of_vector(grad, x) return grad:flatten():matmul(rows(x)) end

op "dot(Tensor self, Tensor tensor) -> Tensor" {
  backward = {
    self = function(grad, tensor) return grad * tensor end,
    tensor = function(grad, self) return grad * self end,
  },
}

op "mv(Tensor self, Tensor vec) -> Tensor" {
  backward = {
    self = function(grad, vec) return grad_beside_vector(grad, vec) end,
    vec = function(grad, self) return grad:matmul(self) end,
  },
}

op "mm(Tensor self, Tensor mat2) -> Tensor" {
  backward = {
    self = function(grad, mat2) return grad:mm(mat2:t()) end,
    mat2 = function(grad, self) return self:t():mm(grad) end,
  },
}

op "bmm(Tensor self, Tensor mat2) -> Tensor" {
  backward = {
    self = function(grad, mat2) return grad:bmm(mat2.mT) end,
    mat2 = function(grad, self) return self.mT:bmm(grad) end,
  },
}

op "matmul(Tensor self, Tensor other) -> Tensor" {
  backward = {
    self = function(grad, other, self_shape)
      local ndim, other_ndim = #self_shape, other.ndim
      if other_ndim == 1 then return grad_beside_vector(grad, other) end
      if ndim == 1 then return grad_of_vector(grad, other.mT) end
      if ndim == 2 and other_ndim > 2 then return contract(grad.mT, other.mT) end
      return grad:matmul(other.mT)
    end,
    other = function(grad, self, other_shape)
      if #other_shape == 1 then return grad_of_vector(grad, self) end
      if #other_shape == 2 then return contract(self, grad) end
      if self.ndim == 1 then return self:unsqueeze(-1) * grad:unsqueeze(-2) end
      return self.mT:matmul(grad)
    end,
  },
}

op "addmm(Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1) -> Tensor" {
  backward = {
    self = function(grad, beta) return scaled(grad, beta) end,
    mat1 = function(grad, mat2, alpha) return scaled_product(grad, mat2:t(), alpha) end,
    mat2 = function(grad, mat1, alpha) return scaled_product(mat1:t(), grad, alpha) end,
  },
  inplace = true,
}

op "baddbmm(Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1) -> Tensor" {
  backward = {
    self = function(grad, beta) return scaled(grad, beta) end,
    batch1 = function(grad, batch2, alpha) return scaled_product(grad, batch2.mT, alpha) end,
    batch2 = function(grad, batch1, alpha) return scaled_product(batch1.mT, grad, alpha) end,
  },
  inplace = true,
}

op "linear(Tensor input, Tensor weight, Tensor? bias=None) -> Tensor" {
  backward = {
    input = function(grad, weight)
      return weight.ndim == 1 and grad_beside_vector(grad, weight) or grad:matmul(weight)
    end,
    weight = function(grad, input, weight_shape)
      return #weight_shape == 1 and grad_of_vector(grad, input) or contract(grad, input)
    end,
    bias = function(grad) return grad end,
  },
  expose = "functional",
}

op "outer(Tensor self, Tensor vec2) -> Tensor" {
  composite = function(self, vec2)
    local message = "argument %s: expected a tensor with 1 dim, got shape %s"
    if self.ndim ~= 1 then errors.raise(message, "1 'self'", self.shape) end
    if vec2.ndim ~= 1 then errors.raise(message, "2 'vec2'", vec2.shape) end
    return self:unsqueeze(2) * vec2
  end,
}
