-- Continues a text with GPT-2, and fine-tunes it on a text file. The model and its tokeniser are in lib/.
package.path = (arg[0]:match "^.*/" or "") .. "?.lua;" .. package.path

local command = require "lib.command"
local files = require "lib.files"
local gpt2 = require "lib.gpt2"
local tycho = require "tycho"
local F, kinds = tycho.nn.functional, command.kinds

local COMMAND = {
  name = "gpt2",
  usage = [[
usage: tycho gpt2.lua [options]

  --model NAME     a folder, or a model on Hugging Face (openai-community/gpt2)
  --device NAME    cpu (the default) or cuda
  --seed N         for sampling and training (1)
  --help           this text

Generating:
  --prompt TEXT    the text to continue (none: a new text)
  --tokens N       the most tokens to add (50)
  --greedy         always take the likeliest token, and do not sample
  --temperature T  divides the logits before sampling (0.8)
  --top-k N        sample among this many of the likeliest tokens (40)

Fine-tuning, which comes before generating:
  --train FILE     the text to learn, in UTF-8
  --output DIR     the folder for the new model, which --model then loads (gpt2-tuned)
  --steps N        of the optimiser (100)
  --batch-size N   passages in a step (2)
  --length N       tokens in a passage (128)
  --lr RATE        the first learning rate; it falls to 0 over the run (0.0001)]],
  options = {
    model = kinds.path, device = kinds.device, seed = kinds.integer,
    prompt = kinds.text, tokens = kinds.count, greedy = "flag", temperature = kinds.positive, ["top-k"] = kinds.count,
    train = kinds.path, output = kinds.path, steps = kinds.count, ["batch-size"] = kinds.count, length = kinds.count,
    lr = kinds.positive,
  },
  defaults = {
    model = "openai-community/gpt2", device = "cpu", seed = 1,
    prompt = "", tokens = 50, temperature = 0.8, ["top-k"] = 40,
    output = "gpt2-tuned", steps = 100, ["batch-size"] = 2, length = 128, lr = 1e-4,
  },
}

---Teaches the model to predict each next token of random passages from `ids`.
local function fine_tune(model, ids, options)
  if #ids < 2 then command.raise("%s: expected a text of at least 2 tokens, got %d", options.train, #ids) end
  local length = math.min(options.length, model.context, #ids - 1)
  local passages = tycho.tensor(ids, { device = options.device }):unfold(1, length + 1, 1)
  local optimizer = tycho.optim.AdamW(model:parameters(), { lr = options.lr })
  model:train()
  for step = 1, options.steps do
    optimizer.param_groups[1].lr = options.lr * (1 - (step - 1) / options.steps)
    local batch = passages[tycho.randint(1, #passages + 1, { options["batch-size"] }, { device = options.device })]
    local logits = model(batch:narrow(2, 1, length))
    local loss = F.cross_entropy(logits:flatten(1, 2), batch:narrow(2, 2, length):flatten())
    optimizer:zero_grad()
    loss:backward()
    local norm = tycho.nn.utils.clip_grad_norm_(model:parameters(), 1.0)
    if not (norm < math.huge) then command.raise("training diverged at step %d: try a lower --lr", step) end
    optimizer:step()
    if step == 1 or step % 10 == 0 or step == options.steps then
      print(("step %d: loss %.4f"):format(step, loss:item()))
      io.stdout:flush()
    end
  end
  model:eval()
end

---Prints the prompt, and then each new token as soon as it is chosen.
local function continue(model, tokenizer, prompt, options)
  local function sample(logits)
    local best, ids = logits:topk(math.min(options["top-k"], #logits))
    return ids[tycho.multinomial(((best - best[1]):double() / options.temperature):softmax(1), 1)]
  end
  local next_id = model:generate(#prompt > 0 and prompt or { tokenizer.end_of_text },
    options.greedy and tycho.argmax or sample)
  io.write(options.prompt)
  for _ = 1, options.tokens do
    local id = next_id()
    if id == tokenizer.end_of_text then break end
    io.write(tokenizer:decode(id)):flush()
  end
  io.write "\n"
end

command.run(COMMAND, { ... }, function(options)
  local text = options.train and files.read(options.train)
  local model, tokenizer = gpt2.load(options.model, options.device)
  local prompt = tokenizer:encode(options.prompt)
  if #prompt > model.context then
    io.stderr:write(("gpt2: only the last %d of the prompt's %d tokens count\n"):format(model.context, #prompt))
  end
  if text then
    local ids = tokenizer:encode(text)
    files.make_folder(options.output)
    tycho.manual_seed(options.seed)
    fine_tune(model, ids, options)
    gpt2.save(model, options.model, options.output)
    print("saved " .. options.output)
  end
  tycho.manual_seed(options.seed)
  continue(model, tokenizer, prompt, options)
end)
