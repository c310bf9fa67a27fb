-- The tangents of a call's outputs, by the op's `jvp` or else from its backward. The engine calls this once for each
-- level at which an input has a tangent.
local core = require "tycho.core"
local errors = require "tycho.errors"
local modes = require "tycho.modes"
local ops = require("tycho.ops.builtin").ops

local is_tensor = core.is_tensor

---@class tycho.Push
---@field name string
---@field op tycho.Op? nil for a Function
---@field builtin boolean
---@field args table as they were before the call, with `n`: tensors, sequences of them, and an op's other values
---@field outputs table likewise
---@field tangents tycho.Row one for each tensor among the arguments
---@field differentiable integer bit n - 1 for argument n
---@field recorded boolean whether the outputs have a history
---@field node tycho.Node
---@field ctx tycho.Context?
---@field materializes boolean whether a `jvp` gets zeros, or nil, for an input without a tangent
---@field once boolean? whether its backward may not be differentiated

---One entry for each tensor, with false for zero.
---@alias tycho.Row (tycho.Tensor|false)[]
---@alias tycho.TangentRule fun(push: tycho.Push): tycho.Row

local tangents = {}

---The tensors of one argument or output, with false for an absent entry; nil if it is of another type.
---@param value any
---@return tycho.Row?
local function entries_of(value)
  if is_tensor(value) then return { value } end
  if type(value) ~= "table" then return nil end
  for _, entry in ipairs(value) do
    if entry and not is_tensor(entry) then return nil end
  end
  return value
end

