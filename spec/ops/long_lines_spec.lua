-- Sorting, searching, scans and masks choose their methods by size and by the order of the data. Each is checked here
-- against plain Lua, on both sides of those choices.
local tycho = require "tycho"

local function scrambled(i) return (i * i * 2654435761 + i * 40503) % 1000003 end

local PATTERNS = {
  random = function(i) return (scrambled(i) - 500000) / 7 end,
  ["with ties"] = function(i) return scrambled(i) % 5 - 2.0 end,
  rising = function(i) return i // 3 + 0.0 end,
  falling = function(i) return -(i // 3) + 0.0 end,
  ["rising and then falling"] = function(i, n) return math.abs(i - n // 2) + 0.0 end,
  ["equal but one"] = function(i, n) return i == n // 2 and -1.0 or 1.0 end,
}

local function filled(n, value)
  local list = {}
  for i = 1, n do list[i] = value(i, n) end
  return list
end

local function order_of(list, sign)
  local order = filled(#list, function(i) return i end)
  table.sort(order, function(a, b)
    if list[a] == list[b] then return a < b end
    return sign * list[a] < sign * list[b]
  end)
  return tycho.tensor(order)
end

describe("on three threads", function()
  local threads = tycho.get_num_threads()
  setup(function() tycho.set_num_threads(3) end)
  teardown(function() tycho.set_num_threads(threads) end)

  for name, pattern in pairs(PATTERNS) do
    it("ranks elements that are " .. name, function()
      for _, n in ipairs { 2, 12, 13, 47, 200, 700, 5001 } do
        for _, dtype in ipairs { tycho.float64, tycho.bfloat16, tycho.int32, tycho.int8 } do
          local x = tycho.tensor(filled(n, pattern), { dtype = tycho.float64 }):to(dtype)
          local rising, falling = order_of(x:tolist(), 1), order_of(x:tolist(), -1)
          assert.is_true(x:argsort():equal(rising) and x:argsort(1, true):equal(falling))
          for _, k in ipairs { 1, math.min(n, 9), n // 3 + 1, n } do
            assert.is_true(select(2, x:topk(k)):equal(falling:narrow(1, 1, k)))
            assert.equal(rising[k]:item(), select(2, x:kthvalue(k)):item())
          end
        end
      end
    end)
  end

  it("sorts a line that is larger than the cache", function()
    local shuffled = tycho.arange(100003) * 7919 % 100003
    for _, x in ipairs { shuffled, (shuffled - 50000):float() / 3, (shuffled / 1000):double():exp() } do
      assert.is_true(shuffled[x:argsort()]:equal(tycho.arange(100003)))
    end
  end)

  it("finds a rank whatever a sample of the line suggests", function()
    local x, ranks = tycho.arange(4099) * 7919 % 4099, tycho.zeros(4099, { dtype = tycho.int64 })
    for shift = 1, 1000 do ranks[shift] = x:roll(shift):kthvalue(shift * 4) end
    assert.is_true(ranks:narrow(1, 1, 1000):equal(tycho.arange(3, 4000, 4)))
  end)

  it("refuses to sort an expanded line that no memory holds", function()
    assert.error_matches(function() tycho.ones(1):expand(1 << 58):topk(1) end, "not enough memory")
  end)

  it("bisects each row for its own values", function()
    local sorted, values = (tycho.arange(3 * 50):view(3, 50) // 4):float(), tycho.arange(3 * 2001):view(3, 2001) % 41
    for right, passes in pairs { [false] = tycho.lt, [true] = tycho.le } do
      local expected = passes(sorted:unsqueeze(2), values:unsqueeze(3)):sum(3) + 1
      assert.is_true(tycho.searchsorted(sorted, values, { right = right }):equal(expected))
    end
  end)

  it("scans lines that are apart, few or adjacent", function()
    for _, shape in ipairs { { 9, 7, 1 }, { 3, 7, 3 }, { 2, 7, 17 }, { 1, 7, 1 } } do
      local x = tycho.tensor(filled(shape[1] * 7 * shape[3], PATTERNS["with ties"])):view(shape):requires_grad_()
      local sums, largest, positions = x:cumsum(2), x:cummax(2)
      local reversed = tycho.autograd.grad(sums, x, { grad_outputs = x:detach() })[1]
      local by_lines = x:detach().mT:contiguous().mT
      assert.is_true(by_lines:cumsum(2):equal(sums) and by_lines:cumprod(2):equal(x:cumprod(2)))
      assert.is_true(tycho.autograd.grad(x:cumsum(2), x, { grad_outputs = by_lines })[1]:equal(reversed))
      for i = 1, 7 do
        local best, from_end = x:narrow(2, 1, i):flip { 2 }:max(2)
        assert.is_true(sums:select(2, i):equal(x:narrow(2, 1, i):sum(2)))
        assert.is_true(reversed:select(2, i):equal(x:narrow(2, i, 8 - i):sum(2)))
        assert.is_true(largest:select(2, i):equal(best) and positions:select(2, i):equal(i + 1 - from_end))
      end
    end
  end)

  it("shares the lines of a transposed matrix, and the columns of a system", function()
    local x = tycho.arange(301 * 1101):view(1101, 301):t()
    assert.is_true(x:cumsum(1):equal(x:contiguous():cumsum(1)))
    local A, B = (x:narrow(2, 1, 301) % 7):double() / 1000 + tycho.eye(301), x:narrow(2, 1, 10):double()
    assert.is_true(A:matmul(tycho.linalg.solve(A, B)):allclose(B))
  end)

  it("lists the true elements of dense and sparse masks", function()
    local numbers = tycho.arange(331 * 101 * 3):view(331, 101, 3)
    local turned = numbers:permute(3, 1, 2):contiguous():permute(2, 3, 1)
    for _, gap in ipairs { 1, 2, 7, 1009 } do
      local mask, expected = (numbers % gap):eq(0), tycho.arange(0, numbers:numel(), gap)
      assert.is_true(numbers[mask]:equal(expected) and turned[mask]:equal(expected))
      assert.is_true(mask:nonzero():equal(tycho.stack({ expected // 303, expected // 3 % 101, expected % 3 }, 2) + 1))
    end
  end)

  it("moves short rows that the threads' shares cut in two", function()
    local x, order = tycho.arange(5 * 7001 * 3):view(5, 7001, 3), tycho.arange(7001, 0, -1)
    assert.is_true(x:index_select(2, order):equal(x:flip { 2 }))
    assert.is_true(x:index_add(2, order, x):equal(x + x:flip { 2 }))
  end)

  it("names the first bad position of many", function()
    local x, positions = tycho.ones(3), tycho.ones(100000, { dtype = tycho.int64 })
    positions[50000], positions[99999] = 7, 9
    assert.error_matches(function() x:gather(1, positions) end, "index 7")
    assert.error_matches(function() return x[positions] end, "index 7")
  end)

  it("names a bad position that a gather or a scatter meets on its way", function()
    for _, dtype in ipairs { tycho.float32, tycho.bfloat16 } do
      local x, positions = tycho.ones(300, 300, { dtype = dtype }), tycho.ones(300, 300, { dtype = tycho.int64 })
      for bad, cause in pairs { [0] = "start at 1", [301] = "index 301", [math.mininteger] = "index %-9223" } do
        local message = "argument 3 'index'.*" .. cause
        positions[{ 299, 298 }] = bad
        for _, index in ipairs { positions, positions:t() } do
          assert.error_matches(function() x:t():gather(1, index) end, message)
          assert.error_matches(function() x:gather(2, index) end, message)
          assert.error_matches(function() x:scatter(2, index, 5) end, message)
          assert.error_matches(function() x:scatter_add(2, index, x) end, message)
          assert.error_matches(function() x:scatter_add_(2, index, x) end, message)
        end
      end
      assert.is_true(x:eq(1):all():item())
    end
  end)

  it("gathers from a transposed tensor as from its copy", function()
    local index = tycho.tensor(filled(2 * 139 * 270, function(i) return scrambled(i) % 261 + 1 end)):view(2, 139, 270)
    for _, dtype in ipairs { tycho.uint8, tycho.int16, tycho.float32, tycho.int64 } do
      local x = (tycho.arange(2 * 139 * 261) % 251):to(dtype):view(2, 139, 261).mT
      local copy, some = x:contiguous(), index[{ 1, 1 }]
      assert.is_true(x:gather(2, index.mT):equal(copy:gather(2, index.mT:contiguous())))
      assert.is_true(x:index_select(2, some):equal(copy:index_select(2, some)))
      assert.is_true(x:index_select(2, some:narrow(1, 1, 99)):equal(copy:index_select(2, some:narrow(1, 1, 99))))
      assert.is_true(x:index_select(3, some % 139 + 1):equal(copy:index_select(3, some % 139 + 1)))
    end
  end)

  it("gathers from many short rows, and scatters to them in order", function()
    local x, index = tycho.arange(301 * 3):view(301, 3), tycho.tensor { 3, 1, 3 }:tile(301, 1)
    local first, second, third = table.unpack(x:unbind(2))
    assert.is_true(x:gather(2, index):equal(tycho.stack({ third, first, third }, 2)))
    assert.is_true(x:scatter(2, index, x):equal(tycho.stack({ second, second, third }, 2)))
    assert.is_true(x:scatter_add(2, index, x):equal(tycho.stack({ first + second, second, first + 2 * third }, 2)))
    assert.same({ { 900, 901, 902 } }, x:new_zeros(1, 3):index_copy(1, index:new_ones(301), x):tolist())
  end)

  it("selects slices of any number of bytes", function()
    local order = tycho.arange(20, 0, -1)
    for _, width in ipairs { 2, 3, 4, 7, 8, 15, 16, 31, 32, 33, 64, 65, 200, 2047, 2048 } do
      local x = (tycho.arange(20 * width) % 251):to(tycho.uint8):view(20, width)
      assert.is_true(x:index_select(1, order):equal(x:flip { 1 }))
    end
  end)

  it("lets the slices for each row arrive in order, whichever thread owns it", function()
    local rows = filled(3001, function(i) return scrambled(i) % 500 + 7 end)
    local last, sums = filled(600, function() return 0 end), filled(600, function() return 0 end)
    for i, row in ipairs(rows) do last[row], sums[row] = i, sums[row] + i end
    local function wide(list) return tycho.tensor(list):unsqueeze(2):expand(-1, 33) end
    local x = wide(filled(#rows, function(i) return i end)):contiguous()
    assert.is_true(x:new_zeros(600, 33):index_copy(1, tycho.tensor(rows), x):equal(wide(last)))
    assert.is_true(x:new_zeros(600, 33):index_add(1, tycho.tensor(rows), x):equal(wide(sums)))
    assert.is_true(x:new_zeros(600, 33):scatter_reduce(1, wide(rows), x, "amax"):equal(wide(last)))
  end)

  it("sums one long line of integers", function()
    local x = tycho.arange(1, 100004)
    assert.is_true(x:cumsum(1):equal(x * (x + 1) // 2))
  end)

  it("counts many positions into few bins", function()
    local bins = filled(100003, function(i) return scrambled(i) % 7 + 1 end)
    local counts, sums = filled(7, function() return 0 end), filled(7, function() return 0 end)
    for i, bin in ipairs(bins) do counts[bin], sums[bin] = counts[bin] + 1, sums[bin] + i end
    assert.same(counts, tycho.tensor(bins):int():bincount():tolist())
    assert.same(sums, tycho.tensor(bins):bincount(tycho.arange(1, #bins + 1)):tolist())
  end)
end)

describe("scatter_reduce", function()
  it("finds the same means by an expanded index as by a full one", function()
    local x, index = tycho.arange(12.0):view(4, 3), tycho.tensor { { 2 }, { 2 }, { 1 }, { 2 } }
    for _, width in ipairs { 2, 3 } do
      local wide = index:expand(4, width)
      assert.is_true(x:scatter_reduce(1, wide, x, "mean"):equal(x:scatter_reduce(1, wide:contiguous(), x, "mean")))
    end
  end)
end)

describe("take", function()
  it("finds a few elements of a large tensor that is not contiguous", function()
    local x = tycho.arange(10000):view(100, 100):t()
    assert.same({ 0, 100, 1, 9999 }, x:take(tycho.tensor { 1, 2, 101, -1 }):tolist())
    assert.error_matches(function() x:take(tycho.tensor { 10001 }) end, "10001")
    local cube, positions = tycho.arange(4000):view(10, 20, 20):permute(3, 1, 2), tycho.randint(1, 4001, { 3, 50 })
    assert.is_true(cube:take(positions):equal(cube:contiguous():take(positions)))
  end)
end)
