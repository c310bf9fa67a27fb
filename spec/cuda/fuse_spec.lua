local fusing = require "spec.support.fusing"
local support = require "spec.cuda.support"
local tycho = require "tycho"
local agree, with_gradients = support.agree, support.with_gradients

-- Each program has kernels of its own to compile.
local COUNT = math.tointeger(tonumber(os.getenv "TYCHO_PROGRAMS" or "6"))

local function chain(x, w) return (x * w + 0.5):tanh() * x:sigmoid() end

before_each(function() tycho.manual_seed(7) end)

describe("a fused kernel", function()
  it("takes any layout, forward and backward", function()
    local x = tycho.randn(6, 20, 37):requires_grad_()
    for _, w in ipairs { tycho.randn(6, 20, 37), tycho.randn(37, 20, 6):permute(3, 2, 1), tycho.randn(20, 1) } do
      agree(with_gradients(tycho.fuse(chain)), x, w:requires_grad_())
    end
  end)

  it("ends in a reduction", function()
    local x, w = tycho.randn(6, 20, 37), tycho.randn(37)
    for _, dims in ipairs { { 1 }, { 3 }, { 1, 3 }, { 1, 2, 3 } } do
      agree(tycho.fuse(function(a, b) return chain(a, b):mean(dims), chain(a, b):amax(dims) end), x, w)
    end
    agree(tycho.fuse(function(a) return (a * a):sum(), a:gt(0):sum() end), tycho.randn(140000))
  end)

  it("gives an extreme the bits that its gradient looks for", function()
    agree(with_gradients(tycho.fuse(function(x, w) return (x * w + x):amax(2) end)),
      tycho.randn(40, 9):requires_grad_(), tycho.randn(40, 9))
  end)

  it("allocates only what is returned", function()
    local x = tycho.randn(4096, { device = "cuda" })
    collectgarbage "stop"
    finally(function() collectgarbage "restart" end)
    local before = tycho.cuda.memory_allocated()
    tycho.fuse(chain)(x, x)
    assert.equal(4 * 4096, tycho.cuda.memory_allocated() - before)
  end)

  it("runs programs of views and writes as eager code does", function()
    for seed = 1, COUNT do fusing.check_program(seed, "cuda") end
  end)

  it("runs steps over any dtypes and layouts as eager code does", function()
    for seed = 1, COUNT // 3 do fusing.check_steps(seed, "cuda", 16) end
  end)
end)
