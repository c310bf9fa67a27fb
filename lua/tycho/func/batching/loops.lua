-- What vmap falls back on: one example at a time. A profile shows each such loop as the region "vmap loop: NAME".
local calls = require "tycho.func.calls"
local core = require "tycho.core"
local crossings = require "tycho.func.batching.crossings"
local errors = require "tycho.errors"
local levels = require "tycho.func.batching.levels"
local ops = require("tycho.ops.builtin").ops
local profiler = require "tycho.profiler"
local replays = require "tycho.func.batching.replays"
local tracers = require("tycho.modes").tracers
local tree = require "tycho.func.tree"

local loops = {}

---One value of what the examples gave in the same place.
---@param name string
---@param level tycho.BatchLevel
---@param values any[] one for each example
---@return any
local function joined(name, level, values)
  local first = values[1]
  for lane = 2, level.size do
    local value = values[lane]
    if core.is_tensor(first) and core.is_tensor(value) then
      if value.shape ~= first.shape then
        errors.raise("under vmap no shape can depend on the values, but %s gave %s for example 1 and %s for example %d",
          name, first.shape, value.shape, lane)
      end
    elseif value ~= first and not (tree.is_branch(first) and tree.is_branch(value) and #value == #first) then
      errors.raise("under vmap only tensors can differ among the examples, but %s gave another %s for example %d", name,
        core.type(value), lane)
    end
  end
  if core.is_tensor(first) then return crossings.enter(ops.stack(values), level.id, level.size) end
  if not tree.is_branch(first) then return first end
  local branch = {}
  for key in next, first do
    local entries = {}
    for lane = 1, level.size do entries[lane] = values[lane][key] end
    branch[key] = joined(name, level, entries)
  end
  return branch
end

---Calls `body` for each example, and joins the tables that it returns.
---@param name string
---@param level tycho.BatchLevel
---@param body fun(lane: integer): table
---@return table
local function each_example(name, level, body)
  if level.size == 0 then errors.raise("vmap runs %s for one example at a time, so it needs at least one", name) end
  errors.check_room("vmap", "examples", level.size, 64) -- each leaves a table
  local region <close> = profiler.record_function("vmap loop: " .. name) -- luacheck: ignore 211
  local outcomes, looping = {}, level.looping
  local _ <close> = setmetatable({}, { __close = function() level.looping, level.lane = looping, nil end })
  local replay <close> = replays.start()
  level.looping = true
  for lane = 1, level.size do
    if level.randomness == "same" then replay:rewind() end
    outcomes[lane] = body(lane)
  end
  level.lane = nil
  return joined(name, level, outcomes)
end

---`value` with the current example for each tensor that is batched at the level.
---@generic T
---@param value T
---@param level tycho.BatchLevel
---@return T
function loops.picked(value, level)
  return tree.map(value, function(x)
    local all = core.unwrap(x, level.id)
    return all and all[level.lane] or x
  end)
end

---Calls `fn` for each example, while every tensor of the level, in upvalues too, stands for that one alone. Autograd
---could not follow that, so nothing may be recorded.
---@param name string
---@param level tycho.BatchLevel
---@param fn fun(): table
---@return table
function loops.in_lanes(name, level, fn)
  return each_example(name, level, function(lane)
    level.lane = lane
    return loops.picked(core.in_batch(level.id, level.size, lane, fn), level)
  end)
end

---What `fn` returns; or if it asks for the values of a batched tensor, what `again` does for that level.
---@param fn fun(): table
---@param again fun(level: tycho.BatchLevel): table?
---@return table
local function attempt(fn, again)
  core.refused_batch()
  local ok, outcome = pcall(fn)
  if ok then return outcome end
  local id, size = core.refused_batch()
  return id and again(levels.get(id, size)) or error(outcome, 0)
end

---The results of a backward step that has just asked for batched values.
---@param node tycho.Node
---@param grads tycho.Row
---@param needed boolean[]
---@return tycho.Row
function core.helpers.loop_step(node, grads, needed)
  local name = core.node_name(node)
  -- A result may have dims to be summed away whose sizes differ among the examples, as after x[mask] = value.
  local function step()
    local results = core.apply_node(node, grads, needed)
    for input, result in ipairs(results) do
      results[input] = result and needed[input] and result:sum_to_size(core.node_shape(core.node_edge(node, input)))
    end
    return results
  end
  local function loop(level)
    if not level.lane then return loops.in_lanes(name, level, function() return attempt(step, loop) end) end
  end
  return loop(levels.get(core.refused_batch())) or step()
end

---Calls `fn` on the arguments of each example, above autograd, so that each call has its own history.
---@param name string
---@param level tycho.BatchLevel
---@param fn function
---@param args table with `n`
---@return table results with `n`
local function call_apart(name, level, fn, args)
  local parts = {}
  for i, x in ipairs(tree.flatten(args)) do
    -- Each example's gradient of a shared tensor is its own too.
    parts[i] = (core.batch_of(x) or core.has_derivatives(x)) and crossings.leave(x, level.id, level.size):unbind(1)
  end
  return each_example(name, level, function(lane)
    local own = tree.map(args, function(x, i) return parts[i] and parts[i][lane] or x end)
    local results = table.pack(fn(table.unpack(own, 1, own.n)))
    for _, part in pairs(parts) do
      if part and part[lane]._version > 0 then
        errors.raise("%s both reads values into Lua and writes to an argument, which vmap cannot map", name)
      end
    end
    return results
  end)
end

-- A loop over these would work only by luck.
local SHAPED_BY_VALUES = {}
for word in ("argwhere bincount masked_select nonzero one_hot unique where"):gmatch "%S+" do
  SHAPED_BY_VALUES[word] = true
end

---The results of a composite op that has just asked for batched values.
---@param op tycho.Op
---@param _ integer
---@param id integer
---@param size integer
---@param ... any its arguments, all by position
---@return any ...
function core.helpers.loop_composite(op, _, id, size, ...)
  local word = calls.facts(op).word
  if SHAPED_BY_VALUES[word] then errors.raise("%s", levels.UNKNOWN_SHAPE) end
  local function run(...) return core.redispatch(op, nil, ...) end
  local results = call_apart(word, levels.get(id, size), run, table.pack(...))
  return table.unpack(results, 1, results.n)
end

---Those arguments or results of a Function that autograd follows, in their places: tensors, and sequences of them.
---@param values table with `n`
---@return table
local function followed(values)
  local found = {}
  for i = 1, values.n do
    local value = values[i]
    found[i] = (core.is_tensor(value) or tree.is_branch(value) and core.is_tensor(value[1])) and value or nil
  end
  return found
end

---The arguments for a second run of a Function, if it gave one tracked result for all the examples of a level, while
---others differ: its step would get only the sum of their gradients. Each example then has its own copy of an argument.
---@param args table with `n`
---@param results table with `n`
---@return table? args nil if there is no need, or no way
local function unshared(args, results)
  local inputs, outputs, changed = tree.flatten(followed(args)), tree.flatten(followed(results)), false
  for _, level in ipairs(levels.open) do
    local mapped, shared = false, false
    for _, x in ipairs(inputs) do mapped = mapped or levels.has(x, level.id) end
    for _, y in ipairs(mapped and not level.looping and outputs or {}) do
      shared = shared or y.grad_fn ~= nil and not levels.has(y, level.id)
    end
    for i, x in ipairs(shared and inputs or {}) do
      if x.requires_grad and not levels.has(x, level.id) then
        inputs[i], changed = crossings.enter(crossings.leave(x, level.id, level.size), level.id, level.size), true
      end
    end
  end
  if not changed then return nil end
  local own = table.pack(table.unpack(args, 1, args.n))
  for position, value in pairs(tree.map(followed(args), function(_, i) return inputs[i] end)) do
    own[position] = value
  end
  return own
end

---Applies a Function under vmap: to the batch as it is written, or else to each example.
---@param name string
---@param apply function
---@param ... any
---@return any ...
function loops.apply(name, apply, ...)
  local args = table.pack(...)
  local writes = tree.count_writes(followed(args))
  local function for_one(...) return loops.apply(name, apply, ...) end
  local results = attempt(function() return table.pack(apply(table.unpack(args, 1, args.n))) end, function(level)
    if not level.looping then return call_apart(name, level, for_one, args) end
  end)
  local own = tree.count_writes(followed(args)) == writes and unshared(args, results)
  if own then return for_one(table.unpack(own, 1, own.n)) end
  -- A trace sees only the tensors that hold the examples, which have no history.
  for _, x in ipairs(tracers[1] and tree.flatten(results) or {}) do
    for _, tracer in ipairs(x.is_leaf and {} or tracers) do tracer.hides_backward = true end
  end
  return table.unpack(results, 1, results.n)
end

return loops
