-- Loads the declarations of the built-in ops, family by family, and closes their namespace.
local core = require "tycho.core"

for _, family in ipairs {
  "views",
  "copy",
  "replace",
  "factory",
  "arithmetic",
  "transcendental",
  "logic",
  "choice",
  "activation",
  "random",
  "optimizer",
  "reduce",
  "softmax",
  "standardize",
  "norm",
  "attention",
  "recurrent",
  "loss",
  "index",
  "pick",
  "join",
  "arrange",
  "order",
  "rank",
  "search",
  "scan",
  "spread",
  "distance",
  "diagonal",
  "matmul",
  "linalg",
  "conv",
  "pad",
  "patches",
  "interpolate",
  "pooling",
} do
  require("tycho.ops." .. family)
end

core.seal()

return require "tycho.ops.builtin"
