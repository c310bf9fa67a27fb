local tycho = require "tycho"

return function(t)
  return {
    ["max_pool1d"] = { { t(2, 5), 2 } },
    ["max_pool2d"] = { { t(1, 2, 3, 4), 2 }, { t(1, 4, 4), 3, 2, 1, return_indices = true } },
    ["max_pool1d_with_indices"] = { { t(1, 2, 5), 2, 1, dilation = 2 } },
    ["max_pool2d_with_indices"] = { { t(2, 3, 3), 2, ceil_mode = true } },
    ["_max_pool1d"] = { { t(2, 5), 2 } },
    ["_max_pool2d"] = { { t(1, 4, 4), 3, 2, 1 } },
    ["_max_pool1d_backward"] = { { t(1, 3), { 1, 4 }, tycho.tensor { { 2, 2, 4 } } } },
    ["_max_pool2d_backward"] = { { t(1, 1, 2), { 1, 2, 3 }, tycho.tensor { { { 5, 3 } } } } },
    ["avg_pool1d"] = { { t(2, 5), 3, 2, 1, count_include_pad = false } },
    ["avg_pool2d"] = { { t(1, 2, 3, 3), 2, ceil_mode = true }, { t(1, 3, 3), 2, 1, 1, divisor_override = 3 } },
    ["_avg_pool1d_backward"] = { { t(2, 2), { 2, 5 }, 2 } },
    ["_avg_pool2d_backward"] = { { t(1, 2, 2), { 1, 3, 3 }, 2, 1 } },
    ["adaptive_avg_pool1d"] = { { t(2, 5), 3 } },
    ["adaptive_avg_pool2d"] = { { t(1, 2, 3, 2), { 2, 3 } } },
    ["_adaptive_avg_pool1d_backward"] = { { t(2, 3), { 2, 5 }, 3 } },
    ["_adaptive_avg_pool2d_backward"] = { { t(1, 2, 2), { 1, 3, 3 }, 2 } },
  }
end
