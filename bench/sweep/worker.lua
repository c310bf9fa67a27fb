-- Tycho's side of run.py, and the counterpart of the class PyTorch in sides.py. Each line of input is a call of one of
-- `commands`; the answer is a line of JSON, or "!" and an error.
-- Usage: tycho worker.lua THREADS SAMPLE BATCH
local tycho = require "tycho"

tycho.set_num_threads(tonumber(arg[1]))
local clock = tycho.get_num_threads() == 1 and os.clock or tycho.clock
local SAMPLE, BATCH = tonumber(arg[2]), tonumber(arg[3])

local helpers = setmetatable({ tycho = tycho, nn = tycho.nn, F = tycho.nn.functional }, { __index = _G })
for i = 0, 5 do helpers["D" .. i] = i + 1 end

local draws = 0

---Works in parts, so that its temporaries do not count as the case's memory.
local function scattered(shape, dtype, convert)
  local out = tycho.empty(shape, { dtype = dtype })
  draws = draws + 1
  for start = 0, out:numel() - 1, SAMPLE do
    local part = out:view(-1)[{ { start + 1, start + SAMPLE } }]
    local bits = tycho.arange(start, start + #part):add_(draws * 7654321):mul_(0x2C1B3C6D):bitwise_and_(0xFFFFFFFF)
    bits:bitwise_xor_(bits >> 15):mul_(0x297A2D39):bitwise_and_(0xFFFFFFFF)
    part:copy_(convert(bits:bitwise_xor_(bits >> 15)))
    collectgarbage()
  end
  return out
end

function helpers.values(...)
  local shape = { ... }
  local dtype = type(shape[#shape]) == "table" and table.remove(shape).dtype or tycho.float32
  if dtype.is_floating_point then
    return scattered(shape, dtype, function(bits) return bits:double():mul_(2.0 ^ -31):sub_(1) end)
  end
  return scattered(shape, dtype, function(bits) return bits:mul_(dtype == tycho.bool and 2 or 100) >> 32 end)
end

function helpers.positions(count, ...)
  return scattered({ ... }, tycho.int64, function(bits) return (bits:mul_(count) >> 32):add_(1) end)
end

function helpers.filled(module)
  for _, parameter in ipairs(module:parameters()) do
    parameter:detach():copy_(helpers.values(table.unpack(parameter.shape)) * (parameter:numel() / #parameter) ^ -0.5)
  end
  return module
end

function helpers.gradients(y, inputs, g) return tycho.autograd.grad(y, inputs, { grad_outputs = g or y:detach() }) end
function helpers.first(result) return result end
function helpers.position(index) return math.type(index) and index >= 0 and index + 1 or index end
function helpers.slice_end(stop) return stop < 0 and stop - 1 or stop end

local weights = helpers.values(SAMPLE, { dtype = tycho.float64 })

local function summarise(result, shift, summaries)
  if type(result) == "boolean" then result = tycho.tensor { result } end
  if tycho.is_tensor(result) then
    local sample = result:detach():reshape(-1)[{ { 1, -1, result:numel() // SAMPLE + 1 } }]:double()
    sample = sample:nan_to_num(3, 5, -7) - (result.dtype == tycho.int64 and shift or 0)
    summaries[#summaries + 1] = ('["%s", [%s], %.17g, %.17g]'):format(tostring(result.dtype):match("%w+$"),
      table.concat(result.shape, ", "), sample:norm():item(), (sample * weights[{ { 1, #sample } }]):sum():item())
  elseif type(result) == "table" then
    for _, part in ipairs(result) do summarise(part, shift, summaries) end
  end
  return summaries
end

---@param field string
local function resident_bytes(field)
  local status <close> = assert(io.open("/proc/self/status"))
  return tonumber(status:read("a"):match(field .. ":%s*(%d+)")) * 1024
end

local commands = {}
local run, resident_at_start

function commands.prepare(setup, timed, n, shift)
  local names = setmetatable({ n = n }, { __index = helpers })
  draws, run = 1, assert(load(timed, "=run", "t", names))
  collectgarbage()
  assert(load(setup, "=setup", "t", names))()
  return "[" .. table.concat(summarise({ run() }, shift, {}), ", ") .. "]"
end

function commands.best_time(seconds)
  local best, calls, batches, stop = math.huge, 1, 0, clock() + seconds
  repeat
    local before = clock()
    for _ = 1, calls do run() end
    local after = clock()
    best = math.min(best, (after - before) / calls)
    calls, batches = math.ceil(BATCH / math.max(best, 1e-7)), batches + 1
  until after >= stop and batches >= 3
  return best
end

---The best of a few calls, each after more bytes than the caches hold have passed through them.
function commands.cold_time()
  local best, ballast = math.huge, tycho.ones(1 << 24)
  for _ = 1, 4 do
    collectgarbage()
    ballast:add_(1)
    local before = clock()
    run()
    best = math.min(best, clock() - before)
  end
  return best
end

---The peak since the first call.
function commands.peak_bytes()
  resident_at_start = resident_at_start or resident_bytes("VmRSS")
  return resident_bytes("VmHWM") - resident_at_start
end

for line in io.lines() do
  local ok, answer = pcall(assert(load("return " .. line, "=command", "t", commands)))
  print(ok and answer or "!" .. tostring(answer):gsub("\n", " "))
  io.stdout:flush()
end
