-- Loss modules. Each hands its settings to a function of tycho.nn.functional, by name.
local F = require "tycho.nn.functional"
local errors = require "tycho.errors"
local layer = require "tycho.nn.layer"

local DEFAULTS = {
  reduction = "mean", ignore_index = -100, label_smoothing = 0.0, log_target = false, beta = 1.0, delta = 1.0,
}
local REDUCTIONS = { none = true, mean = true, sum = true }

local layers = {}

for name, loss in pairs {
  BCELoss = { "binary_cross_entropy", "weight?: Tensor, *, reduction?: string" },
  BCEWithLogitsLoss = {
    "binary_cross_entropy_with_logits", "weight?: Tensor, *, reduction?: string, pos_weight?: Tensor",
  },
  CrossEntropyLoss = {
    "cross_entropy", "weight?: Tensor, *, ignore_index?: integer, reduction?: string, label_smoothing?: number",
  },
  HuberLoss = { "huber_loss", "reduction?: string, delta?: number" },
  KLDivLoss = { "kl_div", "*, reduction?: string, log_target?: boolean" },
  L1Loss = { "l1_loss", "*, reduction?: string" },
  MSELoss = { "mse_loss", "*, reduction?: string" },
  NLLLoss = { "nll_loss", "weight?: Tensor, *, ignore_index?: integer, reduction?: string" },
  SmoothL1Loss = { "smooth_l1_loss", "*, reduction?: string, beta?: number" },
} do
  local compute, arguments, settings = F[loss[1]], loss[2], {}
  for setting in arguments:gmatch "([%w_]+)%?" do table.insert(settings, setting) end
  local batchmean = name == "KLDivLoss"

  layers[name] = layer.define(name, {
    arguments = arguments,
    defaults = DEFAULTS,
    setup = function(self)
      if not (REDUCTIONS[self.reduction] or batchmean and self.reduction == "batchmean") then
        errors.raise("%s: 'reduction': expected \"none\", %s\"mean\" or \"sum\", got %q", name,
          batchmean and '"batchmean", ' or "", self.reduction)
      end
    end,
    forward = function(self, input, target, extra)
      if extra ~= nil then errors.raise("%s: expected 2 arguments, the input and the target, got more", name) end
      local keywords = {}
      for i = 1, #settings do keywords[settings[i]] = self[settings[i]] end
      return compute(input, target, keywords)
    end,
  })
end

return layers
