-- tycho.nn. Each file loads when one of its names is first read.
local namespace = require "tycho.namespace"

local lazy = {
  Module = "tycho.nn.module",
  Parameter = function() return require("tycho.nn.parameter").new end,
  init = "tycho.nn.initializers",
  parallel = "tycho.distributed.parallel",
  utils = "tycho.nn.utils",
}

for file, names in pairs {
  ["tycho.nn.containers"] = "ModuleDict ModuleList ParameterDict ParameterList Sequential",
  ["tycho.nn.layers.attention"] = "MultiheadAttention",
  ["tycho.nn.layers.loss"] = "BCELoss BCEWithLogitsLoss CrossEntropyLoss HuberLoss KLDivLoss L1Loss MSELoss NLLLoss "
    .. "SmoothL1Loss",
  ["tycho.nn.layers.norm"] = "BatchNorm1d BatchNorm2d GroupNorm InstanceNorm2d LayerNorm RMSNorm",
  ["tycho.nn.layers.pooling"] = "AdaptiveAvgPool1d AdaptiveAvgPool2d AvgPool1d AvgPool2d MaxPool1d MaxPool2d",
  ["tycho.nn.layers.recurrent"] = "GRU GRUCell LSTM LSTMCell RNN RNNCell",
  ["tycho.nn.layers.simple"] = "Dropout Dropout2d ELU Flatten GELU Identity LeakyReLU LogSoftmax Mish ReLU SiLU "
    .. "Sigmoid Softmax Softplus Tanh Unflatten",
  ["tycho.nn.layers.spatial"] = "PixelShuffle PixelUnshuffle Upsample ZeroPad2d",
  ["tycho.nn.layers.weighted"] = "Conv1d Conv2d ConvTranspose2d Embedding Linear PReLU",
  ["tycho.nn.layers.transformer"] = "TransformerDecoder TransformerDecoderLayer TransformerEncoder "
    .. "TransformerEncoderLayer",
} do
  for name in names:gmatch "%S+" do
    lazy[name] = function() return require(file)[name] end
  end
end

return namespace("tycho.nn", { functional = require "tycho.nn.functional" }, lazy)
