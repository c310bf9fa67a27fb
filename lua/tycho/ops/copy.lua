-- Copies and fills.
local builtin = require "tycho.ops.builtin"
local overloads = require "tycho.ops.overloads"
local slopes = require "tycho.ops.slopes"
local op = builtin.op

op "copy_(Tensor(a!) self, Tensor src, bool non_blocking=False) -> Tensor(a!)" {
  backward = { self = slopes.zero, src = slopes.one },
  jvp = "elementwise",
  node_name = "CopyBackwards",
  expose = "method",
}

op "zero_(Tensor(a!) self) -> Tensor(a!)" { backward = { self = slopes.zero }, jvp = "elementwise" }

overloads.number_last("fill(Tensor self, Tensor value) -> Tensor", "Scalar") {
  backward = { self = slopes.zero, value = slopes.one },
  jvp = "elementwise",
  inplace = true,
  expose = "function",
}

for _, schema in ipairs {
  "clone(Tensor self) -> Tensor",
  "_row_major_copy(Tensor self) -> Tensor",
  "_to_copy(Tensor self, *, ScalarType? dtype=None, Device? device=None) -> Tensor",
} do
  op(schema) { backward = { self = slopes.one }, jvp = "linear" }
end
