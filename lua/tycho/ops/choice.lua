-- Ops that take each element from one of their operands. Their derivatives select too, and never multiply by a mask,
-- so a NaN or an infinity on the side not taken goes nowhere.
local builtin = require "tycho.ops.builtin"
local overloads = require "tycho.ops.overloads"
local slopes = require "tycho.ops.slopes"
local op, ops = builtin.op, builtin.ops

local function if_true(grad, condition) return ops.where(condition, grad, 0) end
local function if_false(grad, condition) return ops.where(condition, 0, grad) end

for _, form in ipairs {
  { "where", "Tensor", "Tensor" },
  { "where.ScalarOther", "Tensor", "Scalar" },
  { "where.ScalarSelf", "Scalar", "Tensor" },
  { "where.Scalar", "Scalar", "Scalar" },
} do
  op(("%s(Tensor condition, %s self, %s other) -> Tensor"):format(table.unpack(form))) {
    backward = {
      condition = false,
      self = form[2] == "Tensor" and if_true or nil,
      other = form[3] == "Tensor" and if_false or nil,
    },
    jvp = "elementwise",
  }
end

op "where.positions(Tensor condition) -> Tensor[]" {
  composite = function(condition) return condition:nonzero { as_tuple = true } end,
}

-- As a method, `where` has its first two parameters the other way round.
overloads.number_last("_where_method(Tensor self, Tensor condition, Tensor other) -> Tensor", "Scalar") {
  composite = function(self, condition, other) return ops.where(condition, self, other) end,
  expose = "method",
  as = "where",
}

overloads.number_last("masked_fill(Tensor self, Tensor mask, Tensor value) -> Tensor", "Scalar") {
  backward = {
    self = function(grad, mask) return if_false(grad, mask) end,
    mask = false,
    value = function(grad, mask) return if_true(grad, mask) end,
  },
  jvp = "elementwise",
  inplace = true,
}

-- The gradient for `self` in the maximum of the two: all of it, half in a tie, or none.
op "_maximum_backward(Tensor grad_output, Tensor self, Tensor other) -> Tensor" {
  backward = {
    grad_output = function(grad, self, other) return ops._maximum_backward(grad, self, other) end,
    self = slopes.zero,
    other = slopes.zero,
  },
  jvp = "elementwise",
}

---The gradient for whichever of `high` and `low` wins when `high` is the greater. They are compared as the op did.
local function share(grad, high, low) return ops._maximum_backward(grad, high:to(grad.dtype), low:to(grad.dtype)) end

local function self_above(grad, self, other) return share(grad, self, other) end
local function other_above(grad, self, other) return share(grad, other, self) end

op "maximum(Tensor self, Tensor other) -> Tensor" {
  backward = { self = self_above, other = other_above },
  jvp = "elementwise",
}

op "minimum(Tensor self, Tensor other) -> Tensor" {
  backward = { self = other_above, other = self_above },
  jvp = "elementwise",
}

-- At a bound that is a number, the gradient is 0.
op "clamp(Tensor self, Number? min=None, Number? max=None) -> Tensor" {
  backward = {
    self = function(grad, self, min, max)
      return if_true(grad, min and max and self:gt(min) & self:lt(max) or min and self:gt(min) or self:lt(max))
    end,
  },
  jvp = "elementwise",
  inplace = true,
}

local function halved(grad, tie) return ops.where(tie, grad / 2, grad) end

-- A bound that is a tensor shares a tie, as in `maximum`. Where the bounds cross, the result is `max`.
op "clamp.Tensor(Tensor self, Tensor? min=None, Tensor? max=None) -> Tensor" {
  backward = {
    self = function(grad, self, min, max)
      if not (min and max) then return share(grad, max or self, min or self) end
      return if_false(halved(grad, self:eq(min) ~ self:eq(max)), self:lt(min) | self:gt(max))
    end,
    min = function(grad, self, min, max)
      if not max then return share(grad, min, self) end
      local tie = self:eq(min) & min:lt(max)
      return if_true(halved(grad, tie), tie | self:lt(min) & min:le(max))
    end,
    max = function(grad, self, min, max)
      if not min then return share(grad, self, max) end
      local tie = self:eq(max) & min:lt(max)
      return if_true(halved(grad, tie), tie | self:gt(max) | max:lt(min))
    end,
  },
  jvp = "elementwise",
  inplace = true,
}

local function clamp(self, min, max) return ops.clamp(self, min, max) end
local function clamp_max(self, max) return ops.clamp(self, nil, max) end

for _, form in ipairs { { "", "Number" }, { ".Tensor", "Tensor" } } do
  local overload, bound = table.unpack(form)
  op(("clip%s(Tensor self, %s? min=None, %s? max=None) -> Tensor"):format(overload, bound, bound)) {
    composite = clamp,
    inplace = true,
  }
  op(("clamp_min%s(Tensor self, %s min) -> Tensor"):format(overload, bound)) { composite = clamp, inplace = true }
  op(("clamp_max%s(Tensor self, %s max) -> Tensor"):format(overload, bound)) { composite = clamp_max, inplace = true }
end
