-- ResNet, with the names of timm's weights, and the preparation of images that those expect.
local hub = require "lib.hub"
local raise = require("lib.command").raise
local tycho = require "tycho"
local nn, F = tycho.nn, tycho.nn.functional

-- Widths and depths are read from the weights, so one definition serves every size of ResNet.

---A convolution that fits `weight`, and the norm that follows it.
---@param weight tycho.Tensor
---@param stride integer
---@return table conv
---@return table norm
local function conv_and_norm(weight, stride)
  local outputs, inputs, size = table.unpack(weight.shape)
  return nn.Conv2d(inputs, outputs, size, { stride = stride, padding = size // 2, bias = false }),
    nn.BatchNorm2d(outputs)
end

local Block = nn.Module:extend "Block"

function Block:init(state, prefix, stride)
  self.depth = state[prefix .. "conv3.weight"] and 3 or 2
  for i = 1, self.depth do
    local weight, is_strided = state[prefix .. "conv" .. i .. ".weight"], i == self.depth - 1
    if not weight then raise("the weights have no %sconv%d.weight", prefix, i) end
    self["conv" .. i], self["bn" .. i] = conv_and_norm(weight, is_strided and stride or 1)
  end
  local shortcut = state[prefix .. "downsample.0.weight"]
  self.downsample = shortcut and nn.Sequential(conv_and_norm(shortcut, stride)) or nn.Identity()
end

function Block:forward(x)
  local y = x
  for i = 1, self.depth do y = self["bn" .. i](self["conv" .. i](i > 1 and F.relu(y) or y)) end
  return F.relu(y + self.downsample(x))
end

local ResNet = nn.Module:extend "ResNet"

function ResNet:init(state)
  if not (state["conv1.weight"] and state["fc.weight"]) then raise "the weights have no conv1.weight or fc.weight" end
  self.conv1, self.bn1 = conv_and_norm(state["conv1.weight"], 2)
  for stage = 1, 4 do
    local blocks = nn.Sequential()
    repeat
      blocks:append(Block(state, ("layer%d.%d."):format(stage, #blocks), stage > 1 and #blocks == 0 and 2 or 1))
    until not state[("layer%d.%d.conv1.weight"):format(stage, #blocks)]
    self["layer" .. stage] = blocks
  end
  self.fc = nn.Linear(state["fc.weight"]:size(2), state["fc.weight"]:size(1))
end

function ResNet:forward(x)
  x = F.max_pool2d(F.relu(self.bn1(self.conv1(x))), 3, { stride = 2, padding = 1 })
  for stage = 1, 4 do x = self["layer" .. stage](x) end
  return self.fc(x:mean { 3, 4 })
end

local resnet = {}

---@param source string a folder, or the name of a model
---@param device string
---@return table model in evaluation mode
---@return table config
function resnet.load(source, device)
  local path = hub.file(source, "config.json")
  local config = tycho.io.read_json(path)
  if type(config) ~= "table" or not tostring(config.architecture):find "^resnet%d+$" then
    raise('%s: expected an architecture of timm such as "resnet18"', path)
  end
  for _, name in ipairs { "input_size", "crop_pct", "interpolation", "mean", "std" } do
    if not (config.pretrained_cfg or {})[name] then raise("%s: pretrained_cfg has no %s", path, name) end
  end
  local state = tycho.load(hub.file(source, "model.safetensors"))
  local model = ResNet(state)
  model:load_state_dict(state)
  return model:to(device):eval(), config
end

local PILLOW_UNIT = 1 << 22 -- its weights are whole numbers of this fraction
local ROWS_AT_ONCE = 256 -- bounds the memory that a large photo needs

---Resizes the rows of an image and keeps their middles. The weights were evaluated on images that Pillow had resized,
---so this rounds as it does: the matrix of a resize is the resized identity, and that can be put in fixed point.
---@param image tycho.Tensor
---@param width integer
---@param kept integer
---@param mode string
---@return tycho.Tensor
local function resize_rows(image, width, kept, mode)
  local spare, columns = width - kept, tycho.arange(image:size(3), { device = image.device })
  local first = 1 + spare // 2 + (spare % 4 == 3 and 1 or 0) -- half a pixel rounds to an even margin
  local parts = {}
  for i, rows in ipairs(columns:split(ROWS_AT_ONCE)) do
    local identity = rows:view(1, 1, -1, 1):eq(columns):double()
    parts[i] = F.interpolate(identity, { #rows, width }, { mode = mode, antialias = true }):narrow(4, first, kept)
  end
  local weights = (tycho.cat(parts, 3)[1][1] * PILLOW_UNIT):round() / PILLOW_UNIT
  return (image:double():matmul(weights) + 0.5):floor():clamp(0, 255)
end

---Resizes an image's shorter side, cuts out the middle and normalises the colours, as timm does to evaluate.
---@param image tycho.Tensor 3 × height × width, from 0 to 255
---@param config table
---@return tycho.Tensor batch of one image
function resnet.preprocess(image, config)
  local settings = config.pretrained_cfg
  local side, height, width = settings.input_size[3], image:size(2), image:size(3)
  local shorter, wanted = math.min(height, width), math.floor(side / math.min(settings.crop_pct, 1))
  for _, size in ipairs { width, height } do
    image = resize_rows(image, size * wanted // shorter, side, settings.interpolation).mT
  end
  local function by_channel(values) return tycho.tensor(values, { device = image.device }):float():view(3, 1, 1) end
  return ((image:float() / 255 - by_channel(settings.mean)) / by_channel(settings.std)):contiguous():unsqueeze(1)
end

return resnet
