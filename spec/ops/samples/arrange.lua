local tycho = require "tycho"

return function(t)
  return {
    repeat_interleave = { { t(2, 3), tycho.tensor { 2, 0, 1 }, 2 } },
    ["repeat_interleave.int"] = { { t(2, 2), 2, 1 } },
    ["repeat_interleave.positions"] = { { tycho.tensor { 2, 0, 1 } } },
    flip = { { t(2, 3), { 1, -1 } } },
    roll = { { t(2, 3), 2 }, { t(2, 3), { 1, -1 }, { 1, 2 } } },
    tile = { { t(2, 2), { 2 } } },
    ["repeat"] = { { t(2), { 2, 2 } } },
    tril = { { t(2, 3) } },
    triu = { { t(2, 2, 3), 1 } },
  }
end
