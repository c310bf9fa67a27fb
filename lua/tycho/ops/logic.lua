-- Comparisons, and operations on truth values and bits.
local builtin = require "tycho.ops.builtin"
local modes = require "tycho.modes"
local overloads = require "tycho.ops.overloads"
local op, ops = builtin.op, builtin.ops

local UNARY, BINARY = "(Tensor self) -> Tensor", "(Tensor self, Tensor other) -> Tensor"
local TOLERANCES = "float rtol=1e-05, float atol=1e-08, bool equal_nan=False"

for _, name in ipairs { "eq", "ne", "lt", "le", "gt", "ge" } do
  overloads.number_last(name .. BINARY, "Scalar") { backward = false, inplace = true }
end

for _, name in ipairs { "and", "or", "xor", "left_shift", "right_shift" } do
  overloads.either_side("bitwise_" .. name .. BINARY) { backward = false, inplace = true }
end

for _, name in ipairs { "and", "or", "xor" } do
  op("logical_" .. name .. BINARY) { backward = false, inplace = true }
end

for _, name in ipairs { "logical_not", "bitwise_not" } do op(name .. UNARY) { backward = false, inplace = true } end

op("isclose(Tensor self, Tensor other, " .. TOLERANCES .. ") -> Tensor") { backward = false }

op("allclose(Tensor self, Tensor other, " .. TOLERANCES .. ") -> bool") {
  composite = function(...) return modes.assume(ops.isclose(...):all()) end,
}

op "equal(Tensor self, Tensor other) -> bool" {
  composite = function(self, other) return self.shape == other.shape and modes.assume(self:eq(other):all()) end,
}
