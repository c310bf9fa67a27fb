-- The calls in spec/ops/samples, for the specs that go over the whole registry.
local core = require "tycho.core"
local system = require "spec.support.system"
local tycho = require "tycho"

local samples = {}

local made = 0

---A float64 tensor that requires grad. Its values lie from 0.1 to 0.9, and differ from each other and its neighbours'.
local function t(...)
  local count = tycho.empty({ ... }):numel()
  local steps = tycho.arange(made, made + count, { dtype = tycho.float64 })
  made = made + count
  return (steps * 0.618033988749895 % 1 * 0.8 + 0.1):view({ ... }):clone():requires_grad_()
end

---The calls by the name of their op.
function samples.load()
  local by_name = {}
  for _, file in ipairs(system.list "spec/ops/samples") do
    made = 0
    for name, calls in pairs(dofile("spec/ops/samples/" .. file)(t)) do by_name[name] = calls end
  end
  return by_name
end

local function split(call)
  local args, keywords = { n = 0 }, {}
  for key, value in pairs(call) do
    if type(key) == "string" then keywords[key] = value else args[key], args.n = value, math.max(args.n, key) end
  end
  return args, keywords
end

---Whether the result of `original` could be stored in its first argument, as the derived `name_` does.
local function fits_in_place(original, args, keywords)
  local op = core.find_op("tycho::" .. original)
  local given = table.move(args, 1, args.n, 1, { [args.n + 1] = keywords })
  local result = tycho.no_grad(op, table.unpack(given, 1, args.n + 1))
  return op.schema:find("-> Tensor(a)", 1, true)
    or result.shape == args[1].shape and (args[1]:is_floating_point() or not result:is_floating_point())
end

---The names of the built-in ops, without their namespace.
function samples.names()
  local names = {}
  for _, name in ipairs(core.op_names()) do
    names[#names + 1] = select(2, core.op_texts(core.find_op(name))) and name:match "^tycho::(.*)" or nil
  end
  return names
end

---The calls of an op, each with `args` and `keywords`. A derived `name_` has those of its original that fit.
function samples.calls_of(by_name, name)
  local original, calls = not by_name[name] and name:find "_%f[.\0]" and name:gsub("_%f[.\0]", ""), {}
  for _, call in ipairs(by_name[original or name] or {}) do
    local args, keywords = split(call)
    if not original or fits_in_place(original, args, keywords) then
      calls[#calls + 1] = { args = args, keywords = keywords }
    end
  end
  return calls
end

return samples
