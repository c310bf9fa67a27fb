local tensor = require("tycho").tensor

return function(t)
  local positions, mask = tensor { { 3, 3 }, { 1, 2 } }, tensor { true, false, true }
  return {
    take = { { t(2, 3), positions } },
    take_along_dim = { { t(2, 3), positions, 2 }, { t(2, 3), positions } },
    masked_select = { { t(2, 3), mask } },
    masked_scatter = { { t(2, 3), mask, t(5) } },
    _embedding = { { positions, t(4, 2), padding_idx = 4, scale_grad_by_freq = false } },
    embedding = { { positions, t(3, 2) } },
    one_hot = { { positions } },
  }
end
