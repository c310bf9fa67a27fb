-- The rules that every public function keeps, whether it is an op or written in Lua.
local tycho = require "tycho"
local check = require "spec.support.check"

local nn, F, raises = tycho.nn, tycho.nn.functional, check.raises

describe("keywords", function()
  it("can name any parameter", function()
    local path, visits = os.tmpname(), 0
    finally(function() os.remove(path) end)
    tycho.save({ n = 1 }, { path = path })
    assert.same({ n = 1 }, tycho.load { path = path })
    raises(function() tycho.io.read_idx { path = path } end, "cannot read")
    nn.ReLU():apply { fn = function() visits = visits + 1 end }
    assert.equal(1, visits)
    assert.equal(1, #nn.ModuleList { modules = { nn.ReLU() } })
    assert.equal(1, #nn.ParameterList { values = { tycho.ones(1) } })
    local generator = tycho.Generator():manual_seed { seed = 5 }
    assert.equal(5, tycho.Generator():set_state({ new_state = generator:get_state() }):initial_seed())
    tycho.set_rng_state { new_state = tycho.get_rng_state() }
  end)

  it("can name a parameter that takes an op, a module or an optimiser", function()
    local library, x = tycho.library, tycho.ones(3, { requires_grad = true })
    assert.equal(library.explain(tycho.sin), library.explain { op = tycho.sin })
    assert.is_true(library.has_kernel_for_dispatch_key { op = tycho.sin, key = "CPU" })
    assert.equal("SUCCESS", library.opcheck({ op = tycho.sum, args = { x }, kwargs = { dim = 1 } }).gradients)
    library.autograd_registration_check(tycho.sin, { args = { x } })
    local first, last = nn.ReLU(), nn.Tanh()
    local list = nn.Sequential():append({ module = last }):insert { index = 1, module = first }
    assert.equal(first, list:pop { key = 1 })
    assert.equal(last, nn.ModuleDict({ act = last }):pop { key = "act" })
    assert.equal(1, #nn.ParameterList():append { value = x })
    local optimizer, scaler = tycho.optim.SGD({ x }, 1), tycho.amp.GradScaler "cpu"
    assert.equal(3, tycho.optim.lr_scheduler.StepLR({ optimizer = optimizer, step_size = 3 }).step_size)
    scaler:scale(x:sum()):backward()
    scaler:unscale_ { optimizer = optimizer }
    scaler:step { optimizer = optimizer }
    assert.same({ 0, 0, 0 }, x:tolist())
    tycho.testing.assert_close({ expected = 1 }, { expected = 1 })
  end)

  it("can name the one parameter of a query, a region or the warning handler", function()
    local x, seen = tycho.ones(3), nil
    assert.same({ 3, true }, { tycho.numel { input = x }, tycho.is_floating_point { self = x } })
    raises(function() tycho.numel { input = x, other = x } end, "expected Tensor, got table")
    assert.equal(4, tycho.profiler.record_function({ name = "region" }, math.abs, -4))
    finally(tycho.set_warning_handler)
    tycho.set_warning_handler { fn = function(message) seen = message end }
    F.mse_loss(x:view(3, 1), x)
    assert.matches("mse_loss", seen)
  end)

  it("can name the function of a context manager or a transform", function()
    local x, library, autograd = tycho.ones(1), tycho.library, tycho.autograd
    local function seven() return 7 end
    for _, manager in ipairs {
      tycho.no_grad, tycho.enable_grad, tycho.inference_mode, autograd.detect_anomaly, autograd.forward_ad.dual_level,
      library.below_autograd, tycho.utils.checkpoint.checkpoint,
      function(keywords) return select(2, tycho.profiler.profile(keywords)) end,
      function(keywords) return tycho.profiler.record_function("region", keywords) end,
      function(keywords) return tycho.autocast("cpu", keywords) end,
      function(keywords) return library.intercept(error, keywords) end,
    } do
      assert.equal(7, manager { fn = seven })
      raises(function() manager { fn = seven, extra = 1 } end, "unknown keyword 'extra'")
    end
    assert.is_true(tycho.no_grad(tycho.inference_mode, { mode = false, fn = tycho.is_grad_enabled }))
    assert.equal(7, tycho.autocast { device_type = "cpu", enabled = false, fn = seven })
    assert.equal(7, tycho.profiler.record_function { name = "region", fn = seven })
    assert.equal(7, library.intercept { handler = error, fn = seven })
    assert.equal(7, tycho.utils.checkpoint.checkpoint { fn = seven, use_reentrant = false })
    assert.equal(7, autograd.detect_anomaly { check_nan = true, fn = seven })
    assert.equal(7, tycho.fuse { f = seven }())
    assert.equal(7, tycho.func.trace { func = seven }())
    assert.equal(-1, tycho.func.vjp({ func = tycho.neg }, x):item())
    assert.equal(-1, select(2, tycho.func.jvp(tycho.neg, { primals = { x }, tangents = { x } })):item())
    assert.same({ fn = seven }, tycho.no_grad(function(given) return given end, { fn = seven }))
  end)

  it("can name a sequence, a position or a declaration", function()
    local data, x, relu = tycho.utils.data, check.leaf { 1, 2 }, nn.ReLU()
    assert.equal(2, data.TensorDataset(x):get({ index = 2 }):item())
    assert.equal(2, data.Subset(data.TensorDataset(x), { indices = { 2 } }):get({ index = 1 }):item())
    assert.same({ 3, 4 }, data.default_collate({ batch = { 3, 4 } }):tolist())
    assert.equal(relu, nn.ModuleDict({ modules = { act = relu } }).act)
    assert.same({ "w" }, nn.ParameterDict({ parameters = { w = x } }):keys())
    assert.equal(2, #nn.ModuleList():extend({ modules = { relu } }):extend { items = { nn.Tanh() } })
    assert.equal(1, #nn.Sequential():extend { sequential = { relu } })
    assert.equal(1, #nn.ParameterList():extend { values = { x } })
    assert.equal("class Named", tostring(nn.Module:extend { name = "Named" }))
    assert.is_true(relu:is_a { class = nn.Module })
    assert.equal(3, tycho.optim.Optimizer({ params = { x }, defaults = { lr = 3 } }).param_groups[1].lr)
    assert.is_true(tycho.autograd.gradcheck(tycho.sin, { inputs = { x } }))
    assert.same({}, (tycho.func.stack_module_state { models = { relu } }))
    assert.equal(3, #tycho.distributions.Normal(0, 1):expand({ batch_shape = { 3 } }):sample())
    assert.equal(5, tycho.einsum({ equation = "i,i", tensors = { x, x } }):item())
    assert.is_false(tycho.detach_({ input = x * 2 }).requires_grad)
    local schema, definition = "conventions::same(int n) -> int", { composite = math.abs }
    assert.equal(1, tycho.library.custom_op { schema = schema, definition = definition }(-1))
    assert.equal(1, tycho.library.op { schema = schema }(definition)(-1))
  end)

  it("are found beside data, in whatever order the table was filled", function()
    for count = 1, 9 do
      local data = { dtype = tycho.float64, requires_grad = true, device = "cpu" }
      for i = count, 1, -1 do data[i] = i end
      local x = tycho.tensor(data)
      assert.same({ count, tycho.float64, true }, { #x, x.dtype, x.requires_grad })
    end
    raises(function() tycho.tensor { 1, data = { 2 } } end, "'data': it is given twice")
  end)

  it("are refused in a list that is not the last table", function()
    raises(function() nn.Conv2d(1, 1, { 3, 3, padding = 1 }, { bias = false }) end, "argument 3 'kernel_size'",
      "keywords go in the last table")
  end)
end)

describe("a sequence", function()
  it("with a hole is an error", function()
    raises(function() nn.Conv2d(1, 1, { 3, nil, 3 }) end, check.place(0), "argument 3 'kernel_size'", "a hole")
    raises(function() nn.Unflatten(1, { nil, 3 }) end, "argument 2 'unflattened_size'", "a hole")
  end)

  it("that starts at 0 is an error", function()
    raises(function() tycho.tensor { [0] = 1, 2, 3 } end, check.place(0), "positions start at 1")
    raises(function() nn.Conv2d(1, 1, { [0] = 3, 5 }) end, "positions start at 1")
  end)
end)

describe("false", function()
  it("restores the default warning handler, as None would", function()
    assert.has_no.errors(function() tycho.set_warning_handler(false) end)
  end)
end)

describe("an error", function()
  it("names the function and the argument that the script wrote", function()
    local x = tycho.ones(2, 2)
    for text, fn in pairs {
      ["chunk: argument 3 'dim': dim 3 is out of range"] = function() x:chunk(2, 3) end,
      ["split: argument 3 'dim'"] = function() x:split(1, 3) end,
      ["tensor_split: argument 3 'dim'"] = function() x:tensor_split({}, 3) end,
      ["flatten: argument 3 'end_dim'"] = function() x:flatten(1, 3) end,
      ["unflatten: argument 2 'dim'"] = function() x:unflatten(3, { 2 }) end,
      ["movedim: argument 3 'destination'"] = function() x:movedim(1, 3) end,
      ["flip: argument 2 'dims'"] = function() x:flip(3) end,
      ["glu: argument 2 'dim'"] = function() F.glu(x, 3) end,
      ["chunk: argument 1 'self': expected at least 1 dim"] = function() x:sum():chunk(1) end,
      ["add: argument 2 'other': the shapes"] = function() return x + tycho.ones(3) end,
      ["where: argument 3 'other': the shapes"] = function() tycho.where(x:bool(), x, tycho.ones(3)) end,
      ["add_: argument 1 'self': the result is float32"] = function() x:long():add_(0.5) end,
      ["bitwise_and: argument 2 'other': expected an integer"] = function() return x:long() & x end,
      ["view: argument 2 'size'"] = function() x:view(3) end,
      ["reshape: argument 2 'shape'"] = function() x:reshape(3) end,
      ["expand: argument 2 'size'"] = function() x:expand(3, 3) end,
      ["select: argument 3 'index'"] = function() x:select(1, 3) end,
      ["narrow: argument 3 'start'"] = function() x:narrow(1, 4, 1) end,
      ["as_strided: argument 3 'stride'"] = function() x:as_strided({ 1 }, { -1 }) end,
      ["embedding: argument 1 'input'"] = function() F.embedding(tycho.tensor { 0 }, x) end,
      ["neg: keyword 'out'"] = function() tycho.neg(x, { out = x[1]:expand(2, 2) }) end,
      ["ModuleList: argument 1 'modules'"] = function() nn.ModuleList(1) end,
      ["TensorDataset.get: argument 2 'index'"] = function() tycho.utils.data.TensorDataset(x):get(3) end,
      ["set_grad_enabled: expected at most 1"] = function() tycho.set_grad_enabled(true, print) end,
      ["zeros: argument 1 'size'"] = function() tycho.zeros(-1) end,
      ["randint: argument 2 'high'"] = function() tycho.randint(2, 2, { 1 }) end,
      ["mse_loss: argument 3 'reduction'"] = function() F.mse_loss(x, x, { reduction = "all" }) end,
      ["tile: argument 2 'dims'"] = function() tycho.ops.tycho.tile(x, { -1 }) end,
      ["MultiheadAttention: argument 2 'num_heads'"] = function() nn.MultiheadAttention(4, 0) end,
      ["tensor: argument 4 'requires_grad'"] = function() tycho.tensor { 1, requires_grad = true } end,
      ["tensor: argument 1 'data': "] = function() tycho.tensor({ 300 }, { dtype = tycho.int8 }) end,
      ["as_tensor: argument 1 'data': expected a number"] = function() tycho.as_tensor { 1, "2" } end,
      ["new_tensor: argument 1 'self'"] = function() x.new_tensor { 1 } end,
      ["new_tensor: argument 2 'data': expected a number"] = function() x:new_tensor { 1, "2" } end,
      ["new_tensor: argument 2 'data': got a table with the key 0"] = function() x:new_tensor { [0] = 1 } end,
      ["new_tensor: argument 3 'dtype'"] = function() x:new_tensor { 1, dtype = 3 } end,
      ["Parameter: argument 2 'requires_grad'"] = function() nn.Parameter(x:long()) end,
      ["set_rng_state: argument 1 'new_state'"] = function() tycho.set_rng_state(x) end,
      ["manual_seed: argument 2 'seed'"] = function() tycho.Generator():manual_seed "1" end,
      ["manual_seed: expected at most 1"] = function() tycho.manual_seed(1, 2) end,
      ["got number (a method is called with ':', not '.')"] = function() tycho.Generator().manual_seed(1) end,
      ["SGD: argument 1 'params': expected sequence, got Tensor"] = function() tycho.optim.SGD(x) end,
      ["RandomSampler: argument 1 'data_source'"] = function() tycho.utils.data.RandomSampler(tycho.int) end,
    } do
      raises(fn, "conventions_spec.lua:", text)
    end
  end)

  it("about one of several tensors for 'out' comes before any is written", function()
    local values = tycho.zeros(2)
    raises(function() tycho.sort(tycho.ones(2), { out = { values, values:bool() } }) end, "keyword 'out'")
    assert.same({ 0, 0 }, values:tolist())
  end)

  it("about an object whose length is no count says so", function()
    local odd = setmetatable({ 1, 2 }, { __len = function() return 0.5 end })
    raises(function() tycho.optim.Adam({ check.leaf(1) }, { betas = odd }) end, "'betas'", "length is no count")
    raises(function() tycho.block_diag(odd) end, "length is no count")
  end)

  it("that a handler's result causes within Tycho points to the handler", function()
    raises(function()
      tycho.library.intercept(function() return tycho.ones {} end, tycho.tile, tycho.ones {}, { 2, 2 })
    end, "conventions_spec.lua:", "the handler may have given an op a result of the wrong shape")
  end)

  it("about a state that would hide a scheduler's method names it", function()
    local scheduler = tycho.optim.lr_scheduler.StepLR(tycho.optim.SGD({ check.leaf(1) }, 1), 1)
    raises(function() scheduler:load_state_dict { _last_lr = { 1 }, step = 2 } end, "the method 'step'")
  end)

  it("about an optimiser's changed setting names it, before any parameter moves", function()
    local a, b = check.leaf { 1 }, check.leaf { 1 }
    local optimizer = tycho.optim.Adam { { params = a }, { params = b } }
    a.grad, b.grad, optimizer.param_groups[2].lr = check.double { 1 }, check.double { 1 }, "0.1"
    raises(function() optimizer:step() end, "Adam: 'lr': expected number, got string")
    assert.equal(1, a:item())
  end)
end)

describe("printing", function()
  after_each(function() tycho.set_printoptions { profile = "default" } end)

  it("stays short however many dims there are", function()
    local sizes = {}
    for dim = 1, 16 do sizes[dim] = 7 end
    assert.is_true(select(2, tostring(tycho.ones(1):expand(sizes)):gsub("1%.0", "")) <= 10000)
  end)

  it("takes PyTorch's profiles, and any number of edge items", function()
    tycho.set_printoptions { profile = "short" }
    assert.matches("{0.33}", tostring(tycho.tensor { 1 / 3 }), 1, true)
    for _, options in ipairs { { profile = "full" }, { profile = "default", edgeitems = math.maxinteger } } do
      tycho.set_printoptions(options)
      assert.matches(" 1000,", tostring(tycho.arange(2000)), 1, true)
    end
    raises(function() tycho.set_printoptions { profile = "long" } end, "'profile'")
  end)
end)

describe("the public names", function()
  it("have an op in the places where PyTorch has it", function()
    local x = tycho.zeros(1)
    assert.equal(x.exp_, tycho.exp_)
    assert.equal(x.fill_, tycho.fill_)
    assert.equal(x.tanh, F.tanh)
    assert.equal(x.sigmoid, F.sigmoid)
    assert.is_function(x.add_)
    raises(function() return tycho.add_ end, "has no 'add_'")
    raises(function() return F.tanh_ end, "has no 'tanh_'")
    raises(function() return x.fill end, "did you mean 'fill_'")
  end)

  it("hold no private op", function()
    for _, namespace in ipairs { tycho, nn, F } do
      for name in pairs(namespace) do assert.is_true(name == "_VERSION" or not name:find "^_", name) end
    end
  end)
end)
