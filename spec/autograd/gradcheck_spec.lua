local check = require "spec.support.check"
local tycho = require "tycho"

describe("gradcheck", function()
  it("fails for a function whose output has another size in each mode", function()
    for _, size in ipairs { 1, 3 } do
      local calls = 0
      local function shifting(x)
        calls = calls + 1
        return x:sum():expand(calls == 1 and size or 2)
      end
      local ok, message = pcall(tycho.autograd.gradcheck, shifting, { check.leaf { 1, 2 } })
      assert.is_false(ok)
      assert.matches("output 1 does not have the same size in reverse mode", message)
    end
  end)
end)
