return function(t)
  return {
    argsort = { { t(2, 3) } },
    sort = { { t(2, 3) }, { t(2, 3), 1, true } },
    _argkth = { { t(2, 3), 2, -1 } },
    _argtopk = { { t(2, 3), 2, -1, true } },
    topk = { { t(2, 3), 2 } },
    cumsum = { { t(2, 3), 1 }, { t(2, 3), -1 } },
    _reverse_cumsum = { { t(2, 3), 1 }, { t(2, 3), -1 } },
    multinomial = { { t(2, 1), 3, true } },
  }
end
