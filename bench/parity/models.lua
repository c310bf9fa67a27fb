-- Tycho's side of models.py: runs the job in FOLDER/job.json with the samples' code, and saves what comes out.
package.path = (arg[0]:match "^.*/" or "") .. "../../samples/?.lua;" .. package.path

local tycho = require "tycho"

local folder = ...
local job, results = tycho.io.read_json(folder .. "/job.json"), {}

local function from_zero(ids) return tycho.tensor(ids, { dtype = tycho.int64 }) - 1 end

if job.image then
  local resnet = require "lib.resnet"
  local model, config = resnet.load(job.model, job.device)
  results.pixels = resnet.preprocess(tycho.io.read_image(job.image, "RGB"):to(job.device), config)
  results.logits = model(results.pixels)
else
  local model, tokenizer = require("lib.gpt2").load(job.model, job.device)
  for i, text in ipairs(job.texts) do results["text" .. i - 1] = from_zero(tokenizer:encode(text)) end
  local prompt, greedy = tokenizer:encode(job.prompt), {}
  results.logits = model(tycho.tensor({ prompt }, { device = job.device }))
  local targets = tycho.tensor(prompt, { device = job.device })[{ { 2, -1 } }]
  tycho.nn.functional.cross_entropy(results.logits[{ 1, { 1, -2 } }], targets):backward()
  results.gradient = model.wpe.weight.grad
  local next_id = model:generate(prompt, tycho.argmax)
  for i = 1, job.tokens do greedy[i] = next_id() end
  results.greedy = from_zero(greedy)
end

tycho.save(results, folder .. "/results.safetensors")
