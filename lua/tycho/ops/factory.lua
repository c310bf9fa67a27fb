-- Ops that make a tensor from no other's values. Their results have no history.
local builtin = require "tycho.ops.builtin"
local core = require "tycho.core"
local op, ops = builtin.op, builtin.ops

---@param signature string the schema up to its last positional parameter
---@param expose string
local function factory(signature, expose)
  op(signature .. ", *, ScalarType? dtype=None, Device? device=None) -> Tensor") { backward = false, expose = expose }
end

for _, name in ipairs { "empty", "zeros", "ones", "full" } do
  local value = name == "full" and ", Scalar fill_value" or ""
  factory(name .. "(int[] size" .. value, "function")
  factory(name .. "_like(Tensor self" .. value, "function")
  factory("new_" .. name .. "(Tensor self, int[] size" .. value, "method")
end

factory("_empty_strided(int[] size, int[] stride", "")
factory("eye(int n, int? m=None", "function")
factory("arange(Number end", "function")
factory("arange.start(Number start, Number end, Number step=1", "function")
factory("linspace(Number start, Number end, int steps", "function")

op("logspace(Number start, Number end, int steps, float base=10.0, *, ScalarType? dtype=None, Device? device=None)"
  .. " -> Tensor") {
  forward = function(start, stop, steps, base, dtype, device)
    local exponents = ops.linspace(start, stop, steps, { dtype = core.dtypes.float64, device = device })
    return (base ^ exponents):to(dtype or core.default_dtype())
  end,
  backward = false,
}