---The tensors of all the values in a row.
---@param values table
---@return tycho.Row
local function flattened(values)
  local all = {}
  for i = 1, values.n do
    local entries = entries_of(values[i]) or {}
    table.move(entries, 1, #entries, #all + 1, all)
  end
  return all
end

---The tangents, shaped like the arguments, with `n`; nil for an argument that can have none.
---@param push tycho.Push
---@param materialize boolean zeros for a floating-point tensor that has no tangent
---@return table
local function by_argument(push, materialize)
  local shaped, used = { n = push.args.n }, 0
  local parameters = push.op and core.signature(push.op.schema)
  for i = 1, push.args.n do
    local entries = (not parameters or parameters[i].tensor) and entries_of(push.args[i])
    local own = {}
    for j, input in ipairs(entries or {}) do
      own[j] = push.tangents[used + j] or materialize and input and input:is_floating_point() and ops.zeros_like(input)
    end
    used = used + #own
    if entries and (i > 32 or push.differentiable >> i - 1 & 1 == 1) then
      shaped[i] = is_tensor(push.args[i]) and (own[1] or nil) or not is_tensor(push.args[i]) and own or nil
    end
  end
  return shaped
end

---Checks what a `jvp` returned against the outputs, and lays it out in a row.
---@param push tycho.Push
---@param ... any
---@return tycho.Row
local function by_output(push, ...)
  local results, row = table.pack(...), {}
  for i = 1, math.max(push.outputs.n, results.n) do
    local output, result = push.outputs[i], results[i]
    local wanted, given = entries_of(output) or {}, result and entries_of(result) or {}
    local forgotten = i > results.n and #wanted > 0 and wanted[1] and wanted[1]:is_floating_point()
    if forgotten or result and (is_tensor(result) ~= is_tensor(output) or #given ~= #wanted or #wanted == 0) then
      errors.raise("%s: jvp must return a tangent for each result, shaped like it: for result %d, a %s, it gave %s",
        push.name, i, core.type(output), forgotten and "nothing" or core.type(result))
    end
    for j = 1, #wanted do row[#row + 1] = given[j] or false end
  end
  return row
end

---The op is linear in its differentiable inputs together, so it maps their tangents.
---@param push tycho.Push
---@return tycho.Row
local function linear(push)
  local args, mutated = by_argument(push, true), {}
  local parameters, results = core.signature(push.op.schema)
  for i, parameter in ipairs(parameters) do
    if args[i] == nil then args[i] = push.args[i] end
    if parameter.mutated then mutated[#mutated + 1] = args[i] end
  end
  local returned = table.pack(core.redispatch(push.op, nil, table.unpack(args, 1, args.n)))
  return by_output(push, table.unpack(#results > 0 and returned or mutated, 1, push.outputs.n))
end

---The Jacobian is diagonal, so each formula maps a tangent as it maps a gradient.
---@param push tycho.Push
---@return tycho.Row
local function elementwise(push)
  local output, total = push.outputs[1], nil
  if push.outputs.n ~= 1 or not is_tensor(output) then
    errors.raise("%s: jvp = \"elementwise\" needs an op with one tensor as its result", push.name)
  end
  for i, tangent in ipairs(push.tangents) do
    if tangent then
      local needed = {}
      for j = 1, #push.tangents do needed[j] = j == i end
      if tangent.dtype ~= output.dtype then tangent = tangent:to(output.dtype) end
      if tangent.shape ~= output.shape then tangent = tangent:expand(output.shape) end
      local part = core.apply_node(push.node, { tangent }, needed)[i]
      total = total and part and total + part or total or part
    end
  end
  return { total or ops.zeros_like(output) }
end

local TOLERANCES = { [core.dtypes.float64] = 1e-7, [core.dtypes.float32] = 1e-3 }

local UNDERIVED = "%%s: forward mode cannot derive a tangent from its backward, which is %s: give it a 'jvp'"
local UNSEEN = UNDERIVED:format "not made of differentiable ops that are linear in the gradient"
local ONCE = UNDERIVED:format "declared once_differentiable"

---A backward that leaves autograd's sight, wholly or in part, would give too small a tangent. With g = Jᵀu, it shows in
---that <g, g> and <u, Jg> differ.
---@param name string
---@param probes tycho.Tensor[] u
---@param gradients tycho.Row g
local function check_adjoint(name, probes, gradients)
  local roots, seeds, squares, tolerance, pushed = {}, {}, 0, 0, 0
  for _, gradient in ipairs(gradients) do
    if gradient then
      local finite = ops.nan_to_num(gradient:detach(), 0, 0, 0)
      if gradient.requires_grad then
        roots[#roots + 1], seeds[#roots + 1] = gradient, finite
      elseif core.all_examples(finite):any():item() then
        errors.raise(UNSEEN, name)
      end
      squares = squares + finite:double():square():sum()
      tolerance = math.max(tolerance, TOLERANCES[gradient.dtype] or 5e-2)
    end
  end
  for i, tangent in ipairs(core.grad(roots, seeds, probes, true, false, true, true)) do
    pushed = pushed + ops.sum(tangent:detach():double() * probes[i]:detach())
    tolerance = math.max(tolerance, TOLERANCES[tangent.dtype] or 5e-2)
  end
  local differs = ops.abs(pushed - squares):gt(squares * tolerance)
  if core.all_examples(differs):any():item() then errors.raise(UNSEEN, name) end
end

---A gradient for `output` that requires grad. For the check, its elements differ, and use up no random numbers.
---@param output tycho.Tensor
---@param varied boolean
---@return tycho.Tensor
local function probe_for(output, varied)
  local probe = ops.ones(output.shape, { dtype = output.dtype, device = output.device })
  if varied then probe = probe + ops.arange(output:numel()):sin():view(output.shape):to(probe) / 2 end
  return probe:requires_grad_()
end

---The backward maps u to Jᵀu, which is linear in u. So its own backward maps a tangent t to Jt.
---@param push tycho.Push
---@param records boolean whether the tangents are to have a history
---@return tycho.Row
local function transpose_backward(push, records)
  local given, probes, needed, roots, seeds = {}, {}, {}, {}, {}
  for i, output in ipairs(flattened(push.outputs)) do
    local probe = output and output:is_floating_point() and probe_for(output, not push.builtin)
    probes[#probes + 1], given[i] = probe or nil, probe and (push.builtin and probe or probe:clone())
  end
  for i, tangent in ipairs(push.tangents) do needed[i] = tangent and true end
  local gradients = core.apply_node(push.node, given, needed)
  if #probes == 0 then return given end
  for _, gradient in ipairs(push.once and gradients or {}) do
    if gradient then errors.raise(ONCE, push.name) end
  end
  if not push.builtin then check_adjoint(push.name, probes, gradients) end
  for i, tangent in ipairs(push.tangents) do
    local gradient = tangent and gradients[i]
    if tangent and gradient and gradient.requires_grad then
      roots[#roots + 1], seeds[#roots + 1] = gradient, tangent:expand(gradient.shape)
    end
  end
  local found = core.grad(roots, seeds, probes, true, records, true, true)
  for i, probe in ipairs(given) do given[i] = probe and table.remove(found, 1) end
  return given
end

---@param push tycho.Push
---@return tycho.Row
local function derived(push)
  local records = push.recorded
  for _, tangent in ipairs(push.tangents) do
    if tangent and tangent.requires_grad and modes.is_grad_enabled() then records = true end
  end
  return modes.enable_grad(transpose_backward, push, records)
end

---The rule for what is `once_differentiable` and has no `jvp`.
---@type tycho.TangentRule
function tangents.once_rule(push)
  push.once = true
  return derived(push)
end

---The rule for `jvp = function(ctx, tangent...)`.
---@param jvp function
---@param positional integer? how many of an op's parameters it gets a tangent for
---@return tycho.TangentRule
function tangents.context_rule(jvp, positional)
  return function(push)
    local given = by_argument(push, push.materializes)
    local suspect = core.holds_intermediate(push.node, { push.ctx, assert(push.ctx).saved_tensors })
    local results = by_output(push, jvp(push.ctx, table.unpack(given, 1, positional or given.n)))
    for i, result in ipairs(results) do
      if result and suspect then results[i] = core.guard_intermediate(result, push.node) end
    end
    return results
  end
end

---The rule for a `jvp` whose parameter names say what it reads.
---@param name string the op
---@param reads any[] the names, and then the function
---@param parameters tycho.Parameter[]
---@param results tycho.Parameter[]
---@return tycho.TangentRule
function tangents.named_rule(name, reads, parameters, results)
  local sources = {}
  for i, result in ipairs(results) do sources[result.name] = function(push) return push.outputs[i] end end
  if #results <= 1 then sources.result = function(push) return push.outputs[1] end end
  for i, parameter in ipairs(parameters) do
    sources[parameter.name == "end" and "stop" or parameter.name] = function(push) return push.args[i] end
    if parameter.tensor then
      sources[parameter.name .. "_tangent"] = function(_, given) return given[i] end
      sources[parameter.name .. "_shape"] = function(push)
        local shapes = {}
        for j, tensor in ipairs(entries_of(push.args[i]) or {}) do shapes[j] = tensor and tensor.shape end
        return parameter.list and shapes or shapes[1]
      end
    end
  end
  local jvp = table.remove(reads)
  for _, read in ipairs(reads) do
    if not sources[read] then
      errors.raise("%s: 'jvp' has the parameter '%s': expected an input, NAME_tangent, NAME_shape or a result%s", name,
        read, errors.suggest(read, sources))
    end
  end
  return function(push)
    local given, values = by_argument(push, true), {}
    for i, read in ipairs(reads) do values[i] = sources[read](push, given) end
    return by_output(push, jvp(table.unpack(values, 1, #reads)))
  end
end

local RULES = { linear = linear, elementwise = elementwise }

---@param push tycho.Push
---@param rule (tycho.TangentRule|"linear"|"elementwise")?
---@return tycho.Row
function tangents.push_forward(push, rule) return (RULES[rule] or rule or derived)(push) end

return tangents
