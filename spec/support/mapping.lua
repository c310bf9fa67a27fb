-- vmap by a plain loop, to compare the transform with.
local tycho = require "tycho"
local tree = require "tycho.func.tree"

local mapping = {}

---As vmap, for arguments that are tensors, and `mapped[i]` true for those that have examples along their first dim.
function mapping.loop(f, mapped)
  return function(...)
    local args, outcomes, size = { ... }, {}, 0
    for i, x in ipairs(args) do size = (not mapped or mapped[i]) and #x or size end
    for example = 1, size do
      outcomes[example] = { f(table.unpack(tree.map(args, function(x, i)
        return (not mapped or mapped[i]) and x[example] or x
      end))) }
    end
    return table.unpack(tree.map(outcomes[1], function(_, position)
      local parts = {}
      for example, outcome in ipairs(outcomes) do parts[example] = tree.flatten(outcome)[position] end
      return tycho.stack(parts)
    end))
  end
end

---vmap with the same arguments.
function mapping.vmap(f, mapped)
  local dims = {}
  for i, is_mapped in ipairs(mapped or {}) do dims[i] = is_mapped and 1 end
  return tycho.vmap(f, { in_dims = mapped and dims or 1 })
end

---Raises unless the two hold tensors with the same shapes, dtypes and values.
function mapping.expect_same(what, actual, expected, tolerance)
  local got, wanted = tree.flatten(actual), tree.flatten(expected)
  if #got ~= #wanted then error(("%s: expected %d tensors, got %d"):format(what, #wanted, #got), 2) end
  for i, x in ipairs(wanted) do
    local margin = tolerance or x:element_size() == 8 and 1e-9 or x:element_size() == 4 and 1e-5 or 2e-2
    if got[i].shape ~= x.shape or got[i].dtype ~= x.dtype
      or not got[i]:detach():double():allclose(x:detach():double(), margin, margin, true) then
      error(("%s, tensor %d: expected\n%s\ngot\n%s"):format(what, i, x, got[i]), 2)
    end
  end
end

---The names of the ops that vmap loops while `fn` runs, sorted.
function mapping.looped(fn, ...)
  local names = {}
  for name in tycho.profiler.profile(fn, ...):table():gmatch "vmap loop: (%S+)" do names[name] = true end
  return tree.keys(names)
end

return mapping
