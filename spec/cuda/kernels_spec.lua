-- Sizes and layouts that reach each path of the kernels: packets and their tails, teams within and across warps, parts.
local support = require "spec.cuda.support"
local tycho = require "tycho"
local F = tycho.nn.functional
local agree, with_gradients = support.agree, support.with_gradients

local function noise(...) return tycho.randn({ ... }) end
local function leaf(...) return noise(...):requires_grad_() end
local function whole(limit, ...) return tycho.randint(1, limit + 1, { ... }) end

before_each(function() tycho.manual_seed(7) end)

describe("an elementwise kernel", function()
  it("takes any layout", function()
    local x = noise(6, 20, 37)
    for _, other in ipairs {
      noise(6, 20, 37), noise(37), noise(20, 1), noise(37, 20, 6):permute(3, 2, 1),
      noise(6, 20, 75)[{ {}, {}, { 2, -1, 2 } }],
    } do
      agree(tycho.add, x, other)
      agree(x.add_, other:expand_as(x):clone(), x)
    end
    for offset = 1, 5 do agree(tycho.add, noise(40):narrow(1, offset, 32), noise(32)) end
    agree(tycho.add, noise(140000), noise(140000))
  end)

  it("converts as the CPU does", function()
    local values = tycho.tensor { 0, -0.0, 1.5, -2.5, 300.7, 65520, 1e-7, 3e9, 1e30, tycho.inf, tycho.nan }
    for _, name in ipairs { "bool", "uint8", "int32", "int64", "float16", "bfloat16", "float64" } do
      local bytes = values:to(tycho[name]):double():nan_to_num():tobytes()
      assert.equal(bytes, values:cuda():to(tycho[name]):cpu():double():nan_to_num():tobytes())
    end
    agree(tycho.mul, noise(9):half(), whole(5, 9))
    agree(tycho.add, noise(9):bfloat16(), 2.5)
    agree(tycho.floor_divide, (whole(200, 9) - 100):to(tycho.int8), -7)
    agree(tycho.add, noise(9):gt(0), noise(9):gt(0))
  end)

  it("transposes by tiles", function()
    agree(function(x) return x:transpose(1, 3):contiguous() end, noise(70, 3, 45))
    agree(function(x) return x:t():to(tycho.float64):contiguous() end, noise(33, 64))
  end)

  it("flips, and computes in narrow integers", function()
    for _, dims in ipairs { { 1 }, { 2 }, { 1, 2 } } do agree(tycho.flip, noise(12, 36), dims) end
    agree(tycho.flip, noise(1, 40):expand(9, 40):t(), { 1, 2 })
    local a, b = (whole(60000, 9) - 30000):to(tycho.int16), (whole(40, 9) - 20):to(tycho.int16)
    agree(tycho.mul, a, a)
    agree(tycho.bitwise_right_shift, a, b)
  end)

  it("makes ranges", function()
    support.same(tycho.arange(-5, 900, 3), tycho.arange(-5, 900, 3, { device = "cuda" }))
    support.same(tycho.linspace(0.1, 7, 301), tycho.linspace(0.1, 7, 301, { device = "cuda" }))
  end)

  it("steps an optimiser", function()
    for _, make in ipairs {
      function(p) return tycho.optim.SGD(p, { lr = 0.1, weight_decay = 0.1, maximize = true }) end,
      function(p) return tycho.optim.SGD(p, { lr = 0.1, momentum = 0.9, nesterov = true }) end,
      function(p) return tycho.optim.Adam(p, { lr = 0.1, weight_decay = 0.1, amsgrad = true }) end,
      function(p) return tycho.optim.AdamW(p, { lr = 0.1 }) end,
    } do
      agree(function(weight, grads)
        local optimizer = make { weight }
        for step = 1, 4 do
          weight.grad = grads[step]
          optimizer:step()
        end
      end, leaf(7, 9), noise(4, 7, 9))
    end
  end)
end)

