local tycho = require "tycho"

describe("a fused sum of squares", function()
  it("is that of the plain ops, for any dims and layout", function()
    local base = tycho.arange(301 * 233, { dtype = tycho.float64 }):sin():view(301, 233)
    for _, x in ipairs { base, base:float(), base:t(), base[1]:expand(301, 233), base:view(-1, 1) } do
      for _, dims in ipairs { { 1 }, { 2 }, { 1, 2 } } do
        local expected = (x * x):sum(dims)
        tycho.testing.assert_close(tycho.linalg.vector_norm(x, 2, dims), expected:sqrt())
        tycho.testing.assert_close(tycho.fuse(function() return x:square():mean(dims) end)(), (x * x):mean(dims))
      end
    end
  end)

  it("leaves the squares right for whoever kept them", function()
    local x = tycho.full({ 300, 300 }, 3.0)
    local squares, total = tycho.fuse(function()
      local kept = x * x
      return kept, kept:sum()
    end)()
    assert.same({ 9, 9, 810000 }, { squares:min():item(), squares:max():item(), total:item() })
  end)
end)
