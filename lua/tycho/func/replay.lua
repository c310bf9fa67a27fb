-- What the source of a graph calls, besides ops.
local core = require "tycho.core"
local declare = require "tycho.library.declare"
local errors = require "tycho.errors"
local layout = require "tycho.func.layout"
local modes = require "tycho.modes"
local op = require "tycho.library.op"
local pure = require "tycho.func.pure"
local tree = require "tycho.func.tree"

local replay = {}

---What a graph takes for granted. Its sequence describes the arguments, one entry for each leaf.
---@class tycho.Assumptions
---@field shapes boolean? and dtypes and devices
---@field strides boolean?
---@field aliasing boolean? which inputs share memory
---@field tracked integer[]? the only inputs that may require grad
---@field [integer] string

---@param name string
---@return tycho.Op
function replay.op(name) return op.resolve("graph", name) end

---The pure form of the op of that name.
---@param name string
---@return tycho.Op
function replay.pure(name) return pure.form(replay.op(name)) end

---The strides that matter.
---@param lies tycho.Layout
---@return string
local function strides_text(lies)
  local parts = {}
  for dim, size in ipairs(lies.size) do
    parts[dim] = size > 1 and lies.first < lies.stop and lies.stride[dim] or "any"
  end
  return " with the strides {" .. table.concat(parts, ", ") .. "}"
end

---@param x tycho.Tensor
---@param assumed tycho.Assumptions
---@param earlier { path: string, layout: tycho.Layout }[] the inputs before it on its storage
---@param path string
---@return string
local function tensor_text(x, assumed, earlier, path)
  if not (assumed.shapes or assumed.strides or assumed.aliasing) then return "a tensor" end
  local lies = layout.of(x)
  local text = ("%s %s on %s%s"):format(x.dtype, x.shape, x.device, assumed.strides and strides_text(lies) or "")
  for _, other in ipairs(assumed.aliasing and earlier or {}) do
    if layout.meets(other.layout, lies.first, lies.stop) then
      local offset = lies.first - other.layout.first
      text = ("%s, in the memory of %s from %d%s"):format(text, other.path, offset, strides_text(lies))
    end
  end
  earlier[#earlier + 1] = { path = "argument " .. path, layout = lies }
  return text
end

---@param value any
---@return string
local function constant_text(value)
  local kind = core.type(value)
  if kind == "string" or kind == "boolean" or math.type(value) == "integer" then return ("%q"):format(value) end
  if kind == "number" and value ~= value then return "nan" end -- of either sign
  if kind == "number" then return (("%.17g"):format(value):gsub("^%-?%d+$", "%0.0")) end
  if kind == "dtype" or debug.getmetatable(value) == core.shape_metatable then return tostring(value) end
  return ("the %s at %p"):format(kind, value)
end

---One text for each leaf of the arguments.
---@param assumed tycho.Assumptions
---@param args table
---@return string[]
function replay.describe(assumed, args)
  local texts, by_storage = {}, {}
  local function visit(value, path)
    if tree.is_branch(value) then
      for _, key in ipairs(tree.keys(value)) do
        visit(value[key], path and ("%s[%s]"):format(path, constant_text(key)) or key)
      end
      return
    end
    local storage = core.is_tensor(value) and select(2, core.identify(value))
    if storage then by_storage[storage] = by_storage[storage] or {} end
    local text = storage and tensor_text(value, assumed, by_storage[storage], path) or constant_text(value)
    texts[#texts + 1] = ("argument %s = %s"):format(path, text)
  end
  visit(args, nil)
  return texts
end

---The tensors among the arguments, once those are what the graph was traced for.
---@param assumed tycho.Assumptions
---@param ... any
---@return tycho.Tensor[]
function replay.inputs(assumed, ...)
  local inputs, given = tree.flatten { ... }, replay.describe(assumed, { ... })
  for i = 1, math.max(#assumed, #given) do
    if assumed[i] ~= given[i] then
      errors.raise("graph: it was traced with %s, but got %s: trace the function again for these arguments",
        assumed[i] or "no further argument", given[i] or "no such argument")
    end
  end
  for _, tracer in ipairs(assumed.strides and modes.tracers or {}) do tracer.assumes_strides = true end
  if not assumed.tracked or not modes.is_grad_enabled() then return inputs end
  local tracked = {}
  for _, position in ipairs(assumed.tracked) do tracked[position] = true end
  for position, x in ipairs(inputs) do
    if x.requires_grad and not tracked[position] then
      errors.raise("graph: input %d requires grad, but did not when the graph was traced, and parts of that run "
        .. "recorded no derivatives: trace the function again, or run the graph under no_grad", position)
    end
  end
  return inputs
end

---The call that stands in a graph where a tensor was read as a number: the later calls hold only for that value.
replay.assume = declare.op("graph::_assume(Tensor self, Scalar value) -> ()", {
  forward = function(self, value)
    local got = self:numel() == 1 and constant_text(self:item()) or ("the shape %s"):format(self.shape)
    if got == constant_text(value) then return end
    errors.raise("a tensor that served as a number or a condition held %s when the graph was traced, but now has %s: "
      .. "trace the function again, or use ops that take the tensor itself", constant_text(value), got)
  end,
}, "trace", {})

core.register(replay.assume, "Autograd", function(self, value)
  if core.has_derivatives(self) then errors.raise "a tensor that serves as a number cannot be differentiated" end
  core.sealed(core.BELOW_AUTOGRAD, core.BELOW_AUTOGRAD, replay.assume, self, value)
end, "trace")

---The same for a shape that depends on values, if the function went on to look at it.
replay.assume_shape = declare.op("graph::_assume_shape(Tensor self, int[] size) -> ()", {
  forward = function(self, size)
    if self.shape == size then return end
    errors.raise("a result whose size depends on the values had the shape {%s} when the graph was traced, and that was "
      .. "used, but it now has %s: trace the function again", table.concat(size, ", "), self.shape)
  end,
  backward = false,
}, "trace", {})

---The same for the count of dims that `squeeze` has left of such a shape.
replay.assume_ndim = declare.op("graph::_assume_ndim(Tensor self, int ndim) -> ()", {
  forward = function(self, ndim)
    if self.ndim == ndim then return end
    errors.raise("squeeze left %d dims of a result whose size depends on the values when the graph was traced, but now "
      .. "leaves %d: trace the function again", ndim, self.ndim)
  end,
  backward = false,
}, "trace", {})

local NO_BACKWARD = "graph: it holds the forward of a Function but not its backward, so it cannot be differentiated: %s"

---Refuses to let a gradient reach `tensors`.
---@param tensors tycho.Tensor[]
function replay.refuse_gradients(tensors)
  for _, x in ipairs(modes.is_grad_enabled() and tensors or {}) do
    if x.requires_grad then errors.raise(NO_BACKWARD, "run it under no_grad, or declare the Function as an op") end
  end
end

---Makes a call of a Function's forward, whose ops do not have the Function's derivatives.
---@param constant boolean whether the Function was applied under no_grad, which leaves only tangents to refuse
---@param callee tycho.Op
---@param ... any
---@return any ...
function replay.in_function(constant, callee, ...)
  local tensors = tree.flatten { ... }
  if not constant then replay.refuse_gradients(tensors) end
  for _, x in ipairs(tensors) do
    if core.has_tangent(x) then errors.raise(NO_BACKWARD, "declare the Function as an op") end
  end
  return modes.no_grad(callee, ...)
end

return replay
