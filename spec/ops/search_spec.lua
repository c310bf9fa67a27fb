local naive = require "spec.support.naive"
local tycho = require "tycho"

local raises, tensor = naive.assert_raises, tycho.tensor
local nan = 0 / 0

local function listed(...) return naive.map({ ... }, function(x) return x:tolist() end) end

describe("searchsorted and bucketize", function()
  it("give the position to insert at, for few values and for many", function()
    for _, length in ipairs { 0, 1, 5, 128, 131 } do
      local sorted, values = naive.whole_numbers({ length }, 20):sort(), naive.whole_numbers({ 200 }, 25)
      local edges = sorted:tolist()
      for _, right in ipairs { false, true } do
        assert.same(naive.map(values:tolist(), function(value)
          local at = 1
          while edges[at] and (edges[at] < value or right and edges[at] == value) do at = at + 1 end
          return at
        end), tycho.bucketize(values, sorted, { right = right }):tolist())
      end
    end
  end)

  it("take rows, a sorter, numbers and NaN", function()
    assert.same({ { 2 }, { 1 } }, tycho.searchsorted(tensor { { 1, 3 }, { 5, 7 } }, tensor { { 2 }, { 2 } }):tolist())
    assert.equal(3, tycho.searchsorted(tensor { 3, 1, 2 }, 2.5, { sorter = tensor { 2, 3, 1 } }):item())
    assert.equal(2, tycho.searchsorted(tensor({ 200 }, { dtype = tycho.uint8 }), 300):item())
    assert.same({ 2, 3 }, tycho.searchsorted(tensor { 1, nan }, tensor { 2, nan }):tolist())
    raises("expected the shape {2, 2} but for the last dim, got {2}",
      function() tycho.searchsorted(tycho.ones(2, 2), tycho.ones(2)) end)
  end)
end)

describe("isin", function()
  it("finds elements among few and among many", function()
    local x = tycho.arange(40)
    assert.same(x:remainder(2):eq(0):tolist(), tycho.isin(x, tycho.arange(38, -9, -2)):tolist())
    assert.same({ true, false }, tycho.isin(tensor { nan, 1 }, tensor { nan, 1 }, { invert = true }):tolist())
    assert.is_true(tycho.isin(3, x):item())
  end)
end)

describe("unique", function()
  it("returns only what is asked for", function()
    local x = tensor { { 7, 5 }, { 7, 7 } }
    assert.same({ { 5, 7 } }, listed(x:unique()))
    assert.same({ { 5, 7 }, { 1, 3 } }, listed(x:unique { return_counts = true }))
    assert.same({ { 5, 7 }, { { 2, 1 }, { 2, 2 } } }, listed(x:unique { return_inverse = true }))
  end)

  it("sorts slices by each element in turn", function()
    local x = tensor { { 1, 2, 9 }, { 1, 2, 3 }, { 0, 5, 5 }, { 1, 2, 9 } }
    assert.same({ { { 0, 5, 5 }, { 1, 2, 3 }, { 1, 2, 9 } }, { 3, 2, 1, 3 }, { 1, 1, 2 } },
      listed(x:unique(true, true, true, 1)))
  end)

  it("refuses a derivative", function()
    raises("no derivative", function() tycho.ones(2, { requires_grad = true }):unique():sum():backward() end)
  end)
end)

describe("counting", function()
  it("bincount counts the value i in bin i", function()
    assert.same({ 1, 0, 2, 0 }, tensor { 3, 1, 3 }:bincount { minlength = 4 }:tolist())
    assert.same({ 0, 0.75 }, tensor { 2, 2 }:bincount(tensor { 0.5, 0.25 }):tolist())
    raises("positions start at 1", function() tensor { 0 }:bincount() end)
  end)

  it("histc closes the last bin, and drops what is outside", function()
    assert.same({ 1, 2 }, tensor { -1, 0, 1, 2, 3, nan }:histc(2, 0, 2):tolist())
    assert.same({ 0, 2, 0 }, tensor { 5.0, 5.0 }:histc(3):tolist())
    raises("expected a finite range", function() tensor { nan }:histc() end)
  end)

  it("count_nonzero counts NaN", function() assert.equal(2, tensor { 0, nan, 2 }:count_nonzero():item()) end)
end)

describe("unravel_index", function()
  it("turns positions into coordinates", function()
    assert.same({ { 1, 2, 2 }, { 3, 1, 3 } }, listed(table.unpack(tycho.unravel_index(tensor { 3, 4, -1 }, { 2, 3 }))))
    raises("positions start at 1", function() tycho.unravel_index(tensor { 0 }, { 2, 3 }) end)
  end)
end)
