local tycho = require "tycho"

return function(t)
  local mask = tycho.tensor { { true, false }, { false, false } }
  return {
    scaled_dot_product_attention = {
      { t(2, 2), t(3, 2), t(3, 1), t(2, 3) },
      { t(4, 2, 1), t(2, 2, 1), t(2, 2, 1), is_causal = true, enable_gqa = true, scale = 2.0 },
    },
    _attention = { { t(2, 2), t(2, 2), t(2, 1), mask, 0.0, false, false, true } },
    _attend = {
      { { t(2, 2, 2), t(3, 2), t(1, 3, 1) }, t(2, 3), false, 0.5 },
      { { t(2, 1), t(2, 1), t(2, 2) }, mask, false, 2.0 },
    },
    _attend_backward = {
      { { t(2, 2), t(3, 2), t(2, 3, 1) }, t(2, 3), false, 0.5, t(2, 2, 1) },
      { { t(3, 1), t(2, 1), t(2, 1) }, false, true, 2.0, t(3, 1) },
    },
    _scaled_matmul = { { t(3), t(2, 1, 2), t(2, 3), 0.5, 2.0 }, { false, t(2, 2), t(2, 2, 1), 1.0, 0.5 } },
  }
end
