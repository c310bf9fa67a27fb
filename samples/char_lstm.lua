-- An LSTM learns to predict each next character of a text file, and then writes a text of its own.
package.path = (arg[0]:match "^.*/" or "") .. "?.lua;" .. package.path

local command = require "lib.command"
local files = require "lib.files"
local tycho = require "tycho"
local nn, F, kinds = tycho.nn, tycho.nn.functional, command.kinds

local COMMAND = {
  name = "char_lstm",
  usage = [[
usage: tycho char_lstm.lua [options] FILE...

  --steps N        of the optimiser (500)
  --batch-size N   passages in a step (32)
  --length N       characters in a passage (64)
  --hidden N       the size of the LSTM's state (128)
  --lr RATE        the first learning rate; it falls to 0 over the run (0.01)
  --characters N   how many to write (400)
  --temperature T  divides the logits before sampling (0.7)
  --seed N         for the weights, the passages and the sampling (1)
  --device NAME    cpu (the default) or cuda
  --help           this text]],
  operand = "a text file",
  options = {
    steps = kinds.count, ["batch-size"] = kinds.count, length = kinds.count, hidden = kinds.count, lr = kinds.positive,
    characters = kinds.count, temperature = kinds.positive, seed = kinds.integer, device = kinds.device,
  },
  defaults = {
    steps = 500, ["batch-size"] = 32, length = 64, hidden = 128, lr = 0.01, characters = 400, temperature = 0.7,
    seed = 1, device = "cpu",
  },
}

local Model = nn.Module:extend "Model"

function Model:init(symbols, hidden)
  self.embedding = nn.Embedding(symbols, 32)
  self.lstm = nn.LSTM(32, hidden)
  self.head = nn.Linear(hidden, symbols)
end

function Model:forward(ids, state)
  local output, next_state = self.lstm(self.embedding(ids), state)
  return self.head(output), next_state
end

---The text as positions in its alphabet, and that alphabet. A file that is not UTF-8 is read as bytes.
local function encode(paths)
  local ids, alphabet, position = {}, {}, {}
  for _, path in ipairs(paths) do
    local text = files.read(path)
    for character in text:gmatch(utf8.len(text) and utf8.charpattern or ".") do
      if not position[character] then alphabet[#alphabet + 1], position[character] = character, #alphabet + 1 end
      ids[#ids + 1] = position[character]
    end
  end
  if #ids < 2 then command.raise("expected a text of at least 2 characters, got %d", #ids) end
  return ids, alphabet
end

local function train(model, text, options)
  local place, length = { device = options.device }, math.min(options.length, #text - 1)
  local offsets = tycho.arange(length, place):unsqueeze(2)
  local optimizer = tycho.optim.Adam(model:parameters())
  for step = 1, options.steps do
    optimizer.param_groups[1].lr = options.lr * (1 - (step - 1) / options.steps)
    local at = offsets + tycho.randint(1, #text - length + 1, { options["batch-size"] }, place) -- a passage a column
    local loss = F.cross_entropy(model(text[at]):flatten(1, 2), text[at + 1]:flatten())
    optimizer:zero_grad()
    loss:backward()
    nn.utils.clip_grad_norm_(model:parameters(), 1)
    optimizer:step()
    if step % 100 == 0 or step == options.steps then print(("step %d: loss %.4f"):format(step, loss:item())) end
  end
end

---Continues from one character, feeding each choice and the state back in.
local function write(model, id, alphabet, options)
  local _ <close> = tycho.no_grad()
  local logits, state
  for _ = 1, options.characters do
    io.write(alphabet[id:item()])
    logits, state = model(id, state)
    id = (logits[1] / options.temperature):softmax(1):multinomial(1)
  end
  io.write "\n"
end

command.run(COMMAND, { ... }, function(options)
  tycho.manual_seed(options.seed)
  local ids, alphabet = encode(options)
  local text = tycho.tensor(ids, { device = options.device })
  local model = Model(#alphabet, options.hidden):to(options.device)
  train(model, text, options)
  write(model, text:narrow(1, 1, 1), alphabet, options)
end)
