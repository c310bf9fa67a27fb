-- Backward passes, hooks and the nodes of the graph.
local core = require "tycho.core"
local errors = require "tycho.errors"
local signature = require "tycho.signature"

local passes = {}

---@class tycho.Node
---@field name fun(self: tycho.Node): string
local Node = core.node_metatable
Node.__name = "tycho.Node"
Node.__metatable = "tycho.Node"
Node.__index = { name = core.node_name }
Node.__tostring = core.node_name

local depth, started = 0, 0
---@type function[]?
local waiting
---@type (tycho.Tensor|tycho.Tensor[])?
local roots

local Running = setmetatable({}, {
  __close = function()
    depth = depth - 1
    if depth == 0 then roots = nil end
  end,
})

---Runs a pass that adds into `grad`. Nothing in one can yield, so passes only nest.
---@param ... any as for core.backward
local function run(...)
  if coroutine.isyieldable() then return core.sealed(0, 0, run, ...) end -- or an error would leave the pass running
  if depth == 0 then started, waiting, roots = started + 1, nil, ... end
  do
    depth = depth + 1
    local _ <close> = Running
    core.backward(...)
  end
  if depth > 0 or not waiting then return end
  for _, callback in ipairs(waiting) do callback() end
end

---A number for the outermost such pass that is running, if one is.
---@return integer?
function passes.running() return depth > 0 and started or nil end

---Whether the graph of that pass has a step that was recorded in one of the spans of serials, which are in order.
---@param spans { first: integer, last: integer }[]
---@return boolean
function passes.crosses(spans)
  local open, seen = {}, {}
  local function add(node)
    if node and not seen[node] then seen[node], open[#open + 1] = true, node end
  end
  for _, root in ipairs(core.is_tensor(roots) and { roots } or roots --[[@as table]]) do add(core.edge_of(root)) end
  for _, node in ipairs(open) do
    local serial, position = core.node_serial(node), 1
    while serial > spans[1].first and select("#", core.node_edge(node, position)) > 0 do
      add(core.node_edge(node, position))
      position = position + 1
    end
    for _, span in ipairs(position > 1 and spans or {}) do -- the node of a leaf is no step
      if span.first < serial and serial <= span.last then return true end
    end
  end
  return false
end

---Calls `callback` when the outermost pass has ended without an error.
---@param callback function
function passes.afterwards(callback)
  waiting = waiting or {}
  table.insert(waiting, callback)
end

local FLAGS = "retain_graph?: boolean, create_graph?: boolean"
local read_method = signature("backward", "self: Tensor, gradient?: Tensor, " .. FLAGS .. ", inputs?: Tensor|table")

---`x:backward([gradient], { retain_graph, create_graph, inputs })` adds the gradient of `x` into the `grad` of the
---leaves that it depends on.
---@param x tycho.Tensor
---@param ... any
function passes.backward_method(x, ...)
  if select("#", ...) == 0 and core.is_tensor(x) then return run(x) end
  local _, gradient, retain_graph, create_graph, inputs = read_method(x, ...)
  run(x, gradient, inputs, retain_graph, create_graph)
end

local read_backward = signature("backward",
  "tensors: Tensor|list, grad_tensors?: Tensor|table, " .. FLAGS .. ", *, inputs?: Tensor|table")

---As `x:backward`, for a tensor or a sequence of them.
---@param ... any tensors, grad_tensors, retain_graph, create_graph, and the keyword inputs
function passes.backward(...)
  local tensors, seeds, retain_graph, create_graph, inputs = read_backward(...)
  run(tensors, seeds, inputs, retain_graph, create_graph)
end

local read_grad = signature("grad", "outputs: Tensor|list, inputs: Tensor|list, grad_outputs?: Tensor|table, "
  .. FLAGS .. ", *, allow_unused?: boolean, materialize_grads?: boolean, only_inputs?: boolean")

function core.helpers.read_grad(...)
  local outputs, inputs, seeds, retain_graph, create_graph, allow_unused, materialize = read_grad(...)
  return outputs, seeds, inputs, retain_graph, create_graph, allow_unused, materialize
end

---`grad(outputs, inputs, { grad_outputs, retain_graph, create_graph, allow_unused, materialize_grads })` gives the
---gradients of `outputs` by `inputs`, each a tensor or a sequence, and changes no `grad`. There is one for each input:
---false for an unused one under `allow_unused`.
---@type fun(...: any): (tycho.Tensor|false)[]
passes.grad = core.public_grad

local HOOK = "self: Tensor, hook: function"
local read_hook = signature("register_hook", HOOK)
local read_late_hook = signature("register_post_accumulate_grad_hook", HOOK)

---@param late boolean
---@param x tycho.Tensor
---@param hook function
---@return tycho.Handle
local function add_hook(late, x, hook)
  if late and not (x.is_leaf and x.requires_grad) then
    errors.raise "register_post_accumulate_grad_hook: expected a leaf that requires grad"
  end
  local node, output, id = core.add_hook(x, hook, late)
  return require "tycho.handle"(function()
    if node then core.remove_hook(node, output, id) end
    node = nil
  end)
end

---Calls `hook` with each gradient of `x`. If it returns a tensor, that takes the gradient's place.
---@param x tycho.Tensor
---@param hook fun(grad: tycho.Tensor): tycho.Tensor?
---@return tycho.Handle
function passes.register_hook(x, hook) return (add_hook(false, read_hook(x, hook))) end

---Calls `hook` with the leaf `x` each time that a gradient has been added to its `grad`.
---@param x tycho.Tensor
---@param hook fun(x: tycho.Tensor)
---@return tycho.Handle
function passes.register_post_accumulate_grad_hook(x, hook) return (add_hook(true, read_late_hook(x, hook))) end

return passes
