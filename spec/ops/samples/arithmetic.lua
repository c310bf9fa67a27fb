return function(t)
  local samples = {
    ["square"] = { { t(3) } },
    ["neg"] = { { t(3) } },
    ["abs"] = { { t(4) - 0.5001 } },
    ["addcmul"] = { { t(2, 3), t(3), t(2, 1), value = 1.5 } },
    ["addcdiv"] = { { t(2, 3), t(3), t(2, 1), value = 1.5 } },
    ["lerp"] = { { t(2, 3), t(3), t(2, 1) } },
    ["lerp.Scalar"] = { { t(3), t(3), 0.7 } },
    ["fmod"] = { { t(3) * 0.1 - 2.5, t(3) * 0.1 + 1 } },
    ["fmod.Scalar"] = { { t(3) + 2, 1 } },
    ["round"] = { { t(3) * 0.4 }, { t(3) * 0.04, decimals = 1 } },
    ["nan_to_num"] = { { t(3) } },
  }
  for _, name in ipairs { "add", "sub", "mul", "div", "pow", "xlogy" } do
    samples[name] = { { t(2, 3), t(3) } }
    samples[name .. ".Scalar"] = { { t(3), 2 }, { t(3), 1.5 } }
    samples[name .. ".ScalarSelf"] = { { 1.5, t(3) } }
  end
  table.insert(samples.add, { t(3), t(3), alpha = 2 })
  table.insert(samples.sub, { t(3), t(3), alpha = 0.5 })
  table.insert(samples.div, { t(3), t(3) + 1, rounding_mode = "floor" })
  -- These quotients stay clear of whole numbers, where the results jump.
  for _, name in ipairs { "floor_divide", "remainder" } do
    samples[name] = { { t(3) * 0.1 - 2.5, t(3) * 0.1 + 1 } }
    samples[name .. ".Scalar"] = { { t(3) + 2, 1 } }
    samples[name .. ".ScalarSelf"] = { { 2.5, t(3) * 0.1 + 1 } }
  end
  for _, name in ipairs { "sign", "floor", "ceil", "trunc", "frac" } do samples[name] = { { t(3) + 1 } } end
  return samples
end
