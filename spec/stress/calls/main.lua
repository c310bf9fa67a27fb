-- lua5.4 spec/stress/calls/main.lua COUNT SEED [FIRST]
-- Makes COUNT bad and odd calls, in rounds, and fails for any crash, hang or leak. With FIRST, it starts at that round
-- and prints each call. docs/testing.md describes it.
require "spec.stress.calls.guards"
local check = require "spec.support.check"
local isolated = require "spec.stress.isolated"
local round = require "spec.stress.calls.round"
local targets = require "spec.stress.calls.targets"
local tycho = require "tycho"

local COUNT, SEED, FIRST = math.tointeger(arg[1]), math.tointeger(arg[2]), math.tointeger(arg[3])
assert(COUNT and SEED, "expected a count of calls and a seed")

local SECONDS = 3 -- for one call
local BATCH = 600 -- rounds in one process
local MOST_FAILURES = 20

-- The targets take turns, and an op has two. Those that declare ops keep tensors and change what later calls do, so
-- they have the last rounds of a batch, after its memory has been counted.
local DECLARING = 18
local plain, declaring = {}, {}
math.randomseed(SEED)
for _, target in ipairs(targets.all) do
  local list = target.declares and declaring or plain
  for _ = 1, target.samples and 2 or 1 do table.insert(list, math.random(#list + 1), target) end
end

local function target_of(number)
  local batch, place = number // BATCH, number % BATCH - (BATCH - DECLARING)
  if place >= 0 then return declaring[(batch * DECLARING + place) % #declaring + 1] end
  return plain[(number - batch * DECLARING) % #plain + 1]
end

---The bytes that tensors hold beyond `before`. One cycle may hold another, so that takes several collections.
local function bytes_beyond(before)
  isolated.step(-1)
  for _ = 1, 4 do
    if tycho.memory_allocated() > before then check.collect() end
  end
  return tycho.memory_allocated() - before
end

---In the child: runs rounds of one batch, and returns their counts as lines.
local function run_rounds(first, last, show)
  local counts, before = {}, tycho.memory_allocated()
  for number = first, last do
    local target = target_of(number)
    if show then show(("-- round %d: %s"):format(number, target.name)) end
    round.run(SEED, number, target, counts, show)
    if not target.declares and (number == last or target_of(number + 1).declares) then
      local kept = bytes_beyond(before)
      assert(kept <= 0, ("%d bytes of tensors have leaked"):format(kept))
    end
  end
  local lines = {}
  for key, count in pairs(counts) do table.insert(lines, count .. " " .. key) end
  return table.concat(lines, "\n")
end

local function show(text) io.stderr:write("\0", text, "\n") end

local function read_shown(output)
  local lines = {}
  for line in output:gmatch "%z([^\n]*)" do table.insert(lines, line) end
  return lines
end

---The start of the report in a child's output, less the frames of the interpreter, which has no symbols.
local function read_report(output)
  local lines, previous = {}, ""
  for line in output:gmatch "[^\n]+" do
    if line == "stack traceback:" then lines[1] = previous end
    local is_begun = #lines > 0 or line:find "runtime error" or line:find "ERROR: "
    local is_noise = line:find "^ +#%d" and not line:find "core[/.]" and not line:find "binding/"
    if #lines == 25 or line:find "^SUMMARY" then break end
    lines[#lines + 1], previous = is_begun and not is_noise and "  " .. line or nil, line
  end
  return table.concat(lines, "\n")
end

---The first of some rounds that fails only when it has ended, as one that leaks does.
local function bisect(first, last)
  local low = first
  while low < last do
    local middle = (low + last) // 2
    if isolated.run(SECONDS, run_rounds, first, middle).how == "ended" then low = middle + 1 else last = middle end
  end
  return last
end

---Says how a batch failed, and returns the round that did it.
local function report(outcome, first, last)
  local number = outcome.step >= 0 and outcome.step // round.CALLS or bisect(first, last)
  local how = outcome.step < 0 and "leaked" or outcome.how
  print(("FAIL: round %d, of %s, %s"):format(number, target_of(number).name, how))
  local alone = isolated.run(SECONDS / 3, run_rounds, number, number, show)
  local lines = read_shown(alone.output)
  local start = alone.how == "ended" and first or number
  if start == number then print("  last call: " .. lines[#lines]) end
  print(("  replay: ./dev stress calls %d %d %d"):format((number - start + 1) * round.CALLS, SEED, start))
  print(read_report(outcome.output))
  return number
end

tycho.set_num_threads(1)
collectgarbage "generational"
check.collect()

local totals, failures = setmetatable({}, { __index = function() return 0 end }), 0
local first, final = FIRST or 0, (FIRST or 0) + (COUNT - 1) // round.CALLS
while first <= final and failures < MOST_FAILURES do
  local last = math.min(final, first - first % BATCH + BATCH - 1)
  local outcome = isolated.run(SECONDS, run_rounds, first, last, FIRST and show)
  if FIRST then print(table.concat(read_shown(outcome.output), "\n")) end
  for count, key in outcome.result:gmatch "(%d+) ([^\n]*)" do totals[key] = totals[key] + count end
  if outcome.how ~= "ended" then failures, last = failures + 1, report(outcome, first, last) end
  first = last + 1
end
isolated.finish()

local function take(key)
  local count = totals[key]
  totals[key] = nil
  return count
end
local returned, raised, matched, unmatched = take "returned", take "raised", take "matched", take "unmatched"

local by_kind, rounds, kinds, foreign = {}, {}, {}, 0
for message, count in pairs(totals) do
  local text, number = message:match "^(.*), in round (%d+)$"
  local kind = text:gsub("^[^:]*lua/tycho/", ""):gsub("a %a+ value", "a value"):gsub(", got .*", ")")
  if not by_kind[kind] then table.insert(kinds, kind) end
  rounds[kind] = math.min(rounds[kind] or math.maxinteger, tonumber(number))
  by_kind[kind], foreign = (by_kind[kind] or 0) + count, foreign + count
end
table.sort(kinds, function(a, b) return by_kind[a] > by_kind[b] or by_kind[a] == by_kind[b] and a < b end)
for _, kind in ipairs(kinds) do print(("%6d  %s, first in round %d"):format(by_kind[kind], kind, rounds[kind])) end

print(("%d calls with the seed %d: %.0f%% returned, and %.0f%% of those of ops got past argument matching"):format(
  returned + raised, SEED, 100 * returned / (returned + raised), 100 * matched / (matched + unmatched)))
print(("%d errors of %d kinds were Lua's own; %d crashes, hangs or leaks"):format(foreign, #kinds, failures))
os.exit(failures == 0, true)
