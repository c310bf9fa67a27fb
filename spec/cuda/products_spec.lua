-- A product with a short inner size takes Tycho's own kernel, and one with a long one takes cuBLAS.
local support = require "spec.cuda.support"
local tycho = require "tycho"
local F = tycho.nn.functional
local agree, with_gradients = support.agree, support.with_gradients

local function noise(...) return tycho.randn({ ... }) end

---Matrices of one shape that lie in memory in each way.
local function layouts(rows, columns)
  return {
    noise(rows, columns),
    noise(columns, rows):t(),
    noise(rows, columns + 3):narrow(2, 2, columns),
    noise(rows, columns, 2):select(3, 2),
    noise(1, columns):expand { rows, columns },
    noise(rows + columns):as_strided({ rows, columns }, { 1, 1 }),
  }
end

before_each(function() tycho.manual_seed(7) end)

for _, k in ipairs { 70, 260 } do
  describe("a product with an inner size of " .. k, function()
    it("takes any layout", function()
      for _, size in ipairs { { 18, 5 }, { 1, 17 }, { 3, 1 } } do
        for _, a in ipairs(layouts(size[1], k)) do
          for _, b in ipairs(layouts(k, size[2])) do agree(tycho.mm, a, b) end
        end
      end
      agree(tycho.dot, noise(k, 2):select(2, 1), noise(k))
      agree(tycho.mv, noise(k, 4):t(), noise(1):expand { k })
    end)

    it("broadcasts batches", function()
      agree(tycho.bmm, noise(3, 4, k), noise(3, 5, k):transpose(2, 3))
      agree(tycho.matmul, noise(4, k), noise(2, 3, k, 5))
      agree(tycho.matmul, noise(4, k, 2):select(3, 1), noise(2, 3, k, 5))
      agree(tycho.matmul, noise(2, 1, 4, k), noise(3, k, 5))
      agree(tycho.matmul, noise(2, 4, 3, k):transpose(2, 3), noise(2, 5, 3, k):permute(1, 3, 4, 2))
    end)

    it("adds a scaled addend of any layout", function()
      local a, b = noise(6, k), noise(k, 5)
      for _, addend in ipairs(layouts(6, 5)) do
        agree(tycho.addmm, addend, a, b, { beta = 0.5, alpha = -2 })
        agree(tycho.addmm, addend, a, b, { alpha = 3 })
      end
      agree(tycho.addmm, noise(6, 1), a, b)
      agree(tycho.addmm, tycho.full({ 6, 5 }, 0 / 0), a, b, { beta = 0 })
      agree(tycho.baddbmm, noise(5), noise(2, 6, k), noise(2, k, 5))
    end)

    it("is a linear layer in each dtype, however its rows are aligned", function()
      for _, dtype in ipairs { tycho.float16, tycho.bfloat16, tycho.float32, tycho.float64 } do
        for outputs = 7, 8 do
          local x, weight, bias = noise(2, 3, k + 1):to(dtype), noise(outputs, k):to(dtype), noise(outputs):to(dtype)
          agree(F.linear, x:narrow(3, 2, k), weight, bias)
        end
      end
      agree(with_gradients(F.linear), noise(k, 5):requires_grad_(), noise(k, 5):requires_grad_(), noise(k))
    end)

    it("wraps integers", function()
      local a, b = tycho.randint(-(1 << 40), 1 << 40, { 18, k }), tycho.randint(-(1 << 40), 1 << 40, { k, 19 })
      agree(tycho.addmm, b[1], a, b, { beta = 3, alpha = (1 << 53) + 1 })
    end)
  end)
end

describe("a product", function()
  it("gives the addend alone when there is nothing to sum", function()
    agree(tycho.mm, noise(3, 0), noise(0, 4))
    agree(tycho.addmm, noise(4), noise(3, 0), noise(0, 4), { beta = 2, alpha = math.huge })
    agree(tycho.addmm, noise(4), tycho.full({ 3, 2 }, 0 / 0), noise(2, 4), { alpha = 0 })
  end)

  it("takes more matrices than a grid has layers", function()
    agree(tycho.bmm, noise(66000, 1, 2), noise(66000, 2, 2))
  end)

  it("sums 16-bit floats in float32", function()
    for _, k in ipairs { 256, 4096 } do
      local ones = tycho.ones({ 2, k }, { dtype = tycho.bfloat16, device = "cuda" })
      assert.same({ { 3 * k, 3 * k }, { 3 * k, 3 * k } }, ones:mm(tycho.full_like(ones, 3):t()):tolist())
    end
  end)

  it("keeps every bit of float32", function()
    local fine = tycho.full({ 512, 512 }, 1 + 2 ^ -20, { device = "cuda" })
    assert.is_true(fine:mm(tycho.eye(512):to "cuda"):cpu():equal(fine:cpu()))
  end)

  it("runs on each GPU", function()
    local a, b, bias = noise(3, 300), noise(4, 300), noise(4)
    for index = tycho.cuda.device_count() - 1, 0, -1 do
      local device = "cuda:" .. index
      support.same(F.linear(a, b, bias), F.linear(a:to(device), b:to(device), bias:to(device)))
      support.same(F.linear(a, b), F.linear(a:to(device), b:to(device)))
    end
  end)
end)