describe("a large tensor whose packets are all whole", function()
  it("has kernels of its own, whichever operands are aligned", function()
    local x, shifted = noise(130, 1028), noise(130 * 1028 + 1):narrow(1, 2, 130 * 1028):view(130, 1028)
    agree(function(a, b) return a - b, b - a, a:half() * 3, b:fill_(2) end, x, shifted)
    agree(function(a, b) return a:sum(), a:sum(2), a:t():narrow(2, 1, 128):sum(2), b:sum(), a:max(2) end, x, shifted)
    agree(tycho.fuse(function(a, b) return a * b + 1, (a * b):sum() end), x, shifted)
    agree(with_gradients(function(a, w) return F.layer_norm(a, { 1028 }, w, w) end), leaf(128, 1028), leaf(1028))
    agree(function(weight, grad)
      weight.grad = grad
      tycho.optim.Adam({ weight }, { lr = 0.1 }):step()
    end, leaf(130, 1028), shifted)
  end)
end)

describe("random numbers", function()
  it("are the CPU's for the same seed", function()
    for _, x in ipairs { noise(1001), noise(5, 7):double():t() } do
      agree(function(y) return y:clone():uniform_(-1, 3), y:clone():normal_(1, 2), y:clone():exponential_(2) end, x)
    end
    agree(function(y) return y:uniform_() end, noise(20):narrow(1, 2, 17))
    agree(function(y) return F.dropout(y, 0.3) end, noise(1001))
    agree(function(y) return y:clone():random_(-5, 1000), y:clone():random_(), y:random_(math.mininteger, false) end,
      whole(2, 33))
  end)

  it("make a permutation", function()
    local order = tycho.randperm(5000, { device = "cuda" })
    support.same(tycho.arange(1, 5001), (order:sort()))
    assert.near(0, ((order:double() - 2500.5) * tycho.arange(5000, { device = "cuda" })):mean():item() / 5000 ^ 2, 0.01)
  end)
end)

local SHAPES = { { 3, 5 }, { 40, 130 }, { 2, 40001 }, { 9000, 3 }, { 5, 260, 36 } }

---Calls `check(x, dim)` along each dim of tensors of several shapes.
local function along_each(check)
  for _, shape in ipairs(SHAPES) do
    for dim = 1, #shape do check(noise(table.unpack(shape)), dim) end
  end
end

describe("a reduction", function()
  it("sums along any dims", function()
    along_each(function(x, dim) agree(tycho.sum, x, dim) end)
    agree(tycho.mean, noise(7, 30, 12), { 1, 3 })
    agree(tycho.sum, noise(50, 1):expand(50, 300):t())
    agree(tycho.sum, noise(3000):half())
    agree(tycho.sum, noise(3000):gt(0))
  end)

  it("multiplies, and sums past NaN", function()
    local x = noise(5, 3000) / 100 + 1
    agree(tycho.prod, x, 2)
    agree(tycho.prod, whole(5, 9, 7), 1)
    agree(tycho.nansum, x:masked_fill(x:gt(1.01), tycho.nan), 2)
  end)

  it("stays accurate over a million elements", function()
    assert.near(100000, tycho.full({ 1000000 }, 0.1, { device = "cuda" }):sum():item(), 1)
  end)

  it("finds the first extreme, or the first NaN", function()
    along_each(function(x, dim) agree(tycho.max, x:round(), dim) end)
    local x = noise(60, 700):round()
    agree(tycho.argmin, x:t())
    x[{ 31, 400 }], x[{ 31, 650 }] = tycho.nan, tycho.nan
    agree(tycho.min, x, 2)
    agree(tycho.all, x:gt(-3), 1)
  end)

  it("takes logsumexp with infinities", function()
    along_each(function(x, dim) agree(tycho.logsumexp, x * 30, dim) end)
    local inf = tycho.inf
    agree(tycho.logsumexp,
      tycho.tensor { { -inf, -inf }, { inf, inf }, { 1, -inf }, { inf, -inf }, { tycho.nan, 1 } }, 2)
  end)
end)

