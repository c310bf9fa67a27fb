local tycho = require "tycho"

return function(t)
  local mask = tycho.tensor { true, false, true }
  -- Below, between and above the bounds.
  local function spread() return t(3) + tycho.tensor { -2.0, 1.0, 4.0 } end
  local samples = {
    ["where"] = { { mask, t(2, 3), t(3) } },
    ["where.ScalarOther"] = { { mask, t(3), 2 } },
    ["where.ScalarSelf"] = { { mask, 2, t(3) } },
    ["where.Scalar"] = { { mask, 2, 0.5 } },
    ["where.positions"] = { { mask } },
    ["_where_method"] = { { t(3), mask, t(3) } },
    ["_where_method.Scalar"] = { { t(3), mask, 2 } },
    ["masked_fill"] = { { t(2, 3), mask, t() } },
    ["masked_fill.Scalar"] = { { t(2, 3), mask, 2 } },
    ["_maximum_backward"] = { { t(3), spread(), t(3) } },
    ["maximum"] = { { spread(), t(2, 3) } },
    ["minimum"] = { { spread(), t(2, 3) } },
  }
  for _, name in ipairs { "clamp", "clip" } do
    samples[name] = { { spread(), 0, 3 }, { spread(), max = 3 } }
    samples[name .. ".Tensor"] = {
      { spread(), t(3), t(3) + 2 },
      { spread(), t(3) + 2, t(3) },
      { spread(), t(3) },
      { spread(), max = t(3) },
    }
  end
  for _, name in ipairs { "clamp_min", "clamp_max" } do
    samples[name] = { { spread(), 0 } }
    samples[name .. ".Tensor"] = { { spread(), t(3) } }
  end
  return samples
end
