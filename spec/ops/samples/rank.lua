return function(t)
  return {
    kthvalue = { { t(2, 3), 2 } },
    median = { { t(2, 2) } },
    ["median.dim"] = { { t(2, 3), 2 }, { t(), 1 } },
    quantile = { { t(2, 3), t(2), 2 } },
    ["quantile.Scalar"] = { { t(4), 0.4 } },
  }
end
