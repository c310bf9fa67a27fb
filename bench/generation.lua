-- Tycho's side of generation.py. It prints the model's folder, and then answers each line of ids, which count from 0,
-- with the seconds that it took to continue them and the new ids.
-- Usage: tycho bench/generation.lua MODEL THREADS TOKENS
package.path = (arg[0]:match "^.*/" or "") .. "../samples/?.lua;" .. package.path

local gpt2 = require "lib.gpt2"
local hub = require "lib.hub"
local tycho = require "tycho"

local source, tokens = arg[1], math.tointeger(tonumber(arg[3]))
tycho.set_num_threads(math.tointeger(tonumber(arg[2])))
local model = gpt2.load(source, "cpu")
io.write(hub.file(source, "config.json"):match "^.*/", "\n"):flush()

for line in io.lines() do
  local prompt, ids = {}, {}
  for id in line:gmatch "%d+" do prompt[#prompt + 1] = tonumber(id) + 1 end
  local started = tycho.clock()
  local next_id = model:generate(prompt, tycho.argmax)
  for i = 1, tokens do ids[i] = next_id() - 1 end
  io.write(tycho.clock() - started, " ", table.concat(ids, " "), "\n"):flush()
end
