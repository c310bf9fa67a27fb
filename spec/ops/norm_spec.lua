local tycho = require "tycho"
local check = require "spec.support.check"
local refuses = require "spec.support.refuses"
local F, double = tycho.nn.functional, check.double

local FLOAT64 = { dtype = tycho.float64 }

local function random(...) return tycho.randn({ ... }, FLOAT64):requires_grad_() end

local function close(expected, got, tolerance)
  tycho.testing.assert_close(got:double(), expected:double(), { rtol = 0, atol = tolerance or 1e-9 })
end

---The definition, in plain ops.
local function standardized(x, dims)
  local centred = x - x:mean(dims, true)
  return centred / ((centred * centred):mean(dims, true) + 1e-5):sqrt()
end

---Two functions of the inputs have the same values and gradients.
local function agree(plain, fused, ...)
  local inputs, expected, got = { ... }, plain(...), fused(...)
  local seed = { grad_outputs = { tycho.randn_like(got) } }
  close(expected, got)
  local wanted = tycho.autograd.grad(expected, inputs, seed)
  for i, gradient in ipairs(tycho.autograd.grad(got, inputs, seed)) do close(wanted[i], gradient) end
end

describe("the norms", function()
  before_each(function() tycho.manual_seed(1) end)

  it("follow their definitions over the last dims", function()
    agree(function(x, w, b) return standardized(x, { 2, 3 }) * w + b end,
      function(x, w, b) return F.layer_norm(x, { 3, 7 }, w, b) end, random(2, 3, 7), random(3, 7), random(3, 7))
    agree(function(x, w) return x / ((x * x):mean(2, true) + 0.5):sqrt() * w end,
      function(x, w) return F.rms_norm(x, { 19 }, w, 0.5) end, random(19, 2):t(), random(19))
  end)

  it("follow their definitions by channel, for short and long runs", function()
    for _, length in ipairs { 1, 3, 19, 67 } do
      local inputs = { random(2, 4, length), random(4), random(4) }
      local function by_channel(normalize, fused)
        agree(function(x, w, b) return normalize(x) * w:unsqueeze(2) + b:unsqueeze(2) end, fused, table.unpack(inputs))
      end
      by_channel(function(x) return standardized(x:view(2, 2, -1), 3):view(x.shape) end,
        function(x, w, b) return F.group_norm(x, 2, w, b) end)
      by_channel(function(x) return standardized(x, { 1, 3 }) end,
        function(x, w, b) return F.batch_norm(x, nil, nil, w, b, true) end)
      by_channel(function(x) return (x - 3) / 2 end,
        function(x, w, b) return F.batch_norm(x, x:new_full({ 4 }, 3), x:new_full({ 4 }, 3), w, b, { eps = 1 }) end)
      if length > 1 then
        by_channel(function(x) return standardized(x, 3) end,
          function(x, w, b) return F.instance_norm(x, { weight = w, bias = b }) end)
      end
    end
  end)

  it("keep the digits of a large mean that they measured for the running statistics", function()
    for _, length in ipairs { 3, 67 } do
      local x, w = tycho.randn(5, 4, length) + 1e5, tycho.randn(4)
      for normalize, dims in pairs { [F.batch_norm] = { 1, 3 }, [F.instance_norm] = 3 } do
        local y = normalize(x, tycho.zeros(4), tycho.ones(4), w, nil, true)
        close(standardized(x:double(), dims) * w:unsqueeze(2), y, 1e-5)
      end
    end
  end)

  it("round long runs of bfloat16 as a conversion does, in training and after it", function()
    local x, w, b = tycho.randn(3, 4, 99):to(tycho.bfloat16), tycho.randn(4), tycho.randn(4)
    x[{ 1, 1, 7 }], x[{ 2, 2, 98 }] = 0 / 0, math.huge
    for _, training in ipairs { true, false } do
      local function normalized(y) return F.batch_norm(y, tycho.zeros(4), tycho.ones(4), w, b, training) end
      assert.is_true(normalized(x):allclose(normalized(x:float()):to(tycho.bfloat16), 0, 0, true))
    end
  end)

  it("add up the weight's gradient over the threads", function()
    local x, w = tycho.randn({ 600, 100 }, FLOAT64), random(100)
    F.layer_norm(x, { 100 }, w):sum():backward()
    close(standardized(x, 2):sum(1), w.grad)
  end)

  it("share the rows or the channels of a large batch among the threads", function()
    for _, shape in ipairs { { 1103, 33, 1 }, { 3, 5, 4401 }, { 21, 331, 7 } } do
      local x, w, b = random(table.unpack(shape)), random(shape[2]), random(shape[2])
      local mean, var = tycho.randn({ #w }, FLOAT64), tycho.rand({ #w }, FLOAT64)
      agree(function() return standardized(x, { 1, 3 }) * w:unsqueeze(2) + b:unsqueeze(2) end,
        function() return F.batch_norm(x, nil, nil, w, b, true) end, x, w, b)
      close((x - mean:unsqueeze(2)) / (var:unsqueeze(2) + 1e-5):sqrt(), F.batch_norm(x, mean, var))
    end
  end)

  it("have the gradients of evaluation for a large batch, which are fused", function()
    local x, w, b = random(3, 5, 4401), random(5), random(5)
    agree(function() return (x - 3) / 2 * w:unsqueeze(2) + b:unsqueeze(2) end,
      function() return F.batch_norm(x, x:new_full({ 5 }, 3), x:new_full({ 5 }, 3), w, b, { eps = 1 }) end, x, w, b)
  end)

  it("keep the channels of a batch last, if they are", function()
    local x, w = random(3, 4, 5, 6):permute(1, 4, 2, 3), random(6)
    agree(function() return standardized(x, { 1, 3, 4 }) * w:view(6, 1, 1) end,
      function() return F.batch_norm(x, nil, nil, w, nil, true) end, x, w)
    assert.same(x:stride(), F.batch_norm(x, nil, nil, w, nil, true):stride())
  end)

  it("give a contiguous result for any input but images and volumes with their channels last", function()
    local w = tycho.rand(6) + 1
    for x, is_kept in pairs {
      [tycho.randn(6, 4):t()] = false,
      [tycho.randn(4, 5, 6):transpose(2, 3)] = false,
      [tycho.randn(4, 6, 5, 3).mT] = false,
      [tycho.randn(4, 5, 3, 6):movedim(-1, 2)] = true,
      [tycho.randn(4, 5, 3, 2, 6):movedim(-1, 2)] = true,
    } do
      for _, training in ipairs { true, false } do
        local got = F.batch_norm(x, w:clone(), w:clone(), w, w, training)
        close(F.batch_norm(x:contiguous(), w:clone(), w:clone(), w, w, training), got, 1e-5)
        assert.same((is_kept and x or x:contiguous()):stride(), got:stride())
      end
      assert.is_true(F.instance_norm(x, w, w, w, w, false):is_contiguous())
    end
  end)

  it("give 16-bit input the results of float32, rounded once", function()
    local w = tycho.randn(6)
    for _, normalize in ipairs {
      function(x) return F.layer_norm(x, { x:size(3) }) end,
      function(x) return F.group_norm(x, 2, w, w) end,
      function(x) return F.batch_norm(x, nil, nil, w, w, true) end,
      function(x) return F.batch_norm(x, w, w:abs(), w, w) end,
    } do
      for dtype, length in pairs { [tycho.float16] = 5, [tycho.bfloat16] = 70 } do
        local x, seed = tycho.randn(50, 6, length):to(dtype):requires_grad_(), tycho.randn(50, 6, length):to(dtype)
        local expected, got = normalize(x:float()):to(dtype), normalize(x)
        tycho.testing.assert_close(got, expected)
        tycho.testing.assert_close(tycho.autograd.grad(got, x, { seed }), tycho.autograd.grad(expected, x, { seed }))
      end
    end
  end)

  it("stay accurate in float32 when the mean dwarfs the spread", function()
    local x, seed = (tycho.randn(2, 50) + 1e6):requires_grad_(), tycho.randn(2, 50)
    local expected, got = standardized(x:double(), 2), F.layer_norm(x, { 50 })
    close(expected, got, 1e-6)
    close(tycho.autograd.grad((expected * seed):sum(), x)[1], tycho.autograd.grad((got * seed):sum(), x)[1], 1e-5)
  end)

  it("compute 16-bit input in float32, and take float32 parameters with it", function()
    local x, w = tycho.tensor { { -60000.0, 60000.0 } }:half():requires_grad_(), tycho.ones(2):requires_grad_()
    local y = F.layer_norm(x, { 2 }, w)
    y:sum():backward()
    assert.same({ { { -1, 1 } }, { -1, 1 } }, { y:tolist(), w.grad:tolist() })
    assert.is_true(y.dtype == tycho.float16 and x.grad.dtype == tycho.float16)
  end)

  it("give an empty batch a zero gradient, and leave the running statistics alone", function()
    local w, mean, var = random(2), double { 1, 2 }, double { 3, 4 }
    F.batch_norm(random(0, 2, 3), mean, var, w, nil, true):sum():backward()
    assert.same({ { 0, 0 }, { 1, 2 }, { 3, 4 } }, { w.grad:tolist(), mean:tolist(), var:tolist() })
  end)

  it("name the argument that they refuse", function()
    local x = tycho.ones(2, 4)
    refuses("layer_norm: argument 1 'input': expected a shape that ends in {3}, got {2, 4}", F.layer_norm, x, { 3 })
    refuses("expected a floating-point dtype, got tycho.int64", F.rms_norm, x:long(), { 4 })
    refuses("argument 4 'bias': expected shape {4}, got {2}", F.layer_norm, x, { 4 }, nil, tycho.ones(2))
    refuses("argument 3 'weight': expected dtype tycho.float32", F.layer_norm, x, { 4 }, random(4))
    refuses("'num_groups': expected a divisor of the 4 channels, got 3", F.group_norm, x, 3)
    refuses("expected both 'running_mean' and 'running_var'", F.batch_norm, x, false, false)
    refuses("do not require grad", F.batch_norm, random(2, 4), random(4), random(4))
    refuses("more than 1 value in a channel", F.batch_norm, tycho.ones(1, 4), nil, nil, { training = true })
    refuses("more than 1 value in a channel of a sample", F.instance_norm, x)
  end)
end)

describe("running statistics", function()
  local x = double { { { 1, 3 } }, { { 5, 11 } } }

  local function after(run)
    local mean, var = double { 1 }, double { 2 }
    run(x:clone():requires_grad_(), mean, var)
    assert.is_false(mean.requires_grad or var.requires_grad)
    return tycho.cat { mean, var }
  end

  local function batch_norm(input, mean, var) return F.batch_norm(input, mean, var, nil, nil, true, 0.5) end

  local UPDATED = { (1 + 5) / 2, (2 + 56 / 3) / 2 }

  it("move towards the mean and the unbiased variance", function()
    check.near(UPDATED, after(batch_norm))
    check.near({ (1 + 5) / 2, (2 + 10) / 2 },
      after(function(input, mean, var) F.instance_norm(input, mean, var, { momentum = 0.5 }) end))
  end)

  it("stay as they are in evaluation", function() check.near({ 1, 2 }, after(F.batch_norm)) end)

  it("may move before the backward pass of an evaluation", function()
    local mean, var, weight, batch = double { 1 }, double { 4 }, random(1), double { { 3 }, { 7 } }
    local y = F.batch_norm(batch, mean, var, weight, { eps = 0 })
    F.batch_norm(batch, mean, var, { training = true })
    check.near({ 4 }, tycho.autograd.grad(y:sum(), weight)[1])
  end)

  it("move under functionalize", function() check.near(UPDATED, after(tycho.func.functionalize(batch_norm))) end)

  it("move once under checkpoint", function()
    check.near(UPDATED, after(function(...) tycho.utils.checkpoint.checkpoint(batch_norm, ...):sum():backward() end))
  end)
end)
