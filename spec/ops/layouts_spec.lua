-- The kernels that are chosen by layout, dtype or the range of the values, each against plain loops.
local elements = require "spec.support.elements"
local naive = require "spec.support.naive"
local tycho = require "tycho"

local flat, jumbled, check, map = elements.flat, elements.jumbled, elements.check, elements.map
local inf, nan = math.huge, 0 / 0

local function zip(a, b, fn)
  local results, others = {}, flat(b:expand(a.shape))
  for i, value in ipairs(flat(a)) do results[i] = fn(value, others[i]) end
  return results
end

local function reversed(list)
  local result = {}
  for i = #list, 1, -1 do result[#result + 1] = list[i] end
  return result
end

for _, name in ipairs { "int8", "bfloat16", "float32", "float64" } do
  describe("a copy of " .. name, function()
    local base = jumbled({ 37, 102 }, tycho[name])

    it("takes transposed, interleaved, strided and repeated elements", function()
      local views = { base:t(), base[{ {}, { 1, -1, 2 } }], base[{ {}, { 2, -1, 3 } }], base:view(-1, 3):t() }
      for rows = 2, 5 do views[#views + 1] = base:narrow(1, 2, rows):t() end
      for _, length in ipairs { 2, 3, 7, 13, 33, 101 } do
        views[#views + 1] = base:narrow(2, 2, length)
        views[#views + 1] = base:narrow(2, 2, 1):expand(37, length)
      end
      for _, view in ipairs(views) do check(flat(view), view:contiguous(), 0) end
    end)

    it("flips rows of any length", function()
      for _, x in ipairs { base, base:narrow(2, 3, 3), base:narrow(2, 1, 33), base:t() } do
        assert.same(reversed(flat(x)), flat(x:flip { 1, 2 }))
        assert.same(map(x:tolist(), reversed), x:flip(2):tolist())
      end
    end)
  end)
end

describe("a conversion", function()
  it("is exact with and without elements that int32 or a double's fraction cannot hold", function()
    for _, large in ipairs { 1 << 30, 1 << 31, -(1 << 40), -(1 << 51), 1 << 51, 1 << 62 } do
      local x = jumbled({ 70 }, tycho.int64)
      x[41] = large
      for _, dtype in ipairs { tycho.float32, tycho.float64 } do
        assert.same(flat(x), flat(x:to(dtype)))
        assert.same(flat(x), flat(x:to(dtype):long()))
      end
    end
  end)
end)

describe("cheap formulas", function()
  local formulas = {
    add = function(a, b) return a + b end,
    sub = function(a, b) return a - b end,
    mul = function(a, b) return a * b end,
    div = function(a, b) return a / b end,
    maximum = function(a, b) return (a ~= a or a > b) and a or b end,
    minimum = function(a, b) return (a ~= a or a < b) and a or b end,
  }

  for name, tolerance in pairs { float16 = 1e-3, bfloat16 = 8e-3, float32 = 1e-7, float64 = 0 } do
    it("take rows, columns and numbers on either side in " .. name, function()
      local x = jumbled({ 29, 41 }, tycho[name])
      x[{ 2, 3 }], x[{ 4, 41 }], x[{ 5, 1 }], x[{ 6, 20 }] = nan, inf, nan, -inf
      local column = x:narrow(2, 1, 1):clone()
      for op, fn in pairs(formulas) do
        for _, other in ipairs { column, x:flip(1) } do
          check(zip(x, other, fn), tycho[op](x, other), tolerance)
          check(zip(x, other, function(a, b) return fn(b, a) end), tycho[op](other, x), tolerance)
        end
      end
      local values = flat(x)
      check(map(values, function(a) return a * 3 end), x:clone():mul_(3), tolerance)
      check(map(values, function(a) return 3 * a end), x:clone():add_(x, { alpha = 2 }), tolerance)
      check(map(values, function(a) return a < 0 and 0 or a end), x:relu(), 0)
      check(map(values, function(a) return a < -1 and -1 or a > 2 and 2 or a end), x:clamp(-1, 2), 0)
      check(map(values, function(a) return a ~= a and 1 or a == inf and 2 or a == -inf and 3 or a end),
        x:nan_to_num(1, 2, 3), 0)
      check(map(values, math.abs), x:abs(), 0)
      check(map(values, function(a) return -a end), -x, 0)
    end)
  end

  it("reach the few elements after the last whole block", function()
    local x = jumbled({ 8192 + 3 }, tycho.float32)
    check(map(flat(x), function(a) return a + 1 end), x:clone():add_(1), 0)
  end)

  it("wrap, divide and shift in narrow integers", function()
    for dtype, bits in pairs { [tycho.int8] = 8, [tycho.int16] = 16, [tycho.int32] = 32 } do
      local half = 1 << bits - 1
      local function wrapped(value) return (value + half) % (2 * half) - half end
      local a = tycho.tensor({ -half, half - 1, -7, 7, 100 }, { dtype = dtype }):tile(9)
      local b = tycho.tensor({ -1, 1, 2, -2, 3, -half, half - 1, 7, 40 }, { dtype = dtype }):tile(5)
      check(zip(a, b, function(x, y) return wrapped(x * y) end), a * b, 0)
      check(zip(a, b, function(x, y) return wrapped(x // y) end), a // b, 0)
      check(zip(a, b, function(x, y) return x % y end), a % b, 0)
      check(zip(a, b, function(x, y) return x // (1 << (y >= 0 and y < bits and y or bits)) end), a >> b, 0)
    end
  end)
end)

describe("a shift of int64 by one count a row", function()
  it("keeps the sign, however large the count", function()
    local x, counts = jumbled({ 4, 300 }, tycho.int64) * 1001 - 2000, tycho.tensor { { 0 }, { 3 }, { 64 }, { -1 } }
    check(zip(x, counts, function(a, by) return a // (1 << (by == by % 62 and by or 62)) end), x >> counts, 0)
  end)
end)

describe("shortcuts", function()
  it("leave exact remainders, whether the quotient is small or not", function()
    for _, dtype in ipairs { tycho.float32, tycho.float64 } do
      local a = tycho.tensor({ 1, -1, 0.7, 5.5, -6, 1e7, 3e20, 1e-40, 0.3 }, { dtype = dtype }):tile(7)
      local b = tycho.tensor({ 0.1, -0.1, 3, 1e-20, inf, 0, -2 }, { dtype = dtype }):tile(9)
      check(zip(a, b, math.fmod), a:clone():fmod_(b), 0)
      check(zip(a, b, function(x, y) return x % y end), a % b, 1e-7)
    end
  end)

  it("divide int64 exactly, on both sides of what a double holds", function()
    for _, bits in ipairs { 5, 49, 50, 51, 53, 62 } do
      local most = 1 << bits
      local a = tycho.tensor { most - 1, -most, 1 - most, most // 3, 0, 7, -7 }:tile(72)
      local b = tycho.tensor { 1, -1, 3, -7, most - 1, most - 2, -most, 1 - most }:tile(63)
      for _, pair in ipairs(tycho.stack({ a, b, a // b, a % b, a:clone():fmod_(b) }, 2):tolist()) do
        local x, y = pair[1], pair[2]
        assert.same({ x, y, x // y, x % y, math.fmod(x, y) }, pair)
      end
    end
  end)

  it("give float32 the digits that float64 finds the general way", function()
    local x = tycho.cat { tycho.linspace(-3.3, 9, 124), tycho.tensor { 0, 1, 2, 1.4616321, 1e-30, 1e30, inf, nan } }
    check(flat(x:double():lgamma()), x:lgamma(), 3e-7, 1e-30)
    check(flat(x:double():digamma()), x:digamma(), 3e-7, 1e-30)
    x = tycho.cat { tycho.linspace(-1, 1, 201), tycho.tensor { 1e-20, 0.996, 0.997, 0.99999, 2 } }
    check(flat(x:double():erfinv()), x:erfinv(), 3e-7, 1e-30)
  end)
end)

describe("reductions", function()
  local function folding(first, fn)
    return function(values)
      local result = first
      for _, value in ipairs(values) do result = fn(result, value) end
      return result
    end
  end
  local total, largest = folding(0, function(a, b) return a == a and b == b and a + b or a end), folding(-inf, math.max)

  for name, tolerance in pairs { float16 = 1e-3, bfloat16 = 8e-3, float32 = 0, float64 = 0, int64 = 0, uint8 = 0 } do
    it("fold thin, narrow and wide columns, and short runs with gaps, in " .. name, function()
      local base = naive.whole_numbers({ 35, 270 }, 9):abs():to(tycho[name])
      local cases = { { base:view(-1, 3), { 1 } }, { base:narrow(2, 1, 43), { 1 } }, { base, { 1 } },
        { base:narrow(2, 2, 17), { 1, 2 } }, { base:view(35, 10, 27), { 1, 3 } } }
      for _, case in ipairs(cases) do
        local x, dims = table.unpack(case)
        local groups = naive.groups(x, dims)
        naive.assert_close(naive.map(groups, total), x:sum(dims), tolerance)
        naive.assert_close(naive.map(groups, largest), x:amax(dims), 0)
      end
    end)
  end

  it("skip a NaN in nansum, but not one that the sum makes", function()
    local x = naive.whole_numbers({ 40, 70 }, 9):float():narrow(2, 1, 69)
    x:masked_fill_(x:eq(3), nan)
    for _, dims in ipairs { { 1 }, { 2 }, { 1, 2 } } do
      naive.assert_close(naive.map(naive.groups(x, dims), total), x:nansum(dims), 0)
    end
    x[{ 1, 1 }], x[{ 2, 1 }] = inf, -inf
    assert.is_true(x:nansum():isnan():item())
    local long = tycho.zeros(70000)
    long[1], long[2] = inf, -inf
    assert.is_true(tycho.fuse(function(y) return (y * 2):nansum() end)(long):isnan():item())
  end)
end)
