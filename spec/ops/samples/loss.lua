local tensor = require("tycho").tensor

return function(t)
  local labels = tensor { 2, -100, 1 }
  return {
    _nll_loss = { { t(3, 2), labels, -100, "mean" }, { t(3, 2), labels, -100, "none" } },
    _nll_loss_backward = { { t(), labels, -100, "mean", { 3, 2 } }, { t(3), labels, -100, "none", { 3, 2 } } },
    nll_loss = { { t(3, 2), labels }, { t(3, 2), labels, t(2) } },
    cross_entropy = {
      { t(3, 2), labels },
      { t(3, 2), labels, t(2), label_smoothing = 0.2 },
      { t(3, 2), t(3, 2), t(2), label_smoothing = 0.2 },
    },
    _binary_cross_entropy = { { t(3), t(3) } },
    binary_cross_entropy = { { t(2, 2), t(2, 2), t(2) } },
    binary_cross_entropy_with_logits = { { t(2, 2), t(2, 2), t(2), pos_weight = t(2) } },
    kl_div = { { t(2, 2), t(2, 2), reduction = "batchmean" }, { t(3), t(3), log_target = true } },
    _mse_loss = { { t(2, 3), t(3), "mean" }, { t(3), t(3), "none" } },
    mse_loss = { { t(3), t(3) }, { t(3), t(3), weight = t(3) } },
    l1_loss = { { t(3), t(3), reduction = "sum" } },
    smooth_l1_loss = { { t(4), t(4), beta = 0.2 } },
    _huber = { { t(2, 3), 0.5 } },
    huber_loss = { { t(4), t(4), "none", 0.2 } },
  }
end
