local tycho = require "tycho"
local elements = require "spec.support.elements"
local refuses = require "spec.support.refuses"
local nn, F, init = tycho.nn, tycho.nn.functional, tycho.nn.init

local function same(expected, got) assert(got.shape == expected.shape and got:equal(expected), "the tensors differ") end

local function deviation(x) return math.sqrt(((x - x:mean()) ^ 2):mean():item()) end

describe("layers", function()
  before_each(function() tycho.manual_seed(1) end)

  it("draw weights and biases from within 1 / sqrt(fan_in)", function()
    for _, case in ipairs {
      { nn.Linear(16, 200), { 200, 16 }, 16 },
      { nn.Conv1d(6, 200, 3, { groups = 2 }), { 200, 3, 3 }, 9 },
      { nn.Conv2d(2, 200, { kernel_size = { 2, 3 } }), { 200, 2, 2, 3 }, 12 },
      { nn.ConvTranspose2d(4, 200, 2, { groups = 2 }), { 4, 100, 2, 2 }, 400 },
    } do
      local layer, shape, fan_in = table.unpack(case)
      assert.is_true(layer.weight.shape == shape and layer.bias.shape == { 200 })
      for _, tensor in ipairs(layer:parameters()) do
        assert.near(-0.97, tensor:min():item() * math.sqrt(fan_in), 0.03)
        assert.near(0.97, tensor:max():item() * math.sqrt(fan_in), 0.03)
      end
    end
  end)

  it("take bias and dtype", function()
    local layer = nn.Linear(2, 1, { bias = false, dtype = tycho.float64 })
    assert.is_nil(layer.bias)
    init.constant_(layer.weight, 2)
    assert.same({ 14 }, layer(tycho.tensor({ 3, 4 }, { dtype = tycho.float64 })):tolist())
  end)

  it("hand their settings to the convolutions", function()
    local x = tycho.randn(2, 4, 7, 7)
    local conv = nn.Conv2d(4, 2, { 3, 2, stride = 2, padding = { 1, 0 }, dilation = 2, groups = 2 })
    same(F.conv2d(x, conv.weight, conv.bias, 2, { 1, 0 }, 2, 2), conv(x))
    assert.is_true(nn.Conv1d(7, 3, 4, { padding = "same" })(x[1]).shape == { 4, 3, 7 })
    local up = nn.ConvTranspose2d(4, 2, 3, 2, 1, 1, 2, true, 2)
    same(F.conv_transpose2d(x, up.weight, up.bias, 2, 1, 1, 2, 2), up(x))
    assert.is_true(up(x, { output_size = { 15, 16 } }).shape == { 2, 2, 15, 16 })
    refuses("expected a size from 15 to 16, got 17", up, x, { 17, 15 })
  end)

  it("embed, with a padding row that stays zero", function()
    local embedding = nn.Embedding(300, 10, { padding_idx = -1 })
    assert.equal(300, embedding.padding_idx)
    assert.near(1, deviation(embedding.weight), 0.05)
    local rows = embedding(tycho.tensor { 1, 300 })
    same(embedding.weight[1], rows[1])
    same(tycho.zeros(10), rows[2])
    rows:sum():backward()
    assert.equal(10, embedding.weight.grad:sum():item())
  end)

  it("pool", function()
    local x = tycho.randn(2, 3, 7, 7)
    same(F.max_pool2d(x, 3, 2, 1, 1, true), nn.MaxPool2d(3, 2, 1, { ceil_mode = true })(x))
    same(F.max_pool1d(x[1], 2, 2, 0, 2), nn.MaxPool1d { kernel_size = 2, dilation = 2 }(x[1]))
    same(F.avg_pool2d(x, 2, 2, 1, false, true, 3), nn.AvgPool2d(2, { padding = 1, divisor_override = 3 })(x))
    same(F.avg_pool1d(x[1], 3, 1, 1, false, false), nn.AvgPool1d(3, 1, 1, false, false)(x[1]))
    same(F.adaptive_avg_pool1d(x[1], 2), nn.AdaptiveAvgPool1d(2)(x[1]))
    same(F.adaptive_avg_pool2d(x, { 7, 2 }), nn.AdaptiveAvgPool2d { false, 2 }(x))
    assert.equal(1, select("#", nn.MaxPool2d(2)(x)))
    assert.equal(tycho.int64, select(2, nn.MaxPool2d(2, { return_indices = true })(x)).dtype)
  end)

  it("activate", function()
    local x = tycho.randn(3, 4)
    for layer, expected in pairs {
      [nn.ReLU()] = x:relu(), [nn.LeakyReLU()] = F.leaky_relu(x, 0.01), [nn.ELU(2)] = F.elu(x, 2),
      [nn.SiLU()] = F.silu(x), [nn.Mish()] = F.mish(x), [nn.GELU "tanh"] = F.gelu(x, { approximate = "tanh" }),
      [nn.Sigmoid()] = x:sigmoid(), [nn.Tanh()] = x:tanh(), [nn.Softplus(2)] = F.softplus(x, 2),
      [nn.Softmax(1)] = x:softmax(1), [nn.LogSoftmax { dim = -1 }] = x:log_softmax(2), [nn.Identity(5)] = x,
    } do
      same(expected, layer(x))
    end
    assert.equal(x, nn.ReLU { inplace = true }(x))
  end)

  it("reshape", function()
    assert.is_true(nn.Flatten()(tycho.ones(2, 3, 4)).shape == { 2, 12 })
    assert.is_true(nn.Unflatten(2, { 3, -1 })(tycho.ones(2, 12)).shape == { 2, 3, 4 })
  end)

  it("drop only in training", function()
    local x = tycho.ones(50, 40, 2, 1)
    assert.near(0.25, nn.Dropout(0.25)(x):eq(0):float():mean():item(), 0.03)
    local channels = nn.Dropout2d()(x)
    same(channels:select(3, 1), channels:select(3, 2))
    same(x, nn.Dropout():eval()(x))
  end)

  it("compute losses", function()
    local x, y, labels, weight = tycho.rand(4, 3), tycho.rand(4, 3), tycho.tensor { 1, 3, 2, 3 }, tycho.rand(3)
    for _, case in ipairs {
      { nn.MSELoss, F.mse_loss, y, { reduction = "sum" } },
      { nn.L1Loss, F.l1_loss, y, { reduction = "none" } },
      { nn.SmoothL1Loss, F.smooth_l1_loss, y, { beta = 0.2 } },
      { nn.HuberLoss, F.huber_loss, y, { delta = 0.2 } },
      { nn.KLDivLoss, F.kl_div, y, { reduction = "batchmean", log_target = true } },
      { nn.BCELoss, F.binary_cross_entropy, y, { weight = weight } },
      { nn.BCEWithLogitsLoss, F.binary_cross_entropy_with_logits, y, { pos_weight = weight } },
      { nn.NLLLoss, F.nll_loss, labels, { ignore_index = 2 } },
      { nn.CrossEntropyLoss, F.cross_entropy, labels, { weight = weight, label_smoothing = 0.1 } },
    } do
      local Loss, loss, target, settings = table.unpack(case)
      same(loss(x, target, settings), Loss(settings)(x, target))
    end
    assert.equal(tycho.float64, nn.CrossEntropyLoss(weight):double():state_dict().weight.dtype)
    refuses("MSELoss: expected 2 arguments", nn.MSELoss(), x[1], y:max(1))
  end)

  it("refuse bad settings when they are made", function()
    refuses("Linear: argument 2 'out_features': expected integer, got nil", nn.Linear, 2)
    refuses("Linear: argument 1 'in_features': expected at least 0, got -1", nn.Linear, -1, 2)
    refuses("unknown keyword 'biass'; did you mean 'bias'?", nn.Linear, 1, 2, { biass = false })
    refuses("channels that 'groups', 2, divides, got 3 and 4", nn.Conv2d, 3, 4, 1, { groups = 2 })
    refuses("'kernel_size': expected an integer of at least 1, or a list of 2, got {1, 2, 3}",
      nn.Conv2d, 1, 1, { 1, 2, 3 })
    refuses('expected "zeros", got "reflect"', nn.ConvTranspose2d, 1, 1, 1, { padding_mode = "reflect" })
    refuses("needs a stride of 1", nn.Conv1d, 1, 1, 1, { padding = "same", stride = 2 })
    refuses("MaxPool2d: argument 2 'stride'", nn.MaxPool2d, 2, 0)
    refuses("positions start at 1", nn.Embedding, 3, 2, 0)
    refuses("expected a probability from 0 to 1, got 1.5", nn.Dropout, 1.5)
    refuses("MSELoss: argument 1 'reduction'", nn.MSELoss, { reduction = "batchmean" })
    refuses("tycho.nn has no 'Liner'; did you mean 'Linear'?", function() return nn.Liner end)
  end)
end)

