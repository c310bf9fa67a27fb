return function(t)
  local samples = {}
  for _, name in ipairs { "softmax", "log_softmax" } do
    samples[name] = { { t(2, 3), -1 }, { t(2, 3), 1 }, { t(), 1 } }
    samples["_" .. name .. "_backward"] = { { t(2, 3), t(2, 3), 2 }, { t(2, 3), t(2, 3), 1 } }
  end
  return samples
end
