-- Goes past each stated limit, under a cap on memory and time, and prints what was not refused in the expected words.
local isolated = require "spec.stress.isolated"
local nested = require "spec.support.nested"
local system = require "spec.support.system"
local tycho = require "tycho"

local nn, F, data = tycho.nn, tycho.nn.functional, tycho.utils.data

local HUGE = 1 << 40

local function repeated(count, value)
  local list = {}
  for i = 1, count do list[i] = value end
  return list
end

local function numbered(count, format)
  local words = {}
  for i = 1, count do words[i] = format:format(i) end
  return table.concat(words, ", ")
end

---A file that starts with `head`, and takes no room for the zeros that follow.
local function sparse_file(path, head, size)
  local file <close> = assert(io.open(system.write(path, head), "r+b"))
  assert(file:seek("set", size - 1) and file:write "\0")
  return path
end

local function levels(count, x)
  if count == 0 then return x end
  return (tycho.func.jvp(function(y) return levels(count - 1, y) end, { x }, { tycho.ones(1) }))
end

local deepest, one = tycho.ones(repeated(16, 1)), tycho.ones(1)
local wide, hollow = one:expand(HUGE), tycho.ones((1 << 31) - 1, 0)
local function ring()
  local list = { one }
  list[2] = list
  return list
end
local function save_scheduler_with(notes)
  local scheduler = tycho.optim.lr_scheduler.StepLR(tycho.optim.SGD({ nn.Parameter(one) }, { lr = 1 }), 1)
  scheduler.notes = notes(scheduler)
  scheduler:state_dict()
end
local function square(size) return one:expand(size, size) end

local LIMITS = {
  ["16 dims"] = {
    function() tycho.ones(repeated(17, 1)) end,
    function() tycho.tensor(nested(17)) end,
    function() deepest:unsqueeze(1) end,
    function() deepest:view(repeated(17, 1)) end,
    function() deepest:expand(repeated(17, 1)) end,
    function() deepest:tile(repeated(17, 1)) end,
    function() deepest:unfold(1, 1, 1) end,
    function() deepest:diag_embed() end,
    function() return deepest[{ tycho.newaxis }] end,
    function() tycho.stack { deepest } end,
    function() tycho.meshgrid(repeated(17, one)) end,
    function() F.one_hot(deepest:long(), 2) end,
  },
  overflows = {
    function() tycho.empty(HUGE, HUGE) end,
    function() tycho.empty(0, HUGE, HUGE) end,
    function() one:expand(HUGE, HUGE) end,
    function() wide:outer(wide) end,
    function() one:as_strided({ 3 }, { math.maxinteger }) end,
    function() nn.Linear(HUGE, HUGE) end,
  },
  ["out of memory"] = {
    function() tycho.zeros(HUGE) end,
    function() tycho.arange(HUGE) end,
    function() tycho.randperm(HUGE) end,
    function() one:clone():resize_(HUGE) end,
    function() wide:sort() end,
    function() wide:cumsum(1) end,
    function() wide:tobytes() end,
    function() return wide + 1 end,
    function() hollow:unbind() end,
    function() hollow:tolist() end,
    function() F.pad(one, { HUGE, 0 }) end,
    function() nn.Embedding(HUGE, 1) end,
    function() nn.LSTM(1, 1, HUGE) end,
    function() nn.TransformerEncoder(nn.TransformerEncoderLayer(2, 1, 2), HUGE) end,
    function() data.RandomSampler(wide):iter() end,
  },
  ["at most 32"] = {
    function() tycho.library.define(("limit::parameters(%s) -> ()"):format(numbered(33, "int a%d"))) end,
    function() levels(33, one) end,
  },
  ["'examples': out of memory"] = {
    function() tycho.func.vmap(function(x) return x:new_full({ 1 }, 0) end)(tycho.empty(1 << 40, 0)) end,
  },
  ["at most 15"] = {
    function()
      local function deeper(x) return tycho.func.vmap(deeper)(x:unsqueeze(1)) end
      deeper(one)
    end,
  },
  ["1 to 16777216 parts"] = {
    function() hollow:split(1) end,
    function() one:tensor_split(HUGE) end,
  },
  ["at most 16"] = {
    function() tycho.library.define(("limit::results() -> (%s)"):format(numbered(17, "int a%d"))) end,
  },
  ["too large"] = {
    function() wide:tolist() end,
  },
  ["at most 2147483647 elements"] = {
    function() tycho.linalg.inv(square(1 << 16)) end,
  },
  ["at most 268435456 elements"] = {
    function() tycho.linalg.eigh(square((1 << 14) + 1)) end,
    function() tycho.linalg.svd(square((1 << 14) + 1)) end,
  },
  ["100 MB"] = {
    function() tycho.load(sparse_file("header.safetensors", ("<I8"):pack(200000000) .. "{", 200000008)) end,
  },
  ["200"] = {
    function() tycho.save(nested(202), "deep.safetensors") end,
  },
  ["at most 1000 deep"] = {
    function() data.default_collate { nested(5000) } end,
    function() data.default_collate { ring(), ring() } end,
    function() tycho.func.vmap(tycho.sin)(one, nested(100000)) end,
    function() tycho.func.grad(tycho.sin)(nested(100000)) end,
    function() tycho.autograd.gradcheck(tycho.sin, { ring() }) end,
    function() tycho.amp.GradScaler("cpu"):scale(ring()) end,
    function() save_scheduler_with(ring) end,
  },
  ["leads back to it"] = {
    function() save_scheduler_with(function(scheduler) return { scheduler } end) end,
  },
  pixels = {
    function()
      local header = ("<c2I4I4I4I4i4i4I2I2"):pack("BM", 0, 0, 54, 40, 1 << 14, (1 << 14) + 1, 1, 24)
      tycho.io.read_image(sparse_file("large.bmp", header, 100))
    end,
  },
  ["1 GB"] = {
    function() tycho.io.read_json(sparse_file("large.json", "[", 1100000000)) end,
  },
}

tycho.set_num_threads(1)
local outcome = isolated.run(1, function()
  for words, cases in pairs(LIMITS) do
    for _, case in ipairs(cases) do
      local line = debug.getinfo(case, "S").linedefined
      isolated.step(line)
      local ok, message = pcall(case)
      if ok or not message:find(words, 1, true) or not message:find "^[^:]*limits.lua:" then
        print(("line %d: expected an error with '%s', got %s"):format(line, words, ok and "none" or message))
        io.stdout:flush()
      end
    end
  end
end)
isolated.finish()
io.write(outcome.output, outcome.how == "ended" and "" or ("line %d %s\n"):format(outcome.step, outcome.how))
