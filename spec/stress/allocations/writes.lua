-- The small tasks in which a write in place fails, and the script goes on to take a derivative through the tensor.
-- That must belong to the values that the tensor has, be they the old or the new, or else be an error.
local tycho = require "tycho"

local func, op = tycho.func, tycho.library.op

local scale_ = op "stress::scale_(Tensor(a!) y, Tensor by) -> Tensor(a!)" {
  forward = function(y, by) return y:mul_(by) end,
  backward = { y = function(grad, by) return grad * by end, by = function(grad, y) return grad * y end },
}

local shift_ = op "stress::shift_(Tensor(a!) y, Tensor x) -> ()" {
  forward = function(y, x) y:add_(3 * x) end,
  setup_context = function(ctx) ctx.factor = 3 end,
  backward = function(ctx, grad) return grad, grad * ctx.factor end,
}

local Add = tycho.autograd.Function {
  forward = function(ctx, y, x)
    ctx:mark_dirty(y)
    return y:add_(x)
  end,
  backward = function(_, grad) return grad, grad end,
}

local WRITES = {
  { "mul_", function(y, x) y:mul_(x) end },
  { "copy_", function(y, x) y:copy_(x:sin()) end },
  { "exp_ of a view", function(y) y[2]:exp_() end },
  { "an index", function(y, x) y[tycho.tensor { 2 }] = x[1] end },
  { "transpose_", function(y) y:transpose_(1, 2) end },
  { "an op with formulas", function(y, x) scale_(y[1], x[2]) end },
  { "an op with a ctx", shift_ },
  { "a Function", function(y, x) Add.apply(y, x) end },
}

-- The tensor that is written to has derivatives already, or is to get its first.
local TARGETS = { { "a result", function(x) return x * 2 end }, { "a constant", tycho.ones_like } }

local function as_it_is(fn) return fn end

-- A transform lies outside the script that catches the error, or inside. The costly ones try only the first write.
local SETTINGS = {
  { "alone" }, { "inside vmap", outer = func.vmap }, { "inside functionalize", outer = func.functionalize },
  { "inside fuse", outer = tycho.fuse }, { "around functionalize", inner = func.functionalize, costly = true },
  { "around vmap", inner = func.vmap, costly = true },
  { "inside two vmaps", outer = function(f) return func.vmap(func.vmap(f)) end, costly = true },
}

-- More than four dims take an allocation of their own.
local X = tycho.linspace(0.1, 0.9, 8):view(2, 2, 2, 1, 1, 1):clone()

local DERIVATIVES = {
  { "gradient", function(f)
    local x = X:clone():requires_grad_()
    local y = f(x)
    return y, tycho.autograd.grad(((y + x) * X):sum(), x)[1]
  end },
  { "tangent", function(f) return func.jvp(f, { X:clone() }, { X:cos() }) end },
}

local function task_of(write, target, setting, derivative)
  local outer, inner = setting.outer or as_it_is, (setting.inner or as_it_is)(write[2])
  ---The values and the derivative, whether the write returned, and whether it was counted.
  local function observe(fail, seen)
    seen.values, seen.derivative = derivative[2](outer(function(x)
      local y = target[2](x)
      local version = y._version
      seen.returned = fail(function() inner(y, x) end)
      seen.counted = y._version ~= version
      return y
    end))
    return seen
  end
  local function same(a, b) return a.values:allclose(b.values) and a.derivative:allclose(b.derivative) end
  local old, new = observe(function() return false end, {}), observe(pcall, {})
  assert(new.returned)
  local function run(fail)
    local seen = {}
    local ok, failure = pcall(observe, fail, seen)
    if ok then
      assert(same(seen, new) and seen.counted or not seen.returned and same(seen, old), "the derivative is wrong")
    else
      assert(seen.returned == false and failure:find "failed after it had written in place", failure)
    end
    return {}
  end
  local name = ("%s on %s %s, its %s"):format(write[1], target[1], setting[1], derivative[1])
  return { name = name, picks = true, run = run }
end

---Functions that each make one of the tasks.
return function()
  local makers = {}
  for i, write in ipairs(WRITES) do
    for _, setting in ipairs(SETTINGS) do
      for _, target in ipairs(setting.costly and i > 1 and {} or TARGETS) do
        for _, derivative in ipairs(DERIVATIVES) do
          table.insert(makers, function() return task_of(write, target, setting, derivative) end)
        end
      end
    end
  end
  return makers
end
