local runs = require "spec.saved.runs"
local system = require "spec.support.system"
local tycho = require "tycho"
local values = require "spec.saved.values"

local EXACTLY, CLOSELY = { rtol = 0, atol = 0 }, { rtol = 1e-8, atol = 1e-10 }
local assert_close = tycho.testing.assert_close

local function release(folder)
  it("hold every dtype", function()
    assert_close(tycho.load(folder .. "/dtypes.safetensors"), values, EXACTLY)
    assert_close(tycho.io.read_npy(folder .. "/transposed.npy"), values.float32:t(), EXACTLY)
    local arrays = tycho.io.read_npz(folder .. "/dtypes.npz")
    arrays.bfloat16 = values.bfloat16
    assert_close(arrays, values, EXACTLY)
  end)

  for name, saved in pairs(tycho.load(folder .. "/runs.safetensors")) do
    it("resume a run of " .. name, function()
      local parts, step = runs[name]()
      for key, part in pairs(parts) do part:load_state_dict(saved.states[key]) end
      for i = 1, #saved.later do assert_close(step(), saved.later[i], CLOSELY) end
      local _, unbroken = runs[name]()
      for _ = 2, saved.steps + #saved.later do unbroken() end
      assert_close(unbroken(), saved.later[-1], CLOSELY)
    end)
  end
end

for _, name in ipairs(system.list "spec/saved") do
  if name:find "^%d" then describe("the files of release " .. name, function() release("spec/saved/" .. name) end) end
end

describe("the files of this release", function()
  it("have a run of each optimiser and scheduler", function()
    local saved = tycho.load(("spec/saved/%s/runs.safetensors"):format(tycho._VERSION:match "[%d.]+"))
    local others = { Optimizer = true, LRScheduler = true, lr_scheduler = true }
    for _, namespace in ipairs { tycho.optim, tycho.optim.lr_scheduler } do
      for name in pairs(namespace) do assert(saved[name] or others[name], name .. " has no saved run") end
    end
  end)
end)
