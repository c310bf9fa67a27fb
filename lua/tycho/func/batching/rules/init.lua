-- The batching rules of the built-in ops. A family maps a list of names to the rule that they share; a name without
-- an overload stands for all of its overloads, and one that ends in `_` says that the rule also serves the derived
-- `name_`. Views need no rule, nor does an op whose kernel is made of other ops.
require("tycho.ops").declare_all()
local random = require "tycho.func.batching.rules.random"

local rules = {
  ---For the rule of a random op, the one that gives every example the same numbers, if there is one.
  ---@type table<tycho.BatchingRule, tycho.BatchingRule>
  drawn_once = random.once,
}

---@type table<string, tycho.BatchingRule>
local by_name = {}

for _, family in ipairs {
  require "tycho.func.batching.rules.elementwise",
  require "tycho.func.batching.rules.dims",
  require "tycho.func.batching.rules.indexing",
  require "tycho.func.batching.rules.products",
  require "tycho.func.batching.rules.linalg",
  require "tycho.func.batching.rules.images",
  require "tycho.func.batching.rules.statistics",
  require "tycho.func.batching.rules.sequences",
  random.each,
} do
  for names, rule in pairs(family) do
    for name in names:gmatch "%S+" do by_name[name] = rule end
  end
end

---@param name string such as "tycho::add.Scalar"
---@return tycho.BatchingRule?
---@return boolean? writes whether it also serves the derived `name_`
function rules.find(name)
  local word, overload = name:match "^tycho::([^.]*)(.*)"
  for _, suffix in ipairs { overload, "" } do
    if by_name[word .. suffix] then return by_name[word .. suffix], false end
    if by_name[word .. "_" .. suffix] then return by_name[word .. "_" .. suffix], true end
  end
end

return rules
