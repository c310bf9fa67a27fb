local naive = require "spec.support.naive"
local tycho = require "tycho"

local close, raises, gradient, tensor = naive.assert_close, naive.assert_raises, naive.gradient, tycho.tensor
local inf, nan = math.huge, 0 / 0

local function total(values)
  local sum = 0
  for _, value in ipairs(values) do sum = sum + value end
  return sum
end

local function first_largest(values)
  local best = 1
  for i, value in ipairs(values) do
    if value > values[best] then best = i end
  end
  return best
end

local function first_smallest(values) return first_largest(naive.map(values, function(value) return -value end)) end
local function largest(values) return values[first_largest(values)] end
local function smallest(values) return values[first_smallest(values)] end
local function log_sum_exp(values) return math.log(total(naive.map(values, math.exp))) end

local function check_all_kinds(x, dims, tolerance)
  local groups = naive.groups(x, dims)
  close(naive.map(groups, total), x:sum(dims), tolerance)
  close(naive.map(groups, largest), x:amax(dims), 0)
  close(naive.map(groups, smallest), x:amin(dims), 0)
  close(naive.map(groups, log_sum_exp), x:logsumexp(dims), math.max(tolerance, 1e-5))
  if #dims == 1 or #dims == x.ndim then
    local dim = #dims == 1 and dims[1] or nil
    close(naive.map(groups, first_largest), x:argmax(dim), 0)
    close(naive.map(groups, first_smallest), x:argmin(dim), 0)
  end
end

describe("reductions", function()
  local subsets = { { 1 }, { 2 }, { 3 }, { 1, 2 }, { 1, 3 }, { 2, 3 }, { 1, 2, 3 } }
  local base = naive.whole_numbers({ 3, 11, 70 }, 9):float()

  for name, x in pairs {
    contiguous = base,
    permuted = base:permute(3, 1, 2),
    gapped = base[{ {}, { 2, 10 }, { 1, 70, 2 } }],
    ["expanded outside"] = base[1]:expand(2, 11, 70),
    ["expanded inside"] = base:narrow(3, 1, 1):expand(3, 11, 40),
    ["short in the last dim"] = base:narrow(3, 1, 2),
  } do
    it("match plain loops over every set of dims of a tensor that is " .. name, function()
      for _, dims in ipairs(subsets) do check_all_kinds(x, dims, 0) end
    end)
  end

  for name, tolerance in pairs { uint8 = 0, int8 = 0, int16 = 0, int32 = 0, int64 = 0, float64 = 0, float16 = 1e-3,
    bfloat16 = 8e-3 } do
    it("match plain loops in " .. name, function()
      local x = (name == "uint8" and base[1]:abs() or base[1]):to(tycho[name])
      for _, dims in ipairs { { 1 }, { 2 }, { 1, 2 } } do check_all_kinds(x, dims, tolerance) end
    end)
  end

  it("match plain loops across blocks and threads", function()
    local x = naive.whole_numbers({ 135000 }, 60):float()
    for _, case in ipairs { { x, 1 }, { x:view(27, 5000), 1 }, { x:view(27, 5000), 2 }, { x:view(1350, 100), 1 },
      { x:view(45000, 3), 1 } } do
      local groups = naive.groups(case[1], { case[2] })
      close(naive.map(groups, total), case[1]:sum(case[2]), 0)
      close(naive.map(groups, first_largest), case[1]:argmax(case[2]), 0)
      close(naive.map(groups, log_sum_exp), case[1]:logsumexp(case[2]), 1e-5)
    end
  end)

  it("match plain loops down a few long columns that must be converted", function()
    local x = naive.whole_numbers({ 2500, 3 }, 60)
    for _, each in ipairs { x:int(), x:to(tycho.int16)[{ {}, { 1, 2 } }], x:half() } do
      local groups = naive.groups(each, { 1 })
      close(naive.map(groups, largest), each:amax(1), 0)
      close(naive.map(groups, total), each:nansum(1), each:is_floating_point() and 1e-3 or 0)
    end
  end)

  it("keep a dim on request, and take a 0-dim tensor", function()
    assert.is_true(base:sum({ 1, -1 }, true).shape == { 1, 11, 1 })
    assert.is_true(base:argmax({ keepdim = true }).shape == { 1, 1, 1 })
    assert.equal(3, tensor(3):sum(-1):item())
    assert.equal(1, tensor(3):argmax(1):item())
  end)

  it("refuse a dim that is missing or repeated", function()
    raises("dim 4 is out of range", function() return base:sum(4) end)
    raises("dim 3 is named twice", function() return base:sum { 3, -1 } end)
    raises("positions start at 1", function() return base:max(0) end)
  end)
end)

