-- Checks an op on one call: that it keeps its schema, and that its derivatives are registered and right.
local core = require "tycho.core"
local errors = require "tycho.errors"
local gradcheck = require "tycho.autograd.gradcheck"
local modes = require "tycho.modes"
local op = require "tycho.library.op"
local ops = require("tycho.ops.builtin").ops
local signature = require "tycho.signature"

local map = gradcheck.map

---One call of an op.
---@class tycho.CheckedCall
---@field op tycho.Op the overload
---@field args table every parameter by position, with `n`
---@field parameters tycho.Parameter[]
---@field results tycho.Parameter[]
---@field constant boolean? declared with `backward = false`

local MAX_ARGUMENTS = 64 -- more than an op has parameters, even with a size spread out

---@param name string
---@param target any
---@param args any
---@param kwargs any
---@return tycho.CheckedCall
local function bind(name, target, args, kwargs)
  local last = not kwargs and (args or target) -- a third table is the op's own keywords
  if type(last) == "table" and last.args then
    target, args, kwargs = signature(name, "op: any, args: any, kwargs?: table")(table.unpack { target, args })
  end
  local resolved = op.resolve(name, target)
  if type(args) ~= "table" then errors.argument(name, 2, "args", "a sequence", args) end
  if kwargs and type(kwargs) ~= "table" then errors.argument(name, 3, "kwargs", "table", kwargs) end
  local count = args.n or 0
  for key in pairs(args) do count = math.type(key) == "integer" and math.max(count, key) or count end
  if count > MAX_ARGUMENTS then
    errors.raise("%s: argument 2 'args': expected a sequence of arguments, got one at position %d", name, count)
  end
  local given = table.move(args, 1, count, 1, {})
  if kwargs and next(kwargs) then count, given[count + 1] = count + 1, kwargs end
  local overload, bound = core.bind(resolved, table.unpack(given, 1, count))
  local parameters, results = core.signature(overload.schema)
  -- From here on the arguments go by position, where nil would mean a default rather than None.
  for i, parameter in ipairs(parameters) do
    if bound[i] == nil and parameter.has_other_default then bound[i] = false end
  end
  return { op = overload, args = bound, parameters = parameters, results = results }
end

