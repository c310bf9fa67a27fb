-- Declares the built-in ops family by family, and only as far as a script needs them: declaring them all takes longer
-- than the rest of Tycho's start.
local core = require "tycho.core"

---@class tycho.Builtins
local builtin = require "tycho.ops.builtin"

-- The engine's own calls and the arithmetic operators need these, and `add_`.
local ESSENTIAL = {
  "views", "copy", "factory", "arithmetic", "reduce",
}
-- The commoner come first. While its file runs, a family can read the ops of those before it.
local OTHERS = {
  "convert", "reshape", "logic", "extremes", "parts", "replace", "random", "transcendental", "choice", "activation",
  "matmul", "join", "index", "softmax", "optimizer", "loss", "standardize", "norm", "attention", "recurrent", "pick",
  "arrange", "order", "rank", "search", "count", "scan", "spread", "distance", "diagonal", "linalg", "conv", "pad",
  "patches", "interpolate", "pooling",
}

local declared = 0

---A failure, such as an interrupt or a lack of memory, publishes nothing, and the next call starts that family again.
local function declare_family()
  require("tycho.ops." .. (ESSENTIAL[declared + 1] or OTHERS[declared + 1 - #ESSENTIAL]))
  builtin.commit()
  declared = declared + 1
end

---@return boolean progress false if no family is left, or if one is being declared
local function declare_next() return declared < #ESSENTIAL + #OTHERS and core.declare_builtins(declare_family) end

---@param form tycho.InplaceForm?
---@return boolean? progress
local function derive(form) return form and core.declare_builtins(function() builtin.derive(form) end) end

function builtin.declare_all()
  while declare_next() do end
  while derive(select(2, next(builtin.derived))) do end
end
core.helpers.declare_all = builtin.declare_all

---Declares ops until `name` is in `names`. If it never is, all are declared, so that the nearest can be suggested.
---@param names table `builtin.ops`, or one of `builtin.exposed`
---@param name any
---@return any value nil if none does
function builtin.find(names, name)
  while rawget(names, name) == nil and (derive(builtin.derived[name]) or declare_next()) do end
  if rawget(names, name) == nil then builtin.declare_all() end
  return rawget(names, name)
end

setmetatable(builtin.ops, {
  __index = function(ops, name) return builtin.find(ops, name) or builtin.unpublished[name] end,
  __pairs = function(ops)
    builtin.declare_all()
    return next, ops, nil
  end,
})

for _ = 1, #ESSENTIAL do declare_next() end
derive(builtin.derived.add_)

return builtin
