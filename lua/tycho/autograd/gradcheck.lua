-- Checks derivatives against finite differences.
local core = require "tycho.core"
local dual = require "tycho.autograd.dual"
local errors = require "tycho.errors"
local modes = require "tycho.modes"
local ops = require("tycho.ops.builtin").ops
local signature = require "tycho.signature"

local is_tensor, float64 = core.is_tensor, core.dtypes.float64

---@class tycho.Tolerances
---@field eps number the step
---@field atol number
---@field rtol number

---A function of only the tensors that are differentiated, which gives only its floating-point tensors.
---@alias tycho.FlatFunction fun(inputs: tycho.Tensor[]): tycho.Tensor[]

local gradcheck = {
  ---@type tycho.Tolerances
  DEFAULTS = { eps = 1e-6, atol = 1e-5, rtol = 1e-3 },
}

---A copy of a list of values (with `n`), in which `fn` has replaced each tensor, those in sequences too.
---@param values table
---@param fn fun(tensor: tycho.Tensor): tycho.Tensor
---@param depth integer?
---@return table
function gradcheck.map(values, fn, depth)
  local mapped = { n = values.n }
  for i = 1, values.n or #values do
    local value = values[i]
    if is_tensor(value) then
      value = fn(value)
    elseif type(value) == "table" and getmetatable(value) == nil and (is_tensor(value[1]) or value[1] == false) then
      value = gradcheck.map(value, fn, errors.deeper("gradcheck", depth))
    end
    mapped[i] = value
  end
  return mapped
end

