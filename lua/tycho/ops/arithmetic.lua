-- Sums, products, quotients, powers and rounding.
local builtin = require "tycho.ops.builtin"
local overloads = require "tycho.ops.overloads"
local slopes = require "tycho.ops.slopes"
local op, ops = builtin.op, builtin.ops
local dtypes = require("tycho.core").dtypes
local either_side, widened = overloads.either_side, require("tycho.ops.reduced").widened

local TRUNCATING = { rounding_mode = "trunc" }

---The definition of an elementwise op that has a `name_` form.
---@param backward table
---@return table
local function derivatives(backward) return { backward = backward, jvp = "elementwise", inplace = true } end

---`grad` times a number, which is nearly always 1.
local function scaled(grad, factor) return factor == 1 and grad or grad * factor end

---`grad` for a product or a quotient that `factor` will scale, and so may bring back into the range of float16.
local function before_scaling(grad, factor) return factor == 1 and grad or widened(grad) end

---A tensor or a number, as a tensor in the dtype of the op's arithmetic. In 16 bits, a base of 0.999 would be 1.
local function as_tensor(value, grad)
  local dtype = grad.dtype == dtypes.float64 and dtypes.float64 or dtypes.float32
  return type(value) == "number" and grad:new_full({}, value, { dtype = dtype }) or value:to(dtype)
end

---An operand that may be a number. In float16, a quotient or a power can be out of range where the gradient is not.
local function wide(value) return type(value) == "number" and value or widened(value) end

either_side "add(Tensor self, Tensor other, *, Number alpha=1) -> Tensor" (derivatives {
  self = slopes.one,
  other = function(grad, alpha) return scaled(grad, alpha) end,
})

either_side "sub(Tensor self, Tensor other, *, Number alpha=1) -> Tensor" (derivatives {
  self = slopes.one,
  other = function(grad, alpha) return grad * -alpha end,
})

either_side "mul(Tensor self, Tensor other) -> Tensor" (derivatives {
  self = function(grad, other) return grad * other end,
  other = function(grad, self) return grad * self end,
})

---`x` over the square of the tensor `y`.
local function over_square(x, y)
  y = widened(y)
  return wide(x) / y / y
end

either_side "div(Tensor self, Tensor other, *, str? rounding_mode=None) -> Tensor" (derivatives {
  self = function(grad, other, rounding_mode) return rounding_mode and slopes.zero(grad) or grad / other end,
  other = function(grad, self, other, rounding_mode)
    return rounding_mode and slopes.zero(grad) or -grad * over_square(self, other)
  end,
})

either_side "floor_divide(Tensor self, Tensor other) -> Tensor" (derivatives {
  self = slopes.zero,
  other = slopes.zero,
})

either_side "remainder(Tensor self, Tensor other) -> Tensor" (derivatives {
  self = slopes.one,
  other = function(grad, self, other) return -grad * (wide(self) // widened(other)) end,
})

overloads.number_last("fmod(Tensor self, Tensor other) -> Tensor", "Number")(derivatives {
  self = slopes.one,
  other = function(grad, self, other) return -grad * ops.div(widened(self), widened(other), TRUNCATING) end,
})

-- x^0 is constant in x, and 0^y in y >= 0, although the general formulas can give NaN there. Only those places are
-- masked: elsewhere the slope of x^0 is 0, but still changes with the exponent.
either_side "pow(Tensor self, Tensor exponent) -> Tensor" (derivatives {
  self = function(grad, self, exponent)
    if exponent == 0 then return slopes.zero(grad) end
    if exponent == 2 then return grad * self * 2 end
    self = widened(self)
    if type(exponent) == "number" then return grad * (self ^ (exponent - 1) * exponent) end
    exponent = as_tensor(exponent, grad)
    local flat = exponent:eq(0) & ~self:reciprocal():isfinite()
    return ops.where(flat, 0, grad * (ops.where(flat, 1, self) ^ (exponent - 1) * exponent))
  end,
  exponent = function(grad, self, exponent, result)
    local base = as_tensor(self, grad)
    result = widened(result)
    return grad * ops.where(base:eq(0) & exponent:ge(0), 0, result * base:log())
  end,
})

either_side "xlogy(Tensor self, Tensor other) -> Tensor" (derivatives {
  self = function(grad, self, other)
    other = as_tensor(other, grad)
    return ops.where(self:eq(0) & other:le(0), 0, ops.xlogy(grad, other))
  end,
  other = function(grad, self, other) return widened(grad) * self / other end,
})

op "square(Tensor self) -> Tensor" { composite = function(self) return self ^ 2 end, inplace = true }

op "neg(Tensor self) -> Tensor" (derivatives { self = function(grad) return -grad end })

op "abs(Tensor self) -> Tensor" (derivatives { self = function(grad, self) return grad * self:sign() end })

op "addcmul(Tensor self, Tensor tensor1, Tensor tensor2, *, Number value=1) -> Tensor" (derivatives {
  self = slopes.one,
  tensor1 = function(grad, tensor2, value) return scaled(before_scaling(grad, value) * tensor2, value) end,
  tensor2 = function(grad, tensor1, value) return scaled(before_scaling(grad, value) * tensor1, value) end,
})

op "addcdiv(Tensor self, Tensor tensor1, Tensor tensor2, *, Number value=1) -> Tensor" (derivatives {
  self = slopes.one,
  tensor1 = function(grad, tensor2, value) return scaled(before_scaling(grad, value) / tensor2, value) end,
  tensor2 = function(grad, tensor1, tensor2, value) return grad * over_square(tensor1, tensor2) * -value end,
})

overloads.number_last("lerp(Tensor self, Tensor end, Tensor weight) -> Tensor", "Number")(derivatives {
  self = function(grad, weight) return grad * (1 - weight) end,
  ["end"] = function(grad, weight) return grad * weight end,
  weight = { "grad", "self", "end", function(grad, self, stop) return grad * (widened(stop) - widened(self)) end },
})

for _, name in ipairs { "sign", "floor", "ceil", "trunc" } do
  op(name .. "(Tensor self) -> Tensor")(derivatives { self = slopes.zero })
end

op "round(Tensor self, *, int decimals=0) -> Tensor" (derivatives { self = slopes.zero })

op "frac(Tensor self) -> Tensor" (derivatives { self = slopes.one })

for _, name in ipairs { "isnan", "isinf", "isfinite" } do op(name .. "(Tensor self) -> Tensor") { backward = false } end

op "nan_to_num(Tensor self, float? nan=None, float? posinf=None, float? neginf=None) -> Tensor" (derivatives {
  self = function(grad, self) return ops.where(self:isfinite(), grad, 0) end,
})
