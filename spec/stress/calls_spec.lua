local system = require "spec.support.system"

describe("bad and odd calls #c", function()
  it("end in no crash, hang or leak", function()
    local result = system.run "lua5.4 spec/stress/calls/main.lua 15000 1"
    assert(result.status == 0, result.out .. result.err)
    assert.is_true(tonumber(result.out:match "(%d+)%% of those of ops") > 70, result.out)
  end)
end)
