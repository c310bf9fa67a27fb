-- What all elementwise ops share: layouts, broadcasting, dtypes and writing in place.
local tycho = require "tycho"
local elements = require "spec.support.elements"
local check, flat, jumbled, map = elements.check, elements.flat, elements.jumbled, elements.map

---Tensors of one shape of three dims, in each kind of layout.
local function layouts(shape, dtype)
  local a, b, c = table.unpack(shape)
  return {
    jumbled(shape, dtype),
    jumbled({ a, c, b }, dtype):transpose(2, 3),
    jumbled({ c, b, a }, dtype):permute(3, 2, 1),
    jumbled({ a, b, c, 2 }, dtype):select(4, 2),
    jumbled({ a, b, c + 3 }, dtype):narrow(3, 2, c),
    jumbled({ c }, dtype):expand(shape),
    jumbled({ b, 1 }, dtype):expand(shape),
    jumbled({}, dtype):expand(shape),
  }
end

describe("an elementwise op", function()
  for _, shape in ipairs { { 2, 3, 5 }, { 2, 67, 35 }, { 3, 400, 3 }, { 1, 2, 1100 } } do
    it("reads every pair of layouts of " .. table.concat(shape, "x"), function()
      local rights = layouts(shape, tycho.int16)
      local right_values = map(rights, flat)
      for _, left in ipairs(layouts(shape, tycho.float32)) do
        local left_values = flat(left)
        for k, right in ipairs(rights) do
          local expected = map(left_values, function(value, i) return value - right_values[k][i] end)
          check(expected, left - right)
        end
      end
    end)

    it("writes every layout of " .. table.concat(shape, "x"), function()
      for _, dtype in ipairs { tycho.uint8, tycho.float16, tycho.float32, tycho.int64 } do
        local other = jumbled(shape, dtype)
        local others = flat(other)
        for _, target in ipairs { table.unpack(layouts(shape, dtype), 1, 5) } do
          local expected = map(flat(target), function(value, i) return value + others[i] end)
          check(expected, target:add_(other))
        end
      end
    end)
  end

  it("shares a large tensor among threads", function()
    local threads = tycho.get_num_threads()
    finally(function() tycho.set_num_threads(threads) end)
    tycho.set_num_threads(3)
    local x, y = jumbled({ 331, 307 }, tycho.float32), jumbled({ 307, 331 }, tycho.float32):t()
    local xs, ys = flat(x), flat(y)
    check(map(xs, function(value) return value * value end), x * x)
    check(map(xs, function(value) return value * 3 end), x * 3)
    check(map(xs, function(value, i) return value * ys[i] end), x * y)
  end)

  it("leaves the gaps of its target alone", function()
    local base = tycho.zeros(40, 3)
    base:select(2, 2):add_(1)
    check(map(flat(base), function(_, i) return i % 3 == 2 and 1 or 0 end), base)
  end)

  it("gives a value the same result wherever it stands", function()
    local x = tycho.linspace(0.1, 3, 37)
    for _, name in ipairs { "sin", "tanh", "erf", "exp", "log1p" } do
      check(map(flat(x), function(_, i) return tycho[name](x[i]):item() end), tycho[name](x))
    end
  end)

  it("keeps its inputs' order of dims in memory", function()
    local x = tycho.ones(2, 4, 5, 3):permute(1, 4, 2, 3)
    for _, result in ipairs { x:exp(), 1 + x, tycho.ones(3, 1, 1) * x, x:gt(0), x:clone(), x:double() } do
      assert.is_true(result:permute(1, 3, 4, 2):is_contiguous())
    end
    assert.is_true((tycho.ones(2, 3, 4, 5) + x):is_contiguous())
  end)

  it("takes empty tensors, 0-dim ones and 16 dims", function()
    assert.is_true((tycho.ones(0, 3) + tycho.ones(2, 1, 1)).shape == { 2, 0, 3 })
    assert.equal(0, (tycho.tensor(2) * tycho.tensor(3)).ndim)
    local odd, even = {}, {}
    for dim = 1, 16 do odd[dim], even[dim] = 1 + dim % 2, 2 - dim % 2 end
    assert.equal(2 * 2 ^ 16, (tycho.ones(odd) + tycho.ones(even)):sum():item())
  end)

  it("promotes by rank, then by category", function()
    local bytes = tycho.ones { 2, dtype = tycho.uint8 }
    assert.equal(tycho.uint8, (bytes + tycho.tensor(1)).dtype)
    assert.equal(tycho.int16, (bytes + bytes:to(tycho.int8)).dtype)
    assert.equal(tycho.float32, (bytes * 0.5).dtype)
    assert.equal(tycho.float32, bytes:sqrt().dtype)
    assert.equal(tycho.float16, (bytes:half() * tycho.tensor(1.0)).dtype)
  end)

  it("computes with a number in float32, but compares with it in the tensor's dtype", function()
    local x = tycho.tensor({ 2 ^ -10, 0.1 }, { dtype = tycho.float16 })
    assert.equal(1024, (x * 2 ^ 20)[1]:item())
    check({ false, true }, x:eq(0.1))
    check({ false, true }, x:eq(tycho.tensor(0.1)))
  end)

  it("reads the old values where its target overlaps an input", function()
    local x = tycho.arange(2000.0)
    x:narrow(1, 2, 1999):sub_(x:narrow(1, 1, 1999))
    check(map(flat(x), function(_, i) return i == 1 and 0 or 1 end), x)
    local y = tycho.full({ 2000 }, 2.0)
    check(map(flat(y), function() return 4 end), y:mul_(y[1]))
  end)

  it("says what it cannot take", function()
    assert.error_matches(function() return tycho.ones(2, 3) + tycho.ones(4) end, "add: .*{2, 3} and {4}")
    assert.error_matches(function() return tycho.ones(2) & 1 end, "expected an integer or bool dtype, got float32")
    assert.error_matches(function() return -tycho.tensor { true } end, "neg: argument 1 'self': expected an integer")
    assert.error_matches(function() return tycho.tensor { 1 }:frac() end, "a floating%-point dtype, got int64")
  end)
end)
