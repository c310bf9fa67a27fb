local naive = require "spec.support.naive"
local tycho = require "tycho"

local raises, tensor = naive.assert_raises, tycho.tensor

describe("diagonals", function()
  it("are made and taken", function()
    local matrix = tensor { 1, 2 }:diag(-1)
    assert.same({ { 0, 0, 0 }, { 1, 0, 0 }, { 0, 2, 0 } }, matrix:tolist())
    assert.same({ 1, 2 }, matrix:diag(-1):tolist())
    assert.same({ 4, 2, 4 }, tycho.ones(2, 3):diag_embed(1, 3, 1).shape)
    assert.equal(5, tensor { { 1, 2 }, { 3, 4 } }:trace():item())
    raises("expected a vector or a matrix, got shape {}", function() tensor(1):diag() end)
  end)

  it("are filled, around a tall matrix and through a cube", function()
    assert.same({ 1, 0, 0, 1, 0, 0, 1, 0 }, naive.flat(tycho.zeros(4, 2):fill_diagonal_(1, true)))
    assert.same({ 1, 0, 0, 0, 0, 0, 0, 1 }, naive.flat(tycho.zeros(2, 2, 2):fill_diagonal_(1)))
  end)

  it("hold blocks", function()
    assert.same({ { 1, 0, 0 }, { 0, 2.5, 3 } }, tycho.block_diag(tensor(1), tensor { 2.5, 3 }):tolist())
  end)

  it("bound the triangles that tril_indices and triu_indices list", function()
    for _, name in ipairs { "tril", "triu" } do
      for _, offset in ipairs { math.mininteger, -2, 0, 1, math.maxinteger } do
        assert.same(tycho[name](tycho.ones(4, 3), offset):nonzero():t():tolist(),
          tycho[name .. "_indices"](4, 3, offset):tolist())
      end
    end
  end)
end)
