return function(t)
  local samples = {
    ["_polygamma"] = { { t(3) + 1, 1 }, { t(3) * 0.4 - 1.7, 2 } },
    ["logit"] = { { t(3) }, { t(3), 0.01 }, { t(3) * 0.1, 0.2 } },
  }
  for name in ([[reciprocal sqrt rsqrt exp expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh atanh
    sigmoid erf erfc erfinv lgamma digamma]]):gmatch "%S+" do
    samples[name] = { { t(3) } }
  end
  for _, name in ipairs { "atan2", "logaddexp" } do samples[name] = { { t(2, 3), t(3) } } end
  for _, name in ipairs { "_tanh_backward", "_sigmoid_backward" } do samples[name] = { { t(3), t(3) } } end
  return samples
end
