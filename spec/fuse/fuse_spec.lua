local check = require "spec.support.check"
local core = require "tycho.core"
local fusing = require "spec.support.fusing"
local tycho = require "tycho"
local F, func, fuse = tycho.nn.functional, tycho.func, tycho.fuse
local double, leaf, near, raises = check.double, check.leaf, check.near, check.raises

local function chain(x, w) return (x * w + 0.5):tanh() * x:sigmoid() end

local function noise(...) return tycho.randn({ ... }, { dtype = tycho.float64 }) end

---How many tensors the size of `like` are allocated while `fn` runs, with nothing collected.
local function allocations(like, fn)
  check.collect()
  collectgarbage "stop"
  local _ <close> = setmetatable({}, { __close = function() collectgarbage "restart" end })
  local before = tycho.memory_allocated()
  fn()
  return (tycho.memory_allocated() - before) // (like:numel() * like:element_size())
end

before_each(function() tycho.manual_seed(3) end)

describe("fuse", function()
  fusing.at_any_size(before_each, after_each)

  it("refuses what cannot be called", function()
    raises(function() fuse(3) end, "fuse: argument 1 'f'")
  end)

  it("passes any arguments and results through", function()
    local nested = {}
    nested.itself = nested
    local results = table.pack(fuse(function(...) return ... end)(nil, nested, "text", nil))
    assert.equal(4, results.n)
    assert.equal(nested, results[2])
    assert.equal(0, select("#", fuse(function() end)()))
  end)

  it("keeps the value that an intermediate had when its inputs change", function()
    local x, kept = double { 1, 2, 3 }, nil
    local y = fuse(function()
      kept = x * 2 + 1
      local before = x + 10
      x[2]:zero_()
      return before + x
    end)()
    x:resize_(100):fill_(7)
    near({ 12, 12, 16 }, y)
    near({ 3, 5, 7 }, kept)
  end)

  it("shows a write to an intermediate in its views, and not in what was made of it", function()
    local view, made, grown = fuse(function(x)
      local y = x * 2
      local part, later = y:narrow(1, 2, 2), y + 1
      y:mul_(10)
      return part, later, (x + 1):resize_(4)
    end)(double { 1, 2, 3 })
    near({ 40, 60 }, view)
    near({ 3, 5, 7 }, made)
    near({ 2, 3, 4 }, grown:narrow(1, 1, 3))
  end)

  it("gives the gradient at the values of the call, or the error for a saved tensor that changed", function()
    local x, shift = leaf { 1, 2 }, double { 1, 1 }
    local y = fuse(function() return ((x + shift) ^ 2):sum() end)()
    shift:fill_(100)
    y:backward()
    near({ 4, 6 }, x.grad)
    y = fuse(function() return (x * shift):sum() end)()
    shift:zero_()
    raises(function() y:backward() end, "saved for backward has since been modified")
  end)

  it("raises at the op that is wrong, and is off afterwards", function()
    local kept
    raises(fuse(function()
      kept = double { 1, 2 } * 2
      return kept + double { 1, 2, 3 }
    end), check.place(-1), "add")
    raises(fuse(function() return tycho.tensor { 4, 2 } // (tycho.tensor { 1, 2 } - 1) end), "integer division by zero")
    near({ 2, 4 }, kept)
    assert.equal(0, core.mode_flags() & core.FUSE)
  end)

  it("fails cleanly where memory cannot hold a result", function()
    local huge, small = tycho.ones(1):expand(1 << 46), nil
    raises(fuse(function()
      small = double { 1 } + 1
      return huge * 2 + 1
    end), "fuse: out of memory")
    near({ 2 }, small)
  end)

  it("draws the same random numbers", function()
    fusing.agree(function(f)
      tycho.manual_seed(5)
      return { f(noise(50)), tycho.rand(3) }
    end, function(x) return F.dropout(x * tycho.rand_like(x), 0.5):add_(1):bernoulli_(0.5) + x:clone():normal_() end, 0)
  end)

  it("nests, in a coroutine too", function()
    local inner = fuse(function(x) return x * 2 + 1 end)
    near({ 15, 21 }, coroutine.wrap(fuse(function(x) return inner(x + 1) * 3 end))(double { 1, 2 }))
    assert.equal(0, core.mode_flags() & core.FUSE)
  end)

  it("cuts a chain that is long, wide or shared many times", function()
    local x, many = noise(7):requires_grad_(), noise(40, 7):requires_grad_()
    for _, f in ipairs {
      function()
        local y = x
        for _ = 1, 3000 do y = (y * 0.5 + x):sin() end
        return y
      end,
      function()
        local y = x
        for _ = 1, 200 do y = (y + y) * 0.5 end
        return y
      end,
      function()
        local y = x * 0
        for i = 1, 40 do y:addcmul_(many[i], many[41 - i]) end
        return y
      end,
    } do
      fusing.agree(function(g)
        local y = g()
        return { y, table.unpack(tycho.autograd.grad(y:sum(), { x, many }, { materialize_grads = true })) }
      end, f, 1e-12)
    end
  end)

  it("has derivatives of any order, in both modes", function()
    local inputs = { noise(2, 3):requires_grad_(), noise(3):requires_grad_() }
    local f = fuse(function(x, w) return chain(x, w):amax(1), chain(x, w):sum() end)
    assert.is_true(tycho.autograd.gradcheck(f, inputs, { check_forward_ad = true }))
    assert.is_true(tycho.autograd.gradgradcheck(f, inputs))
  end)

  local function stepped(x)
    local y = x * 2
    y[1]:add_(1)
    local z = tycho.zeros(3, { dtype = x.dtype }) + 1
    local old = z * 3
    return (chain(y, x) * z:mul_(x) + old):sum()
  end

  for name, transform in pairs {
    grad = func.grad,
    jacfwd = func.jacfwd,
    hessian = func.hessian,
    functionalize = func.functionalize,
    vmap = function(f) return function(x) return func.vmap(f)(tycho.stack { x, x * 2 }) end end,
    trace = function(f) return function(x) return func.trace(f, x * 3)(x) end end,
    checkpoint = function(f)
      return func.grad(function(x) return tycho.utils.checkpoint.checkpoint(f, x) end)
    end,
    inference_mode = function(f) return function(x) return tycho.inference_mode(f, x) end end,
    autocast = function(f) return function(x) return tycho.autocast("cpu", f, x:float()) end end,
  } do
    it("works inside and outside " .. name, function()
      local x = noise(3)
      local expected = { transform(stepped)(x) }
      fusing.expect_same(expected, { transform(fuse(stepped))(x) }, 1e-6)
      fusing.expect_same(expected, { fuse(transform(stepped))(x) }, 1e-6)
    end)
  end
end)

describe("on large tensors, fuse", function()
  it("allocates only what is returned, forward and backward", function()
    local x, w = noise(20000):requires_grad_(), noise(20000)
    local y
    assert.equal(1, allocations(x, function() fuse(chain)(x, w) end))
    assert.equal(2, allocations(x, function() fuse(function() return { x + 1, { chain(x, w) } } end)() end))
    assert.equal(0, allocations(x, function() y = fuse(function() return chain(x, w):mean() end)() end))
    assert.equal(1, allocations(x, function() y:backward() end))
    assert.equal(0, allocations(x, function() fuse(function() chain(x, w):sum():backward() end)() end))
  end)

  it("writes an intermediate that is read again and again", function()
    local x = noise(20000)
    assert.equal(1, allocations(x, fuse(function()
      local y = x:exp()
      for i = 1, 20 do (y * i):sum() end
    end)))
  end)

  it("holds on to none of a long loop's past, and to nothing afterwards", function()
    local x = noise(20000)
    check.collect()
    local before = tycho.memory_allocated()
    fuse(function()
      local y = x
      for _ = 1, 1500 do y = y * 0.5 + x end
      check.collect() -- how much garbage may wait depends on the size of Lua's heap
      assert.is_true(tycho.memory_allocated() - before < 3 * 8 * y:numel())
    end)()
    check.collect()
    assert.equal(before, tycho.memory_allocated())
  end)

  it("reduces along any dims of any layout", function()
    for _, x in ipairs { noise(70, 3, 501), noise(2, 2, 33000), noise(5, 7000, 3):permute(3, 1, 2):float() } do
      local w = noise(x:size(3)):to(x.dtype)
      for _, dims in ipairs { { 1 }, { 2 }, { 3 }, { 1, 3 }, { 1, 2, 3 } } do
        fusing.agree(function(f) return { f() } end, function()
          return (x * w):mean(dims), (x + w):amin(dims, true), (x - w):logsumexp(dims), x:gt(w):sum(dims),
            (x * w):half():sum(dims, { dtype = tycho.float64 }), (x:gt(3) * 2):any(dims), (x * w):argmax(dims[1])
        end, x.dtype == tycho.float64 and 1e-11 or 1e-5)
      end
    end
  end)

  it("reduces to the same bits whether or not the input has been written", function()
    for _, x in ipairs { tycho.randn(300, 401), tycho.randn(401, 300).T, tycho.randn(20, 5001) } do
      local function reductions(prepare)
        local function y() return prepare(x * 3 + 1) end
        return {
          y():sum(), y():mean(1), y():sum(2), y():logsumexp(1), y():sum(1, { dtype = tycho.float64 }),
          prepare(x:half() * 3):sum(1, { dtype = tycho.float32 }),
          prepare(x:double() / 3):sum { dtype = tycho.float32 },
        }
      end
      local function written(y) return y[1][1]:item() and y end
      fusing.expect_same(fuse(reductions)(function(y) return y end), fuse(reductions)(written), 0)
      local kept
      fuse(function() kept = x * 3 + 1 end)()
      fusing.expect_same({ (x * 3 + 1):sum(1) }, { kept:sum(1) }, 0)
    end
  end)

  it("gives a sum of gradients the same layout whether or not they are pending", function()
    local rows, columns = tycho.randn(100, 120), tycho.randn(120, 100).T
    local function layout()
      local y = tycho.randn(100, 120):requires_grad_() * 2
      return tycho.autograd.grad({ y * 2, y * 3 }, y, { grad_outputs = { rows, columns } })[1]:stride()
    end
    assert.same(layout(), fuse(layout)())
  end)

  it("gives a checkpoint the same bits twice", function()
    local x = tycho.randn(300, 400):requires_grad_()
    fusing.agree(function(f) return tycho.autograd.grad(f():sum(), x) end, function()
      return tycho.utils.checkpoint.checkpoint(function(y) return y:sum(1):sin() * (y * y):sum(1):cos() end, x * 3)
    end, 0)
  end)

  it("gives the bits of eager code for many operands in many layouts", function()
    local terms = { noise(130, 300), noise(300), noise(130, 1), noise(130, 600)[{ {}, { 1, -1, 2 } }] }
    for i = 5, 12 do terms[i] = i % 2 == 0 and noise(300, 130).T or noise(130, 300):float() end
    fusing.agree(function(f) return { f() } end, function()
      local total = terms[1]
      for _, term in ipairs(terms) do total = (total * term):sin() end
      return total, total:gt(0), total:half()
    end, 0)
  end)
end)

describe("an op that is declared to fuse", function()
  it("writes no intermediate of a large input, and gives what it gives for the parts", function()
    local x, target = noise(4, 20000):requires_grad_(), noise(4, 20000)
    local loss
    assert.equal(0, allocations(x, function() loss = F.huber_loss(x, target, "sum") end))
    local sum, gradient = 0, tycho.autograd.grad(loss, x)[1]
    for i = 1, 4 do sum = sum + F.huber_loss(x[i], target[i], "sum") end
    fusing.expect_same({ sum, (x - target):clamp(-1, 1) }, { loss, gradient }, 1e-12)
  end)
end)
