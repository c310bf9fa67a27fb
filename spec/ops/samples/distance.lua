return function(t)
  return {
    _p_norm = { { t(2, 3), 2, 2, false }, { t(2, 2), 3, 1, true }, { t(3), -1.5, 1, true }, { t(3), 1, 1, true } },
    linalg_vector_norm = { { t(2, 3), math.huge, 2 } },
    norm = { { t(2, 2) } },
    ["norm.named"] = { { t(2, 2), "fro" } },
    normalize = { { t(2, 3) } },
    cosine_similarity = { { t(2, 3), t(3) } },
    pairwise_distance = { { t(2, 3), t(3) } },
    _cdist = { { t(2, 2), t(3, 2), 2, true }, { t(2, 2), t(3, 2), 3, false } },
    cdist = { { t(2, 1, 2), t(2, 2) } },
  }
end
