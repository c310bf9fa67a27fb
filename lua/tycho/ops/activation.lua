-- The activation functions of tycho.nn.functional that treat each element alone.
local builtin = require "tycho.ops.builtin"
local errors = require "tycho.errors"
local shapes = require "tycho.ops.shapes"
local slopes = require "tycho.ops.slopes"
local op, ops = builtin.op, builtin.ops
local widened = require("tycho.ops.reduced").widened
local dtypes = require("tycho.core").dtypes

---Declares NAME(self, parameters) with its `name_` form, and F.NAME, which picks one by PyTorch's `inplace` flag.
---@param name string
---@param parameters string the part of the schema after `self`
---@param definition table
local function activation(name, parameters, definition)
  definition.inplace, definition.expose = true, definition.expose or ""
  op(("%s(Tensor self%s) -> Tensor"):format(name, parameters))(definition)
  local mutating = name .. "_"
  op(("_functional_%s(Tensor self%s, bool inplace=False) -> Tensor"):format(name, parameters)) {
    composite = function(...)
      local arguments = { ... }
      local inplace = table.remove(arguments)
      return ops[inplace and mutating or name](table.unpack(arguments))
    end,
    expose = "functional",
    as = name,
  }
end

activation("relu", "", {
  backward = { self = function(grad, result) return ops._relu_backward(grad, result) end },
  jvp = "elementwise",
  expose = "function method",
})

op "_relu_backward(Tensor grad_output, Tensor output) -> Tensor" {
  backward = {
    grad_output = function(grad, output) return ops._relu_backward(grad, output) end,
    output = slopes.zero,
  },
  jvp = "elementwise",
}

local function leaky_slope(grad, self, negative_slope) return ops._leaky_relu_backward(grad, self, negative_slope) end

activation("leaky_relu", ", float negative_slope=0.01", { backward = { self = leaky_slope }, jvp = "elementwise" })

op "_leaky_relu_backward(Tensor grad_output, Tensor self, float negative_slope) -> Tensor" {
  backward = { grad_output = leaky_slope, self = slopes.zero },
  jvp = "elementwise",
}

-- `self` where `gate` is above zero, and elsewhere its product with `slope`.
op "_scale_below_zero(Tensor self, Tensor gate, Tensor slope) -> Tensor" {
  backward = {
    self = function(grad, gate, slope) return ops._scale_below_zero(grad, gate, slope) end,
    gate = false,
    slope = function(grad, self, gate) return ops.where(gate:gt(0), 0, grad * self) end,
  },
  jvp = "elementwise",
}

op "prelu(Tensor self, Tensor weight) -> Tensor" {
  composite = function(self, weight)
    if weight.dtype ~= self.dtype then
      errors.raise("argument 2 'weight': expected a tensor of %s, got one of %s", self.dtype, weight.dtype)
    end
    local channels, count = self.ndim > 1 and self:size(2) or 1, weight:numel()
    if weight.ndim > 1 or count ~= 1 and count ~= channels then
      errors.raise("argument 2 'weight': expected one slope, or one for each of %d channels, got shape %s", channels,
        shapes.text(weight.shape))
    end
    return ops._scale_below_zero(self, self, weight:reshape(shapes.along(count, 2, self.ndim)))
  end,
  expose = "function method functional",
}

activation("elu", ", float alpha=1.0", {
  backward = {
    self = function(grad, self, alpha)
      local below = self:le(0)
      return ops.where(below, grad * ops.where(below, widened(self), 0):exp() * alpha, grad) -- no exp that overflows
    end,
  },
  jvp = "elementwise",
  fuse = true,
})

activation("hardtanh", ", Number min_val=-1.0, Number max_val=1.0", {
  composite = function(self, min_val, max_val)
    if min_val > max_val then
      errors.raise("'max_val': expected min_val <= max_val, got %s and %s", min_val, max_val)
    end
    if self:is_floating_point() then return self:clamp(min_val, max_val) end
    if self.dtype == dtypes.bool then errors.raise("'self': expected an integer or floating-point dtype, got bool") end
    local bounds = {}
    for i, bound in ipairs { min_val, max_val } do
      bounds[i] = math.tointeger((math.modf(bound)))
      if not bounds[i] or bound <= -1 and self.dtype == dtypes.uint8 then
        errors.raise("expected bounds that %s holds, got %s", self.dtype, bound)
      end
    end
    return self:clamp(bounds[1], bounds[2])
  end,
})

local function silu_slope(grad, self) return ops._silu_backward(grad, self) end

activation("silu", "", { backward = { self = silu_slope }, jvp = "elementwise" })

op "_silu_backward(Tensor grad_output, Tensor self) -> Tensor" {
  backward = {
    grad_output = silu_slope,
    self = function(grad, grad_output, self)
      grad, self = widened(grad), widened(self)
      local gate = self:sigmoid()
      return ops._sigmoid_backward(grad * grad_output, gate) * (2 + self * (1 - gate * 2))
    end,
  },
  jvp = "elementwise",
}

activation("mish", "", {
  backward = {
    self = function(grad, self)
      self = widened(self)
      local gate = ops.softplus(self):tanh()
      return grad * (gate + ops._tanh_backward(self * self:sigmoid(), gate))
    end,
  },
  jvp = "elementwise",
  fuse = true,
})

local function gelu_slope(grad, self, approximate) return ops._gelu_backward(grad, self, approximate) end

op 'gelu(Tensor self, *, str approximate="none") -> Tensor' {
  backward = { self = gelu_slope },
  jvp = "elementwise",
  expose = "functional",
}

-- The tanh form is x sigmoid(u), with u = LINEAR x + CUBIC x^3.
local LINEAR = math.sqrt(8 / math.pi)
local CUBIC = 0.044715 * LINEAR

op "_gelu_backward(Tensor grad_output, Tensor self, str approximate) -> Tensor" {
  backward = {
    grad_output = gelu_slope,
    self = function(grad, grad_output, self, approximate)
      grad, self = widened(grad), widened(self)
      local both, square = grad * grad_output, self * self
      if approximate == "none" then return both * (square * -0.5):exp() * (2 - square) / math.sqrt(2 * math.pi) end
      local gate, rate = (self * (LINEAR + square * CUBIC)):sigmoid(), LINEAR + square * (3 * CUBIC)
      return ops._sigmoid_backward(both, gate) * (rate * 2 + square * (6 * CUBIC) + self * rate * rate * (1 - gate * 2))
    end,
  },
  jvp = "elementwise",
}

op "softplus(Tensor self, float beta=1.0, float threshold=20.0) -> Tensor" {
  backward = {
    self = function(grad, self, beta, threshold)
      local z = widened(self) * beta
      return ops.where(z:gt(threshold), grad, grad * ops.sigmoid(z))
    end,
  },
  jvp = "elementwise",
  expose = "functional",
  fuse = true,
}

op "logsigmoid(Tensor self) -> Tensor" {
  backward = { self = function(grad, self) return grad * ops.sigmoid(-widened(self)) end },
  jvp = "elementwise",
  expose = "functional",
  fuse = true,
}

op "glu(Tensor self, Dim dim=-1) -> Tensor" {
  composite = function(self, dim)
    local size = shapes.size(self, dim, "2 'dim'")
    if size % 2 ~= 0 then errors.raise("argument 1 'self': expected an even size in dim %d, got %d", dim, size) end
    local half = size // 2
    return self:narrow(dim, 1, half) * ops.sigmoid(self:narrow(dim, half + 1, half))
  end,
  expose = "functional",
}
