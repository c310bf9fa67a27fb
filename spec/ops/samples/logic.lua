return function(t)
  local function integers() return (t(3):detach() * 8):long() end
  local samples = { ["bitwise_not"] = { { integers() } } }
  for _, name in ipairs { "eq", "ne", "lt", "le", "gt", "ge" } do
    samples[name] = { { t(2, 3), t(3) } }
    samples[name .. ".Scalar"] = { { t(3), 2 } }
  end
  for _, name in ipairs { "and", "or", "xor", "left_shift", "right_shift" } do
    samples["bitwise_" .. name] = { { integers(), integers() } }
    samples["bitwise_" .. name .. ".Scalar"] = { { integers(), 2 } }
    samples["bitwise_" .. name .. ".ScalarSelf"] = { { 2, integers() } }
  end
  for _, name in ipairs { "logical_and", "logical_or", "logical_xor", "isclose", "allclose", "equal" } do
    samples[name] = { { t(3), t(3) + 1 } }
  end
  for _, name in ipairs { "logical_not", "isnan", "isinf", "isfinite" } do samples[name] = { { t(3) } } end
  return samples
end
