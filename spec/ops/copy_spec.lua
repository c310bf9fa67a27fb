local tycho = require "tycho"
local elements = require "spec.support.elements"
local check, flat, jumbled, map = elements.check, elements.flat, elements.jumbled, elements.map

local NAN, INF = 0 / 0, math.huge
local NUMERIC = { "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64" }

describe("a conversion", function()
  it("keeps small whole numbers between any two dtypes", function()
    for _, from in ipairs(NUMERIC) do
      local x = jumbled({ 75 }, tycho[from])
      x[40] = 0
      for _, to in ipairs(NUMERIC) do
        assert.equal(tycho[to], x:to(tycho[to]).dtype)
        check(flat(x), x:to(tycho[to]))
      end
      check(map(flat(x), function(value) return value ~= 0 end), x:bool())
      check(map(flat(x), function(value) return math.min(value, 1) end), x:bool():to(x.dtype))
    end
  end)

  it("truncates floats, wraps integers, and is defined for the rest", function()
    local least = math.mininteger
    check({ -2, 2, least, least, least }, tycho.tensor { -2.9, 2.9, NAN, INF, 1e30 }:long())
    check({ 44, 255, 0 }, tycho.tensor { 300.5, -1, NAN }:to(tycho.uint8))
    check({ -128, 0 }, tycho.tensor { 128, 1 << 40 }:to(tycho.int8))
    check({ true, true, false }, tycho.tensor { NAN, 0.1, -0.0 }:bool())
  end)

  it("rounds to the nearest even 16-bit float, in whole vectors and after them", function()
    local function rows(values) return tycho.tensor { values, values, values } end
    check(flat(rows { 2048, 2052, INF, 2 ^ -24, 0, NAN, 65504 }),
      rows { 2049, 2051, 65520, 2 ^ -24, 2 ^ -25, NAN, 65519 }:half():float())
    check(flat(rows { 256, 260, NAN }), rows { 257, 259, NAN }:bfloat16():float())
  end)

  it("returns self when nothing changes, unless asked for a copy", function()
    local x = tycho.ones(2)
    for _, same in ipairs { x:float(), x:cpu(), x:contiguous(), x:to("cpu"), x:to(x), x:to { dtype = x.dtype } } do
      assert.equal(x, same)
    end
    assert.not_equal(x, x:to(x.dtype, { copy = true }))
    assert.equal(tycho.int32, x:to("cpu", tycho.int32).dtype)
    assert.equal(tycho.int64, x:type_as(tycho.tensor { 1 }).dtype)
  end)

  it("hands back a gradient of the input's dtype", function()
    local x = tycho.ones { 2, requires_grad = true }
    x:double():sum():backward()
    assert.equal(tycho.float32, x.grad.dtype)
    assert.is_false(x:long().requires_grad)
  end)
end)

describe("contiguous", function()
  it("transposes elements of each size, with blocks left over", function()
    local shapes = { { 131, 70 }, { 3, 1500 }, { 1500, 3 }, { 5, 6 }, { 2051, 75 }, { 2048, 9 }, { 19, 21 } }
    for _, dtype in ipairs { tycho.int8, tycho.int16, tycho.float32, tycho.float64 } do
      for _, shape in ipairs(shapes) do
        local x = jumbled(shape, dtype):t()
        assert.is_true(x:contiguous():is_contiguous())
        check(flat(x), x:contiguous())
      end
    end
  end)
end)

describe("copy_", function()
  it("broadcasts and converts", function()
    check({ 1, 2, 1, 2 }, tycho.zeros(2, 2):copy_(tycho.tensor { 1, 2 }))
    assert.error_matches(function() tycho.zeros(2):copy_(tycho.ones(2, 2)) end, "'src': .*broadcasts to {2}")
  end)

  it("reads the old values of a source that it overlaps", function()
    local x = jumbled({ 70, 70 }, tycho.float32)
    local expected = flat(x:t())
    check(expected, x:copy_(x:t()))
  end)

  it("sends the gradient to the source, and zeros to what it overwrote", function()
    local old, new = tycho.ones { 2, 2, requires_grad = true }, tycho.ones { 2, requires_grad = true }
    local y = old:clone():copy_(new)
    assert.equal("CopyBackwards", y.grad_fn:name())
    y:sum():backward()
    check({ 0, 0, 0, 0 }, old.grad)
    check({ 2, 2 }, new.grad)
  end)
end)

describe("fill_ and zero_", function()
  it("write only the elements of a view", function()
    local x = tycho.ones(2, 3)
    x:select(2, 1):zero_()
    x:select(2, 3):fill_(tycho.tensor(7))
    check({ 0, 1, 7, 0, 1, 7 }, x)
  end)

  it("refuse a value that does not fit, or that has dims", function()
    assert.error_matches(function() tycho.ones(1):int():fill_(NAN) end, "does not fit in int32")
    assert.error_matches(function() tycho.ones(1):fill_(tycho.ones(1)) end, "a number or a 0%-dim tensor")
  end)
end)
