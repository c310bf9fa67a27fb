-- Random programs give under fuse what they give in eager code. TYCHO_PROGRAMS sets how many are run.
local fusing = require "spec.support.fusing"

local COUNT = math.tointeger(tonumber(os.getenv "TYCHO_PROGRAMS" or "300"))

describe("under fuse", function()
  fusing.at_any_size(before_each, after_each)

  it("programs of views and writes have the same values and gradients", function()
    for seed = 1, COUNT do fusing.check_program(seed, "cpu") end
  end)

  it("steps over any dtypes and layouts give the same bits", function()
    for seed = 1, COUNT // 3 do fusing.check_steps(seed, "cpu", seed % 10 == 0 and 300 or 30) end
  end)
end)
