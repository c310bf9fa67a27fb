local check = require "spec.support.check"
local tycho = require "tycho"

local assert_close, tensor = tycho.testing.assert_close, tycho.tensor

describe("assert_close", function()
  it("allows what suits the dtype, or what is given", function()
    assert_close(tensor { 1.000001 }, tensor { 1.0 })
    check.raises(function() assert_close(1.000001, 1.0) end, "not close")
    check.raises(function() assert_close(tensor { 1 << 60 }, tensor { (1 << 60) + 1 }) end, "(0 allowed): 1 at {1}")
    assert_close({ 1.5, 0 / 0 }, { 1, 0 / 0 }, { rtol = 0, atol = 0.5, equal_nan = true })
    check.raises(function() assert_close(1, 1, { rtol = 0 }) end, "both 'rtol' and 'atol'")
  end)

  it("says where, and by how much", function()
    check.raises(function() assert_close({ w = { tensor { { 1.5, 12 } } } }, { w = { tensor { { 1.0, 10 } } } }) end,
      'at ["w"][1]: 2 of 2 elements', "(1e-05 allowed): 2 at {1, 2}, where 12 came for 10", "0.5 at {1, 1}")
  end)

  it("compares shapes, dtypes and keys", function()
    check.raises(function() assert_close(tycho.ones(2), tycho.ones(1)) end, "expected the shape {1}, got {2}")
    check.raises(function() assert_close(tensor(1), tensor(1.0)) end, "expected the dtype tycho.float32")
    assert_close(tensor(1), tensor(1.0), { check_dtype = false })
    check.raises(function() assert_close({ 1 }, { 1, 2 }, { msg = string.upper }) end, "AT [2]: EXPECTED NUMBER")
  end)
end)

describe("finfo and iinfo", function()
  it("give the limits of each dtype", function()
    for _, dtype in ipairs { tycho.float16, tycho.bfloat16, tycho.float32, tycho.float64 } do
      local info, one = tycho.finfo(dtype), tycho.ones({}, { dtype = dtype })
      assert.same({ 1 + info.eps, 1 }, { (one + info.eps):item(), (one + info.eps / 2):item() })
      assert.same({ info.max, math.huge }, { (one * info.max):item(), (one * info.max * (1 + info.eps)):item() })
    end
    assert.equal("iinfo(min=-128, max=127, dtype=int8)", tostring(tycho.iinfo(tycho.int8)))
    assert.equal(math.maxinteger, tycho.iinfo(tycho.int64).max)
    check.raises(function() return tycho.finfo().epss end, "did you mean 'eps'")
    check.raises(function() tycho.iinfo(tycho.bool) end, "expected an integer dtype")
  end)
end)
