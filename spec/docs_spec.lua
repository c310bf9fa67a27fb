local system = require "spec.support.system"
local tycho = require "tycho"

describe("the examples run in", function()
  for _, page in ipairs {
    "autograd", "forward-mode", "custom-ops", "linalg", "distributions", "mixed-precision", "tensors", "transforms",
  } do
    it("docs/" .. page .. ".md", function()
      local count = 0
      for code in system.read("docs/" .. page .. ".md"):gmatch "```lua\n(.-)```" do
        assert(load(code, "=" .. page, "t", setmetatable({ tycho = tycho }, { __index = _G })))()
        count = count + 1
      end
      assert.is_true(count > 0)
    end)
  end
end)
