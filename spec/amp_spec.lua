local check = require "spec.support.check"
local refuses = require "spec.support.refuses"
local tycho = require "tycho"
local autocast, nn, F = tycho.autocast, tycho.nn, tycho.nn.functional
local bfloat16, float16, float32 = tycho.bfloat16, tycho.float16, tycho.float32

-- 257 is the first integer that bfloat16 cannot hold, so a product shows the precision in which it was computed.
local function odd() return tycho.full({ 1, 1 }, 257.0, { requires_grad = true }) end
local function square(x) return x:mm(x) end
local function product_dtype() return square(tycho.ones(1, 1)).dtype end

describe("autocast", function()
  it("runs products in the lower precision, with gradients in the inputs' dtype", function()
    local x = odd()
    local y = autocast("cpu", square, x)
    assert.same({ bfloat16, 256 * 256 }, { y.dtype, y:item() })
    y:backward()
    assert.same({ float32, 512 }, { x.grad.dtype, x.grad:item() })
    assert.equal(float16, autocast("cpu", { dtype = float16 }, product_dtype))
    assert.equal(float16, autocast("cpu", float16, true, product_dtype))
    assert.equal(float32, product_dtype())
  end)

  it("runs losses in float32, joins in the widest dtype, and the rest as it comes", function()
    local _ <close> = autocast "cpu"
    local low, wide = tycho.ones(2, 2, { dtype = bfloat16 }), tycho.ones(2, 2)
    assert.equal(float32, F.mse_loss(low, low).dtype)
    assert.equal(float32, F.cross_entropy(low, tycho.tensor { 1, 2 }).dtype)
    assert.equal(float32, low:index_copy(1, tycho.tensor { 1, 2 }, wide).dtype)
    assert.equal(bfloat16, tycho.cat { low, low }.dtype)
    assert.same({ bfloat16, float32 }, { low:relu().dtype, wide:relu().dtype })
  end)

  it("keeps the products inside a solver in full precision, but not those of einsum", function()
    local x = odd()
    local _ <close> = autocast "cpu"
    assert.near(1 / 257, tycho.linalg.pinv(x):item(), 1e-9)
    assert.equal(float32, tycho.linalg.inv(x:bfloat16()).dtype)
    assert.equal(256 * 256, tycho.einsum("ij,jk", x:expand(2, 2), x:expand(2, 2))[1][1]:item() / 2)
  end)

  it("trains layers whose float32 parameters meet 16-bit activations", function()
    tycho.manual_seed(1)
    local x = tycho.randn(4, 4, 4)
    for _, layer in ipairs {
      nn.BatchNorm1d(4), nn.LayerNorm(4), nn.RMSNorm(4), nn.GroupNorm(2, 4), nn.InstanceNorm2d(4, { affine = true }),
      nn.PReLU(), nn.Conv1d(4, 2, 3), nn.ConvTranspose2d(4, 2, 3), nn.RNN(4, 3), nn.LSTM(4, 3, 2), nn.GRU(4, 3),
      nn.TransformerEncoderLayer(4, 2, 8, 0),
    } do
      local model = nn.Sequential(nn.Linear(4, 4), layer)
      local y = autocast("cpu", model, x)
      assert.is_true(y:float():allclose((model(x)), { atol = 0.1 }), tostring(layer))
      y:sum():backward()
      for _, param in ipairs(model:parameters()) do assert.equal(float32, param.grad.dtype) end
    end
  end)

  it("leaves float64, integers, in-place calls and calls with out alone", function()
    local _ <close> = autocast "cpu"
    local x = odd():detach()
    assert.same({ 257 * 257, 257 * 257 }, { square(x:double()):item(), square(x:long()):item() })
    assert.equal(257 * 257, tycho.zeros(1, 1):addmm_(x, x):item())
    assert.equal(257 * 257, tycho.mm(x, x, { out = tycho.empty(1, 1) }):item())
    assert.equal(257 * 257, tycho.func.functionalize(function(y) return y:addmm_(x, x) end)(tycho.zeros(1, 1)):item())
  end)

  it("nests, and keeps the dtype of the region around it", function()
    local _ <close> = autocast("cpu", { dtype = float16 })
    assert.same({ true, false }, { tycho.is_autocast_enabled "cpu", tycho.is_autocast_enabled() })
    autocast("cpu", { enabled = false }, function()
      assert.same({ false, float32 }, { tycho.is_autocast_enabled "cpu", product_dtype() })
      assert.equal(float16, tycho.amp.autocast("cpu", product_dtype))
    end)
    assert.same({ float16, float16 }, { tycho.get_autocast_dtype "cpu", tycho.inference_mode(product_dtype) })
  end)

  it("ends with an error, and belongs to its coroutine", function()
    assert.is_false(pcall(autocast, "cpu", tycho.mm, tycho.ones(2, 3), tycho.ones(2, 3)))
    assert.equal(float32, product_dtype())
    local run = coroutine.wrap(function()
      local _ <close> = autocast "cpu"
      coroutine.yield(product_dtype())
      return product_dtype()
    end)
    assert.same({ bfloat16, float32, bfloat16 }, { run(), product_dtype(), run() })
    assert.equal(bfloat16, autocast("cpu", coroutine.wrap(product_dtype)))
  end)

  it("sees every change of a weight", function()
    local _ <close> = autocast "cpu"
    local x = odd()
    tycho.no_grad(square, x)
    x.data:fill_(3)
    assert.same({ 9, true }, { square(x):item(), square(x).requires_grad })
  end)

  it("is off in the backward pass", function()
    local x = odd()
    local y = square(x)
    autocast("cpu", y.backward, y)
    assert.equal(2 * 257, x.grad:item())
  end)

  it("carries tangents and second derivatives", function()
    local x = odd()
    local _, tangent = autocast("cpu", tycho.func.jvp, square, { x:detach() }, { tycho.ones(1, 1) })
    assert.same({ bfloat16, 512 }, { tangent.dtype, tangent:item() })
    local slope = tycho.autograd.grad(autocast("cpu", square, x), x, { create_graph = true })[1]
    assert.equal(2, tycho.autograd.grad(slope, x)[1]:item())
  end)

  it("holds for a checkpoint's second run as it did for the first", function()
    local checkpoint = tycho.utils.checkpoint.checkpoint
    local x = odd()
    autocast("cpu", checkpoint, square, x):backward()
    assert.equal(512, x.grad:item())
    x.grad = nil
    local y = checkpoint(square, x)
    autocast("cpu", y.backward, y)
    assert.equal(514, x.grad:item())
  end)

  it("reaches into a script's composite op, and into another op only by register_autocast", function()
    local composite = tycho.library.op "amp::composite(Tensor x) -> Tensor" { composite = square }
    local kernel = tycho.library.op "amp::kernel(Tensor x) -> Tensor" { forward = square, backward = false }
    local _ <close> = autocast "cpu"
    assert.same({ bfloat16, float32 }, { composite(odd()).dtype, kernel(odd()).dtype })
    tycho.library.register_autocast(kernel, "cpu", float16)
    assert.equal(float16, kernel(odd()).dtype)
    refuses("expected a floating-point dtype to cast to", tycho.library.register_autocast, kernel, "cpu", tycho.int64)
  end)

  it("refuses bad arguments, and warns of a dtype that is no lower precision", function()
    refuses('expected the device type "cpu" or "cuda", got "gpu"', autocast, "gpu")
    refuses("argument 1 'device_type': expected string, got function", autocast, product_dtype)
    refuses("argument 2 'fn': expected function, got nil", autocast, "cpu", nil)
    refuses("argument 3 'fn': expected function, got nil", autocast, "cpu", { enabled = true }, nil)
    refuses("did you mean 'dtype'?", autocast, "cpu", { dtyp = float16 })
    local said = check.warnings(function() assert.equal(float32, autocast("cpu", float32, product_dtype)) end)
    assert.matches("expected float16 or bfloat16", said[1])
  end)
end)

