-- Random programs of views, in-place writes and pure ops give the same values however they are run, and the same
-- derivatives however those are taken, or else are refused for a documented reason.
-- TYCHO_PROGRAMS sets how many are run, and TYCHO_FIRST_PROGRAM the seed of the first.
local programs = require "spec.support.programs"
local tycho = require "tycho"
local func = tycho.func

local COUNT = math.tointeger(tonumber(os.getenv "TYCHO_PROGRAMS" or "300"))
local FIRST = math.tointeger(tonumber(os.getenv "TYCHO_FIRST_PROGRAM" or "1"))
local SETTINGS = { "mutations", "mutations_and_views" }

local OVERLAP = "a write to a view that overlaps itself"
local REASONS = {
  { OVERLAP, "several of its elements are the same memory" },
  { "a write through one of several views, or to their base", "is one of several results" },
  { "a saved tensor since modified", "saved for backward has since been modified" },
}

---Returns the reason if `fn` is refused for a documented one, or nil and its result.
local function attempt(fn, ...)
  local ok, result = pcall(fn, ...)
  if ok then return nil, result end
  for _, reason in ipairs(REASONS) do
    if tostring(result):find(reason[2], 1, true) then return reason[1] end
  end
  error(result, 0)
end

local function expect_close(what, actual, expected, tolerance)
  for i, want in ipairs(expected) do
    local got = actual[i]
    local scale = 1 + want:detach():abs():max():item()
    if got.shape ~= want.shape or not ((got:detach() - want:detach()):abs():max():item() <= tolerance * scale) then
      error(("%s, tensor %d: expected\n%s\ngot\n%s"):format(what, i, want, got), 0)
    end
  end
end

local function pair(program, seed)
  return { programs.values(seed, program.shapes[1]), programs.values(seed + 1, program.shapes[2]) }
end

---The results of `f` on copies of the inputs, and then what is left in those copies.
local function outcome(f, inputs)
  local a, b = inputs[1]:clone(), inputs[2]:clone()
  local first, second, third = f(a, b)
  return { first, second, third, a, b }
end

---A graph may write only to its two inputs, each once, at its end.
local function expect_pure(graph)
  for i, node in ipairs(graph.nodes) do
    local commits = i >= #graph.nodes - 1 and node.op == "tycho::copy_" and graph.nodes[#graph.nodes].op == node.op
    if node.op:find "^[^.]*[^_]_%f[.\0]" and not commits then
      error(("node %d mutates in:\n%s"):format(i, graph), 0)
    end
  end
end

---The program in each other form, by name.
local function forms_of(program, seed)
  local function traced(f) return func.trace(f, table.unpack(pair(program, -seed))) end
  local forms = { traced = traced(program.run) }
  for _, remove in ipairs(SETTINGS) do
    local pure = func.functionalize(program.run, { remove = remove })
    local graph = traced(pure)
    expect_pure(graph)
    forms["without " .. remove], forms["traced without " .. remove] = pure, graph
  end
  forms.printed = assert(load(tostring(forms["traced without " .. SETTINGS[seed % 2 + 1]])))()
  return forms
end

