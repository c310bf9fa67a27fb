-- Takes the writes out of a function, and prints what is left as Lua.
local tycho = require "tycho"
local functionalize, trace = tycho.func.functionalize, tycho.func.trace

local function hollow_row_sums(x)
  local y = x * 2
  y:diagonal():zero_()
  y[1]:add_(1)
  return y:sum(2)
end

local x = tycho.tensor { { 1.0, 2.0 }, { 3.0, 4.0 } }
local graph = trace(functionalize(hollow_row_sums), x)

print(graph)
print("as written:", hollow_row_sums(x))
print("from the graph:", graph(x))
print("gradient:", tycho.func.grad(function(v) return graph(v):sum() end)(x))
