local naive = require "spec.support.naive"
local tycho = require "tycho"

local F = tycho.nn.functional
local close, raises, gradient, tensor = naive.assert_close, naive.assert_raises, naive.gradient, tycho.tensor
local index = require("tycho.ops.builtin").ops.index

local function grid() return tensor { { 1, 2, 3 }, { 4, 5, 6 } } end

describe("indexing by slices", function()
  it("selects rows and columns of every element size", function()
    for _, dtype in ipairs { "uint8", "float16", "float32", "int64" } do
      local x = grid():to(tycho[dtype])
      assert.same({ { 4, 5, 6 }, { 1, 2, 3 }, { 4, 5, 6 } }, x:index_select(1, tensor { 2, 1, 2 }):tolist())
      assert.same({ { 3, 1 }, { 6, 4 } }, x:index_select(-1, tensor({ 3, 1 }):int()):tolist())
      assert.same({ { 3, 6 } }, x:t():index_select(1, tensor(3)):tolist())
    end
  end)

  it("adds, copies and fills", function()
    local twice, rows = tensor { 2, 2 }, tensor { { 1, 1, 1 }, { 10, 20, 30 } }
    assert.same({ { 1, 2, 3 }, { 26, 47, 68 } }, grid():index_add(1, twice, rows, { alpha = 2 }):tolist())
    assert.same({ { 1, 2, 3 }, { 10, 20, 30 } }, grid():index_copy(1, twice, rows):tolist())
    assert.same({ { 1, 2, 0 }, { 4, 5, 0 } }, grid():index_fill(2, tensor { -1 }, 0):tolist())
  end)

  it("moves enough to use threads, and loses no addition", function()
    local x = naive.whole_numbers({ 130, 1030 }, 50)
    local rows = tycho.arange(130) % 3 + 1
    local sums = x:new_zeros(3, 1030):index_add_(1, rows, x)
    for row = 1, 3 do assert.is_true(sums[row]:equal(x[{ { row, 130, 3 } }]:sum(1))) end
    local picked = sums:index_select(1, rows)
    for _, row in ipairs { 1, 65, 66, 130 } do assert.is_true(picked[row]:equal(sums[(row - 1) % 3 + 1])) end
  end)

  it("says what is wrong", function()
    raises("argument 3 'index': got index 0, but positions start at 1", function()
      grid():index_select(1, tensor { 0 })
    end)
    raises("index -1 is out of range: expected 1 to 2", function() grid():index_select(1, tensor { -1 }) end)
    raises("expected shape {1, 3}", function() grid():index_add(1, tensor { 1 }, grid()) end)
    raises("expected dtype int64, like 'self', got float32", function()
      grid():index_copy(1, tensor { 1, 2 }, grid():float())
    end)
  end)
end)

