local tensor = require("tycho").tensor

return function(t)
  local slices, elements, mask = tensor { 3, 1, 3 }, tensor { { 3, 3 }, { 1, 2 } }, tensor { true, false, true }
  local samples = {
    index_select = { { t(2, 3), 2, slices }, { t(), 1, tensor(1) } },
    index_add = { { t(2, 3), 2, slices, t(2, 3), alpha = 2 } },
    index_copy = { { t(2, 3), 2, slices, t(2, 3) } },
    index_fill = { { t(2, 3), 2, slices, t() } },
    ["index_fill.Scalar"] = { { t(2, 3), 2, slices, 5 } },
    gather = { { t(3, 3), 2, elements } },
    scatter = { { t(2, 3), 2, elements, t(3, 3) } },
    ["scatter.value"] = { { t(2, 3), 2, elements, 5 } },
    scatter_add = { { t(2, 3), 2, elements, t(3, 3) } },
    _scatter_combine = {},
    scatter_reduce = {},
    index = { { t(2, 3), { false, slices } }, { t(3, 3), { elements, mask } } },
    index_put = {
      { t(2, 3), { false, slices }, t(3) },
      { t(3, 2), { slices }, t(3, 2), true },
      { t(3, 2), { mask }, t() },
    },
    nonzero = { { t(2, 3) } },
    ["nonzero.as_tuple"] = { { t(2, 3), as_tuple = true } },
  }
  for _, reduce in ipairs { "prod", "amax", "amin" } do
    table.insert(samples._scatter_combine, { t(2, 3), 2, elements, t(2, 3), reduce })
  end
  for _, reduce in ipairs { "sum", "mean", "prod", "amax" } do
    table.insert(samples.scatter_reduce, { t(2, 3), 2, elements, t(2, 2), reduce, include_self = reduce == "sum" })
  end
  return samples
end
