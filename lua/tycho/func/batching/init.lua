-- Serves the calls that stop at the key Batched: by the op's rule, by the ops of its kernel, or in a loop.
local Call = require "tycho.func.batching.call"
local calls = require "tycho.func.calls"
local core = require "tycho.core"
local errors = require "tycho.errors"
local levels = require "tycho.func.batching.levels"
local loops = require "tycho.func.batching.loops"
local ops = require("tycho.ops.builtin").ops
local replays = require "tycho.func.batching.replays"
local rules = require "tycho.func.batching.rules"
local tracers = require("tycho.modes").tracers
local tree = require "tycho.func.tree"

local COPY = core.find_op "tycho::copy_"

---How an op is served.
---@class tycho.BatchingPlan
---@field facts tycho.OpFacts
---@field rule tycho.BatchingRule?
---@field original tycho.Op? of a derived `name_`
---@field expands boolean? the rule runs the op's own kernel

---A built-in kernel that is written in Lua is made of ops, which have rules.
---@type tycho.BatchingRule
local function expand(call, ...) return core.redispatch(call.op, 0, ...) end

---A derived `name_` in two steps, so that nothing is written unless every example has a result.
---@param original tycho.Op
---@param self tycho.Tensor
---@param ... any
local function compute_and_store(original, self, ...)
  local result = core.redispatch(original, nil, self, ...)
  core.check_fits_in_place(result, self)
  ops.copy_(self, result)
end

---Those of the built-in ops, which never change.
---@type table<tycho.Op, tycho.BatchingPlan>
local plans = {}

---@param op tycho.Op
---@return tycho.BatchingPlan
local function plan_for(op)
  local facts, original = calls.facts(op), core.original_op(op)
  if not facts.name:find "^tycho::" then return { facts = facts } end
  local rule, writes = rules.find(original and original.name or facts.name)
  if original and not writes then rule = nil end
  local expands = not (rule or facts.draws or facts.mutates) and core.has_kernel(op, "CompositeExplicitAutograd")
  plans[op] = { facts = facts, rule = expands and expand or rule, expands = expands, original = original }
  return plans[op]
end

---Calls `fn(x, level)` for each tensor that an op writes to.
---@param facts tycho.OpFacts
---@param fn fun(x: tycho.Tensor, level: tycho.BatchLevel)
---@param level tycho.BatchLevel?
---@param ... any the op's arguments
local function each_target(facts, fn, level, ...)
  for position, parameter in ipairs(facts.parameters) do
    local value = parameter.mutated and select(position, ...)
    for _, x in ipairs(core.is_tensor(value) and { value } or value or {}) do
      if x then fn(x, level --[[@as tycho.BatchLevel]]) end
    end
  end
end

---@param x tycho.Tensor
---@param level tycho.BatchLevel
local function separate(x, level)
  if not level.lane or core.batch_of(x) == level.id then levels.separate(x, level) end
end

---@param op tycho.Op
---@param facts tycho.OpFacts
---@param level tycho.BatchLevel
---@param ... any
local function prepare_writes(op, facts, level, ...)
  local first, second = ...
  if op == COPY and not level.lane then
    return levels.separate(first, level, first.shape == second.shape and not core.shares_storage(first, second))
  end
  each_target(facts, separate, level, ...)
end