describe("nn.init", function()
  before_each(function() tycho.manual_seed(1) end)

  it("fills a parameter without recording", function()
    local w = nn.Parameter(tycho.empty(2, 3))
    assert.equal(w, init.ones_(w))
    assert.same({ { 1, 0, 0 }, { 0, 1, 0 } }, init.eye_(w):tolist())
    assert.is_true(w.is_leaf and w.requires_grad)
  end)

  it("scales by the fans and the gain", function()
    local w = tycho.empty(100, 50, 2, 2)
    for fill, expected in pairs {
      [function() init.xavier_uniform_(w) end] = math.sqrt(2 / 600),
      [function() init.xavier_normal_(w, init.calculate_gain "tanh") end] = 5 / 3 * math.sqrt(2 / 600),
      [function() init.kaiming_uniform_(w, 1) end] = math.sqrt(1 / 200),
      [function() init.kaiming_normal_(w, { mode = "fan_out", nonlinearity = "relu" }) end] = math.sqrt(2 / 400),
      [function() init.normal_(w, { std = 3 }) end] = 3,
      [function() init.uniform_(w, -2, 4) end] = math.sqrt(3),
    } do
      fill()
      assert.near(1, deviation(w) / expected, 0.02)
    end
    refuses("expected at least 2 dims", init.xavier_normal_, tycho.empty(3))
    refuses("did you mean 'relu'?", init.calculate_gain, "rleu")
  end)

  it("truncates a normal, near its mean or far from it", function()
    for _, bounds in ipairs { { -2, 2 }, { -0.5, 0.2 }, { 1, 4 }, { -9, -6 }, { 5, 5.1 } } do
      local a, b, mass, moment = bounds[1], bounds[2], 0, 0
      for i = 0.5, 2000 do
        local x = a + (b - a) * i / 2000
        mass, moment = mass + math.exp(-x * x / 2), moment + x * math.exp(-x * x / 2)
      end
      local w = (init.trunc_normal_(tycho.empty(20000):double(), 1, 2, 1 + 2 * a, 1 + 2 * b) - 1) / 2
      assert.is_true(w:min() > a and w:max() < b)
      assert.near(moment / mass, w:mean():item(), 0.03 * deviation(w))
    end
  end)
end)

