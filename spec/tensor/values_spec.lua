local check = require "spec.support.check"
local tycho = require "tycho"

local raises, tensor = check.raises, tycho.tensor

describe("tensor", function()
  it("infers the dtype from all the elements, and takes 0-dim tensors among them", function()
    assert.equal(tycho.int64, tensor({ true, 2 }).dtype)
    assert.equal(tycho.float32, tensor({}).dtype)
    assert.same({ 2, 0 }, tensor({ {}, {} }).shape)
    assert.same({ 1.5, 2 }, tensor({ check.double(1.5), 2 }):tolist())
  end)

  it("says where a table goes wrong", function()
    raises(function() tensor { { 1, 2 }, { 3, "x" } } end, "{2, 2}", "string")
    raises(function() tensor { { 1, 2 }, { 3 } } end, "expected 2 entries at the position {2}")
    raises(function() tensor({ 300 }, { dtype = tycho.uint8 }) end, "300 does not fit in uint8")
    raises(function() tensor { check.leaf(1) } end, "tycho.stack")
  end)

  it("rounds to the 16-bit floats to nearest even, through subnormals and overflow", function()
    local values = { 2049, 2051, 2 ^ -24, 2 ^ -25, 1.5 * 2 ^ -25, 65519, 65520, -0.1 }
    assert.same({ 2048, 2052, 2 ^ -24, 0, 2 ^ -24, 65504, math.huge, -0.0999755859375 },
      tensor(values, { dtype = tycho.half }):tolist())
    assert.same({ 256, 260 }, tensor({ 257, 259 }, { dtype = tycho.bfloat16 }):tolist())
  end)

  it("copies bytes in and out", function()
    local bytes = string.pack("=i2i2i2", 1, -2, 3)
    assert.same({ -2 }, tycho.frombuffer(bytes, { dtype = tycho.int16, offset = 2, count = 1 }):tolist())
    assert.equal(string.pack("=i2i2", 1, 3),
      tycho.frombuffer(bytes, { dtype = tycho.int16 })[{ { 1, 3, 2 } }]:tobytes())
    assert.equal("\0\1", tycho.frombuffer("\0\7", { dtype = tycho.bool }):tobytes())
    raises(function() tycho.frombuffer("abc", { dtype = tycho.int16 }) end, "3 bytes")
  end)
end)

describe("promotion", function()
  it("ranks tensors with dims over 0-dim ones over numbers, within a category", function()
    local function of(dtype, ...) return tycho.zeros({ ... }, { dtype = dtype }) end
    assert.equal(tycho.int16, tycho.promote_types(tycho.uint8, tycho.int8))
    assert.equal(tycho.float32, tycho.promote_types(tycho.half, tycho.bfloat16))
    assert.equal(tycho.half, tycho.result_type(of(tycho.half, 1), of(tycho.double)))
    assert.equal(tycho.double, tycho.result_type(of(tycho.long, 1), of(tycho.double)))
    assert.equal(tycho.long, tycho.result_type(of(tycho.bool, 1), 2))
  end)

  it("follows the default dtype", function()
    finally(function() tycho.set_default_dtype(tycho.float32) end)
    tycho.set_default_dtype(tycho.float64)
    assert.equal(tycho.float64, (tensor { 1 } / 2).dtype)
    raises(function() tycho.set_default_dtype(tycho.int32) end, "floating-point")
  end)
end)

describe("a tensor's text", function()
  it("is aligned, and says what the tensor is", function()
    assert.equal("tensor({{  1, -20},\n        {300,   4}},\n       dtype=int64, shape={2, 2})",
      tostring(tensor { { 1, -20 }, { 300, 4 } }))
    assert.equal("tensor({0.5000,    nan}, dtype=float64, shape={2}, requires_grad=true)",
      tostring(check.leaf { 0.5, 0 / 0 }))
    assert.equal("tensor(1.0000e-07, dtype=float32, shape={})", tostring(tensor(1e-7)))
  end)

  it("shows only the edges of a large tensor, without copying the rest", function()
    assert.equal("tensor({   0,    1,    2, ..., 1997, 1998, 1999}, dtype=int64, shape={2000})",
      tostring(tycho.arange(2000)))
    assert.is_true(#tostring(tycho.zeros(1):expand(1 << 18, 1 << 18, 1 << 18)) < 3000)
  end)
end)

describe("a view", function()
  it("of a non-contiguous tensor is taken where the strides allow, and copied by reshape elsewhere", function()
    local x = tycho.arange(24):view(2, 3, 4)[{ {}, {}, { 1, 2 } }]
    assert.same({ 4, 1 }, x:view(6, 2):stride())
    raises(function() x:view(12) end, "reshape")
    assert.same({ 0, 1, 4, 5, 8, 9, 12, 13, 16, 17, 20, 21 }, x:reshape(12):tolist())
  end)

  it("never reaches outside its storage", function()
    local x = tycho.zeros(4)
    raises(function() x:as_strided({ 3 }, { 2 }) end, "needs 5 elements")
    raises(function() x:as_strided({ 2 }, { -1 }, 1) end, "strides of 0 or more")
    raises(function() x:as_strided({ 3 }, { math.maxinteger }) end, "overflows")
    raises(function() x:expand(1 << 40, 1 << 40, 4) end, "overflows")
  end)

  it("cannot be written to if its elements overlap, even where no stride is 0", function()
    raises(function() tycho.zeros(4):unfold(1, 2, 1):fill_(1) end, "same memory")
    local x = tycho.zeros(8, { dtype = tycho.int8 })
    x:as_strided({ 3, 2 }, { 2, 3 }):fill_(1)
    assert.same({ 1, 0, 1, 1, 1, 1, 0, 1 }, x:tolist())
  end)

  it("still shows its elements after the base has grown", function()
    local x = tycho.arange(3)
    local tail = x[{ { 2, 3 } }]
    x:resize_(100000)[2] = 7
    assert.same({ 7, 2 }, tail:tolist())
  end)
end)
