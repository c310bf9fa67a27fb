-- Random tensors, and dropout. What is drawn is constant in every input, as far as derivatives go.
local builtin = require "tycho.ops.builtin"
local errors = require "tycho.errors"
local slopes = require "tycho.ops.slopes"
local op, ops = builtin.op, builtin.ops
local dtypes = require("tycho.core").dtypes

local GENERATOR = ", *, Generator? generator=None"

for _, signature in ipairs {
  "rand(int[] size",
  "randn(int[] size",
  "randint(int high, int[] size",
  "randint.low(int low, int high, int[] size",
  "randperm(int n",
  "rand_like(Tensor self",
  "randn_like(Tensor self",
  "randint_like(Tensor self, int high",
  "randint_like.low(Tensor self, int low, int high",
  "normal.float_float(float mean, float std, int[] size",
} do
  op(signature .. GENERATOR .. ", ScalarType? dtype=None, Device? device=None) -> Tensor") {
    backward = false,
    expose = "function",
  }
end

for _, signature in ipairs {
  "uniform_(Tensor(a!) self, float from=0.0, float to=1.0",
  "normal_(Tensor(a!) self, float mean=0.0, float std=1.0",
  "exponential_(Tensor(a!) self, float lambd=1.0",
  "bernoulli_(Tensor(a!) self, float p=0.5",
  "random_(Tensor(a!) self, int? to=None",
  "random_.from(Tensor(a!) self, int from, int? to=None",
} do
  op(signature .. GENERATOR .. ") -> Tensor(a!)") {
    backward = { self = slopes.zero },
    jvp = "elementwise",
    expose = "method",
  }
end

---A bool tensor of this shape, true with the probabilities `p`, which broadcast to it.
local function flips(shape, p, generator)
  if not p:is_floating_point() then errors.raise("expected floating-point probabilities, got %s", p.dtype) end
  if not (p:ge(0) & p:le(1)):all():item() then errors.raise("expected probabilities from 0 to 1") end
  local dtype = p.dtype == dtypes.float64 and p.dtype or dtypes.float32
  return ops.rand(shape, { generator = generator, dtype = dtype, device = p.device }):lt(p:to(dtype):expand(shape))
end

op("bernoulli_.Tensor(Tensor(a!) self, Tensor p" .. GENERATOR .. ") -> Tensor(a!)") {
  forward = function(self, p, generator) return self:copy_(flips(self.shape, p, generator)) end,
  backward = { self = slopes.zero, p = slopes.zero },
  jvp = "elementwise",
  expose = "method",
}

op("bernoulli(Tensor self" .. GENERATOR .. ") -> Tensor") {
  forward = function(self, generator) return flips(self.shape, self, generator):to(self.dtype) end,
  backward = { self = slopes.zero },
  jvp = "elementwise",
}

op("bernoulli.p(Tensor self, float p" .. GENERATOR .. ") -> Tensor") {
  composite = function(self, p, generator) return ops.empty_like(self):bernoulli_(p, { generator = generator }) end,
}

local function normal(mean, std, generator)
  local valid = type(std) == "number" and std >= 0 or type(std) ~= "number" and std:ge(0):all():item()
  if not valid then errors.raise("argument 2 'std': expected values of at least 0") end
  return ops.randn_like(mean + std, { generator = generator }):mul_(std):add_(mean)
end

for _, form in ipairs {
  { "Tensor_Tensor(Tensor mean, Tensor std", { mean = slopes.zero, std = slopes.zero } },
  { "Tensor_float(Tensor mean, float std=1.0", { mean = slopes.zero } },
  { "float_Tensor(float mean, Tensor std", { std = slopes.zero } },
} do
  op("normal." .. form[1] .. GENERATOR .. ") -> Tensor") { forward = normal, backward = form[2], jvp = "elementwise" }
end

-- self * mask * scale in one pass. It keeps the mask, a byte an element, for the derivative.
op "_masked_scale(Tensor self, Tensor mask, float scale) -> Tensor" {
  backward = { self = function(grad, mask, scale) return ops._masked_scale(grad, mask, scale) end, mask = false },
  jvp = "elementwise",
  inplace = true,
}

---Declares a kind of dropout.
---@param name string
---@param empty_mask fun(self: any, options: table): any makes a tensor with one element for each decision
local function dropout(name, empty_mask)
  local as_bool = { dtype = dtypes.bool }
  op(name .. "(Tensor(a) self, float p=0.5, bool training=True, bool inplace=False) -> Tensor(a)") {
    composite = function(self, p, training, inplace)
      if p ~= p or p < 0 or p > 1 then errors.raise("argument 2 'p': expected a probability from 0 to 1, got %s", p) end
      if not training or p == 0 then return self end
      local mask = empty_mask(self, as_bool):bernoulli_(1 - p)
      return (inplace and ops._masked_scale_ or ops._masked_scale)(self, mask, p < 1 and 1 / (1 - p) or 0)
    end,
    expose = "functional",
  }
end

dropout("dropout", function(self, options) return self:new_empty(self.shape, options) end)

-- One decision for each channel of each sample.
dropout("dropout2d", function(self, options)
  if self.ndim < 2 then errors.raise("argument 1 'self': expected at least 2 dims, got %d", self.ndim) end
  local shape = {}
  for dim = 1, self.ndim do shape[dim] = dim <= 2 and self:size(dim) or 1 end
  return self:new_empty(shape, options)
end)

-- A softmax of logits plus Gumbel noise. With `hard` the values are one-hot, and the derivatives the softmax's.
op "gumbel_softmax(Tensor logits, float tau=1.0, bool hard=False, float eps=1e-10, Dim dim=-1) -> Tensor" {
  composite = function(logits, tau, hard, _, dim)
    if not logits:is_floating_point() then
      errors.raise("argument 1 'logits': expected a floating-point dtype, got %s", logits.dtype)
    end
    local dtype = logits.dtype == dtypes.float64 and logits.dtype or dtypes.float32
    local noise = ops.rand_like(logits, { dtype = dtype }):clamp(2 ^ -126):log():neg():log():neg()
    local soft = ((logits:to(dtype) + noise) / tau):softmax(dim):to(logits.dtype)
    if not hard or soft:numel() == 0 then return soft end
    return ops.zeros_like(soft):scatter(dim, soft:argmax(dim, true), 1) + (soft - soft:detach())
  end,
  expose = "functional",
}
