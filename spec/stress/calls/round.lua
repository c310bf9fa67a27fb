-- A round: calls around one target, which depend only on the seed and the round's number, and share their results.
local calls = require "spec.stress.calls.calls"
local close_guards = require "spec.stress.calls.guards"
local core = require "tycho.core"
local describe = require "spec.stress.calls.describe"
local isolated = require "spec.stress.isolated"
local mischief = require "spec.stress.calls.mischief"
local operators = require "spec.stress.calls.operators"
local pool = require "spec.stress.calls.pool"
local random_setting = require "spec.stress.calls.settings"
local targets = require "spec.stress.calls.targets"
local tensors = require "spec.stress.calls.tensors"
local tycho = require "tycho"
local values = require "spec.stress.calls.values"

local random, unpack = math.random, table.unpack
local function any(list) return list[random(#list)] end

local round = { CALLS = 25 }

local function count(counts, key) counts[key] = (counts[key] or 0) + 1 end

---Being no tail call, it leaves a line outside Tycho for errors to start with.
local function invoke(fn, ...)
  local results = table.pack(fn(...))
  return unpack(results, 1, math.min(results.n, 4))
end

local function call_of_target(target, recorded)
  if target.samples then return calls.near_sample(target) end
  local own = {}
  for _, call in ipairs(recorded) do own[#own + 1] = call.fn == target.fn and call or nil end
  if #recorded > 0 and (not target.fn or random(3) == 1) then return calls.near(any(recorded)) end
  if #own > 0 and random(5) > 1 then return calls.near(any(own)) end
  local first = (targets.parameters[target.fn or false] or {})[1]
  local self = first and first.name == "self" and pool.any() or nil
  return target.fn and calls.by_kinds(target.fn, self) or calls.on_object()
end

local function next_call(target, recorded, result)
  local choice = random(20)
  if core.type(result) == "Tensor" and result.requires_grad and tensors.is_small(result) and choice <= 12 then
    return calls.backward(result)
  end
  if choice % 10 == 0 then return calls.on_results() end
  if choice % 10 <= (target.samples and 1 or 3) then return calls.on_object() end
  return call_of_target(target, recorded)
end

local function assigns_to_table(call)
  return call.fn == operators.by_event.newindex and type(call.args[1]) == "table"
end

local function is_allowed(call)
  return not targets.barred[call.fn or false] and not (assigns_to_table(call) and targets.is_builtin(call.args[1]))
end

---Makes the call, now and then under one setting or two.
local function make(call, among_finalizers, show)
  local names = {}
  for i = 1, call.args.n do
    local arg = call.args[i]
    if core.type(arg) == "Tensor" and not tensors.is_small(arg) then call.args[i] = tensors.new() end
    pool.keep(call.args[i])
  end
  local fn = function(...) return invoke(call.fn, ...) end
  for i = 1, any { 0, 0, 0, 0, 0, 0, 1, 1, 1, 2 } do
    local name, setting = random_setting()
    local inner = fn
    names[i], fn = name, function(...) return invoke(setting, inner, ...) end
  end
  if show then show(describe(call, names)) end
  mischief.allow(3)
  if among_finalizers then return pcall(mischief.among_finalizers, fn, unpack(call.args, 1, call.args.n)) end
  return pcall(fn, unpack(call.args, 1, call.args.n))
end

---Undoes what the calls may have set, removed or left open.
local function restore()
  mischief.calm()
  close_guards()
  for _, object in ipairs(pool.drain()) do
    if rawget(debug.getmetatable(object) or {}, "__close") then pcall(operators.by_event.close, object) end
  end
  tycho.set_default_dtype(tycho.float32)
  tycho.set_grad_enabled(true)
  tycho.set_num_threads(1)
  tycho.set_printoptions { profile = "default" }
  tycho.set_warning_handler(tostring)
  tycho.library.set_autograd_fallback_mode "error"
  tycho.distributions.Distribution.set_default_validate_args(true)
end

local function check_health()
  local x = tycho.tensor({ 3.0 }, { requires_grad = true })
  x:mul(x):backward()
  assert(x.grad:item() == 6, "a gradient is wrong after the round")
  assert(core.mode_flags() == 0, "a mode is on after the round")
  assert(core.visible_levels() == 0, "a level of forward mode is open after the round")
end

---Adds to `counts`, and gives `show`, if any, the text of each call before it is made. The step of a call is
---`number * round.CALLS`, plus the count of those before it.
function round.run(seed, number, target, counts, show)
  isolated.step(number * round.CALLS)
  math.randomseed(seed, number)
  tycho.manual_seed(random(1 << 40))
  tycho.set_warning_handler(mischief.act)
  tycho.set_num_threads(random(8) == 1 and 3 or 1)
  values.words = target.words or {}
  local recorded = target.example and targets.record(target) or {}
  for _, call in ipairs(recorded) do
    pool.keep(call.fn)
    for i = 1, call.args.n do pool.keep(call.args[i]) end
  end
  local among_finalizers, spoilt, result = random(256) == 1, false, nil
  if random(8) > 1 then collectgarbage "stop" end -- or each size that memory cannot hold costs a full collection
  if among_finalizers then mischief.queue_finalizers() end
  for made = 0, round.CALLS - 1 do
    isolated.step(number * round.CALLS + made)
    local is_made, call
    repeat -- the tensors that it starts from may be past use
      is_made, call = pcall(next_call, target, recorded, result)
      if not is_made and show then show("-- " .. tostring(call)) end
      result = nil
    until is_made and is_allowed(call)
    local ok, first, second = make(call, among_finalizers, show)
    spoilt = spoilt or assigns_to_table(call) -- Tycho cannot check that, so any error may follow
    count(counts, ok and "returned" or "raised")
    if core.type(call.fn) == "op" then
      count(counts, (ok or pcall(core.bind, call.fn, unpack(call.args, 1, call.args.n))) and "matched" or "unmatched")
    end
    if ok then
      result = first
      pool.keep(first)
      pool.keep(second)
    elseif not spoilt and targets.is_foreign(first) then
      count(counts, ("%s, in round %d"):format(first:match "^[^\n]*":sub(1, 200), number))
    end
    if show and not ok then show("  --> " .. (type(first) == "string" and first:sub(1, 200) or "an error")) end
  end
  restore()
  if not target.declares then check_health() end
end

return round
