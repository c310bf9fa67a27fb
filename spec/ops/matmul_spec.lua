local tycho = require "tycho"
local F = tycho.nn.functional

-- Small integers, whose products and sums are exact in every dtype from float32 up.
local function integers(dtype, ...) return tycho.randint(-3, 4, { ... }):to(dtype) end

-- The product by its definition, from elementwise ops.
local function by_definition(a, b) return (a:unsqueeze(-1) * b:unsqueeze(-3)):sum(-2) end

local layouts = {
  rows = function(x) return x end,
  columns = function(x) return x.mT:contiguous().mT end,
  gapped = function(x) return tycho.stack({ x, x + 1 }, -1):select(-1, 1) end,
}

describe("matrix products", function()
  local threads = tycho.get_num_threads()
  before_each(function() tycho.manual_seed(1) end)
  after_each(function() tycho.set_num_threads(threads) end)

  it("give the values worked out by hand", function()
    local a, b = tycho.tensor { { 1.0, 2.0 }, { 3.0, 4.0 } }, tycho.tensor { { 5.0, 6.0 }, { 7.0, 8.0 } }
    local v = tycho.tensor { 1.0, -1.0 }
    assert.same({ { 19, 22 }, { 43, 50 } }, a:mm(b):tolist())
    assert.same({ -1, -1 }, a:mv(v):tolist())
    assert.same({ -2, -2 }, v:matmul(a):tolist())
    assert.equal(2, v:dot(v):item())
    assert.same({ { 1, 2 }, { -1, -2 } }, v:outer(a[1]):tolist())
    assert.same({ { 41, 41 }, { 89, 97 } }, v:addmm(a, b, { beta = 3, alpha = 2 }):tolist())
    assert.same({ { 18, 22 }, { 40, 52 } }, F.linear(a, b, v):tolist())
  end)

  it("are right at every edge of a tile, a block and a thread's piece, in every layout", function()
    tycho.set_num_threads(3)
    local sizes = {
      { 1, 1, 70001 }, { 1, 1100, 45 }, { 1100, 1, 45 }, { 1, 37, 2100 }, { 3, 50, 300 }, { 50, 3, 300 },
      { 5, 300, 40 }, { 7, 8, 9 }, { 14, 33, 2 }, { 51, 90, 401 }, { 26, 500, 200 }, { 9, 11, 3000 }, { 200, 17, 60 },
      { 12, 70, 100 }, { 7, 500, 210 }, { 331, 40, 70 }, { 1, 70, 4000 }, { 9, 300, 1 }, { 6, 2, 5 }, { 21, 4, 900 },
      { 3, 3, 30001 }, { 20003, 3, 3 }, { 15, 16, 17 }, { 4, 301, 1003 }, { 11, 67, 4100 }, { 70, 6, 200 },
    }
    for _, dtype in ipairs { tycho.float32, tycho.float64, tycho.int64 } do
      for _, size in ipairs(sizes) do
        local m, n, k = table.unpack(size)
        local a, b, c = integers(dtype, m, k), integers(dtype, k, n), integers(dtype, m, n)
        local expected = 2 * by_definition(a, b) - c
        for a_name, a_layout in pairs(layouts) do
          for b_name, b_layout in pairs(layouts) do
            local got = b_layout(c):addmm(a_layout(a), b_layout(b), { beta = -1, alpha = 2 })
            assert(got:equal(expected), ("%s %dx%dx%d, %s by %s"):format(dtype, m, n, k, a_name, b_name))
          end
        end
      end
    end
  end)

  it("are right where most of the first factor is zero", function()
    local sizes = { { 64, 256, 64 }, { 259, 261, 70 }, { 65, 300, 401 }, { 70, 352, 130 }, { 66, 576, 65 } }
    for index, size in ipairs(sizes) do
      tycho.set_num_threads(index % 3 + 1)
      local m, n, k = table.unpack(size)
      local a, b = integers(tycho.float32, m, k):relu(), integers(tycho.float32, k, n)
      local expected = a:double():mm(b:double()):float()
      for _, c in ipairs { integers(tycho.float32, m, n), integers(tycho.float32, m, 1), integers(tycho.float32, n) } do
        for _, layout in pairs(layouts) do
          local addend = c.ndim == 2 and layout(c) or c
          assert.is_true(addend:addmm(layout(a), b, { beta = -1, alpha = 2 }):equal(2 * expected - c))
          assert.is_true(a:mm(layout(b)):equal(expected))
        end
      end
    end
  end)

  it("make NaN of a zero times an infinity, among however many zeros", function()
    local a, b = integers(tycho.float32, 70, 100):relu(), integers(tycho.float32, 100, 300)
    a[{ 3, 9 }], b[{ 5, 7 }], b[{ 100, 300 }] = 0 / 0, math.huge, 0 / 0
    assert.is_true(a:mm(b):allclose(by_definition(a, b), 0, 0, true))
  end)

  it("are right at the sizes that go to the BLAS library", function()
    tycho.set_num_threads(2)
    for _, dtype in ipairs { tycho.float32, tycho.float64 } do
      local side = dtype == tycho.float32 and 1030 or 520
      local x, weight, bias = integers(dtype, 2 * side, side), integers(dtype, side, side), integers(dtype, side)
      local probe = integers(dtype, side)
      local expected = x:mv(probe:matmul(weight)) + bias:dot(probe)
      if dtype == tycho.float64 then assert.is_true(F.linear(x, weight, bias):mv(probe):equal(expected)) end
      assert.is_true(F.linear(layouts.columns(x), layouts.columns(weight), bias):mv(probe):equal(expected))
    end
  end)

  it("broadcast batches, and repeat an expanded operand", function()
    local shapes = {
      { { 3, 1, 7, 20 }, { 4, 20, 9 } }, { { 2, 3, 5, 6 }, { 6, 40 } }, { { 5, 6 }, { 3, 6, 4 } },
      { { 40, 1, 64 }, { 64, 64 } }, { { 9, 30, 40 }, { 9, 40, 50 } },
      { { 3, 70, 2, 2 }, { 70, 2, 2 } }, { { 2000, 3, 3 }, { 2000, 3, 1 } }, { { 5, 1, 37 }, { 5, 37, 2 } },
    }
    for _, pair in ipairs(shapes) do
      local a, b = integers(tycho.float32, table.unpack(pair[1])), integers(tycho.float32, table.unpack(pair[2]))
      for _, layout in pairs(layouts) do assert.is_true(layout(a):matmul(layout(b)):equal(by_definition(a, b))) end
    end
    local a, b = integers(tycho.float32, 1, 1, 30):expand(2, 20, 30), integers(tycho.float32, 30, 1):expand(2, 30, 20)
    local c = integers(tycho.float32, 20, 1)
    assert.is_true(c:baddbmm(a, b):equal(by_definition(a, b) + c))
  end)

  it("give the same bits whichever thread takes a piece", function()
    tycho.set_num_threads(7)
    local a, b = tycho.randn(300, 200), tycho.randn(200, 150)
    local first = a:mm(b)
    for _ = 1, 5 do assert.is_true(a:mm(b):equal(first)) end
  end)

  it("scale a batch of tiny products, and add to it", function()
    local a, b, c = integers(tycho.float32, 9, 2, 4), integers(tycho.float32, 9, 4, 3), integers(tycho.float32, 9, 1, 3)
    assert.is_true(c:baddbmm(a, b, { beta = 3, alpha = 2 }):equal(2 * by_definition(a, b) + 3 * c))
  end)

  it("add a bias that differs along a batch", function()
    local x, weight = integers(tycho.float32, 4, 3, 5), integers(tycho.float32, 2, 5)
    for _, bias in ipairs { integers(tycho.float32, 3, 2), integers(tycho.float32, 4, 1, 2) } do
      assert.is_true(F.linear(x, weight, bias):equal(by_definition(x, weight:t()) + bias))
    end
  end)

  it("sum 16-bit floats in float32, and wrap integers", function()
    local ones = tycho.ones(3000, { dtype = tycho.float16 })
    assert.equal(tycho.float16, ones:dot(ones).dtype)
    assert.equal(3000, ones:dot(ones):item())
    local bytes = tycho.full({ 1, 3 }, 100, { dtype = tycho.uint8 })
    assert.same({ { 30000 % 256 } }, bytes:mm(bytes:t()):tolist())
    local huge = tycho.tensor { math.maxinteger, 3 }
    assert.equal(math.maxinteger * math.maxinteger + 9, huge:dot(huge):item())
  end)

  it("keep every digit of integers, whether or not a double could hold their sums", function()
    for _, most in ipairs { 1 << 23, 1 << 24, 1 << 27, 1 << 40 } do
      local a, b = tycho.randint(-most, 1, { 3, 20, 40 }), tycho.randint(0, most, { 3, 40, 30 })
      local c = tycho.randint(-most, most, { 3, 1, 30 })
      assert.is_true(c:baddbmm(a, b, { beta = -5, alpha = 1 << 20 }):equal(by_definition(a, b) * (1 << 20) - 5 * c))
    end
    local least = tycho.full({ 20, 20 }, math.mininteger)
    assert.is_true(least:mm(tycho.eye(20):long()):equal(least))
  end)

  it("multiply one row by a 16-bit weight as float32 would", function()
    for _, dtype in ipairs { tycho.float16, tycho.bfloat16 } do
      local x, weight, bias = integers(dtype, 1, 1, 2201), integers(dtype, 41, 2201), integers(dtype, 41)
      local expected = F.linear(x:float(), weight:float(), bias:float()):to(dtype)
      assert.is_true(F.linear(x, weight, bias):equal(expected))
      assert.is_true(bias:addmm(x[1], weight:t()):equal(expected[1]))
    end
  end)

  it("keep a long sum accurate", function()
    assert.near(200000, tycho.full({ 2000000 }, 0.1):dot(tycho.ones(2000000)):item(), 1)
  end)

  it("take empty operands", function()
    assert.same({ { 0, 0 } }, tycho.ones(1, 0):mm(tycho.ones(0, 2)):tolist())
    assert.same({ { 2, 2 } }, tycho.ones(2):addmm(tycho.ones(1, 0), tycho.ones(0, 2), { beta = 2 }):tolist())
    assert.is_true(tycho.ones(0, 2, 3):matmul(tycho.ones(3, 4)).shape == { 0, 2, 4 })
  end)

  it("do not read what beta or alpha multiplies by 0", function()
    local nan, one = tycho.full({ 1, 1 }, 0 / 0), tycho.ones(1, 1)
    assert.equal(1, nan:addmm(one, one, { beta = 0 }):item())
    assert.equal(1, one:addmm(nan, one, { alpha = 0 }):item())
  end)

  it("read the old values when the result is also a factor", function()
    local x = tycho.tensor { { 1.0, 2.0 }, { 3.0, 4.0 } }
    assert.same({ { 8, 12 }, { 18, 26 } }, x:addmm_(x, x):tolist())
  end)

  it("give linear's weight a contiguous gradient", function()
    local x, weight = integers(tycho.float32, 2, 3, 4), integers(tycho.float32, 5, 4):requires_grad_()
    local grad = tycho.autograd.grad(F.linear(x, weight):sum(), { weight })[1]
    assert.is_true(grad:is_contiguous())
    assert.is_true(grad:equal(x:sum({ 1, 2 }):expand(5, 4)))
  end)

  it("say what does not fit", function()
    local a, cube = tycho.ones(2, 3), tycho.ones(2, 1, 1)
    local function refuses(text, fn, ...)
      local args = { ... }
      assert.error_matches(function() fn(table.unpack(args)) end, text, 1, true)
    end
    refuses("mm: argument 2 'mat2': shapes {2, 3} and {2, 3} cannot be multiplied: expected size 3 at dim 1, got 2",
      tycho.mm, a, a)
    refuses("argument 2 'mat2': expected dtype float32, as argument 1 has, got float64", tycho.mm, a, a:t():double())
    refuses("argument 1 'self': expected a tensor with 1 dim, got shape {2, 3}", tycho.dot, a, a)
    refuses("argument 2 'vec2': expected a tensor with 1 dim, got shape {2, 3}", tycho.outer, a[1], a)
    refuses("expected a tensor with at least 1 dim, got shape {}", tycho.matmul, a, a:sum())
    refuses("expected a tensor of numbers, got one of bool", tycho.matmul, a:bool(), a:t():bool())
    refuses("expected a batch that matches that of shape {2, 1, 1}", tycho.bmm, cube, tycho.ones(1, 1, 1))
    refuses("'bias': expected a shape that broadcasts to the product's, {2, 2}, got {3}", F.linear, a, a, a[1])
  end)
end)