---The tensors of some values (with `n`), in a row.
---@param values table
---@return tycho.Tensor[]
local function tensors_of(values)
  local tensors = {}
  map(values, function(tensor)
    tensors[#tensors + 1] = tensor
    return tensor
  end)
  return tensors
end

---@param value any
---@return tycho.Tensor[]
local function tensors_in(value) return tensors_of { value, n = 1 } end

---A copy with no history that lies in memory as `x` does, unless its elements overlap.
---@param x tycho.Tensor
---@return tycho.Tensor
local function copy_of(x)
  if core.overlaps_itself(x) then return ops.empty_like(x):copy_(x:detach()) end
  return ops._empty_strided(x.shape, x:stride(), { dtype = x.dtype, device = x.device }):copy_(x:detach())
end

---Runs the op. Each run draws the same random numbers, and leaves every generator as it was.
---@param call tycho.CheckedCall
---@param args table
---@return any ...
local function run(call, args)
  local states = { [core.default_generator] = { core.generator_state(core.default_generator) } }
  for i = 1, args.n do
    if core.type(args[i]) == "Generator" then states[args[i]] = { core.generator_state(args[i]) } end
  end
  local _ <close> = setmetatable({}, {
    __close = function()
      for generator, state in pairs(states) do core.generator_state(generator, table.unpack(state)) end
    end,
  })
  return core.redispatch(call.op, nil, table.unpack(args, 1, args.n))
end

---The op as a pure function: it writes to copies, which it returns if the op has no results.
---@param call tycho.CheckedCall
---@return function
local function pure(call)
  return function(...)
    local args, written = table.pack(...), {}
    for i, parameter in ipairs(call.parameters) do
      if parameter.mutated then
        args[i] = map({ args[i], n = 1 }, ops.clone)[1]
        written[#written + 1] = args[i]
      end
    end
    if #call.results > 0 then return run(call, args) end
    run(call, args)
    return table.unpack(written)
  end
end

---@param a tycho.Tensor
---@param b tycho.Tensor
---@return boolean
local function same_bits(a, b) return a.shape == b.shape and a.dtype == b.dtype and a:tobytes() == b:tobytes() end

---@param a tycho.Tensor
---@param b tycho.Tensor
---@return boolean
local function close(a, b)
  local tolerance = a.dtype.itemsize == 8 and 1e-9 or a.dtype.itemsize == 4 and 1e-5 or 1e-2
  return a.shape == b.shape and a.dtype == b.dtype
    and ops.allclose(a:detach():double(), b:detach():double(), tolerance, tolerance, true)
end

---@param call tycho.CheckedCall
---@return boolean
local function requires_grad(call)
  for _, tensor in ipairs(tensors_of(call.args)) do
    if tensor.requires_grad then return true end
  end
  return false
end

-- Each check returns what is wrong, or nothing.

---@param call tycho.CheckedCall
---@param args table
---@param results table
---@return string?
local function check_aliases(call, args, results)
  -- The engine tracks the views that a composite makes of its own temporaries.
  local seen, composite = {}, core.has_kernel(call.op, "CompositeImplicitAutograd")
  for r, declared in ipairs(call.results) do
    for _, result in ipairs(tensors_in(results[r])) do
      for i, parameter in ipairs(call.parameters) do
        for _, input in ipairs(tensors_in(args[i])) do
          if declared.aliased ~= i and core.shares_storage(result, input) then
            return ("result %d shares memory with '%s', which the schema does not declare, as Tensor(a) would")
              :format(r, parameter.name)
          end
        end
      end
      for other, position in pairs((declared.aliased or composite) and {} or seen) do
        if core.shares_storage(result, other) then return ("results %d and %d share memory"):format(position, r) end
      end
      seen[result] = r
    end
  end
  return nil
end

---@param call tycho.CheckedCall
---@return string?
local function check_schema(call)
  local args = map(call.args, copy_of)
  local results = table.pack(modes.no_grad(run, call, args))
  for i, parameter in ipairs(call.parameters) do
    local before = tensors_in(call.args[i])
    for j, after in ipairs(parameter.mutated and {} or tensors_in(args[i])) do
      if after._version ~= 1 or not same_bits(after, before[j]) then
        return ("the op changes '%s', which the schema does not declare as Tensor(a!)"):format(parameter.name)
      end
    end
  end
  return check_aliases(call, args, results)
end

---@param call tycho.CheckedCall
---@return string?
local function check_registration(call)
  local device = tensors_of(call.args)[1].device == "cpu" and "CPU" or "CUDA"
  if core.choose_kernel(call.op, "Autograd" .. device) == "kernel" then return nil end
  local mode = core.fallback_mode()
  local _ <close> = setmetatable({}, { __close = function() core.fallback_mode(mode) end })
  core.fallback_mode "nothing"
  local inputs = {}
  for _, input in ipairs(tensors_of(call.args)) do inputs[input] = true end
  local results = table.pack(modes.enable_grad(pure(call), table.unpack(call.args, 1, call.args.n)))
  for _, result in ipairs(tensors_of(results)) do
    if result.requires_grad and not inputs[result] then
      return ("it has no autograd kernel for %s, yet a result requires grad, because its device kernel records: make "
        .. "that kernel a composite, or give the op a backward"):format(device)
    end
  end
  return nil
end

---The op as a function of float64 copies of the arguments that require grad.
---@param call tycho.CheckedCall
---@param widen boolean
---@return tycho.FlatFunction
---@return tycho.Tensor[]
local function differentiable(call, widen)
  return gradcheck.flatten(pure(call), map(call.args, function(tensor)
    local copy = copy_of(tensor)
    if widen and copy:is_floating_point() then copy = copy:double() end
    return copy:requires_grad_(tensor.requires_grad)
  end))
end

---What the engine says of a derivative that the op declares it does not have.
---@param problem any
---@return boolean
local function is_declared_limit(problem)
  return type(problem) == "string" and (problem:find("once_differentiable", 1, true)
    or problem:find("neither took nor returned", 1, true) or problem:find("cannot derive a tangent", 1, true)) ~= nil
end

---@param call tycho.CheckedCall
---@return string?
local function check_gradients(call)
  local f, inputs = differentiable(call, true)
  local tolerances = gradcheck.DEFAULTS
  if not modes.no_grad(pcall, f, inputs) then -- a kernel for float32 alone
    f, inputs = differentiable(call, false)
    tolerances = { eps = 2 ^ -8, atol = 1e-2, rtol = 1e-2 }
  end
  local any = false
  for _, output in ipairs(modes.enable_grad(f, inputs)) do any = any or output.requires_grad end
  if not any and call.constant then return nil end
  local problem = gradcheck.first_order(f, inputs, tolerances, { reverse = true })
  for _, further in ipairs {
    function() return gradcheck.first_order(f, inputs, tolerances, { forward = true }) end,
    function() return gradcheck.second_order(f, inputs, tolerances) end,
  } do
    if problem then break end
    local ran, outcome = pcall(further)
    if not ran and not is_declared_limit(outcome) then error(outcome, 0) end
    problem = ran and outcome or nil
  end
  return problem
end

---The gradients of the inputs in `subset` (bit n - 1 for input n), when only they are wanted.
---@param f tycho.FlatFunction
---@param inputs tycho.Tensor[]
---@param subset integer
---@param others boolean whether the others require grad too, though this pass does not need them
---@return table<integer, tycho.Tensor>
local function gradients_for(f, inputs, subset, others)
  local given, wanted, roots, seeds, found = {}, {}, {}, {}, {}
  for i, input in ipairs(inputs) do
    local chosen = subset >> i - 1 & 1 == 1
    given[i] = (chosen or others) and input or input:detach()
    wanted[#wanted + 1] = chosen and input or nil
  end
  for o, output in ipairs(f(given)) do
    if output.requires_grad then roots[#roots + 1], seeds[#roots + 1] = output, gradcheck.seed_for(output, o) end
  end
  local gradients = core.grad(roots, seeds, wanted, false, false, true, true)
  for i in ipairs(inputs) do found[i] = subset >> i - 1 & 1 == 1 and table.remove(gradients, 1) or nil end
  return found
end

local MAX_FOR_ALL_SUBSETS, MAX_INPUTS = 8, 62

---All subsets of a few inputs; of many, each one alone and each one left out.
---@param count integer
---@return integer[]
local function subsets_of(count)
  local subsets, all = {}, (1 << count) - 1
  if count <= MAX_FOR_ALL_SUBSETS then
    for subset = 1, all - 1 do subsets[subset] = subset end
  else
    for i = 0, count - 1 do subsets[2 * i + 1], subsets[2 * i + 2] = 1 << i, all ~ 1 << i end
  end
  return subsets
end

---@param call tycho.CheckedCall
---@return string?
local function check_needs(call)
  local _ <close> = modes.enable_grad()
  local f, inputs = differentiable(call, false)
  local whole = gradients_for(f, inputs, -1, true)
  for _, subset in ipairs(subsets_of(math.min(#inputs, MAX_INPUTS))) do
    for _, others in ipairs { false, true } do
      for i, gradient in pairs(gradients_for(f, inputs, subset, others)) do
        if not close(gradient, whole[i]) then
          return ("the gradient of input %d (among those that require grad) changes when a pass does not need all "
            .. "the others"):format(i)
        end
      end
    end
  end
  return nil
end

---@param call tycho.CheckedCall
---@return string?
local function check_functionalize(call)
  local function outcome(transform)
    local args = map(call.args, copy_of)
    local results = transform(function(...) return table.pack(run(call, table.pack(...))) end)(
      table.unpack(args, 1, args.n))
    return tensors_of(results), tensors_of(args)
  end
  local results, args = outcome(function(f) return f end)
  local other_results, other_args = outcome(require "tycho.func.functionalize")
  for i, result in ipairs(results) do
    if not close(result, other_results[i]) then return ("result %d is another under functionalize"):format(i) end
  end
  for i, arg in ipairs(args) do
    if not close(arg, other_args[i]) then return ("argument %d ends otherwise under functionalize"):format(i) end
  end
  return nil
end

local CHECKS = {
  { name = "schema", run = check_schema },
  { name = "autograd_registration", run = check_registration, needs_grad = true },
  { name = "gradients", run = check_gradients, needs_grad = true },
  { name = "needs_input_grad", run = check_needs, needs_grad = true },
  { name = "functionalize", run = check_functionalize },
}

local opcheck = {}

---Raises unless the op, on these arguments, keeps its schema, has its derivatives registered, gives the right ones in
---reverse mode, forward mode and the second order, gives the same whichever inputs need them, and gives the same
---under functionalize. The error names each check that failed. The arguments are left as they are.
---@param target tycho.Op|string
---@param args any[]
---@param kwargs table?
---@return table<string, "SUCCESS"> passed the checks that applied
function opcheck.opcheck(target, args, kwargs)
  local call = bind("opcheck", target, args, kwargs)
  call.constant = core.is_constant(call.op)
  modes.no_grad(run, call, map(call.args, copy_of)) -- a call that fails anyway is no finding
  local passed, failures = {}, {}
  for _, check in ipairs(CHECKS) do
    if not check.needs_grad or requires_grad(call) then
      local _, problem = pcall(check.run, call)
      passed[check.name] = not problem and "SUCCESS" or nil
      failures[#failures + 1] = problem and ("\n  %s: %s"):format(check.name, problem) or nil
    end
  end
  if #failures > 0 then errors.raise("opcheck: %s fails:%s", call.op.name, table.concat(failures)) end
  return passed
end

---Raises if the op has no autograd kernel for the arguments' device and yet gives a result that requires grad.
---@param target tycho.Op|string
---@param args any[]
---@param kwargs table?
function opcheck.autograd_registration_check(target, args, kwargs)
  local name = "autograd_registration_check"
  local call = bind(name, target, args, kwargs)
  if not requires_grad(call) then errors.raise("%s: at least one argument must require grad, and none does", name) end
  local problem = core.sealed(0, 0, check_registration, call)
  if problem then errors.raise("%s: %s: %s", name, call.op.name, problem) end
end

return opcheck
