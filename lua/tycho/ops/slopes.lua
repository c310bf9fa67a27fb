-- Derivative formulas that many ops share.
local ops = require("tycho.ops.builtin").ops

local slopes = {}

---For an input that the result equals.
function slopes.one(grad) return grad end

---For an input in which the result is constant, or constant in pieces.
function slopes.zero(grad) return ops.zeros_like(grad) end

return slopes
