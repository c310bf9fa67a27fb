-- Changes of layout, dtype and device, which copy only if they must.
local builtin = require "tycho.ops.builtin"
local modes = require "tycho.modes"
local op, ops = builtin.op, builtin.ops
local dtypes = require("tycho.core").dtypes

---Declares a method that returns `self` if it has nothing to change.
---@param signature string the schema up to its last parameter
---@param composite function
local function conversion(signature, composite)
  op(signature .. ") -> Tensor(a)") { composite = composite, expose = "method" }
end

conversion("contiguous(Tensor(a) self", function(self)
  return modes.view_or_copy(self, self:is_contiguous() and self or ops._row_major_copy(self))
end)

local function convert(self, device, dtype, copy)
  if not copy and (not dtype or dtype == self.dtype) and (not device or device == self.device) then return self end
  return ops._to_copy(self, { dtype = dtype, device = device })
end

local FLAGS = "bool non_blocking=False, bool copy=False"

conversion("to.dtype(Tensor(a) self, ScalarType dtype, " .. FLAGS, function(self, dtype, _, copy)
  return convert(self, nil, dtype, copy)
end)

conversion("to.device(Tensor(a) self, Device? device=None, ScalarType? dtype=None, " .. FLAGS,
  function(self, device, dtype, _, copy) return convert(self, device, dtype, copy) end)

conversion("to.other(Tensor(a) self, Tensor other, " .. FLAGS, function(self, other, _, copy)
  return convert(self, other.device, other.dtype, copy)
end)

conversion("type_as(Tensor(a) self, Tensor other", function(self, other)
  return convert(self, other.device, other.dtype)
end)

conversion("cpu(Tensor(a) self", function(self) return convert(self, "cpu") end)

for _, pair in ipairs {
  { "float", "float32" }, { "double", "float64" }, { "half", "float16" }, { "bfloat16", "bfloat16" },
  { "int", "int32" }, { "long", "int64" }, { "bool", "bool" },
} do
  local dtype = dtypes[pair[2]]
  conversion(pair[1] .. "(Tensor(a) self", function(self) return convert(self, nil, dtype) end)
end
