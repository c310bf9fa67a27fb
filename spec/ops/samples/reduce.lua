return function(t)
  local samples = {
    logsumexp = { { t(2, 3), 2 }, { t(2, 3, 2), { 1, -1 }, true } },
    all = { { t(2, 3) }, { t(2, 3), 1 } },
    any = { { t(2, 3) }, { t(2, 3), 1 } },
    aminmax = { { t(2, 3), dim = 2 } },
    count_nonzero = { { t(2, 3), 1 } },
    _nansum = { { t(2, 3), 1, false }, { t(2, 3), { 1, 2 }, true } },
    nansum = { { t(2, 3), 1 } },
    nanmean = { { t(2, 3), 1 } },
  }
  for _, name in ipairs { "sum", "mean", "amax", "amin" } do
    samples[name] = { { t(2, 3) }, { t(2, 3), -1 }, { t(2, 3, 2), { 3, 1 } }, { t(2, 3), 1, true }, { t(), 1 } }
  end
  for _, name in ipairs { "max", "min" } do
    samples[name] = { { t(2, 3) } }
    samples[name .. ".dim"] = { { t(2, 3), 2 }, { t(2, 3), 1, true }, { t(), 1 } }
    samples[name .. ".other"] = { { t(2, 3), t(3) } }
    samples["arg" .. name] = { { t(2, 3) }, { t(2, 3), 2 } }
  end
  return samples
end