---@param fn function
---@param args table with `n`
---@return tycho.FlatFunction
---@return tycho.Tensor[] inputs the tensors among the arguments that require grad
function gradcheck.flatten(fn, args)
  local inputs, positions = {}, {}
  gradcheck.map(args, function(tensor)
    if tensor.requires_grad and not positions[tensor] then
      inputs[#inputs + 1] = tensor
      positions[tensor] = #inputs
    end
    return tensor
  end)
  return function(values)
    local given = gradcheck.map(args, function(tensor) return values[positions[tensor]] or tensor end)
    local outputs = {}
    gradcheck.map(table.pack(fn(table.unpack(given, 1, given.n))), function(tensor)
      if tensor:is_floating_point() then outputs[#outputs + 1] = tensor end
      return tensor
    end)
    return outputs
  end, inputs
end

---@param x tycho.Tensor
---@return number[]
local function elements(x) return x:detach():reshape(-1):tolist() end

---Zeros like `x`, with a 1 as its element number `at`.
local function unit(x, at)
  local flat = x:new_zeros { x:numel() }
  flat[at] = 1
  return flat:view(x.shape)
end

---The Jacobians of all outputs by all inputs: [output][input][input's element][output's element].
---@alias tycho.Jacobians number[][][][]

---Fills in the Jacobians column by column.
---@param inputs tycho.Tensor[]
---@param column fun(input: integer, at: integer): number[][] for each output
---@return tycho.Jacobians
local function by_columns(inputs, column)
  local jacobians = {}
  for i, input in ipairs(inputs) do
    for at = 1, input:numel() do
      for o, values in ipairs(core.sealed(0, 0, column, i, at)) do
        jacobians[o] = jacobians[o] or {}
        jacobians[o][i] = jacobians[o][i] or {}
        jacobians[o][i][at] = values
      end
    end
  end
  return jacobians
end

---The input itself is moved, and through `.data`, so that a function may also reach it as an upvalue.
---@param f tycho.FlatFunction
---@param inputs tycho.Tensor[]
---@param eps number
---@return tycho.Jacobians
local function numerical(f, inputs, eps)
  local function moved(input, at, step)
    local data = input.data
    local saved = data:clone()
    local _ <close> = setmetatable({}, { __close = function() data:copy_(saved) end })
    data:add_(unit(data, at), { alpha = step })
    local outputs = f(inputs)
    for o, output in ipairs(outputs) do outputs[o] = output:detach():to(float64, { copy = true }) end
    return outputs
  end
  return by_columns(inputs, function(i, at)
    local above, below, column = moved(inputs[i], at, eps), moved(inputs[i], at, -eps), {}
    for o, high in ipairs(above) do
      local low = below[o] and below[o].shape == high.shape and below[o] or 0 / 0 -- a jump has no derivative
      column[o] = elements((high - low) / (2 * eps))
    end
    return column
  end)
end

---@param f tycho.FlatFunction
---@param inputs tycho.Tensor[]
---@return tycho.Jacobians
local function forward(f, inputs)
  return by_columns(inputs, function(i, at)
    local level <close> = dual.open()
    local duals, column = table.move(inputs, 1, #inputs, 1, {}), {}
    duals[i] = dual.make("gradcheck", inputs[i], unit(inputs[i], at), level.number)
    for o, output in ipairs(f(duals)) do
      column[o] = elements(core.tangent_of(output, level.number) or ops.zeros_like(output))
    end
    return column
  end)
end

---@param outputs tycho.Tensor[]
---@param inputs tycho.Tensor[]
---@return tycho.Jacobians
local function reverse(outputs, inputs)
  local jacobians = {}
  for o, output in ipairs(outputs) do
    local rows = {}
    for at = 1, output:numel() do
      local gradients = core.grad(output.requires_grad and { output } or {},
        output.requires_grad and { unit(output, at) } or {}, inputs, true, false, true, true)
      for i, gradient in ipairs(gradients) do gradients[i] = elements(gradient) end
      rows[at] = gradients
    end
    jacobians[o] = by_columns(inputs, function(i, at)
      local column = {}
      for row, gradients in ipairs(rows) do column[row] = gradients[i][at] end
      return { column }
    end)[1]
  end
  return jacobians
end

---Describes the first entry in which the two differ, among the outputs that are `checked`.
---@param mode string
---@param analytical tycho.Jacobians
---@param expected tycho.Jacobians
---@param checked boolean[]
---@param tolerances tycho.Tolerances
---@return string?
local function first_difference(mode, analytical, expected, checked, tolerances)
  for o, by_input in ipairs(expected) do
    for i, columns in pairs(checked[o] and by_input or {}) do
      for at, column in ipairs(columns) do
        local derivatives = analytical[o] and analytical[o][i][at]
        if not derivatives or #derivatives ~= #column then
          return ("output %d does not have the same size in %s as in finite differences"):format(o, mode)
        end
        for row, wanted in ipairs(column) do
          local got = derivatives[row]
          local close = got == wanted or math.abs(got - wanted) <= tolerances.atol + tolerances.rtol * math.abs(wanted)
          if not close then
            return ("the derivative of element %d of output %d by element %d of input %d is %.6g in %s, but %.6g by "
              .. "finite differences"):format(row, o, at, i, got, mode, wanted)
          end
        end
      end
    end
  end
  return nil
end

---What is wrong with the first derivatives of `f`, if anything. Inputs count among those that require grad, and
---outputs among the floating-point ones.
---@param f tycho.FlatFunction
---@param inputs tycho.Tensor[]
---@param tolerances tycho.Tolerances
---@param options { reverse: boolean?, forward: boolean?, all_outputs: boolean? }
---@return string?
function gradcheck.first_order(f, inputs, tolerances, options)
  local _ <close> = modes.enable_grad()
  local outputs, checked, any = f(inputs), {}, false
  for _, output in ipairs(outputs) do any = any or output.requires_grad end
  -- Beside differentiable outputs, one that does not require grad is declared constant.
  for o, output in ipairs(outputs) do checked[o] = options.all_outputs or output.requires_grad or not any end
  local backwards = options.reverse and reverse(outputs, inputs)
  local expected = numerical(f, inputs, tolerances.eps)
  return backwards and first_difference("reverse mode", backwards, expected, checked, tolerances)
    or options.forward and first_difference("forward mode", forward(f, inputs), expected, checked, tolerances) or nil
end

---Varied gradients for the outputs, which use up no random numbers.
---@param output tycho.Tensor
---@param salt integer
---@return tycho.Tensor
function gradcheck.seed_for(output, salt)
  local wave = (ops.arange(output:numel(), { dtype = float64 }) * 1.7 + salt):sin()
  return (wave + wave:sign() / 4):view(output.shape):to(output:detach())
end

---What is wrong with the derivatives of the backward of `f`, by its inputs and by the incoming gradients.
---@param f tycho.FlatFunction
---@param inputs tycho.Tensor[]
---@param tolerances tycho.Tolerances
---@param seeds tycho.Tensor[]?
---@param with_forward boolean?
---@return string?
function gradcheck.second_order(f, inputs, tolerances, seeds, with_forward)
  local _ <close> = modes.enable_grad()
  local all, seeded = table.move(inputs, 1, #inputs, 1, {}), {}
  for o, output in ipairs(f(inputs)) do
    if output.requires_grad then
      local seed = seeds and seeds[o] or gradcheck.seed_for(output, o)
      if not core.is_tensor(seed) then errors.argument("gradgradcheck", 3, "grad_outputs", "tensors", seed) end
      seeded[#seeded + 1], all[#all + 1] = o, seed:detach():clone():requires_grad_()
    end
  end
  local function backward(values)
    local own = table.move(values, 1, #inputs, 1, {})
    local outputs, roots = f(own), {}
    for k, o in ipairs(seeded) do roots[k] = outputs[o] end
    return core.grad(roots, table.move(values, #inputs + 1, #values, 1, {}), own, true, true, true, true)
  end
  local problem = gradcheck.first_order(backward, all, tolerances,
    { reverse = true, forward = with_forward, all_outputs = true })
  return problem and "in the second order, where the outputs are the gradients, " .. problem
end

---@param name string
---@param fn function
---@param given tycho.Tensor|table
---@return tycho.FlatFunction
---@return tycho.Tensor[]
local function prepare(name, fn, given)
  local args = is_tensor(given) and { given } or given
  local f, inputs = gradcheck.flatten(fn, table.move(args, 1, args.n or #args, 1, { n = args.n or #args }))
  if #inputs == 0 then errors.raise("%s: expected at least one input that requires grad", name) end
  for i, input in ipairs(inputs) do
    if input.dtype ~= float64 then
      errors.warn("%s: input %d is %s, in which finite differences are too coarse: use float64", name, i, input.dtype)
    end
    if core.overlaps_itself(input) then
      errors.raise("%s: several elements of input %d are the same memory, as after expand: clone it", name, i)
    end
  end
  return f, inputs
end

---@param name string
---@param problem string?
---@param raise_exception boolean?
---@return boolean
local function verdict(name, problem, raise_exception)
  if problem and raise_exception ~= false then errors.raise("%s: %s", name, problem) end
  return not problem
end

---@return tycho.Tolerances
local function tolerances_of(eps, atol, rtol)
  local defaults = gradcheck.DEFAULTS
  return { eps = eps or defaults.eps, atol = atol or defaults.atol, rtol = rtol or defaults.rtol }
end

local COMMON = "*, eps?: number, atol?: number, rtol?: number, raise_exception?: boolean, "
local read_first = signature("gradcheck",
  "func: function, inputs: Tensor|table, " .. COMMON .. "check_forward_ad?: boolean, check_backward_ad?: boolean")

---Returns true if the derivatives of `func` at `inputs` agree with finite differences, and raises otherwise.
---Keywords: `eps`, `atol`, `rtol`, `raise_exception`, `check_forward_ad`, `check_backward_ad`.
---@param ... any func, inputs
---@return boolean
function gradcheck.gradcheck(...)
  local fn, given, eps, atol, rtol, raise_exception, with_forward, with_reverse = read_first(...)
  if with_reverse == false and not with_forward then
    errors.raise("gradcheck: expected check_forward_ad or check_backward_ad to be true")
  end
  local f, inputs = prepare("gradcheck", fn, given)
  local options = { reverse = with_reverse ~= false, forward = with_forward }
  local problem = gradcheck.first_order(f, inputs, tolerances_of(eps, atol, rtol), options)
  return verdict("gradcheck", problem, raise_exception)
end

local read_second = signature("gradgradcheck",
  "func: function, inputs: Tensor|table, grad_outputs?: Tensor|table, " .. COMMON .. "check_fwd_over_rev?: boolean")

---The same for the derivatives of the gradients.
---Keywords: `eps`, `atol`, `rtol`, `raise_exception`, `check_fwd_over_rev`.
---@param ... any func, inputs, grad_outputs
---@return boolean
function gradcheck.gradgradcheck(...)
  local fn, given, seeds, eps, atol, rtol, raise_exception, with_forward = read_second(...)
  local f, inputs = prepare("gradgradcheck", fn, given)
  local problem = gradcheck.second_order(f, inputs, tolerances_of(eps, atol, rtol),
    is_tensor(seeds) and { seeds } or seeds, with_forward)
  return verdict("gradgradcheck", problem, raise_exception)
end

return gradcheck
