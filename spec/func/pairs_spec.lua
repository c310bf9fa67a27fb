-- The random programs give the same under each pair of transforms as under the loops and the eager code that those
-- stand for. TYCHO_PROGRAMS sets how many are run, and TYCHO_FIRST_PROGRAM the seed of the first.
local mapping = require "spec.support.mapping"
local programs = require "spec.support.programs"
local tree = require "tycho.func.tree"
local tycho = require "tycho"
local func, stack = tycho.func, tycho.stack

local function weighed(results, seed)
  local total = 0
  for i, x in ipairs(tree.flatten(results)) do total = total + (x * programs.values(seed + i, x.shape)):sum() end
  return total
end

---`f` on copies, which it may write to.
local function on_copies(f)
  return function(a, b)
    a, b = a:clone(), b:clone()
    return { { f(a, b) }, a, b }
  end
end

---`f` as a function from two numbers to two numbers.
local function in_a_plane(f, a, b)
  return function(t)
    local results = on_copies(f)(a * t[1], b + t[2])
    return stack { weighed(results, 1), weighed(results, 2) }
  end, programs.values(3, { 2 })
end

local function examples(x) return stack { x, x * 0.5 + 0.1, -x } end

local function units() return tycho.eye(2, { dtype = tycho.float64 }) end

-- Each makes another function of two tensors of `f`: by the transform if `real`, else by what it stands for.
local TRANSFORMS = {
  vmap = function(f, real, a, b)
    a, b = examples(a), examples(b)
    return { mapping[real and "vmap" or "loop"](f)(a, b) }, a, b
  end,

  ["vmap of one argument"] = function(f, real, a, b)
    return mapping[real and "vmap" or "loop"](on_copies(f), { false, true })(a, examples(b))
  end,

  ["vmap of the last dim, in chunks"] = function(f, real, a, b)
    if not real then return mapping.loop(on_copies(f), { true, false })(examples(a), b) end
    local options = { in_dims = { -1, false }, out_dims = -1, chunk_size = 2 }
    local results = func.vmap(on_copies(f), options)(examples(a):movedim(1, -1):contiguous(), b)
    return tree.map(results, function(x) return x:movedim(-1, 1) end)
  end,

  grad = function(f, _, a, b)
    return func.grad(function(...) return weighed(on_copies(f)(...), 4):sin() end, { argnums = { 1, 2 } })(a, b)
  end,

  backward = function(f, _, a, b)
    local a_leaf, b_leaf = a:detach():requires_grad_(), b:detach():requires_grad_()
    local total = tycho.enable_grad(function() return weighed({ on_copies(f)(a_leaf, b_leaf), a_leaf, b_leaf }, 5) end)
    total:backward()
    return a_leaf.grad * a, b_leaf.grad * b
  end,

  jvp = function(f, _, a, b) return func.jvp(on_copies(f), { a, b }, { a:cos(), programs.values(6, b.shape) }) end,

  jacrev = function(f, real, a, b)
    local g, t = in_a_plane(f, a, b)
    if real then return func.jacrev(g)(t) end
    return mapping.loop((select(2, func.vjp(g, t))))(units())
  end,

  jacfwd = function(f, real, a, b)
    local g, t = in_a_plane(f, a, b)
    if real then return func.jacfwd(g)(t) end
    return mapping.loop(function(unit) return (select(2, func.jvp(g, { t }, { unit }))) end)(units()):t()
  end,

  functionalize = function(f, real, a, b) return on_copies(real and func.functionalize(f) or f)(a, b) end,

  ["functionalize without views"] = function(f, real, a, b)
    return on_copies(real and func.functionalize(f, { remove = "mutations_and_views" }) or f)(a, b)
  end,

  checkpoint = function(f, real, a, b)
    if real then return tycho.utils.checkpoint.checkpoint(on_copies(f), a, b) end
    return on_copies(f)(a, b)
  end,
}

local NAMES = tree.keys(TRANSFORMS)
local COUNT = math.tointeger(tonumber(os.getenv "TYCHO_PROGRAMS" or #NAMES * #NAMES))
local FIRST = math.tointeger(tonumber(os.getenv "TYCHO_FIRST_PROGRAM" or "1"))

local REASONS = {
  "several of its elements are the same memory",
  "is one of several results",
  "saved for backward has since been modified",
}

---The results of `fn`, or nil if it is refused for a documented reason.
local function attempt(fn, ...)
  local outcome = table.pack(pcall(fn, ...))
  if outcome[1] then return { table.unpack(outcome, 2, outcome.n) } end
  for _, reason in ipairs(REASONS) do
    if tostring(outcome[2]):find(reason, 1, true) then return nil end
  end
  error(outcome[2], 0)
end

---Returns whether the two were compared.
local function check(program, seed, outer, inner)
  local function nested(real)
    local function once(...) return TRANSFORMS[inner](program.run, real, ...) end
    return function(...) return TRANSFORMS[outer](once, real, ...) end
  end
  local function inputs(from)
    return programs.values(from, program.shapes[1]), programs.values(from + 1, program.shapes[2])
  end
  local expected = attempt(nested(false), inputs(seed))
  local actual = expected and attempt(nested(true), inputs(seed))
  if not actual then return false end
  mapping.expect_same("as it is", actual, expected)
  local graph = func.trace(seed % 2 == 0 and func.functionalize(nested(true)) or nested(true), inputs(-seed))
  mapping.expect_same("traced", { graph(inputs(seed)) }, expected)
  return true
end

describe("a random program", function()
  it("agrees with plain loops under each pair of transforms", function()
    local compared = 0
    for seed = FIRST, FIRST + COUNT - 1 do
      local program = programs.generate(seed)
      local outer, inner = NAMES[seed // #NAMES % #NAMES + 1], NAMES[seed % #NAMES + 1]
      local ok, outcome = pcall(check, program, seed, outer, inner)
      assert(ok, ("program %d, %s over %s:\n%s\n%s"):format(seed, outer, inner, program.source, outcome))
      compared = compared + (outcome and 1 or 0)
    end
    io.write(("\n%d programs, %d compared\n"):format(COUNT, compared))
    assert.is_true(COUNT < 100 or compared > COUNT / 2)
  end)
end)
