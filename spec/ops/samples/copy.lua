local tycho = require "tycho"

return function(t)
  local samples = {
    ["copy_"] = { { t(2, 3), t(3) } },
    ["zero_"] = { { t(3) } },
    ["fill"] = { { t(3), t() } },
    ["fill.Scalar"] = { { t(3), 2 } },
    ["_to_copy"] = { { t(3) }, { t(3), dtype = tycho.float64, device = "cpu" } },
    ["to.dtype"] = { { t(3), tycho.float64 }, { t(3), tycho.float64, copy = true } },
    ["to.device"] = { { t(3), "cpu" } },
    ["to.other"] = { { t(3), t(2) } },
    ["type_as"] = { { t(3), t(2) } },
  }
  for _, name in ipairs { "clone", "_row_major_copy", "contiguous", "cpu", "double" } do
    samples[name] = { { t(2, 3):t() } }
  end
  -- Finite differences cannot see through so few digits.
  for _, name in ipairs { "float", "half", "bfloat16", "int", "long", "bool" } do
    samples[name] = { { t(3):detach() } }
  end
  return samples
end
