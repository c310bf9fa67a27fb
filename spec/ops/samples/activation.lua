local tycho = require "tycho"

return function(t)
  -- Clear of the corners at -1, 0 and 1.
  local function signed() return t(4) + tycho.tensor { -2.0, -1.0, 0.0, 1.0 } end
  local samples = {
    ["_relu_backward"] = { { t(4), signed() } },
    ["_leaky_relu_backward"] = { { t(4), signed(), 0.2 } },
    ["_silu_backward"] = { { t(4), signed() } },
    ["gelu"] = { { signed() }, { signed(), approximate = "tanh" } },
    ["_gelu_backward"] = { { t(4), signed(), "none" }, { t(4), signed(), "tanh" } },
    ["softplus"] = { { signed() }, { signed(), 2, 2 } },
    ["logsigmoid"] = { { signed() } },
    ["glu"] = { { t(2, 4) }, { t(2, 3), 1 } },
  }
  for _, name in ipairs { "relu", "leaky_relu", "elu", "hardtanh", "silu", "mish" } do
    samples[name] = { { signed() } }
    samples["_functional_" .. name] = { { signed() } }
  end
  return samples
end
