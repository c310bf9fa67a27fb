-- sweep.lua TASK FOLDER POINTS SEED: fails the allocations of a task in turn, at up to POINTS places for each way of
-- failing. It needs failing.c preloaded, and prints what went wrong.
local check = require "spec.support.check"
local failing = assert(package.loadlib("", "luaopen_failing"))()
local modes = require "tycho.modes"
local system = require "spec.support.system"
local tasks = require "spec.stress.allocations.tasks"
local tycho = require "tycho"

local name, folder, points = arg[1], arg[2], tonumber(arg[3])
math.randomseed(tonumber(arg[4]))

local FOREVER = 1 << 40
-- A first run loads modules, so it has too many allocations to try them all, and each try takes a process.
local FIRST_RUN_POINTS = math.min(points // 4, 40)

-- The engine and Lua both collect garbage after a failure, and try again. So Lua raises only at the second.
local WAYS = {
  { whose = "C", count = 1 }, { whose = "C", count = FOREVER }, { whose = "Lua", count = 1 },
  { whose = "Lua", count = 2 }, { whose = "both", count = FOREVER },
}

local warnings = {}
tycho.set_warning_handler(function(text) table.insert(warnings, text) end)

---The numbers in nested sequences of tensors and numbers.
local function flatten(value, numbers)
  if tycho.is_tensor(value) then value = value:tolist() end
  if type(value) ~= "table" then
    numbers[#numbers + 1] = value == true and 1 or value or 0
  else
    for _, entry in ipairs(value) do flatten(entry, numbers) end
  end
  return numbers
end

local function expect_numbers(expected, result, noun)
  local numbers = flatten(result, {})
  assert(#numbers == #expected, noun .. " gave too many or too few numbers")
  for i, wanted in ipairs(expected) do
    local got = numbers[i]
    if not (got == wanted or math.abs(got - wanted) <= 1e-5 or got ~= got and wanted ~= wanted) then
      error(("%s gave %s for number %d, not %s"):format(noun, got, i, wanted), 0)
    end
  end
end

---What the engine keeps: the bytes of tensors, and the Lua values in the registry and in its sequences.
local function holdings()
  tycho.empty(1 << 24):numel() -- makes the engine step the collector, and see whether Lua has dropped its finalizer
  check.collect()
  local bytes, values = tycho.memory_allocated(), 0 -- that call also takes down the mirror of cycles
  for key, entry in pairs(debug.getregistry()) do
    if type(entry) ~= "number" then values = values + 1 end
    local is_sequence = math.type(key) and type(entry) == "table" and not getmetatable(entry)
    for _, value in ipairs(is_sequence and entry or {}) do
      if type(value) == "function" or type(value) == "table" then values = values + 1 end
    end
  end
  return bytes, values
end

---Runs a task while `count` allocations fail. Returns how many were asked for, and then as pcall does.
local function run_failing(task, whose, first, count)
  if task.prepare then task.prepare() end
  if not task.picks then return failing.call(whose, first, count, task.run) end
  local asked, ok, failure
  local result = task.run(function(fn)
    asked, ok, failure = failing.call(whose, first, count, fn)
    return ok
  end)
  return asked, ok, ok and result or failure
end

local function try(task, way, point, expected)
  local _, ok, result = run_failing(task, way.whose, point, way.count)
  if ok then expect_numbers(expected, result, "the run") end
  -- Lua's own `require` takes a file that it has no memory to open for one that is not there.
  assert(ok or tostring(result):find "memory" or tostring(result):find "module 'tycho[%w_.]*' not found", result)
  assert(tycho.is_grad_enabled() and not tycho.is_autocast_enabled "cpu" and not modes.is_recomputing()
    and not tycho.ones(1):is_inference(), "a mode was left on")
  if task.inspect then task.inspect(ok) end
  expect_numbers(expected, task.run(pcall), "the next run")
  assert(not warnings[1], table.remove(warnings))
end

local tries, faults = 0, 0

local function report(task, way, point, fault)
  faults = faults + 1
  print(("%s: %s, %s from allocation %d: %s"):format(task.name or name, way.whose,
    way.count == FOREVER and "all" or way.count, point, fault))
end

---Calls `fn` with up to `most` of the numbers from 1 to `count`, evenly spread from a random start.
local function spread(count, most, fn)
  local stride = math.max(1, math.ceil(count / most))
  for number = math.random(stride), count, stride do fn(number) end
end

local function count_allocations(task, way)
  local count, ok, result = run_failing(task, way.whose, 1, 0)
  assert(ok, result)
  return count, flatten(result, {})
end

---Every try starts from this process as it is, where the task has never run and the caches are empty.
local function sweep_first_run(task, way)
  local notes = folder .. "/notes"
  assert(failing.apart(function()
    local count, numbers = count_allocations(task, way)
    for i, number in ipairs(numbers) do numbers[i] = ("%q"):format(number) end
    return system.write(notes, ("return %d, { %s }"):format(count, table.concat(numbers, ", ")))
  end))
  local count, expected = dofile(notes)
  spread(count, FIRST_RUN_POINTS, function(point)
    tries = tries + 1
    if failing.apart(function() return not try(task, way, point, expected) end) then return end
    report(task, way, point, "that was in the first run")
  end)
end

local function sweep_way(task, way)
  local count, expected = count_allocations(task, way)
  spread(count, points, function(point)
    tries = tries + 1
    local ok, fault = pcall(try, task, way, point, expected)
    if not ok then report(task, way, point, fault) end
    tycho.set_grad_enabled(true)
  end)
end

local function each_way(task, fn)
  for _, way in ipairs(WAYS) do
    if way.whose == "C" or not task.c_only then fn(task, way) end
  end
end

---Leaks add up, so one look after all the tries finds them, and spares the collections.
local function sweep(task)
  count_allocations(task, WAYS[1])
  local old_bytes, old_values = holdings()
  each_way(task, sweep_way)
  local bytes, values = holdings()
  if bytes <= old_bytes and values <= old_values then return end
  faults = faults + 1
  print(("%s: %d bytes of tensors and %d Lua values have leaked"):format(task.name or name, bytes - old_bytes,
    values - old_values))
end

local started = tycho.clock()
tycho.set_num_threads(1) -- the leak check distrusts a copy of a process that had threads
local task = tasks[name](folder)
tycho.set_num_threads(2)
if task.run and FIRST_RUN_POINTS > 0 then each_way(task, sweep_first_run) end
require("tycho.ops").declare_all() -- or the ops that a check declares would count as a leak
if task.run then sweep(task) end
spread(#task, points, function(number) sweep(task[number]()) end)
print(("%s: %d tries in %.0f s, %d faults"):format(name, tries, tycho.clock() - started, faults))
os.exit(faults == 0, true)
