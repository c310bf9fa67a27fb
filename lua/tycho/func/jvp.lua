-- The forward-mode transform. Each call opens a level of its own, so calls nest.
local core = require "tycho.core"
local dual = require "tycho.autograd.dual"
local errors = require "tycho.errors"
local ops = require("tycho.ops.builtin").ops
local shaped = require "tycho.func.shaped"
local signature = require "tycho.signature"
local tree = require "tycho.func.tree"

local DUAL = core.BELOW_AUTOGRAD | core.INFERENCE -- the flags that must be off

local read = signature("jvp", "func: function, primals: table, tangents: table, *, has_aux?: boolean")

---@param name string
---@param f function
---@param primals table
---@param tangents table
---@param has_aux boolean?
---@return any ...
local function push_forward(name, f, primals, tangents, has_aux)
  shaped.check(name, "primals", primals)
  local started = core.serial()
  local level <close> = dual.open()
  local given = shaped.like(name, "tangents", tangents, primals)
  if #given == 0 then errors.raise("%s: argument 2 'primals': expected a sequence with at least one tensor", name) end
  local duals = tree.map(primals, function(primal, position)
    if primal:is_inference() or core.overlaps_itself(primal) then primal = primal:clone() end
    -- A write to the dual must not reach the caller's tangent.
    return dual.make(name, primal, given[position]:clone(), level.number)
  end)
  local output, aux = shaped.results(name, table.pack(f(table.unpack(duals))), has_aux)
  local pushed = shaped.released(started, tree.map(output, function(x)
    return core.tangent_of(x, level.number) or ops.zeros_like(x)
  end))
  if has_aux then return output, pushed, aux end
  return output, pushed
end

local jvp = {}

---As `jvp`, for a transform that is made of it.
---@param ... any the name of that, the function, the primals, the tangents and has_aux
---@return any ...
function jvp.push_forward(...) return core.sealed(DUAL, 0, push_forward, ...) end

---`jvp(f, { primals }, { tangents })` returns what `f` returns, as one value, and its derivative along the tangents.
---With `{ has_aux = true }`, `f` returns one more value, and that comes third.
---@param ... any
---@return any output a sequence, if `f` has several results
---@return any tangent shaped like it
---@return any? aux
function jvp.jvp(...) return jvp.push_forward("jvp", read(...)) end

return jvp