describe("gather and scatter", function()
  it("move single elements", function()
    assert.same({ { 3, 3 }, { 4, 5 } }, grid():gather(2, tensor { { 3, 3 }, { 1, 2 } }):tolist())
    assert.same({ { 4, 2 } }, grid():gather(1, tensor { { 2, 1 } }):tolist())
    assert.same({ { 1, 2, 2 }, { 4, 5, 6 } }, grid():scatter(2, tensor { { 3, 3 } }, grid()):tolist())
    assert.same({ { 1, 2, 6 }, { 4, 5, 6 } }, grid():scatter_add(2, tensor { { 3, 3 } }, grid()):tolist())
    assert.same({ { 1, 9, 3 }, { 9, 5, 6 } }, grid():scatter(1, tensor { { 2, 1 } }, 9):tolist())
  end)

  it("round a 16-bit sum once, where many values meet in a line", function()
    local places = tycho.randint(1, 12, { 3, 900 })
    for _, dtype in ipairs { tycho.bfloat16, tycho.float16 } do
      local start, values = tycho.randn(3, 13):to(dtype), tycho.randn(3, 900):to(dtype)
      local wide = start:float():scatter_add(2, places, values:float())
      assert.is_true(start:scatter_add(2, places, values):equal(wide:to(dtype)))
    end
  end)

  it("take an expanded index", function()
    assert.same({ { 4, 5, 6 } }, grid():gather(1, tensor({ { 2 } }):expand(1, 3)):tolist())
  end)

  it("combine what meets at an element", function()
    local start, at, values = tensor { 2, 2, 2 }, tensor { 1, 1, 2 }, tensor { 3, 6, -1 }
    for reduce, expected in pairs {
      sum = { { 11, 1, 2 }, { 9, -1, 2 } },
      prod = { { 36, -2, 2 }, { 18, -1, 2 } },
      mean = { { 3, 0, 2 }, { 4, -1, 2 } },
      amax = { { 6, 2, 2 }, { 6, -1, 2 } },
      amin = { { 2, -1, 2 }, { 3, -1, 2 } },
    } do
      assert.same(expected[1], start:scatter_reduce(1, at, values, reduce):tolist())
      assert.same(expected[2], start:scatter_reduce(1, at, values, reduce, { include_self = false }):tolist())
    end
  end)

  it("differentiate a product with zeros, twice", function()
    local x = tensor({ 0.0, 0.0, 5.0, 0.0, 3.0 }, { requires_grad = true })
    local product = tycho.ones(2):scatter_reduce(1, tensor { 1, 1, 1, 2, 2 }, x, "prod"):sum()
    local slope = tycho.autograd.grad(product, x, { create_graph = true })[1]
    close({ 0, 0, 0, 3, 0 }, slope)
    close({ 5, 5, 0, 1, 1 }, tycho.autograd.grad(slope:sum(), x)[1])
  end)

  it("differentiate a product that underflows or overflows", function()
    local at = tensor { 1, 2, 1, 2, 3, 3, 4, 4 }
    local function f(x) return x:new_ones(4):scatter_reduce(1, at, x, "prod"):sum() end
    for dtype, large in pairs { float64 = 2 ^ 600, float32 = 2 ^ 70, bfloat16 = 2 ^ 100, float16 = 2 ^ 14 } do
      local x = tensor({ 1 / large, large, -3 / large, 3 * large, 0, 5, 2, 3 }, { dtype = tycho[dtype] })
      local slope, exactly = tycho.func.grad(f), { rtol = 1e-12, atol = 0 }
      tycho.testing.assert_close(slope(x), x[tensor { 3, 4, 1, 2, 6, 5, 8, 7 }], exactly)
      tycho.testing.assert_close(tycho.func.vmap(slope)(x:expand(2, 8))[2], slope(x), exactly)
      local row = tycho.func.grad(function(v) return slope(v)[1] end)(x)
      tycho.testing.assert_close(row, tycho.eye(8, { dtype = x.dtype })[3], { rtol = 1e-12, atol = 1e-12 })
    end
  end)

  it("give no share of an infinite extreme to the element that is left out", function()
    for reduce, worst in pairs { amax = -math.huge, amin = math.huge } do
      local start, x = tycho.ones(2):requires_grad_(), tycho.full({ 2 }, worst):requires_grad_()
      start:scatter_reduce(1, tensor { 1, 1 }, x, reduce, { include_self = false }):sum():backward()
      assert.same({ { 0, 1 }, { 0.5, 0.5 } }, { start.grad:tolist(), x.grad:tolist() })
    end
  end)

  it("refuse an index that reaches beyond the other dims", function()
    raises("expected dim 2 to be no larger than in 'self'", function() grid():gather(1, tensor { { 1, 1, 1, 1 } }) end)
    raises("no larger than in 'src'", function() grid():scatter(2, tensor { { 1, 1 } }, tensor { { 1 } }) end)
  end)
end)

describe("advanced indexing", function()
  local cube = tycho.arange(24):view(2, 3, 4)

  it("broadcasts positions, which may count from the end", function()
    assert.same({ { 1, 3 }, { 4, 6 } }, index(grid(), { tensor { { 1 }, { -1 } }, tensor { 1, -1 } }):tolist())
  end)

  it("keeps adjacent positions in place, and puts separated ones first", function()
    assert.same({ { 1, 11 }, { 13, 23 } }, index(cube, { false, tensor { 1, 3 }, tensor { 2, 4 } }):tolist())
    assert.same({ { 1, 5, 9 }, { 15, 19, 23 } }, index(cube, { tensor { 1, 2 }, false, tensor { 2, 4 } }):tolist())
  end)

  it("takes masks over one or more dims, alone or beside positions", function()
    local mask = grid():ge(3) & grid():le(4)
    assert.same({ 4, 3 }, index(grid():t(), { mask:t() }):tolist())
    assert.same({ 8, 15 }, index(cube, { mask, tensor { 1, 4 } }):tolist())
    assert.same({ 4, 3 }, index(grid(), { tensor { 2, 1 }, tensor { true, false, true } }):tolist())
    assert.is_true(index(grid(), { tensor(false) }).shape == { 0, 2, 3 })
  end)

  it("writes the last value, or adds them all", function()
    local at, values = { tensor { 1, 1 }, tensor { 2, 2 } }, tensor { 10, 20 }
    assert.same({ 1, 20, 3 }, grid():index_put(at, values)[1]:tolist())
    assert.same({ 1, 32, 3 }, grid():index_put(at, values, true)[1]:tolist())
  end)

  it("says what is wrong", function()
    raises("at most 2 dims", function() index(grid(), { false, false, tensor { 1 } }) end)
    raises("expected a mask of shape {2}", function() index(grid(), { tensor { true } }) end)
    raises("got shapes {2} and {3}", function() index(grid(), { tensor { 1, 1 }, tensor { 1, 1, 1 } }) end)
    raises("convert it with :long()", function() index(grid(), { tensor { 1.0 } }) end)
    raises("broadcasts to {1, 3}, got {2}", function() grid():index_put({ tensor { 1 } }, tensor { 1, 2 }) end)
  end)
end)

