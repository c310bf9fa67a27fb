-- The modes and transforms that a call may be made under. Each is a function of the callee and its arguments.
local core = require "tycho.core"
local mischief = require "spec.stress.calls.mischief"
local pool = require "spec.stress.calls.pool"
local tensors = require "spec.stress.calls.tensors"
local tycho = require "tycho"

local func, random, unpack = tycho.func, math.random, table.unpack

---Turns a call into a function of some of its tensors, with one tensor as its result. What it is given and what it
---makes both escape into the pool.
local function of_tensors(floats_only, fn, ...)
  local args, places, inputs = table.pack(...), {}, {}
  for i = 1, args.n do
    local fits = core.type(args[i]) == "Tensor" and (args[i]:is_floating_point() or not floats_only)
    if fits and (#inputs == 0 or random(3) > 1) then places[#inputs + 1], inputs[#inputs + 1] = i, args[i] end
  end
  if #inputs == 0 then inputs[1] = tycho.ones(2) end
  return function(...)
    for i, place in ipairs(places) do args[place] = select(i, ...) end
    local result = fn(unpack(args, 1, args.n))
    pool.keep((...))
    pool.keep(result)
    return core.type(result) == "Tensor" and tensors.is_small(result) and result or (...)
  end, inputs
end

local function transformed(transform, floats_only)
  return function(...)
    local fn, inputs = of_tensors(floats_only, ...)
    return transform(fn, inputs)
  end
end

local function intercepted(op, ...)
  if random(3) == 1 then mischief.act(...) end
  local results = table.pack(op(...))
  if random(3) == 1 then mischief.act(results[1], ...) end
  if random(8) == 1 then results[1] = pool.tensor() end
  return unpack(results, 1, results.n)
end

local settings = {
  no_grad = tycho.no_grad,
  inference_mode = tycho.inference_mode,
  below_autograd = tycho.library.below_autograd,
  detect_anomaly = tycho.autograd.detect_anomaly,
  autocast = function(...) return tycho.autocast("cpu", ...) end,
  profile = function(...) return select(2, tycho.profiler.profile(...)) end,
  intercept = function(...) return tycho.library.intercept(intercepted, ...) end,
  coroutine = function(fn, ...) return coroutine.wrap(function(...) return tycho.enable_grad(fn, ...) end)(...) end,
  checkpoint = transformed(function(fn, inputs) return tycho.utils.checkpoint.checkpoint(fn, unpack(inputs)) end),
  fuse = transformed(function(fn, inputs) return tycho.fuse(fn)(unpack(inputs)) end),
  trace = transformed(function(fn, inputs) return func.trace(fn, unpack(inputs))(unpack(inputs)) end),
  functionalize = transformed(function(fn, inputs)
    return func.functionalize(fn, { remove = random(2) == 1 and "mutations_and_views" or nil })(unpack(inputs))
  end),
  vmap = transformed(function(fn, inputs)
    local dim, count = random(2) == 1 and 1 or -1, random(0, 5) % 3 + random(0, 1)
    for i, x in ipairs(inputs) do inputs[i] = tycho.stack({ x, x, x }, dim):narrow(dim, 1, count) end
    return func.vmap(fn, { in_dims = dim, randomness = random(2) == 1 and "same" or "different" })(unpack(inputs))
  end),
  jvp = transformed(function(fn, inputs) return func.jvp(fn, inputs, inputs) end, true),
  vjp = transformed(function(fn, inputs)
    local result, pull = func.vjp(fn, unpack(inputs))
    return pull(result)
  end, true),
}

local names = { "vmap", "vmap", "jvp", "intercept" }
for name in pairs(settings) do table.insert(names, name) end
table.sort(names)

---Returns the name of one, and its function.
return function()
  local name = names[random(#names)]
  return name, settings[name]
end
