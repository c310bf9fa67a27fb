-- Makes up calls: each is `fn` and `args`, with `n`.
local class = require "tycho.class"
local core = require "tycho.core"
local mischief = require "spec.stress.calls.mischief"
local operators = require "spec.stress.calls.operators"
local pool = require "spec.stress.calls.pool"
local targets = require "spec.stress.calls.targets"
local tensors = require "spec.stress.calls.tensors"
local tycho = require "tycho"
local values = require "spec.stress.calls.values"

local pack, random = table.pack, math.random
local function any(list) return list[random(#list)] end

local calls = {}

local function is_keywords(value) return class.is_plain(value) and value[1] == nil and next(value) ~= nil end

local function parameters_of(fn)
  local instance_of = type(fn) == "table" and getmetatable(fn)
  local forward = class.is_class(instance_of) and targets.parameters[instance_of.forward or false]
  return targets.parameters[fn] or forward and { table.unpack(forward, 2) } or {}
end

local function set_keyword(args, name, value)
  local last = args[args.n]
  if is_keywords(last) then
    args[args.n] = values.map(last, function(entry) return entry end, 1)
  else
    args.n = args.n + 1
    args[args.n] = {}
  end
  args[args.n][name] = value
end

---Changes one argument, or gives a parameter that had its default.
local function change(args, parameters)
  local given = args.n - (is_keywords(args[args.n]) and 1 or 0)
  local position, choice = random(math.max(#parameters, args.n, 1)), random(40)
  local parameter = parameters[position]
  if choice == 1 then
    args.n = math.max(args.n - 1, 0)
  elseif choice == 2 then
    args.n = args.n + 1
    args[args.n] = values.of "any"
  elseif choice == 3 then
    set_keyword(args, "out", random(2) == 1 and args[1] or values.of(any { "Tensor", "Tensor", "Tensor[]" }))
  elseif choice <= 6 and args.n > 1 then
    args[random(args.n)] = args[random(args.n)]
  elseif parameter and (position > given or parameter.named_only) and parameter.name ~= "..." then
    set_keyword(args, parameter.name, values.of(any(parameter.kinds)))
  elseif parameter and (args[position] == nil or choice <= 12) then
    args[position], args.n = values.of(any(parameter.kinds)), math.max(args.n, position)
  else
    args[position], args.n = values.changed(args[position]), math.max(args.n, position)
  end
end

---A call that is nearly this valid one. The arguments of a `sample` are shared, and so never passed themselves.
local function near(fn, valid, is_sample)
  local args, copy = { n = valid.n }, (is_sample or random(3) == 1) and tensors.copier()
  for i = 1, args.n do
    args[i] = copy and values.map(valid[i], copy) or valid[i]
    if random(3) > 1 then args[i] = pool.like(args[i]) end
  end
  fn = random(3) > 1 and pool.like(fn) or fn
  for _ = 1, any { 0, 0, 1, 1, 1, 1, 2, 3 } do change(args, parameters_of(fn)) end
  return { fn = fn, args = args }
end

function calls.near_sample(target)
  local sample = any(target.samples)
  local args = pack(table.unpack(sample.args, 1, sample.args.n))
  if next(sample.keywords) then args[args.n + 1], args.n = sample.keywords, args.n + 1 end
  return near(target.fn, args, true)
end

function calls.near(call) return near(call.fn, call.args) end

---A call whose arguments have the kinds of the parameters, after `self` if there is one.
function calls.by_kinds(fn, self)
  local args, parameters = { self, n = self and 1 or 0 }, parameters_of(fn)
  for position = args.n + 1, #parameters do
    if parameters[position].named_only or position > 2 and random(3) == 1 then break end
    args[position], args.n = values.of(any(parameters[position].kinds)), position
  end
  if random(2) == 1 then change(args, parameters) end
  return { fn = fn, args = args }
end

local FIELDS = { "requires_grad", "grad", "data", "shape", "grad_fn", "_base", "T", "mT", "is_leaf" }
local GET, SET = operators.by_event.index, operators.by_event.newindex

local function subscript()
  local choice = random(8)
  if choice <= 3 then return values.of(any { "position", "position", "positions", "any" }) end
  local step = choice == 4 and values.of "integer" or nil
  if choice <= 6 then return { values.of "position", values.of "position", step } end
  return any { {}, "...", tycho.newaxis, tycho.ones(random(3), { dtype = tycho.bool }) }
end

local function key_of(object)
  if random(4) == 1 then return subscript() end
  if core.type(object) ~= "Tensor" then return any(targets.members(object)) end
  if random(3) == 1 then return any(FIELDS) end
  local key = {}
  for i = 1, random(3) do key[i] = subscript() end
  return key
end

local function member(object, key)
  local ok, value = pcall(GET, object, key)
  return ok and value or nil
end

---Uses an object of the pool: calls it or a method, applies an operator, or reads or assigns a field.
function calls.on_object()
  local object, choice = pool.any(), random(10)
  if type(object) == "function" or choice == 1 then return calls.by_kinds(object) end
  if choice <= 3 then
    local args = random(5) == 1 and pack(values.of "number", object) or pack(object, values.of(any { "Tensor", "any" }))
    return { fn = random(4) == 1 and operators.by_event.tostring or any(operators.all), args = args }
  end
  local key = choice > 6 and any(targets.members(object)) or key_of(object)
  local old = type(key) == "string" and member(object, key)
  if type(old) == "function" then return calls.by_kinds(old, object) end
  if random(2) == 1 then return { fn = GET, args = pack(object, key) } end
  local value = old and values.changed(old) or values.of(any { "Tensor", "number" })
  return { fn = SET, args = pack(object, key, value) }
end

---An op's sample, with tensors of the pool among its arguments.
function calls.on_results()
  local call = calls.near_sample(any(targets.ops))
  for i = 1, call.args.n do
    if core.type(call.args[i]) == "Tensor" and (i == 1 or random(2) == 1) then call.args[i] = pool.tensor() end
  end
  return call
end

local function differentiate(y, seed, order)
  if order == 1 then return y:backward(seed, { retain_graph = random(2) == 1 }) end
  y:backward(seed, { create_graph = true })
  local grad = pool.tensor().grad
  return grad and grad.requires_grad and grad:sum():backward()
end
targets.names[differentiate] = "backward"

---A backward pass, of the first or the second order, from `y`.
function calls.backward(y)
  if random(6) == 1 then pool.keep(pool.tensor():requires_grad_():register_hook(mischief.act)) end
  local seed = tycho.ones_like(y)
  return { fn = differentiate, args = pack(y, random(2) == 1 and tensors.relaid(seed) or seed, random(2)) }
end

return calls
