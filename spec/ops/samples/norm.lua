return function(t)
  local function running(size) return t(size):detach() end
  return {
    layer_norm = { { t(2, 3), { 3 }, t(3), t(3) }, { t(2, 2, 2), { 2, 2 } } },
    rms_norm = { { t(2, 3), { 3 }, t(3) } },
    group_norm = { { t(1, 4, 2), 2, t(4), t(4) } },
    batch_norm = {
      { t(3, 2), running(2), running(2), t(2), t(2), true },
      { t(2, 2, 2), running(2), running(2), t(2), t(2) },
    },
    instance_norm = { { t(2, 2, 3), running(2), running(2), t(2), t(2) } },
    _standardize = {
      { { t(2, 3), t(3), t(3) }, { 2, 1, 3, 1 }, "groups", 0.1 },
      { { t(2, 2, 2), false, t(2) }, { 2, 2, 1, 2 }, "pooled", 0.1 },
    },
    _standardize_backward = {
      { t(1, 4), t(1, 4), t(2), { 1, 1, 2, 2 }, "groups", 0.1 },
      { t(3), t(3), false, { 1, 1, 3, 1 }, "rms", 0.1 },
    },
    _moments = { { t(2, 4), { 2, 2, 1, 2 }, "groups" } },
    _rescale = { { t(2, 3), t(3), t(3), t(3) } },
  }
end
