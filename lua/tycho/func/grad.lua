-- Reverse-mode transforms. Each differentiates by fresh aliases of its arguments, which no other can name, so they nest
-- with each other and with ordinary autograd without confusing whose derivative is whose.
local core = require "tycho.core"
local errors = require "tycho.errors"
local shaped = require "tycho.func.shaped"
local signature = require "tycho.signature"
local tree = require "tycho.func.tree"

local grad = {}

---A run of a function, recorded.
---@class tycho.Tape
---@field inputs tycho.Tensor[] with the histories that the aliases had at the start
---@field started integer older nodes are the caller's

---@param name string
---@param x tycho.Tensor
---@param linked boolean whether the caller records
---@return tycho.Tensor
local function alias_of(name, x, linked)
  if not x:is_floating_point() then
    errors.raise("%s: expected floating-point tensors to differentiate by, got %s", name, x.dtype)
  end
  if linked and x.requires_grad then return core.forbid_writes(x:view(x.shape)) end
  return (x:is_inference() and x:clone() or core.without_history(x)):requires_grad_()
end

---Calls `f` with aliases for the tensors in the arguments at `positions`.
---@param name string
---@param f function
---@param args table with `n`
---@param positions integer[]
---@return tycho.Tape
---@return table results with `n`
local function record(name, f, args, positions)
  local linked, tape = shaped.is_recording(), { inputs = {}, started = core.serial() }
  local given = table.move(args, 1, args.n, 1, {})
  return tape, core.sealed(shaped.NOT_RECORDING, 0, function()
    for _, position in ipairs(positions) do
      shaped.check(name, "argument " .. position, args[position])
      given[position] = tree.map(args[position], function(x)
        local alias = alias_of(name, x, linked)
        table.insert(tape.inputs, core.pinned(alias))
        return alias
      end)
    end
    if #tape.inputs == 0 then errors.raise("%s: expected at least one tensor to differentiate by", name) end
    return table.pack(f(table.unpack(given, 1, args.n)))
  end)
end

---The gradients, as a sequence that is shaped like the arguments at `positions`. The pass is recorded if the caller
---records, since a hook or a backward may bring in the caller's tensors where the forward did not.
---@param tape tycho.Tape
---@param args table
---@param positions integer[]
---@param outputs tycho.Tensor[]
---@param seeds (tycho.Tensor|false)[]
---@return table
local function pull_back(tape, args, positions, outputs, seeds)
  local roots, given, tracked = {}, {}, false
  for i, output in ipairs(outputs) do
    local seed = seeds[i]
    if output.requires_grad then roots[#roots + 1], given[#roots + 1] = output, seed end
    if seed and seed.requires_grad then tracked = true end
  end
  local gradients = core.grad(roots, given, tape.inputs, true, shaped.is_recording(), true, true)
  if not tracked then gradients = shaped.released(tape.started, gradients) end
  local results, used = {}, 0
  for i, position in ipairs(positions) do
    results[i] = tree.map(args[position], function()
      used = used + 1
      return gradients[used]
    end)
  end
  return results
end

---The arguments that `argnums` names, among `count`.
---@param name string
---@param argnums integer|integer[]
---@param count integer
---@return integer[]
function grad.positions(name, argnums, count)
  local positions, seen = {}, {}
  for i, number in ipairs(type(argnums) == "table" and argnums or { argnums }) do
    local position = math.tointeger(number)
    if position == 0 then errors.raise("%s: 'argnums' holds 0, but positions start at 1", name) end
    if not position or position > count or position < -count then
      errors.raise("%s: 'argnums' holds %s, but the call has %d arguments", name, number, count)
    end
    positions[i] = position < 0 and position + count + 1 or position
    if seen[positions[i]] then errors.raise("%s: 'argnums' names argument %d twice", name, positions[i]) end
    seen[positions[i]] = true
  end
  return positions
end

---Makes `grad` or `grad_and_value`.
---@param name string
---@param with_value boolean
---@return fun(...: any): function
local function gradient_transform(name, with_value)
  local read = signature(name, "func: function, argnums?: integer|table, has_aux?: boolean")
  return function(...)
    local f, argnums, has_aux = read(...)
    return function(...)
      local args = table.pack(...)
      local positions = grad.positions(name, argnums or 1, args.n)
      local tape, results = record(name, f, args, positions)
      local value = results[1]
      if results.n ~= (has_aux and 2 or 1) then
        errors.raise("%s: expected the function to return %s, got %d values", name,
          has_aux and "a tensor and one more value" or "one tensor (has_aux = true allows a second value)", results.n)
      end
      if not core.is_tensor(value) or value.ndim > 0 then
        errors.raise("%s: expected the function to return a 0-dim tensor, got %s", name,
          core.is_tensor(value) and "the shape " .. tostring(value.shape) or core.type(value))
      end
      local gradients = pull_back(tape, args, positions, { value }, { false })
      if type(argnums) ~= "table" then gradients = gradients[1] end
      value = shaped.released(tape.started, value)
      local aux = has_aux and shaped.released(tape.started, results[2])
      if with_value then return gradients, has_aux and { value, aux } or value end
      if has_aux then return gradients, aux end
      return gradients
    end
  end
end

---`grad(f, { argnums, has_aux })` is the function that gives the gradient of `f`, which returns a 0-dim tensor.
---With a sequence as `argnums` it gives a sequence of gradients.
grad.grad = gradient_transform("grad", false)

---As `grad`, and the function also returns the value of `f`.
grad.grad_and_value = gradient_transform("grad_and_value", true)

---As `vjp`, for a transform that is made of it.
---@param name string
---@param f function
---@param args table with `n`
---@param has_aux boolean?
---@return any output
---@return fun(cotangents: any): ... pull_back
---@return any? aux
function grad.pull_back_of(name, f, args, has_aux)
  local positions = {}
  for i = 1, args.n do positions[i] = i end
  local tape, results = record(name, f, args, positions)
  local output, aux = shaped.results(name, results, has_aux)
  local outputs = tree.map(tree.flatten(output), core.pinned)
  local function pull(cotangents)
    local seeds = shaped.like(name, "cotangents", cotangents, output)
    return table.unpack(pull_back(tape, args, positions, outputs, seeds))
  end
  if has_aux then return shaped.released(tape.started, output), pull, shaped.released(tape.started, aux) end
  return shaped.released(tape.started, output), pull
end

---Returns what `f(...)` returns, as one value, and a function that maps its cotangents to one gradient an argument.
---With a last table `{ has_aux = true }`, `f` returns one more value, and that comes third.
---@param f function
---@param ... any
---@return any output a sequence, if `f` has several results
---@return fun(cotangents: any): ... pull_back
---@return any? aux
function grad.vjp(f, ...)
  f = errors.check_callable("vjp", 1, "func", f)
  local args = table.pack(...)
  local last = args[args.n]
  local has_keywords = tree.is_branch(last) and type(last.has_aux) == "boolean" and next(last, (next(last))) == nil
  local has_aux = has_keywords and last.has_aux
  if has_keywords then args.n = args.n - 1 end
  return grad.pull_back_of("vjp", f, args, has_aux)
end

return grad
