-- tycho mutate.lua COUNT TARGET...: feeds each target its seeds, and COUNT seeded mutations of them, without libFuzzer.
local random = math.random

local function pick(list) return list[random(#list)] end

local function mutated(bytes, words)
  local at = random(#bytes + 1)
  local piece = pick { "", string.char(random(0, 255)), pick(words), bytes:sub(at, at + random(8)) }
  return bytes:sub(1, at - 1) .. piece .. bytes:sub(at + pick { 0, #piece, #piece, random(4) })
end

for _, name in ipairs { table.unpack(arg, 2) } do
  local target = require("spec.stress.fuzz.targets." .. name)
  local seeds = target.seeds()
  math.randomseed(1)
  for i = 1, #seeds + tonumber(arg[1]) do
    local bytes = seeds[i] or pick(seeds)
    for _ = 1, seeds[i] and 0 or random(3) do bytes = mutated(bytes, target.words) end
    local ok, finding = xpcall(target.run, debug.traceback, bytes)
    if not ok then error(("%s, for %q: %s"):format(name, bytes, finding), 0) end
  end
  print(name)
end
