local system = require "spec.support.system"

local function output_of(sample)
  local result = system.run("tycho samples/" .. sample)
  assert.same({ 0, "" }, { result.status, result.err })
  return result.out
end

describe("the sample", function()
  it("custom_op.lua checks its op and learns with it", function()
    assert.equal("opcheck passed\nlearned beta 3.00\n", output_of "custom_op.lua")
  end)

  it("custom_function.lua skips the product that a pass does not need", function()
    assert.equal("gradients 2, products 2\ngradients 1, products 1\ngradcheck\ttrue\n", output_of "custom_function.lua")
  end)

  it("regression.lua finds the least-squares fit", function()
    assert.matches("^58 rows, and 2 left out.*price = 37%.54%s+%+2%.541 %* area%s+%+11%.32 %* rooms%s+%-0%.8162 %* age",
      output_of "regression.lua")
  end)

  it("functionalize.lua prints a graph with scatters for writes", function()
    assert.matches("zeros_like.*diagonal_scatter.*select_scatter.*from the graph:%s+tensor%({6%.0, 6%.0}",
      output_of "functionalize.lua")
  end)

  it("pinn.lua comes close to the exact solution", function()
    assert.is_true(tonumber(output_of("pinn.lua --steps 200"):match "solution (%S+)\n$") < 0.01)
  end)

  it("per_sample_gradients.lua finds the labels that were changed", function()
    assert.matches("largest gradients: examples 7, 21, 40\n.*differs from the batch's by less than 1e%-5: true",
      output_of "per_sample_gradients.lua")
  end)

  it("ensemble.lua fits, and is less sure outside its data", function()
    local output = output_of "ensemble.lua"
    local mean, inside = output:match "x = 1.0: (%S+) %+%- ([%d.]+)"
    assert.near(math.sin(1), tonumber(mean), 0.1)
    assert.is_true(tonumber(output:match "x = 8.0: %S+ %+%- ([%d.]+)") > 3 * tonumber(inside))
  end)

  it("fused_activation.lua gets the gradients of eager code", function()
    assert.matches("the same gradients:\ttrue\n$", output_of "fused_activation.lua --size 128")
  end)

  it("forward_mode.lua agrees with the same steps in plain Lua", function()
    local function last_position(stiffness)
      local position, velocity = 1, 0
      for _ = 1, 100 do
        velocity = velocity - 0.01 * stiffness * position
        position = position + 0.01 * velocity
      end
      return position
    end
    local below, at, above = last_position(4 - 1e-3), last_position(4), last_position(4 + 1e-3)
    local slope, curvature, printed = (above - below) / 2e-3, (above - 2 * at + below) / 1e-6, {}
    for number in output_of("forward_mode.lua"):gmatch "%-?%d%.%d+" do printed[#printed + 1] = tonumber(number) end
    for i, expected in ipairs { at, slope, slope, curvature } do assert.near(expected, printed[i], 1e-4) end
  end)
end)
