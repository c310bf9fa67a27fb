-- A gradient in 16 bits is the float64 one, rounded, wherever the dtype can hold that.
local tycho = require "tycho"

local F, func = tycho.nn.functional, tycho.func

---The gradient of `f` at `x`, where that of each element of the result is `scale`.
local function gradient(f, x, scale)
  local y, pull = func.vjp(f, x)
  return (pull(tycho.full_like(y, scale)))
end

local function agrees(f, x, scale, tolerance)
  local expected = gradient(f, x:double(), scale):to(x.dtype)
  assert.is_true(expected:isfinite():all():item() and expected:ne(0):any():item())
  tycho.testing.assert_close(gradient(f, x, scale), expected, { rtol = tolerance or 0, atol = 0 })
end

describe("a 16-bit gradient that many elements add to", function()
  local MANY, LONG = 3000, 5000 -- the CPU sums a line that is not so long in a wider copy anyway
  local twos = tycho.full({ MANY }, 2)

  for name, case in pairs {
    embedding = { { 3, 2 }, function(x) return F.embedding(twos, x) end },
    ["a large embedding"] = { { 5 * MANY, 2 }, function(x) return F.embedding(tycho.arange(MANY) % 3 + 1, x, 3) end },
    ["an embedding that scales by frequency"] = {
      { 3, 2 }, function(x) return F.embedding(twos, x, { scale_grad_by_freq = true }) end, 64,
    },
    index_select = { { 3, 2 }, function(x) return x:index_select(1, twos) end },
    ["index_select of a few"] = { { 2, 5 * MANY }, function(x) return x:index_select(-1, twos:int()) end },
    gather = { { 2, 3 }, function(x) return x:gather(2, twos:expand(2, MANY)) end },
    indexing = { { 3, 2 }, function(x) return x[twos] end },
    take = { { 3, 2 }, function(x) return x:take(twos) end },
    take_along_dim = { { 2, 3 }, function(x) return x:take_along_dim(twos:view(1, -1), 2) end },
    repeat_interleave = { { 2, 2 }, function(x) return x:repeat_interleave(tycho.tensor { 1, MANY }, 1) end },
    ["replicate padding"] = { { 1, 1, 2, LONG }, function(x) return F.pad(x, { 60, 1, 60, 0 }, "replicate") end },
    ["padding that crops"] = { { 1, LONG }, function(x) return F.pad(x, { MANY, -1 }, "replicate") end },
    ["nearest upsampling"] = { { 1, 1, 2, 2 }, function(x) return F.interpolate(x, { 2 * 2051, 6 }) end },
    ["linear upsampling"] = { { 1, 1, 1 }, function(x) return F.interpolate(x, MANY, nil, "linear") end },
    unfold = { { LONG }, function(x) return x:unfold(1, 300, 1) end, 1 + 2 ^ -7 },
    as_strided = { { LONG }, function(x) return x:as_strided({ MANY, 2 }, { 0, 1 }) end },
    cummax = { { MANY, 2 }, function(x) return (x:cummax(1)) end },
    expand = { { 2 }, function(x) return x:expand(MANY, 2) end },
    max_pool1d = { { 1, MANY }, function(x) return F.max_pool1d(x, MANY, 1, MANY // 2) end },
  } do
    it("is rounded once in " .. name, function()
      for _, dtype in ipairs { tycho.float16, tycho.bfloat16 } do
        local x = tycho.zeros(case[1], { dtype = dtype })
        x:view(-1)[1] = 1
        agrees(case[2], x, case[3] or 1)
      end
    end)
  end

  it("is rounded once where a reflection meets itself", function()
    local grad = tycho.tensor({ { 256, 0, 1, 0, 1 } }, { dtype = tycho.bfloat16 })
    local _, pull = func.vjp(function(x) return F.pad(x, { 1, 1 }, "reflect") end, grad:new_zeros(1, 3))
    assert.same({ { 0, 258, 0 } }, pull(grad):tolist())
  end)

  it("has derivatives in turn, and maps, where a few rows of many are read", function()
    local weight = tycho.ones(40, 2, { dtype = tycho.bfloat16 })
    local ids = tycho.tensor { { 2, 9, 2 }, { 40, 1, 7 } }
    local function loss(w, rows) return F.embedding(rows, w):square():sum() end
    local counts = F.one_hot(ids, 40):sum(2):unsqueeze(-1):expand(2, 40, 2)
    assert.same((counts * 2):tolist(), func.vmap(func.grad(loss), { in_dims = { false, 1 } })(weight, ids):tolist())
    local function slope(w) return func.grad(loss)(w, ids[1]) end
    assert.same((counts[1] * 2):tolist(), gradient(slope, weight, 1):tolist())
    assert.same((counts[1] * 2):tolist(), select(2, func.jvp(slope, { weight }, { weight })):tolist())
  end)
end)
