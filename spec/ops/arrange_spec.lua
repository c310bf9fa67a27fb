local naive = require "spec.support.naive"
local tycho = require "tycho"

local raises, tensor = naive.assert_raises, tycho.tensor
local grid = tensor { { 1, 2, 3 }, { 4, 5, 6 } }

describe("cat and stack", function()
  it("join along any dim, and promote", function()
    assert.same({ { 1, 2, 3, 1 }, { 4, 5, 6, 4 } }, tycho.cat({ grid, grid:narrow(2, 1, 1) }, -1):tolist())
    assert.same({ 1, 0.5 }, tycho.cat({ tensor { true }, tensor { 0.5 } }):tolist())
    assert.same(grid:tolist(), tycho.stack({ grid[1], grid[2] }):tolist())
    assert.same(grid:t():tolist(), tycho.stack({ grid[1], grid[2] }, 2):tolist())
  end)

  it("let an empty vector join anything", function()
    assert.same(grid:tolist(), tycho.cat({ tycho.zeros(0), grid }, 2):tolist())
  end)

  it("name the entries that do not fit", function()
    raises("got {2, 3} at entry 1 and {3, 2} at entry 3", function() tycho.cat { grid, grid, grid:t() } end)
    raises("got {2, 3} at entry 1 and {3} at entry 2", function() tycho.stack { grid, grid[1] } end)
    raises("entry 1 is 0-dim; use stack", function() tycho.cat { tensor(1) } end)
    raises("at least one tensor", function() tycho.stack {} end)
  end)
end)

describe("rearranging", function()
  it("flips and rolls", function()
    assert.same({ { 6, 5, 4 }, { 3, 2, 1 } }, grid:flip(1, 2):tolist())
    assert.same({ { 6, 1, 2 }, { 3, 4, 5 } }, grid:roll(1):tolist())
    assert.same({ { 5, 6, 4 }, { 2, 3, 1 } }, grid:roll({ 3, -1 }, { 1, 2 }):tolist())
  end)

  it("tiles and repeats", function()
    assert.same({ { 1, 2, 3, 1, 2, 3 }, { 4, 5, 6, 4, 5, 6 } }, grid:tile(2):tolist())
    assert.same({ { 1, 2, 3 }, { 1, 2, 3 } }, grid["repeat"](grid[1], 2, 1):tolist())
    raises("a count for each of 2 dims", function() grid["repeat"](grid, 2) end)
    raises("counts of 0 or more", function() grid:tile(math.maxinteger) end)
  end)

  it("keeps a triangle", function()
    assert.same({ { 1, 0, 0 }, { 4, 5, 0 } }, grid:tril():tolist())
    assert.same({ { 0, 2, 3 }, { 0, 0, 6 } }, grid:triu(1):tolist())
    assert.same(grid:tolist(), grid:tril(math.maxinteger):tolist())
    assert.same(grid:tolist(), grid:triu(math.mininteger):tolist())
    assert.same({ { 0, 0 }, { 2, 0 }, { 3, 6 } }, grid:t():tril(-1):tolist())
  end)

  it("keeps the triangles of enough matrices to use threads", function()
    local x = tycho.ones(3, 151, 173, { dtype = tycho.int16 })
    local diagonals = tycho.arange(173) - tycho.arange(151):unsqueeze(2)
    for _, diagonal in ipairs { -151, -150, -3, 0, 172, 173 } do
      assert.is_true(x:tril(diagonal):equal(x * diagonals:le(diagonal)))
      assert.is_true(x:triu(diagonal):equal(x * diagonals:ge(diagonal)))
    end
  end)

  it("always makes a copy", function()
    for _, copy in ipairs { grid:flip {}, grid:roll(0), grid:tile(1, 1, 1), tycho.cat { grid } } do copy:zero_() end
    assert.equal(21, grid:sum():item())
  end)
end)

describe("repeat_interleave", function()
  it("repeats each slice by its count", function()
    local x, counts = tycho.tensor { 5, 6, 7, 8 }, tycho.tensor { 0, 2, 0, 1 }
    assert.same({ 6, 6, 8 }, x:repeat_interleave(counts):tolist())
    assert.same({ 2, 2, 4 }, tycho.repeat_interleave(counts):tolist())
    assert.same({ { 5, 5, 6, 6 }, { 7, 7, 8, 8 } }, x:view(2, 2):repeat_interleave(2, 2):tolist())
    assert.error_matches(function() x:repeat_interleave(-counts) end, "expected counts of 0 or more")
    assert.error_matches(function() x:repeat_interleave(counts, { output_size = 2 }) end, "expected 3, the sum")
  end)
end)