---@param op tycho.Op
---@param facts tycho.OpFacts
---@param level tycho.BatchLevel
---@param ... any
---@return any ...
local function loop(op, facts, level, ...)
  local args = table.pack(...)
  local results = loops.in_lanes(facts.word, level, function()
    local own = { core.redispatch(op, nil, table.unpack(args, 1, args.n)) }
    for position, result in ipairs(facts.results) do own[position] = not result.mutated and own[position] or nil end
    return own
  end)
  return table.unpack(results, 1, #facts.results)
end

---Runs the op on the one example that a loop is at.
---@param op tycho.Op
---@param facts tycho.OpFacts
---@param level tycho.BatchLevel
---@param ... any
---@return any ...
local function run_in_lane(op, facts, level, ...)
  local own = loops.picked({ ... }, level)
  local results = table.pack(core.redispatch(op, nil, table.unpack(own, 1, #facts.parameters)))
  local examples = facts.mutates and tree.flatten(own) or {}
  for i, x in ipairs(examples[1] and tree.flatten { ... } or examples) do
    if examples[i].shape ~= x.shape then errors.raise("%s", levels.FIXED_SIZE) end
  end
  return table.unpack(results, 1, results.n)
end

---@param id integer
---@param result any
---@return any
local function wrapped(id, result)
  if not core.is_tensor(result) then return result end
  return core.batch_of(result) == id and result or levels.wrap(result, id)
end

---@param op tycho.Op
---@param plan tycho.BatchingPlan
---@param level tycho.BatchLevel
---@param ... any
---@return any ...
local function serve(op, plan, level, ...)
  local facts, id = plan.facts, level.id
  -- A traced op keeps its own derivatives only if it stays whole.
  if plan.rule and not (plan.expands and tracers[1]) then
    local call = setmetatable({ op = op, facts = facts, id = id, size = level.size }, Call)
    local outcome = table.pack(pcall(plan.rule, call, ...))
    if outcome[1] and outcome[2] ~= nil then
      if facts.mutates then return end
      for i = 2, plan.expands and 0 or outcome.n do outcome[i] = wrapped(id, outcome[i]) end
      return table.unpack(outcome, 2, outcome.n)
    elseif outcome[1] and outcome[3] then
      core.refused_batch(id, level.size) -- a composite, a Function or a backward step that made this call is looped
      errors.raise("%s", outcome[3])
    elseif not outcome[1] and facts.mutates and core.was_reached((...)) then
      error(outcome[2], 0) -- a second try would write again
    end
    core.refused_batch()
  end
  if plan.original then return compute_and_store(plan.original, ...) end
  return loop(op, facts, level, ...)
end

---The highest level, from `id` up, that has yet to say what the examples draw.
---@param id integer
---@return tycho.BatchLevel?
local function next_to_draw(id)
  for i = #levels.open, 1, -1 do
    local level = levels.open[i]
    if level.id < id then return nil end
    if level.randomness == "error" then
      errors.raise([[vmap must be told what its examples draw: give it { randomness = "different" } or "same"]])
    end
    if not (level.looping or level.drawing) then return level end
  end
end

---@param op tycho.Op
---@param plan tycho.BatchingPlan
---@param level tycho.BatchLevel
---@param shared boolean whether no argument is batched at the level
---@param ... any
---@return any ...
local function draw(op, plan, level, shared, ...)
  local _ <close> = setmetatable({}, { __close = function() level.drawing = nil end })
  level.drawing = true
  if level.randomness == "same" and shared then return core.redispatch(op, nil, ...) end
  if plan.facts.mutates then prepare_writes(op, plan.facts, level, ...) end
  if level.randomness == "same" then plan = { facts = plan.facts, rule = rules.drawn_once[plan.rule] } end
  return serve(op, plan, level, ...)
end

---@param op tycho.Op
---@param plan tycho.BatchingPlan
---@param keys integer
---@param id integer
---@param size integer
---@param ... any
---@return any ...
local function route(op, plan, keys, id, size, ...)
  local facts = plan.facts
  if facts.draws then replays.note(facts, ...) end
  local drawing = facts.draws and next_to_draw(id)
  if drawing then return draw(op, plan, drawing, drawing.id ~= id, ...) end
  if id == 0 then return core.redispatch(op, keys, ...) end
  local level = levels.get(id, size)
  if facts.mutates then prepare_writes(op, facts, level, ...) end
  if level.lane then return run_in_lane(op, facts, level, ...) end
  return serve(op, plan, level, ...)
end

---@param x tycho.Tensor
local function note_if_reached(x)
  if core.was_reached(x) then levels.note_write(x) end
end

---@param op tycho.Op
---@param keys integer those below Batched
---@param id integer the highest level of the arguments; 0 if none is batched, for an op that draws or writes
---@param size integer
---@param ... any every argument, by position
---@return any ...
function core.helpers.run_batched(op, keys, id, size, ...)
  local plan = plans[op] or plan_for(op)
  if not plan.facts.mutates then return route(op, plan, keys, id, size, ...) end
  each_target(plan.facts, levels.refuse_bypass, nil, ...)
  if id == 0 then return route(op, plan, keys, id, size, ...) end -- nothing may fail after this write
  local outcome = table.pack(pcall(route, op, plan, keys, id, size, ...))
  -- A script's kernel may have written before it failed.
  local note = (outcome[1] or not plans[op]) and levels.note_write or note_if_reached
  -- Until the last lane, the write is under way, and its other arguments are to have their old values.
  if not levels.get(id, size).lane then each_target(plan.facts, note, nil, ...) end
  if not outcome[1] then error(outcome[2], 0) end
  return table.unpack(outcome, 2, outcome.n)
end
