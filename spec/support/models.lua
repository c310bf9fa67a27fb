-- Tiny models in the formats of the published ones, and a stand-in for curl that serves them.
local system = require "spec.support.system"
local tycho = require "tycho"

package.path = "samples/?.lua;" .. package.path

local models = { WIDTH = 8, HEADS = 2, LAYERS = 2, CONTEXT = 8 }

local MERGES = { "a a", "Ġ t", "h e", "Ġt he", "' s", "Ġ Ġ", "1 2", "a Ã", "1 Ù", "! !", "! â", "aa aa", "e 1", "Â ł" }

---Each byte is the token of its own value. The merged tokens follow, and then the end of text.
local function write_vocabulary(folder)
  local tokens, moved = {}, 0
  for byte = 0, 255 do
    local is_visible = byte > 32 and byte < 127 or byte > 160 and byte ~= 173
    table.insert(tokens, is_visible and ("\\u%04x"):format(byte) or utf8.char(256 + moved))
    moved = moved + (is_visible and 0 or 1)
  end
  for _, merge in ipairs(MERGES) do table.insert(tokens, (merge:gsub(" ", ""))) end
  table.insert(tokens, "<|endoftext|>")
  for i, token in ipairs(tokens) do tokens[i] = ('"%s": %d'):format(token, i - 1) end
  system.write(folder .. "/vocab.json", "{" .. table.concat(tokens, ", ") .. "}")
  system.write(folder .. "/merges.txt", "#version: 0.2\n" .. table.concat(MERGES, "\n") .. "\n")
  return #tokens
end

---Writes a GPT-2 into a new folder, and returns its weights without the prefix "transformer." of their names.
function models.write_gpt2(folder)
  assert(os.execute("mkdir -p " .. system.quote(folder)))
  tycho.manual_seed(1)
  local width, vocabulary = models.WIDTH, write_vocabulary(folder)
  local state = { ["wte.weight"] = tycho.randn(vocabulary, width), ["wpe.weight"] = tycho.randn(models.CONTEXT, width) }
  local function add(name, ...)
    state[name .. ".weight"], state[name .. ".bias"] = tycho.randn(...) / 2, tycho.randn((select(-1, ...))) / 4
  end
  add("ln_f", width)
  local file = {}
  for i = 0, models.LAYERS - 1 do
    for name, shape in pairs {
      ln_1 = { width }, ["attn.c_attn"] = { width, 3 * width }, ["attn.c_proj"] = { width, width },
      ln_2 = { width }, ["mlp.c_fc"] = { width, 4 * width }, ["mlp.c_proj"] = { 4 * width, width },
    } do
      tycho.manual_seed(10 * i + #name + #shape * shape[#shape]) -- whatever the order of the names
      add(("h.%d.%s"):format(i, name), table.unpack(shape))
    end
    file[("transformer.h.%d.attn.bias"):format(i)] = tycho.ones(1, 1, models.CONTEXT, models.CONTEXT):tril()
  end
  for name, tensor in pairs(state) do file["transformer." .. name] = tensor end
  tycho.save(file, folder .. "/model.safetensors")
  system.write(folder .. "/config.json", ([[{"model_type": "gpt2", "n_inner": null, "layer_norm_epsilon": 1e-5,
    "embd_pdrop": 0, "resid_pdrop": 0.0, "attn_pdrop": 0.01,
    "vocab_size": %d, "n_embd": %d, "n_head": %d, "n_layer": %d, "n_positions": %d}]])
    :format(vocabulary, width, models.HEADS, models.LAYERS, models.CONTEXT))
  return state
end

local CURL = [[
#!/bin/sh
while [ $# -gt 0 ]; do
  case $1 in --output) output=$2 ;; --url) url=$2 ;; esac
  shift
done
printf '%s\n' "$url" >>"$HUB/requests"
printf 'the start of a file' >"$output"
cp "$HUB/$(printf %s "${url#mock://hub/}" | sed 's,/resolve/main,,')" "$output" 2>/dev/null && exit
echo 'curl: (22) The requested URL returned error: 404' >&2
exit 22
]]

---Returns a function that runs a sample in `folder`. Its downloads come from FOLDER/hub/OWNER/NAME, are listed in
---FOLDER/hub/requests, and are kept in FOLDER/cache.
function models.runner(folder, sample)
  local place, root = system.quote(folder), system.run("pwd").out:gsub("\n$", "")
  assert(os.execute(("mkdir -p %s/bin %s/hub"):format(place, place)))
  system.write(folder .. "/hub/requests", "")
  assert(os.execute("chmod +x " .. system.quote(system.write(folder .. "/bin/curl", CURL))))
  return function(options)
    return system.run(('cd %s && PATH="$PWD/bin:$PATH" HUB="$PWD/hub" XDG_CACHE_HOME="$PWD/cache" '
      .. "HF_ENDPOINT=mock://hub/ lua5.4 %s %s"):format(place, system.quote(root .. "/samples/" .. sample), options))
  end
end

return models
