-- Runs opcheck over the whole registry, so no built-in op can be added without a sample call in spec/ops/samples.
local core = require "tycho.core"
local samples = require "spec.support.samples"
local tycho = require "tycho"

describe("opcheck passes", function()
  local by_name, named = samples.load(), {}

  for _, name in ipairs(samples.names()) do
    named[name] = true
    it(name, function()
      local op, calls = core.find_op("tycho::" .. name), samples.calls_of(by_name, name)
      assert(#calls > 0, "no sample call")
      for _, call in ipairs(calls) do tycho.library.opcheck(op, call.args, call.keywords) end
    end)
  end

  it("with no sample for an op that does not exist", function()
    for name in pairs(by_name) do assert(named[name], name) end
  end)
end)