---As `outcome`, for inputs that lie in one tensor, where they may overlap. That tensor comes last.
local function shared_outcome(f, program, seed)
  local memory, inputs = programs.values(seed, { 48 }), {}
  for i, shape in ipairs(program.shapes) do
    inputs[i] = memory:narrow(1, 1 + seed * i % 11, tycho.empty(shape):numel()):view(shape)
  end
  local results = { f(inputs[1], inputs[2]) }
  results[#results + 1] = memory
  return results
end

local function check_shared_inputs(program, seed)
  local expected = shared_outcome(program.run, program, seed)
  local pure = func.functionalize(program.run, { remove = SETTINGS[seed % 2 + 1] })
  local graph = shared_outcome(function(a, b) return func.trace(pure, a, b) end, program, seed + 11)[1]
  expect_close("with inputs in one tensor", shared_outcome(pure, program, seed), expected, 1e-12)
  expect_close("traced with inputs in one tensor", shared_outcome(graph, program, seed), expected, 1e-12)
  expect_pure(graph)
end

---`f` as a function with one number for a result, which depends on all that `f` gives.
local function weighed(f, seed)
  return function(a, b)
    local total = 0
    for i, x in ipairs(outcome(f, { a, b })) do total = total + (x * programs.values(seed + i, x.shape)):sum() end
    return total
  end
end

local function along(gradients, direction)
  return (gradients[1] * direction[1]):sum() + (gradients[2] * direction[2]):sum()
end

---Central differences, with Richardson's extrapolation.
local function slope_of(f, inputs, direction)
  local function difference(step)
    local function at(t) return f(inputs[1] + direction[1] * t, inputs[2] + direction[2] * t) end
    return (at(step) - at(-step)) / (2 * step)
  end
  return (4 * difference(1e-6) - difference(2e-6)) / 3
end

---Returns why the program was refused, and by what, if it was.
local function check(program, seed)
  local inputs, direction = pair(program, 10 * seed), pair(program, 10 * seed + 2)
  local refused, expected = attempt(outcome, program.run, inputs)
  if refused then
    assert.equal(OVERLAP, refused)
    for _, remove in ipairs(SETTINGS) do
      assert.equal(OVERLAP, (attempt(outcome, func.functionalize(program.run, { remove = remove }), inputs)))
    end
    return "as written: " .. refused
  end
  local forms = forms_of(program, seed)
  for name, form in pairs(forms) do expect_close(name, outcome(form, inputs), expected, 1e-12) end
  check_shared_inputs(program, seed)

  local loss = weighed(program.run, seed)
  local slope = { slope_of(loss, inputs, direction) }
  local function reverse(f) return along(func.grad(f, { argnums = { 1, 2 } })(inputs[1], inputs[2]), direction) end
  local function forward(f) return (select(2, func.jvp(f, inputs, direction))) end
  for _, mode in ipairs { { "reverse mode", reverse }, { "forward mode", forward } } do
    local name, differentiate = mode[1], mode[2]
    local reason, found = attempt(differentiate, loss)
    refused = refused or reason and ("in %s: %s"):format(name, reason)
    if not reason then
      expect_close(name, { found }, slope, 1e-6)
      local remove = { remove = SETTINGS[seed % 2 + 1] }
      expect_close(name .. " over functionalize", { differentiate(func.functionalize(loss, remove)) }, { found }, 1e-10)
      local graph = func.trace(func.functionalize(function() return differentiate(loss) end, remove))
      expect_close(name .. " under functionalize, traced", { graph() }, { found }, 1e-10)
      expect_pure(graph)
    end
    -- With no writes left, only one to an input can be in the way.
    reason, found = attempt(differentiate, weighed(forms["traced without mutations_and_views"], seed))
    if not reason then expect_close(name .. " of the graph", { found }, slope, 1e-6) end
  end
  return refused
end

describe("a random program", function()
  it("agrees with itself in every form and mode, or is refused for a documented reason", function()
    local counts, reasons, refused = {}, {}, 0
    for seed = FIRST, FIRST + COUNT - 1 do
      local program = programs.generate(seed)
      local ok, reason = pcall(check, program, seed)
      if not ok then error(("program %d:\n%s\n%s"):format(seed, program.source, tostring(reason)), 0) end
      if reason then
        reasons[#reasons + 1] = not counts[reason] and reason or nil
        counts[reason], refused = (counts[reason] or 0) + 1, refused + 1
      end
    end
    table.sort(reasons)
    io.write(("\n%d programs, %.1f%% refused\n"):format(COUNT, 100 * refused / COUNT))
    for _, reason in ipairs(reasons) do io.write(("  %4.1f%% %s\n"):format(100 * counts[reason] / COUNT, reason)) end
    assert.is_true(COUNT < 100 or refused < COUNT / 2)
  end)
end)
