-- Names what is in an image, with a ResNet that was trained on ImageNet. The model is in lib/.
package.path = (arg[0]:match "^.*/" or "") .. "?.lua;" .. package.path

local command = require "lib.command"
local hub = require "lib.hub"
local resnet = require "lib.resnet"
local tycho = require "tycho"
local kinds = command.kinds

-- timm's files do not name ImageNet's classes. The config.json of this model does.
local IMAGENET_LABELS, IMAGENET_CLASSES = "microsoft/resnet-50", 1000

local COMMAND = {
  name = "resnet",
  usage = [[
usage: tycho resnet.lua [options] IMAGE...

Prints the likeliest classes of each image: the probability, the class's position from 1, and its name.

  --model NAME    a folder, or a ResNet of timm on Hugging Face (timm/resnet18.a1_in1k)
  --labels NAME   a folder or a model whose config.json names the classes in id2label
                  (microsoft/resnet-50, if --model is on Hugging Face and has 1000 classes)
  --top N         how many classes to print (5)
  --device NAME   cpu (the default) or cuda
  --help          this text]],
  options = { model = kinds.path, labels = kinds.path, top = kinds.count, device = kinds.device },
  defaults = { model = "timm/resnet18.a1_in1k", top = 5, device = "cpu" },
  operand = "an image file",
}

---@param source string a folder, or the name of a model
---@return string[]
local function read_labels(source)
  local path = hub.file(source, "config.json")
  local by_id, labels = tycho.io.read_json(path).id2label or command.raise("%s has no id2label", path), {}
  while by_id[tostring(#labels)] do labels[#labels + 1] = by_id[tostring(#labels)] end
  return labels
end

---The names of the classes, as far as they are known. A model in a folder downloads none unless it is told to.
---@return string[]
local function labels_for(options, config)
  if options.labels then return read_labels(options.labels) end
  if config.label_names then return config.label_names end
  if hub.is_folder(options.model) or config.num_classes ~= IMAGENET_CLASSES then return {} end
  local found, labels = pcall(read_labels, IMAGENET_LABELS)
  if not found then io.stderr:write("resnet: going on without the names of the classes: ", labels, "\n") end
  return found and labels or {}
end

command.run(COMMAND, { ... }, function(options)
  local _ <close> = tycho.no_grad()
  local model, config = resnet.load(options.model, options.device)
  local labels = labels_for(options, config)
  for _, path in ipairs(options) do
    local logits = model(resnet.preprocess(tycho.io.read_image(path, "RGB"):to(options.device), config))[1]
    local chances, classes = logits:softmax(1):topk(math.min(options.top, #logits))
    print(path)
    for i, class in ipairs(classes:tolist()) do
      print(("%7.2f%% %5d%s"):format(100 * chances[i]:item(), class, labels[class] and "  " .. labels[class] or ""))
    end
  end
end)
