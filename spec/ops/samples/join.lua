return function(t)
  return {
    hstack = { { { t(2), t() } }, { { t(2, 1), t(2, 2) } } },
    vstack = { { { t(2), t(2, 2) } } },
    cat = { { { t(2, 3), t(1, 3) } }, { { t(2, 1), t(0), t(2, 0), t(2, 2) }, -1 } },
    stack = { { { t(3), t(3) } }, { { t(2), t(2), t(2) }, -1 } },
  }
end
