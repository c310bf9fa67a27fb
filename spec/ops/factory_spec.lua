local tycho = require "tycho"
local elements = require "spec.support.elements"
local check, flat, map = elements.check, elements.flat, elements.map

describe("a factory", function()
  it("takes its dtype from the option, the model or the value", function()
    local model = tycho.zeros { 2, dtype = tycho.int16 }
    assert.equal(tycho.float32, tycho.empty(2).dtype)
    assert.equal(tycho.int64, tycho.full({ 2 }, 1).dtype)
    assert.equal(tycho.bool, tycho.full({ 2 }, false).dtype)
    assert.equal(tycho.int16, model:new_full({ 3 }, 1.5).dtype)
    assert.equal(tycho.int16, tycho.ones_like(model).dtype)
    assert.equal(tycho.float64, model:new_zeros({ 3 }, { dtype = tycho.float64 }).dtype)
  end)

  it("fills a large tensor to its end", function()
    assert.equal(3 * 100003, tycho.full({ 100003 }, 3, { dtype = tycho.uint8 }):sum():item())
  end)

  it("copies a model's order of dims, but not its history", function()
    local like = tycho.zeros_like(tycho.ones { 2, 3, requires_grad = true }:t())
    assert.is_true(like:t():is_contiguous())
    assert.is_false(like.requires_grad)
  end)

  it("refuses sizes that cannot be", function()
    assert.error_matches(function() tycho.zeros(2, -1) end, "zeros: .*{2, %-1}")
    assert.error_matches(function() tycho.eye(math.maxinteger) end, "overflows")
    assert.error_matches(function() tycho.arange(math.mininteger, math.maxinteger) end, "memory cannot hold")
  end)
end)

describe("eye", function()
  it("need not be square", function()
    check({ 1, 0, 0, 0, 1, 0 }, tycho.eye(2, 3))
    check({ 1, 0, 0, 1, 0, 0 }, tycho.eye(3, 2))
  end)
end)

describe("arange", function()
  it("stops short of the end", function()
    check({ 0, 1, 2 }, tycho.arange(3))
    check({ 5, 3, 1 }, tycho.arange(5, 0, -2))
    check({ 0, 0.25, 0.5 }, tycho.arange(0, 0.75, 0.25))
    check({}, tycho.arange(2, 2))
  end)

  it("is exact for large integers, and does not drift", function()
    check({ math.maxinteger - 2, math.maxinteger - 1 }, tycho.arange(math.maxinteger - 2, math.maxinteger))
    local x = tycho.arange(0, 7000, 0.1)
    check(map(flat(x), function(_, i) return (i - 1) / 10 end), x, 1e-7)
  end)

  it("refuses a step that leads nowhere", function()
    assert.error_matches(function() tycho.arange(0, 1, 0) end, "'step': expected a finite step other than 0")
    assert.error_matches(function() tycho.arange(1, 0) end, "a step that leads from 1 to 0")
  end)
end)

describe("linspace", function()
  it("has both ends exactly", function()
    local x = tycho.linspace(0.1, 0.7, 1999, { dtype = tycho.float64 })
    assert.same({ 0.1, 0.7 }, { x[1]:item(), x[-1]:item() })
    check(map(flat(x), function(_, i) return 0.1 + 0.6 * (i - 1) / 1998 end), x, 1e-15)
    check({ 3 }, tycho.linspace(3, 9, 1))
  end)
end)

describe("logspace", function()
  it("raises the base to even steps", function()
    assert.same({ 0.5, 2, 8 }, tycho.logspace(-1, 3, 3, 2):tolist())
  end)
end)
