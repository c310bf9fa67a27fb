local check = require "spec.support.check"
local models = require "spec.support.models"
local refuses = require "spec.support.refuses"
local system = require "spec.support.system"
local tycho = require "tycho"
local gpt2 = require "lib.gpt2"

---The logits after `ids`, worked out token by token and head by head.
local function plain_logits(state, ids)
  local function norm(x, name)
    x = x - x:mean()
    return x / ((x * x):mean() + 1e-5):sqrt() * state[name .. ".weight"] + state[name .. ".bias"]
  end
  local function dense(x, name) return x:matmul(state[name .. ".weight"]) + state[name .. ".bias"] end
  local xs, size = {}, models.WIDTH // models.HEADS
  for i, id in ipairs(ids) do xs[i] = state["wte.weight"][id] + state["wpe.weight"][i] end
  for layer = 0, models.LAYERS - 1 do
    local h, seen = ("h.%d."):format(layer), {}
    for i, x in ipairs(xs) do
      seen[i] = dense(norm(x, h .. "ln_1"), h .. "attn.c_attn"):view(3, models.HEADS, size)
      local heads = {}
      for head = 1, models.HEADS do
        local total, sum = 0, 0
        for _, earlier in ipairs(seen) do
          local weight = math.exp(seen[i][1][head]:dot(earlier[2][head]):item() / math.sqrt(size))
          total, sum = total + weight, sum + earlier[3][head]:double() * weight
        end
        heads[head] = (sum / total):float()
      end
      x = x + dense(tycho.cat(heads), h .. "attn.c_proj")
      local z = dense(norm(x, h .. "ln_2"), h .. "mlp.c_fc")
      xs[i] = x + dense(z / 2 * (1 + (math.sqrt(2 / math.pi) * (z + 0.044715 * z ^ 3)):tanh()), h .. "mlp.c_proj")
    end
  end
  return state["wte.weight"]:mv(norm(xs[#xs], "ln_f"))
end

describe("samples/gpt2.lua", function()
  local folder, run, state, model, tokenizer

  setup(function()
    folder = system.make_folder()
    run, state = models.runner(folder, "gpt2.lua"), models.write_gpt2(folder .. "/hub/tiny/gpt2")
    model, tokenizer = gpt2.load(folder .. "/hub/tiny/gpt2", "cpu")
  end)

  teardown(function() system.remove(folder) end)

  local function pieces(text)
    local list = tokenizer:encode(text)
    for i, id in ipairs(list) do list[i] = tokenizer:decode(id) end
    return list
  end

  it("numbers tokens from 1, and merges the pairs of a word in their order", function()
    assert.same({ 1, 98, 260 }, tokenizer:encode "\0a the")
    assert.same({ "aaaa", "aa", "a" }, pieces "aaaaaaa")
    assert.same({ 98, tokenizer.end_of_text, 98 }, tokenizer:encode "a<|endoftext|>a")
    assert.same({}, tokenizer:encode "")
  end)

  it("merges nothing across the ends of words", function()
    assert.same({ "he", "12", "'s", "!!", "'", "s" }, pieces "he12's!!'s")
    assert.same({ "  ", " the", "  " }, pieces "   the  ")
    assert.same({ " ", " the" }, pieces "  the")
  end)

  it("knows the letters, numbers and spaces beyond ASCII", function()
    assert.same({ "a\xC3", "\xA9" }, pieces "aé")
    assert.same({ "a", "\xC3", "\x97" }, pieces "a×")
    assert.same({ "1\xD9", "\xA3" }, pieces "1٣")
    assert.same({ "!\xE2", "\x80", "\xA6" }, pieces "!…")
    assert.same({ "!", "\xE2", "\x80", "\x83", "\u{A0}", "'s" }, pieces "!\u{2003}\u{A0}'s")
    refuses("the text is not UTF-8: see byte 2", tokenizer.encode, tokenizer, "a\xE9b")
  end)

  it("gives the logits of the plain computation, with and without the cache", function()
    local _ <close> = tycho.no_grad()
    local ids, cache = tycho.tensor { { 5, 260, 98, 7, 31 } }, { length = 0 }
    local expected = plain_logits(state, ids[1]:tolist()):tolist()
    check.near(expected, model(ids)[1][5], 1e-3)
    local logits
    for _, part in ipairs(ids:split({ 2, 2, 1 }, 2)) do logits = model(part, cache) end
    check.near(expected, logits[1][1], 1e-3)
  end)

  it("goes on from the newer half of a full context", function()
    local ids, seen = { 9, 8, 7, 6, 5, 4, 3, 2, 1 }, {}
    local next_id = model:generate(ids, function(logits)
      table.insert(seen, logits)
      return tycho.tensor(20 + #seen)
    end)
    assert.same({ 21, 22, 23 }, { next_id(), next_id(), next_id() })
    for i, context in ipairs { { 8, 7, 6, 5, 4, 3, 2, 1 }, { 3, 2, 1, 21 }, { 3, 2, 1, 21, 22 } } do
      check.near(plain_logits(state, context):tolist(), seen[i], 1e-3)
    end
  end)

  it("downloads a model once, and samples by its seed", function()
    local first = run "--model tiny/gpt2 --prompt the --tokens 12"
    assert.matches("^downloading config.json of tiny/gpt2", first.err)
    assert.same({ out = first.out, err = "", status = 0 }, run "--model tiny/gpt2 --prompt the --tokens 12")
    assert.are_not.equal(first.out, run "--model tiny/gpt2 --prompt the --tokens 12 --seed 2".out)
    assert.matches("^mock://hub/tiny/gpt2/resolve/main/config.json\n", system.read(folder .. "/hub/requests"))
    assert.same({ "config.json", "merges.txt", "model.safetensors", "vocab.json" },
      system.list(folder .. "/cache/tycho/models/tiny/gpt2"))
  end)

  it("keeps nothing of a download that fails", function()
    local result = run "--model tiny/absent"
    assert.equal(1, result.status)
    assert.matches("gpt2: 'tiny/absent' is no folder, and downloading its config.json .* error: 404\n$", result.err)
    assert.same({}, system.list(folder .. "/cache/tycho/models/tiny/absent"))
    assert(os.execute("mkdir " .. system.quote(folder .. "/hub/tiny/absent")))
    system.write(folder .. "/hub/tiny/absent/config.json", "<!DOCTYPE html><title>Log in</title>")
    assert.matches("sent a web page instead of the config.json of tiny/absent", run "--model tiny/absent".err)
    assert.same({}, system.list(folder .. "/cache/tycho/models/tiny/absent"))
  end)

  it("learns a text, and saves a model that loads again, in a folder of any name", function()
    system.write(folder .. "/text", ("xyz"):rep(20))
    local output = system.quote "it's $(echo a) -b"
    local trained = run("--model hub/tiny/gpt2 --train text --steps 80 --lr 0.03 --output " .. output)
    assert.same({ 0, "" }, { trained.status, trained.err })
    assert.matches("^step 1: loss .*\nstep 80: loss [^\n]*\nsaved it's %$%(echo a%) %-b\n", trained.out)
    assert.equal("xyzxyzx\n", run("--prompt xy --greedy --tokens 5 --model " .. output).out)
  end)

  it("says what is wrong with its input", function()
    system.write(folder .. "/empty", "")
    system.write(folder .. "/bin/config.json", '{"model_type": "gpt2", "activation_function": "relu"}')
    for options, message in pairs {
      ["--model ../nowhere"] = "'../nowhere' is neither a folder nor the name of a model",
      ["--model hub"] = "the folder 'hub' has no readable config.json",
      ["--model bin"] = "bin/config.json: expected activation_function to be gelu_new, got relu",
      ["--train absent"] = "cannot read absent: No such file",
      ["--model hub/tiny/gpt2 --train empty"] = "empty: expected a text of at least 2 tokens, got 0",
      ["--device abacus"] = "--device needs a device of this machine, such as cpu or cuda, got 'abacus'",
      ["--temperature=0"] = "--temperature needs a positive number, got '0'",
    } do
      local result = run(options)
      assert.are_not.equal(0, result.status)
      assert.matches("gpt2: " .. message, result.err, 1, true)
    end
  end)
end)
