-- Every built-in op gives under vmap what a loop over it gives, whichever of its tensors are mapped.
local core = require "tycho.core"
local mapping = require "spec.support.mapping"
local rules = require "tycho.func.batching.rules"
local samples = require "spec.support.samples"
local tree = require "tycho.func.tree"
local tycho = require "tycho"
local func = tycho.func

local SHAPE_BY_VALUES = "no shape can depend on the values"

---Three examples like `x`. Floating-point ones stay in the domain of the op, and others are reordered.
local function examples_of(x)
  x = x:detach()
  if x:is_floating_point() then return tycho.stack { x, x * 0.97, x * 0.91 } end
  return tycho.stack { x, x:reshape(-1):flip(1):view(x.shape), x }
end

---The call as a function of its tensors, which returns its own and those that it may have written to.
local function as_function(op, call)
  local writes = op.schema:find "!"
  return function(...)
    local tensors = tree.map({ ... }, function(x) return writes and x:clone() or x end)
    local given = tree.map({ call.args, call.keywords }, function(_, i) return tensors[i] end)
    given[1][given[1].n + 1] = given[2]
    local results = tree.flatten { op(table.unpack(given[1], 1, given[1].n + 1)) }
    return writes and table.move(tensors, 1, #tensors, #results + 1, results) or results
  end
end

local function loss_of(f)
  return function(...)
    local total = tycho.zeros({}, { dtype = tycho.float64 })
    for _, y in ipairs(tree.flatten(f(...))) do total = y:is_floating_point() and total + y:sin():sum() or total end
    return total
  end
end

local function check(f, tensors, mapped)
  local args, argnums = {}, {}
  for i, x in ipairs(tensors) do
    args[i], argnums[#argnums + 1] = mapped[i] and examples_of(x) or x:detach(), x.requires_grad and i or nil
  end
  local function compare(what, outer, inner)
    local valid, expected = pcall(outer(mapping.loop(inner, mapped)), table.unpack(args))
    if not valid then return end
    local ok, actual = pcall(outer(mapping.vmap(inner, mapped)), table.unpack(args))
    if not ok and not actual:find(SHAPE_BY_VALUES) then error(actual, 0) end
    if ok then mapping.expect_same(what, actual, expected) end
  end
  local function same(g) return g end
  local function gradient(g) return func.grad(loss_of(g), { argnums = argnums }) end
  compare("values", same, f)
  if #argnums == 0 then return end
  compare("vmap of grad", same, gradient(f))
  compare("grad of vmap", gradient, f)
end

---Only the gradients or the tangents are batched. Reverse mode alone, which opcheck has checked, is the reference.
local function check_jacobians(f, tensors)
  local argnums = {}
  for i, x in ipairs(tensors) do argnums[#argnums + 1] = x.requires_grad and i or nil end
  local options, loss, args = { argnums = argnums }, loss_of(f), tree.map(tensors, function(x) return x:detach() end)
  local valid, expected = pcall(func.grad(loss, options), table.unpack(args))
  if not valid then return end
  mapping.expect_same("jacrev", func.jacrev(loss, options)(table.unpack(args)), expected, 1e-5)
  mapping.expect_same("jacfwd", func.jacfwd(loss, options)(table.unpack(args)), expected, 1e-5)
end

local function check_calls(op, calls)
  local is_composite = core.has_kernel(op, "CompositeImplicitAutograd")
  for _, call in ipairs(calls) do
    local f, tensors = as_function(op, call), tree.flatten { call.args, call.keywords }
    -- The derivatives of a composite are those of other ops.
    if is_composite then tensors = tree.map(tensors, function(x) return x:detach() end) end
    check_jacobians(f, tensors)
    for alone = #tensors > 1 and 0 or 1, #tensors do
      local mapped = {}
      for i = 1, #tensors do mapped[i] = alone == 0 or alone == i end
      check(f, tensors, mapped)
    end
  end
end

-- For a 0-dim tensor, or an empty vector that stands for nothing.
local LOOPED_AT_THE_EDGES = { cat = true, index_select = true, index_add = true }

-- Their results are random or unset, or depend on where an example lies in memory, or have shapes that values give.
local INCOMPARABLE = { "empty", "dropout", "gumbel", "^resize", "^as_strided", "^tensor_split.tensor" }

local function is_comparable(name, schema)
  for _, pattern in ipairs(INCOMPARABLE) do
    if name:find(pattern) then return false end
  end
  return not schema:find "Generator" and not schema:find "%-> bool"
end

describe("vmap agrees with a loop over", function()
  local by_name = samples.load()

  for _, name in ipairs(samples.names()) do
    local op = core.find_op("tycho::" .. name)
    if is_comparable(name, op.schema) then
      it(name, function()
        -- A rule that fails is hidden by the loop that takes its place.
        for _, looped in ipairs(mapping.looped(check_calls, op, samples.calls_of(by_name, name))) do
          assert(not rules.find("tycho::" .. looped) or LOOPED_AT_THE_EDGES[looped], looped .. " was looped")
        end
      end)
    end
  end
end)
