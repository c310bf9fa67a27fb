return function(t)
  return {
    _recurrence = { { t(2, 3), 2, t(2, 3), false }, { t(3, 2), 1, t(3, 2), true } },
    cumprod = { { t(2, 3), 2 }, { t(3, 2), 1 }, { t(), 1 } },
    logcumsumexp = { { t(2, 3), 2 }, { t(3, 2), 1 } },
    _product = { { t(2, 5), 2, false }, { t(3, 2), 1, true }, { t(), 1, false } },
    prod = { { t(2, 2) }, { t(2, 3), 2, true } },
    _running_max = { { t(3), 1 } },
    _running_min = { { t(3), 1 } },
    cummax = { { t(2, 3), 2 } },
    cummin = { { t(2, 3), 1 } },
    diff = { { t(2, 3), 2, 2, t(2, 1), t(2, 1) } },
  }
end