describe("a write by position", function()
  local writes = {
    index_copy_ = function(x, at, values) return x:index_copy_(1, at, values) end,
    scatter_ = function(x, at, values) return x:scatter_(1, at, values) end,
    index_put_ = function(x, at, values) return x:index_put_({ at }, values) end,
  }
  for name, write in pairs(writes) do
    it("with " .. name .. " changes nothing if any position is bad", function()
      local x = tensor { 1, 2, 3 }
      raises("index 4 is out of range", function() write(x, tensor { 1, 4 }, tensor { 7, 7 }) end)
      assert.same({ 1, 2, 3 }, x:tolist())
    end)

    it("with " .. name .. " reads the old values and positions where they overlap it", function()
      local x = tensor { 2, 3, 1 }
      assert.same({ 1, 2, 3 }, write(x, x, x):tolist())
    end)

    it("with " .. name .. " gives the gradient only to the value that stayed", function()
      close({ 0, 1, 1 }, gradient({ 1, 2, 3 }, function(x) return write(x:new_zeros(2), tensor { 1, 2, 1 }, x) end))
    end)
  end
end)

describe("nonzero", function()
  local x = tensor { { 0.0, 0 / 0 }, { 2.0, -0.0 } }

  it("lists positions in row-major order", function()
    assert.same({ { 1, 2 }, { 2, 1 } }, x:nonzero():tolist())
    assert.same({ { 1, 2 }, { 2, 1 } }, x:nonzero({ as_tuple = false }):tolist())
    assert.same({ 1, 1000 }, naive.flat((tycho.arange(1000) % 999):eq(0):nonzero()))
    assert.is_true(tensor(1):nonzero().shape == { 1, 0 })
  end)

  it("gives one vector a dim on request", function()
    assert.same({ { 1, 2 }, { 2, 1 } }, naive.map(x:nonzero { as_tuple = true }, naive.flat))
  end)
end)

describe("picking", function()
  it("takes from the flattened tensor, or along a dim", function()
    assert.same({ { 4, 6 } }, grid():t():take(tensor { { 2, -1 } }):tolist())
    assert.same({ { 3 }, { 6 } }, grid():take_along_dim(tensor { { -1 } }, 2):tolist())
  end)

  it("selects and scatters under a mask that broadcasts", function()
    local mask = tensor { true, false, true }
    assert.same({ 1, 3, 4, 6 }, grid():masked_select(mask):tolist())
    assert.same({ { 0, 2, 1 }, { 2, 5, 3 } }, grid():masked_scatter(mask, tycho.arange(9)):tolist())
    raises("expected at least 4 elements", function() grid():masked_scatter(mask, tycho.arange(3)) end)
  end)

  it("makes one-hot rows from classes that start at 1", function()
    assert.same({ { 0, 0, 1 }, { 1, 0, 0 } }, F.one_hot(tensor { 3, 1 }):tolist())
    raises("positions start at 1", function() F.one_hot(tensor { 0, 1 }, 2) end)
  end)
end)

describe("embedding", function()
  local ids, rows = tensor { { 1, 3 }, { 3, 3 } }, { { 1 }, { 2 }, { 3 } }

  it("looks up rows", function()
    assert.same({ { { 1 }, { 3 } }, { { 3 }, { 3 } } }, F.embedding(ids, tensor(rows)):tolist())
  end)

  it("can leave out the padding's gradient, or average over the uses", function()
    close({ 1, 0, 3 }, gradient(rows, function(w) return F.embedding(ids, w) end))
    close({ 1, 0, 0 }, gradient(rows, function(w) return F.embedding(ids, w, -1) end))
    close({ 1, 0, 1 }, gradient(rows, function(w) return F.embedding(ids, w, { scale_grad_by_freq = true }) end))
  end)

  it("has the tangents of its rows, whatever it does to their gradients", function()
    local function embed(w) return F.embedding(ids, w, -1, { scale_grad_by_freq = true }) end
    local _, tangent = tycho.func.jvp(embed, { tycho.zeros(3, 1) }, { tensor { { 4.0 }, { 5.0 }, { 6.0 } } })
    assert.same({ { { 4 }, { 6 } }, { { 6 }, { 6 } } }, tangent:tolist())
  end)

  it("shrinks the rows that it uses to max_norm", function()
    local weight = tensor({ { 3.0, 4.0 }, { 6.0, 8.0 } }, { requires_grad = true })
    close({ 0.6, 0.8 }, F.embedding(tensor { 1 }, weight, { max_norm = 1 }))
    close({ 0.6, 0.8, 6, 8 }, weight)
  end)
end)
