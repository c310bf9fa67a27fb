local tycho = require "tycho"

return function(t)
  local samples = {
    _spread = { { t(2, 3), 2, true, 2, false }, { t(2, 3), 1, false, 1, true } },
    cov = { { t(2, 3) }, { t(2, 3), fweights = tycho.tensor { 1, 2, 3 }, aweights = t(3) } },
  }
  for _, name in ipairs { "var", "std", "var_mean", "std_mean" } do
    samples[name] = { { t(3), false } }
    samples[name .. ".dim"] = { { t(2, 3), 2, correction = 0.5 } }
  end
  return samples
end
