-- An input is a schema. The op that it declares is also printed and called.
local tycho = require "tycho"
local core = require "tycho.core"
local kit = require "spec.stress.fuzz.kit"

local function stand_in(param)
  local one = not param.tensor and 1 or tycho.ones(1, { requires_grad = not param.mutated })
  return param.list and { one } or one
end

---A kernel that returns what the schema promises, where that is tensors and numbers.
local function kernel_for(results)
  return function(...)
    local values = {}
    for i, result in ipairs(results) do
      local value = result.aliased and select(result.aliased, ...)
      value = value and not result.mutated and value:view(-1) or value or result.tensor and tycho.ones(1) or 1
      values[i] = result.list and { value } or value
    end
    return table.unpack(values)
  end
end

return {
  words = kit.words([[Tensor IndexTensor int SymInt Dim Index float bool str Scalar Number ScalarType Device Generator
    (a) (a!) (b->*) ? [] [2] =None =True =[1,2] =[] =1.5 ="cuda:1" ='a' =float16 *, -> () :: .out self out end nan]]
    .. kit.LIMITS, ", Tensor x", ", int n=1"),

  seeds = function()
    local seeds = { "a::b(Tensor(a!)[] x, Tensor?[] y=[], bool[2] m=[True,false], str s='x', Device? d=\"cpu\") -> ()" }
    for name in ("add add_ conv2d sort split transpose randn linspace index_put layer_norm einsum"):gmatch "%S+" do
      seeds[#seeds + 1] = tycho.ops.tycho[name].schema:gsub("^tycho", "a")
    end
    return seeds
  end,

  run = function(bytes)
    local parsed, params, results = kit.try(bytes, core.signature, bytes)
    local declared, op = kit.try(bytes, tycho.library.custom_op, bytes, { forward = kernel_for(parsed and results) })
    if not declared then return end
    kit.expect_same("the op has another schema", bytes, op.schema)
    tycho.library.explain(op)
    local arguments = {}
    for _, param in ipairs(params) do -- each call leaves the remaining parameters to their defaults
      kit.try(bytes, op, table.unpack(arguments))
      arguments[#arguments + 1] = stand_in(param)
    end
    kit.try(bytes, op, table.unpack(arguments))
  end,
}
