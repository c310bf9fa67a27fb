local tycho = require "tycho"

return function(t)
  local positions, edges = tycho.tensor { 2, 1, 2 }, tycho.tensor { 0.3, 0.6 }
  return {
    _bisect = { { edges, t(2, 3), true }, { edges:tile(2, 1), t(2, 3), false } },
    searchsorted = { { edges, t(3) } },
    ["searchsorted.Scalar"] = { { edges, 0.5 } },
    bucketize = { { t(3), edges } },
    ["bucketize.Scalar"] = { { 0.5, edges } },
    isin = { { t(3), edges } },
    ["isin.Scalar"] = { { positions, 2 } },
    ["isin.ScalarSelf"] = { { 2, positions } },
    argwhere = { { t(3) } },
    unravel_index = { { positions, { 2, 2 } } },
    bincount = { { positions, t(3) } },
    histc = { { t(3), 2 } },
    _unique = { { positions } },
  }
end