describe("nn.utils", function()
  local a, b
  before_each(function()
    a, b = nn.Parameter(tycho.zeros(2)), nn.Parameter(tycho.zeros(1))
    a.grad, b.grad = tycho.tensor { 3.0, -4.0 }, tycho.tensor { 12.0 }
  end)

  it("clips the gradients' joint norm", function()
    for order, norm in pairs { [1] = 19, [2] = 13, [math.huge] = 12 } do
      assert.equal(norm, nn.utils.clip_grad_norm_({ a, b, nn.Parameter() }, 100, order):item())
    end
    assert.equal(13, nn.utils.clip_grad_norm_({ a, b }, 1.3):item())
    elements.check({ 0.3, -0.4 }, a.grad, 1e-6)
    assert.equal(0, nn.utils.clip_grad_norm_({}, 1):item())
    b.grad:fill_(math.huge)
    refuses("cannot be clipped", nn.utils.clip_grad_norm_, b, 1, { error_if_nonfinite = true })
    refuses("such as model:parameters(), got Linear", nn.utils.clip_grad_norm_, nn.Linear(1, 1), 1)
  end)

  it("copies parameters to one vector and back", function()
    local matrix = nn.Parameter(tycho.zeros(2, 2):t())
    nn.utils.vector_to_parameters(tycho.arange(5), { matrix, nn.Parameter(), b })
    assert.same({ { 0, 1 }, { 2, 3 } }, matrix:tolist())
    local vector = nn.utils.parameters_to_vector { b, matrix }
    assert.same({ { 4, 0, 1, 2, 3 }, true }, { vector:tolist(), vector.requires_grad })
    refuses("expected a vector of 3 elements, got the shape {5}", nn.utils.vector_to_parameters, vector, { a, b })
  end)

  it("clips their values", function()
    nn.utils.clip_grad_value_({ a, b }, 3.5)
    assert.same({ { 3, -3.5 }, { 3.5 } }, { a.grad:tolist(), b.grad:tolist() })
  end)
end)

it("Embedding.from_pretrained keeps the rows, the padding's too, and freezes them", function()
  local rows = tycho.tensor { { 1.0, 2.0 }, { 3.0, 4.0 } }
  local embedding = nn.Embedding.from_pretrained(rows, { padding_idx = 2 })
  assert.same({ { 3, 4 } }, embedding(tycho.tensor { 2 }):tolist())
  assert.is_false(embedding.weight.requires_grad)
  assert.is_true(nn.Embedding.from_pretrained(rows, false).weight.requires_grad)
  refuses("expected a matrix, got shape {2}", nn.Embedding.from_pretrained, rows[1])
end)