describe("a kernel along lines", function()
  it("scans, in both directions", function()
    along_each(function(x, dim) agree(with_gradients(tycho.cumsum), x:requires_grad_(), dim) end)
    agree(with_gradients(tycho.cumprod), (1 + noise(2, 40001):double() / 1000):requires_grad_(), 2)
    agree(tycho.logcumsumexp, noise(2, 40001), 2)
    agree(tycho.cummax, noise(300, 7), 1)
    agree(tycho.cumsum, whole(1000, 50000), 1)
  end)

  it("takes softmax and its gradient", function()
    along_each(function(x, dim) agree(with_gradients(tycho.softmax), x:requires_grad_(), dim) end)
    for _, n in ipairs { 4, 20, 1024, 4096, 4100 } do agree(with_gradients(tycho.log_softmax), leaf(9, n), 2) end
    agree(tycho.softmax, noise(9, 64):bfloat16(), 2)
    agree(tycho.softmax, tycho.tensor { { -tycho.inf, -tycho.inf }, { tycho.inf, 1 }, { 0, -tycho.inf } }, 2)
  end)

  it("sorts stably, with NaN last", function()
    for _, shape in ipairs { { 70, 1 }, { 70, 5 }, { 3, 700 }, { 2, 2049 }, { 1, 11000 } } do
      local x = (noise(table.unpack(shape)) * 20):round()
      x[{ 1, 1 }] = tycho.nan
      agree(tycho.sort, x, { dim = 2, stable = true })
      agree(tycho.sort, x:t(), { dim = 1, descending = true, stable = true })
    end
    for _, k in ipairs { 1, 100, 3000, 9000 } do agree(tycho.topk, tycho.randperm(18000):view(2, 9000), k) end
  end)
end)

describe("a norm", function()
  it("follows the CPU's, forward and backward", function()
    for _, shape in ipairs { { 3, 5 }, { 50, 256 }, { 2, 40001 }, { 6000, 6 } } do
      local width = { shape[2] }
      agree(with_gradients(F.layer_norm), leaf(table.unpack(shape)), width, leaf(shape[2]), leaf(shape[2]))
    end
    agree(with_gradients(F.rms_norm), leaf(9, 70), { 70 }, leaf(70))
    agree(with_gradients(F.group_norm), leaf(3, 6, 7, 5), 2, leaf(6), leaf(6))
    for _, x in ipairs { noise(40, 3), noise(9, 3, 70, 60):double() } do
      local function like(make) return make(3, { dtype = x.dtype }) end
      agree(with_gradients(F.batch_norm), x:requires_grad_(), like(tycho.zeros), like(tycho.ones),
        like(tycho.randn):requires_grad_(), like(tycho.randn):requires_grad_(), true)
    end
  end)

  it("keeps the variance of values far from 0", function()
    local z = F.layer_norm((noise(4, 999) + 3000):cuda(), { 999 })
    support.same(tycho.ones(4), (z:var(2, { correction = 0 }) * 100):round() / 100)
  end)
end)

describe("the class loss", function()
  it("takes each reduction, few labels and many", function()
    for _, reduction in ipairs { "none", "mean", "sum" } do
      local options = { reduction = reduction, ignore_index = 2 }
      agree(with_gradients(F.cross_entropy), leaf(20, 5), whole(5, 20), options)
      agree(with_gradients(F.nll_loss), leaf(3, 4, 30, 20), whole(4, 3, 30, 20), options)
      agree(F.nll_loss, noise(0, 4), whole(4, 0), options)
    end
  end)
end)

describe("indexing", function()
  it("gathers", function()
    agree(tycho.index_select, noise(50, 33), 1, whole(50, 200))
    agree(tycho.gather, noise(50, 33):double(), 2, whole(33, 50, 70))
    agree(function(x, i, j) return x[{ i, {}, j }] end, noise(5, 6, 7), -whole(5, 4, 1), whole(7, 9):int())
  end)

  it("scatters in the CPU's order, however many values meet", function()
    for _, count in ipairs { 5, 200, 3000 } do
      agree(tycho.index_add, noise(4, 9), 1, whole(4, count), noise(count, 9), { alpha = 2 })
      agree(with_gradients(tycho.scatter), leaf(3, 6), 2, whole(6, 3, count), leaf(3, count))
      agree(tycho.scatter_reduce, noise(6), 1, whole(6, count), noise(count), "amax")
    end
    agree(tycho.index_add, noise(4, 600), 1, whole(4, 50), noise(50, 600))
    agree(tycho.index_add, tycho.zeros(4):bool(), 1, whole(3, 300), tycho.ones(300):bool())
    agree(tycho.bincount, whole(7, 5000))
  end)

  it("finds what a mask holds", function()
    agree(tycho.nonzero, noise(30, 40, 35):gt(1))
    agree(function(x) return x[x:gt(0)] end, noise(70, 9):t())
    agree(tycho.nonzero, tycho.zeros(5))
  end)
end)
