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

  it("fails at a point where the size of an output jumps", function()
    local function above_one(x) return x[x:gt(1)] end
    assert.is_false(tycho.autograd.gradcheck(above_one, { check.leaf { 1, 2, 3 } }, { raise_exception = false }))
  end)
end)