describe("sum and mean", function()
  it("do not drift, whichever dim is long", function()
    local tenths = tycho.full({ 300000, 10 }, 0.1)
    close({ 0.1 }, tenths:mean(), 1e-6)
    close({ 1 }, tenths:sum(1)[10] / 30000, 2e-6)
    close({ 1 }, tenths:view(10, -1):sum(2)[10] / 30000, 2e-6)
  end)

  it("give +0 for negative zeros, which other reductions keep", function()
    for _, shape in ipairs { { 1, 1 }, { 1, 9 }, { 40, 1 }, { 40, 9 } } do
      local zeros = tycho.full(shape, -0.0)
      for name, expected in pairs { sum = inf, nansum = inf, mean = inf, amax = -inf } do
        assert.equal(expected, 1 / zeros[name](zeros, 1)[1]:item())
      end
    end
  end)

  it("add 16-bit floats in float32", function()
    assert.equal(4096, tycho.ones(4096, { dtype = tycho.bfloat16 }):sum():item())
    assert.equal(60000, tycho.full({ 100 }, 60000, { dtype = tycho.float16 }):mean():item())
  end)

  it("count bools and small integers in int64", function()
    assert.equal(tycho.int64, tensor({ true, true }):sum().dtype)
    assert.equal(510, tensor({ 255, 255 }, { dtype = tycho.uint8 }):sum():item())
    assert.equal(math.mininteger, tensor({ math.maxinteger, 1 }):sum():item())
  end)

  it("convert the elements before adding them", function()
    assert.equal(2, tensor({ 1.75, 1.75 }):sum({ dtype = tycho.int32 }):item())
    assert.equal(1.5, tensor({ 1, 2 }):mean({ dtype = tycho.float64 }):item())
    assert.is_true(tensor({ 1, -1 }):sum({ dtype = tycho.bool }):item())
  end)

  it("convert an expanded tensor without expanding it", function()
    local before = tycho.memory_allocated()
    local sums = tensor({ 1, 2 }):expand(1 << 20, 2):sum(1, { dtype = tycho.float64 })
    assert.same({ 1 << 20, 1 << 21 }, sums:tolist())
    assert.is_true(tycho.memory_allocated() - before < 1000)
  end)

  it("give 0 and NaN for no elements", function()
    close({ 0, 0 }, tycho.zeros(0, 2):sum(1))
    close({ nan }, tycho.zeros(0, 2):mean())
  end)

  it("says how to take the mean of integers", function()
    raises("x:float():mean()", function() return tensor({ 1, 2 }):mean() end)
  end)
end)

describe("max and min", function()
  it("find the first NaN wherever it lies", function()
    for _, position in ipairs { 1, 32, 33, 100, 4097, 5000 } do
      local x = tycho.arange(5000.0)
      x[position], x[5000] = nan, nan
      close({ nan, nan }, tycho.stack { x:max(), x:min() })
      assert.same({ position, position }, { x:argmax():item(), x:argmin():item() })
      local values, indices = x:unsqueeze(2):expand(5000, 9):contiguous():max(1)
      close({ nan }, values[9])
      assert.equal(position, indices[9]:item())
    end
  end)

  it("compare two tensors", function()
    assert.same({ 3, 5 }, tycho.max(tensor { 1, 5 }, tensor { 3, 2 }):tolist())
    assert.same({ 1, 2 }, tycho.min(tensor { 1, 5 }, tensor { 3, 2 }):tolist())
  end)

  it("share the gradient among ties, unless they also give a position", function()
    close({ 0, 0.5, 0.5 }, gradient({ 1, 3, 3 }, function(x) return x:max() end))
    close({ 0.5, 0, 0.5 }, gradient({ 1, 3, 1 }, function(x) return x:amin(1) end))
    close({ 0, 1, 0 }, gradient({ 1, 3, 3 }, function(x) return (x:max(1)) end))
    close({ 0, 1, 0 }, gradient({ 1, nan, 3 }, function(x) return x:max() end))
  end)

  it("refuse to reduce nothing", function()
    raises("one element along each reduced dim, got shape {0, 2}", function() return tycho.zeros(0, 2):max() end)
    assert.is_true(tycho.zeros(0, 2):amax(2).shape == { 0 })
  end)
end)

describe("all and any", function()
  it("test every dtype for zero", function()
    local x = tensor { { 0.0, nan }, { 0.0, -0.0 }, { 0.5, -2.0 } }
    assert.same({ true, false, true }, x:any(2):tolist())
    assert.same({ false, false, true }, x:all(2):tolist())
    assert.same({ 0, 1 }, tensor({ { 0, 2 }, { 3, 4 } }, { dtype = tycho.uint8 }):all(1):tolist())
  end)

  it("hold and fail for no elements", function()
    assert.is_true(tycho.zeros(0):all():item())
    assert.is_false(tycho.zeros(0):any():item())
  end)
end)

describe("logsumexp", function()
  it("neither overflows nor makes NaN of infinities", function()
    local x = tensor { { 1000.0, 1000.0 }, { -inf, -inf }, { inf, inf }, { -inf, 1.0 }, { nan, inf } }
    close({ 1000 + math.log(2), -inf, inf, 1, nan }, x:logsumexp(2))
    close({ -inf }, tycho.full({ 10000 }, -inf):logsumexp(1))
    close({ -inf }, tycho.zeros(0):logsumexp(1))
  end)

  it("has a gradient that adds up to 1, however coarsely the result is rounded", function()
    for dtype, large in pairs { [tycho.float32] = -1e9, [tycho.bfloat16] = 1000, [tycho.float16] = 60000 } do
      local x = tycho.full({ 2, 2 }, large, { dtype = dtype, requires_grad = true })
      close({ 0.5, 0.5, 0.5, 0.5 }, tycho.autograd.grad(x:logsumexp(2):sum(), x)[1])
      close({ 0.25, 0.25, 0.25, 0.25 }, tycho.autograd.grad(x:logsumexp { 1, 2 }, x)[1])
    end
  end)

  it("gives no gradient to an element that an infinite one outweighs", function()
    close({ 0, nan, 1, 0 }, gradient({ { 1, inf }, { 1, -inf } }, function(x) return x:logsumexp(2):sum() end))
  end)
end)
