return function(t)
  return {
    diag_embed = { { t(2, 2), 1, 3, 1 } },
    diag = { { t(2), -1 }, { t(2, 3), 1 } },
    trace = { { t(2, 3) } },
    fill_diagonal_ = { { t(2, 3), 5 }, { t(4, 2), 5, true } },
    tril_indices = { { 2, 3 } },
    triu_indices = { { 2, 3, 1 } },
  }
end
