return function(t)
  -- What is uninitialised has no elements here, so that two runs agree.
  return {
    ["empty"] = { { { 2, 0 } } },
    ["empty_like"] = { { t(2, 0) } },
    ["new_empty"] = { { t(2), { 0 } } },
    ["_empty_strided"] = { { { 2, 0 }, { 1, 2 } } },
    ["zeros"] = { { { 2, 3 } } },
    ["zeros_like"] = { { t(2) } },
    ["new_zeros"] = { { t(2), { 3 } } },
    ["ones"] = { { { 2, 3 } } },
    ["ones_like"] = { { t(2) } },
    ["new_ones"] = { { t(2), { 3 } } },
    ["full"] = { { { 2 }, 1.5 } },
    ["full_like"] = { { t(2), 1.5 } },
    ["new_full"] = { { t(2), { 3 }, 1.5 } },
    ["eye"] = { { 2, 3 } },
    ["arange"] = { { 3 } },
    ["arange.start"] = { { 1, 2, 0.25 } },
    ["linspace"] = { { 0, 1, 3 } },
    ["logspace"] = { { 0, 1, 3 } },
  }
end
