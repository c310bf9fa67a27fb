local tycho = require "tycho"

return function(t)
  -- Finite differences need the same result from each run, so these distributions have one value, or no element.
  local function certain() return tycho.tensor({ 0, 1, 1 }, { dtype = tycho.float64 }) end
  return {
    ["rand"] = { { { 0 } } },
    ["randn"] = { { { 0 } } },
    ["rand_like"] = { { t(0) } },
    ["randn_like"] = { { t(0) } },
    ["randint"] = { { 1, { 3 } } },
    ["randint.low"] = { { 4, 5, { 3 } } },
    ["randint_like"] = { { t(3), 1 } },
    ["randint_like.low"] = { { t(3), 4, 5 } },
    ["randperm"] = { { 1 } },
    ["normal.float_float"] = { { 2, 0, { 3 } } },
    ["normal.Tensor_Tensor"] = { { t(0), t(0) } },
    ["normal.Tensor_float"] = { { t(0) } },
    ["normal.float_Tensor"] = { { 2, t(0) } },
    ["uniform_"] = { { t(3), 2, 2 } },
    ["normal_"] = { { t(3), 2, 0 } },
    ["exponential_"] = { { t(3), math.huge } },
    ["random_"] = { { t(3), 1 } },
    ["random_.from"] = { { t(3), 4, 5 } },
    ["bernoulli_"] = { { t(3), 1 } },
    ["bernoulli_.Tensor"] = { { t(3), certain() } },
    ["bernoulli"] = { { certain() } },
    ["bernoulli.p"] = { { t(3), 1 } },
    ["_masked_scale"] = { { t(2, 3), certain():bool(), 2 } },
    ["dropout"] = { { t(3), 1 }, { t(3), 0.5, false } },
    ["dropout2d"] = { { t(1, 2, 1, 2), 1 } },
    ["gumbel_softmax"] = { { t(2, 3), 0.5 }, { t(3):detach(), hard = true } },
  }
end
