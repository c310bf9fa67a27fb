-- Runs opcheck over the whole registry, so no built-in op can be added without a sample call in spec/ops/samples.
local core = require "tycho.core"
local system = require "spec.support.system"
local tycho = require "tycho"

local made = 0

---A float64 tensor that requires grad. Its values lie from 0.1 to 0.9, and differ from each other and its neighbours'.
local function t(...)
  local count = tycho.empty({ ... }):numel()
  local steps = tycho.arange(made, made + count, { dtype = tycho.float64 })
  made = made + count
  return (steps * 0.618033988749895 % 1 * 0.8 + 0.1):view({ ... }):clone():requires_grad_()
end

local samples = {}
for _, file in ipairs(system.list "spec/ops/samples") do
  made = 0
  for name, calls in pairs(dofile("spec/ops/samples/" .. file)(t)) do samples[name] = calls end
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

describe("opcheck passes", function()
  local named = {}

  for _, full_name in ipairs(core.op_names()) do
    local op, name = core.find_op(full_name), full_name:match "^tycho::(.*)"
    if name and select(2, core.op_texts(op)) then
      named[name] = true
      local original = not samples[name] and name:find "_%f[.\0]" and name:gsub("_%f[.\0]", "")

      it(name, function()
        local checked = 0
        for _, call in ipairs(samples[original or name] or {}) do
          local args, keywords = split(call)
          if not original or fits_in_place(original, args, keywords) then
            tycho.library.opcheck(op, args, keywords)
            checked = checked + 1
          end
        end
        assert(checked > 0, "no sample call")
      end)
    end
  end

  it("with no sample for an op that does not exist", function()
    for name in pairs(samples) do assert(named[name], name) end
  end)
end)
