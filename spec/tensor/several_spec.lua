local naive = require "spec.support.naive"
local tycho = require "tycho"

local raises, tensor = naive.assert_raises, tycho.tensor

describe("functions of several tensors", function()
  it("broadcast them", function()
    assert.is_true(tycho.broadcast_shapes({ 2, 1 }, 3) == { 2, 3 })
    assert.same({ { 1, 2 }, { 1, 2 } }, tycho.broadcast_tensors(tycho.ones(2, 1), tensor { 1, 2 })[2]:tolist())
    raises("argument 2: expected a shape that broadcasts with {2}, got {3}",
      function() tycho.broadcast_shapes(2, 3) end)
  end)

  it("span a grid, from vectors that come spread or listed", function()
    local x, y = tensor { 1, 2 }, tensor { 3, 4, 5 }
    assert.same({ { 1, 1, 1 }, { 2, 2, 2 } }, tycho.meshgrid({ x, y }, { indexing = "ij" })[1]:tolist())
    assert.same({ { 3, 3 }, { 4, 4 }, { 5, 5 } }, tycho.meshgrid(x, y, { indexing = "xy" })[2]:tolist())
    raises("meshgrid: argument 2 'tensors': expected Tensor, got number", function() tycho.meshgrid(x, 1) end)
  end)

  it("stack them", function()
    assert.same({ 1, 2, 3 }, tycho.hstack { tensor(1), tensor { 2, 3 } }:tolist())
    assert.same({ { 1 }, { 2 } }, tycho.vstack { tensor(1), tensor { 2 } }:tolist())
  end)
end)
