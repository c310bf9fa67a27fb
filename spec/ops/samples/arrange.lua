return function(t)
  return {
    flip = { { t(2, 3), { 1, -1 } } },
    roll = { { t(2, 3), 2 }, { t(2, 3), { 1, -1 }, { 1, 2 } } },
    tile = { { t(2, 2), { 2 } } },
    ["repeat"] = { { t(2), { 2, 2 } } },
    tril = { { t(2, 3) } },
    triu = { { t(2, 2, 3), 1 } },
  }
end
