-- Ops that make a tensor from no other's values. Their results have no history.
local op = require("tycho.ops.builtin").op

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
