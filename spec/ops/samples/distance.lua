return function(t)
  local function fixed(...) return t(...):detach() end
  return {
    _p_norm = { { t(2, 3), 2, 2, false }, { t(2, 2), 3, 1, true }, { t(3), -1.5, 1, true }, { t(3), 1, 1, true } },
    linalg_vector_norm = { { t(2, 3), math.huge, 2 } },
    norm = { { t(2, 2) } },
    ["norm.named"] = { { t(2, 2), "fro" } },
    normalize = { { t(2, 3) } },
    cosine_similarity = { { t(2, 3), t(3) } },
    pairwise_distance = { { t(2, 3), t(3) } },
    _cdist = { { t(2, 2), t(3, 2), 2, true }, { t(2, 2), t(3, 2), 3, false } },
    _distances = { { fixed(2, 2), fixed(3, 2), 1 }, { fixed(2, 1, 17), fixed(2, 2, 17), math.huge } },
    _root_distances = {
      { fixed(2, 3) * 0.1, fixed(2, 2), fixed(3, 2) },
      { fixed(2, 1, 2) + 99, fixed(2, 1, 2), fixed(2, 2, 2) },
    },
    _pull = { { t(2, 3), t(2, 2), t(3, 2), 2, fixed(2, 3) }, { t(1, 2), t(1, 2), t(2, 2), 1, fixed(1, 2) } },
    cdist = { { t(2, 1, 2), t(2, 2) } },
  }
end
