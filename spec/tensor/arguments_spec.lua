local check = require "spec.support.check"
local tycho = require "tycho"

local raises = check.raises

local function grid() return tycho.tensor { { 1, 2, 3 }, { 4, 5, 6 } } end

describe("the arguments of an op", function()
  it("go by position, by name, or as a list with names beside it", function()
    assert.same({ { 6 }, { 15 } }, grid():sum(2, true):tolist())
    assert.same({ { 6 }, { 15 } }, tycho.sum({ input = grid(), dim = -1, keepdim = true }):tolist())
    assert.same({ { 21 } }, grid():sum({ 1, 2, keepdim = true }):tolist())
    assert.equal(21, grid():sum({}):item())
    assert.same({}, tycho.zeros({}).shape)
  end)

  it("spread sizes only where nothing else could follow", function()
    assert.same({ 3, 2 }, grid():view(3, 2.0).shape)
    raises(function() grid():sum(1, 2) end, "argument 3 'keepdim': expected boolean, got number")
  end)

  it("take a tensor of one element for a number, unless its gradient would be lost", function()
    assert.same({ 2, 3 }, tycho.zeros(tycho.tensor(2), 3).shape)
    local x = tycho.ones(1)
    assert.same({ 4 }, x:add(x, { alpha = tycho.tensor(3.0) }):tolist())
    raises(function() x:add(x, { alpha = check.leaf(3) }) end, "'alpha'", "requires grad")
  end)

  it("are refused with what every overload expected", function()
    raises(function() grid():mul("2") end, "mul: argument 2 'other': expected Tensor or number, got string")
    raises(function() grid():view { 2, "x" } end, "view: argument 2 'size'", "string as entry 2")
    raises(function() grid():sum(1, { dim = 2 }) end, "argument 2 'dim': it is given twice")
    raises(function() grid():max { dim = 0 } end, "argument 2 'dim'", "positions start at 1")
    raises(function() tycho.zeros({ 2, dtype = tycho.int8 }, { requires_grad = false }) end, "last table")
    raises(function() grid().sum() end, "':'")
  end)

  it("refuse a sequence with a hole, however it was made", function()
    local sizes = { 2 }
    sizes[3] = 3
    raises(function() tycho.zeros(sizes) end, "hole")
  end)

  it("store results in out, resizing it, but never a differentiable one", function()
    local values, indices = tycho.empty(0, { dtype = tycho.int64 }), tycho.empty(0, { dtype = tycho.int64 })
    local first, second = tycho.max(grid(), 2, { out = { values, indices } })
    assert.is_true(rawequal(first, values) and rawequal(second, indices))
    assert.same({ { 3, 6 }, { 3, 3 } }, { values:tolist(), indices:tolist() })
    raises(function() tycho.exp(grid(), { out = values }) end, "float32", "int64")
    raises(function() tycho.exp(check.leaf { 1 }, { out = check.double { 0 } }) end, "'out'", "requires grad")
  end)
end)

describe("an error", function()
  it("starts with the script's line, however deep in Tycho it arose", function()
    local place = check.place(1)
    local message = raises(function() grid():flatten(3):sum() end, "flatten")
    assert.equal(place .. ": flatten:", message:sub(1, #place + #": flatten:"))
  end)

  it("names the op that the script called, and that op's argument, whatever it is made of", function()
    raises(function() grid():reshape(4) end, ": reshape: argument 2 'shape': the shape {4} does not fit the 6")
    raises(function() tycho.nn.functional.cross_entropy(grid():float(), tycho.tensor { 0, 1 }) end,
      ": cross_entropy: argument 2 'target': ")
    raises(function() tycho.nn.functional.relu "x" end, ": relu: argument 1")
  end)
end)
