return function(t)
  return {
    ["select_scatter"] = { { t(2, 3), t(2), 2, -1 } },
    ["slice_scatter"] = { { t(2, 4), t(2, 2), 2, 2, 5, 2 }, { t(2), t(2) } },
    ["diagonal_scatter"] = { { t(3, 3), t(2), 1 }, { t(2, 2), t(2) } },
    ["_as_strided_scatter"] = { { t(2, 3), t(2), { 2 }, { 3 }, 1, { 1, 2 } }, { t(3), t(3), { 3 }, { 1 }, -1, { 2 } } },
    ["as_strided_scatter"] = { { t(3, 3), t(2, 2), { 2, 2 }, { 1, 2 }, 1 } },
    ["_copy_strided"] = { { t(2, 3), { 1, 2 } } },
    ["_copy"] = { { t(2, 3), t(3) } },
    -- Its derivative is that of `self`, which finite differences of its values cannot give.
    ["_revalue"] = { { t(2):detach(), t(2):detach() } },
  }
end
