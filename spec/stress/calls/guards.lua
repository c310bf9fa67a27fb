-- Keeps every guard that is opened, since one that a call drops leaves its mode on. It must load before their makers.
local open = require "tycho.guard"

local kept = {}

package.loaded["tycho.guard"] = function(...)
  local guard = open(...)
  table.insert(kept, guard)
  return guard
end

---Closes them all, in any order.
return function()
  while kept[1] do local _ <close> = table.remove(kept, math.random(#kept)) end
end