describe("GradScaler", function()
  local function setup(settings)
    local w = tycho.ones(1, { requires_grad = true })
    local optimizer, scaler = tycho.optim.SGD({ w }, 0.25), tycho.amp.GradScaler("cpu", settings)
    local function iterate(slope)
      optimizer:zero_grad()
      scaler:scale((w * slope):sum()):backward()
      scaler:step(optimizer)
      scaler:update()
      return { w:item(), scaler:get_scale() }
    end
    return scaler, optimizer, w, iterate
  end

  it("skips a step that overflows and backs off, and grows after enough good ones", function()
    local _, _, _, iterate = setup { init_scale = 8, growth_interval = 2 }
    assert.same({ 0.75, 8 }, iterate(1))
    assert.same({ 0.75, 4 }, iterate(1e38))
    assert.same({ 0.75, 2 }, iterate(tycho.nan))
    assert.same({ 0.5, 2 }, iterate(1))
    assert.same({ 0.25, 4 }, iterate(1))
  end)

  it("saves a gradient that float16 would lose", function()
    local function gradient(enabled)
      local layer, scaler = nn.Linear(1, 1), tycho.amp.GradScaler { device = "cpu", enabled = enabled }
      scaler:scale(autocast("cpu", float16, layer, tycho.ones(1)):float() * 2 ^ -30):backward()
      scaler:unscale_(tycho.optim.SGD(layer:parameters()))
      return layer.weight.grad:item()
    end
    assert.same({ 0, 2 ^ -30 }, { gradient(false), gradient(true) })
  end)

  it("unscales once, and refuses calls out of order", function()
    local scaler, optimizer, w = setup()
    refuses("nothing has been scaled", scaler.step, scaler, optimizer)
    scaler:scale { w:sum() }[1]:backward()
    refuses("no gradients have been checked", scaler.update, scaler)
    scaler:unscale_(optimizer)
    refuses("unscale_() has been called for this optimiser", scaler.unscale_, scaler, optimizer)
    refuses("takes no closure", scaler.step, scaler, optimizer, print)
    scaler:step(optimizer)
    assert.equal(0.75, w:item())
    refuses("step() has been called for this optimiser", scaler.step, scaler, optimizer)
    scaler:update(3)
    assert.equal(3, scaler:get_scale())
    local narrow = w:detach():half():requires_grad_()
    narrow.grad = narrow:detach()
    refuses("float16 gradients cannot be unscaled", scaler.step, scaler, tycho.optim.SGD { narrow })
    refuses("'growth_factor': expected a number above 1, got 1", setup, { growth_factor = 1 })
  end)

  it("resumes from its state", function()
    local first, _, _, iterate = setup { init_scale = 8, growth_interval = 2 }
    iterate(1)
    local second, _, _, go_on = setup()
    refuses("the state is empty", second.load_state_dict, second, setup { enabled = false }:state_dict())
    second:load_state_dict(first:state_dict())
    assert.same({ 0.75, 16 }, go_on(1))
  end)
end)
