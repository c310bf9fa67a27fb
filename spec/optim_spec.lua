local tycho = require "tycho"
local refuses = require "spec.support.refuses"
local optim = tycho.optim

local function weight(value) return tycho.tensor({ value }, { dtype = tycho.float64, requires_grad = true }) end

---Takes steps on w², and returns w.
local function descend(optimizer, w, steps)
  for _ = 1, steps do
    optimizer:zero_grad()
    w:square():sum():backward()
    optimizer:step()
  end
  return w:item()
end

local function three_steps(Optimizer, settings)
  local w = weight(1)
  return descend(Optimizer({ w }, settings), w, 3)
end

describe("SGD", function()
  it("follows its rule", function()
    assert.near(0.8 ^ 3, three_steps(optim.SGD, { lr = 0.1 }), 1e-14)
    assert.near(1.1 ^ 3, three_steps(optim.SGD, { lr = 0.1, maximize = true, weight_decay = 1 }), 1e-14)
    -- The velocities are 2, 2.6 and 2.38; with Nesterov's look ahead, the steps are 3, 2.6 and 1.92.
    assert.near(0.302, three_steps(optim.SGD, { lr = 0.1, momentum = 0.5 }), 1e-14)
    assert.near(0.248, three_steps(optim.SGD, { lr = 0.1, momentum = 0.5, nesterov = true }), 1e-14)
  end)
end)

describe("Adam and AdamW", function()
  local function by_hand(coupled, decoupled)
    local w, mean, square = 1, 0, 0
    for t = 1, 3 do
      local grad = (2 + coupled) * w
      mean, square = 0.9 * mean + 0.1 * grad, 0.999 * square + 0.001 * grad ^ 2
      w = w * (1 - 0.1 * decoupled) - 0.1 * mean / (1 - 0.9 ^ t) / (math.sqrt(square / (1 - 0.999 ^ t)) + 1e-8)
    end
    return w
  end

  it("follow their rules", function()
    assert.near(by_hand(0, 0), three_steps(optim.Adam, { lr = 0.1 }), 1e-12)
    assert.near(by_hand(0.5, 0), three_steps(optim.Adam, { lr = 0.1, weight_decay = 0.5, amsgrad = true }), 1e-12)
    assert.near(by_hand(0, 0.01), three_steps(optim.AdamW, { lr = 0.1 }), 1e-12)
    assert.is_true(optim.AdamW { weight(1) }:is_a(optim.Adam))
  end)
end)

describe("Adagrad and RMSprop", function()
  it("follow their rules", function()
    local w, sum = 1, 0.5
    for t = 0, 2 do
      sum = sum + (3 * w) ^ 2
      w = w - 0.1 / (1 + t * 0.25) * 3 * w / (math.sqrt(sum) + 1e-10)
    end
    assert.near(w, three_steps(optim.Adagrad, {
      lr = 0.1, lr_decay = 0.25, weight_decay = 1, initial_accumulator_value = 0.5,
    }), 1e-14)
    local v, mean, square, velocity = 1, 0, 0, 0
    for _ = 1, 3 do
      mean, square = 0.99 * mean + 0.01 * -2 * v, 0.99 * square + 0.01 * 4 * v * v
      velocity = 0.5 * velocity - 2 * v / (math.sqrt(square - mean ^ 2) + 1e-8)
      v = v - 0.01 * velocity
    end
    assert.near(v, three_steps(optim.RMSprop, { momentum = 0.5, centered = true, maximize = true }), 1e-13)
  end)
end)

describe("LBFGS", function()
  ---An optimiser of Rosenbrock's function, whose minimum is at (1, 1), and a function that takes a step.
  local function rosenbrock(settings)
    local x, y = weight(-1.2), weight(1)
    local optimizer = optim.LBFGS({ x, weight(0), y }, settings)
    return optimizer, function()
      return optimizer:step(function()
        optimizer:zero_grad()
        local loss = (1 - x):square() + 100 * (y - x * x):square()
        loss:backward()
        return loss
      end):item(), x:item(), y:item()
    end
  end

  it("finds a minimum, and returns the loss from before the step", function()
    for _, search in ipairs { "strong_wolfe", false } do
      local _, step = rosenbrock { max_iter = 200, line_search_fn = search }
      local loss, x, y = step()
      assert.near(24.2, loss, 1e-12)
      assert.near(1, x, 1e-4)
      assert.near(1, y, 1e-4)
    end
  end)

  it("lengthens a first step that is far too short, until the slope has fallen by a tenth", function()
    local w = weight(2)
    local optimizer = optim.LBFGS({ w }, { lr = 1e-4, max_iter = 1, max_eval = 20, line_search_fn = "strong_wolfe" })
    optimizer:step(function()
      optimizer:zero_grad()
      local loss = w ^ 4
      loss:backward()
      return loss
    end)
    assert.is_true(math.abs(w:item()) ^ 3 <= 0.9 * 2 ^ 3)
  end)

  it("resumes with its history", function()
    local settings = { max_iter = 4, history_size = 2, line_search_fn = "strong_wolfe" }
    local first, step = rosenbrock(settings)
    local second, go_on = rosenbrock()
    step()
    assert.equal(5, first.param_groups[1].max_eval)
    second:load_state_dict(first:state_dict())
    local utils = tycho.nn.utils
    utils.vector_to_parameters(utils.parameters_to_vector(first.param_groups[1].params), second.param_groups[1].params)
    assert.same({ step() }, { go_on() })
  end)

  it("backs away from a loss that is NaN, and undoes a trial that raises", function()
    local w = weight(0.5)
    local optimizer = optim.LBFGS({ w }, { lr = 10, line_search_fn = "strong_wolfe" })
    local function closure()
      optimizer:zero_grad()
      local loss = 10 * w - w:log()
      loss:backward()
      return loss
    end
    refuses("too far", optimizer.step, optimizer, function() return w:item() > 0 and closure() or error "too far" end)
    assert.equal(0.5, w:item())
    optimizer.state = {}
    optimizer:step(closure)
    assert.near(0.1, w:item(), 1e-3)
  end)

  it("refuses what it cannot do", function()
    local optimizer = optim.LBFGS { weight(1) }
    refuses("step needs a closure", optimizer.step, optimizer)
    refuses("the closure must return the loss", optimizer.step, optimizer, function() end)
    refuses("expected one parameter group", optimizer.add_param_group, optimizer, { params = weight(1) })
    refuses("expected \"strong_wolfe\" or nil", optim.LBFGS, { weight(1) }, { line_search_fn = "armijo" })
  end)
end)

describe("an optimiser", function()
  it("follows its module to another dtype, with the state that it has", function()
    for _, Optimizer in ipairs { optim.Adam, optim.RMSprop } do
      local layer = tycho.nn.Linear(1, 1)
      local optimizer = Optimizer(layer:parameters())
      local before = descend(optimizer, layer.weight, 1)
      assert.are_not.equal(before, descend(optimizer, layer:double().weight, 1))
      local state = optimizer.state[layer.weight]
      assert.same({ 2, tycho.float64 }, { state.step, (state.exp_avg or state.square_avg).dtype })
    end
  end)

  it("has groups with their own settings, which can change", function()
    local a, b, c = weight(1), weight(1), weight(1)
    local given = { params = { a } }
    local optimizer = optim.SGD({ given, { params = b, lr = 0.5, name = "head" } }, { lr = 0.25 })
    optimizer:add_param_group { params = { c } }
    optimizer.param_groups[3].lr = 2
    local loss = a + b + c
    loss:backward()
    optimizer:step()
    assert.same({ 0.75, 0.5, -1 }, { a:item(), b:item(), c:item() })
    assert.equal("head", optimizer.param_groups[2].name)
    assert.is_nil(given.lr)
    assert.is_nil(optimizer.unknown)
    assert.equal(0.5, optim.SGD { a, lr = 0.5 }.param_groups[1].lr)
  end)

  it("skips parameters without a gradient, and clears gradients", function()
    local used, unused = weight(1), weight(1)
    local optimizer = optim.AdamW { used, unused }
    descend(optimizer, used, 1)
    assert.equal(1, unused:item())
    assert.is_nil(optimizer.state[unused])
    optimizer:zero_grad(false)
    assert.same({ 0 }, used.grad:tolist())
    optimizer:zero_grad()
    assert.is_nil(used.grad)
  end)

  it("takes the settings that only choose how PyTorch computes a step", function()
    local w = weight(1)
    assert.near(0.9, descend(optim.Adam({ w }, 0.1, { foreach = true, fused = true, capturable = true }), w, 1), 1e-6)
  end)

  it("makes a graph from before the step stale", function()
    local w = weight(1)
    local loss = w:square():sum()
    descend(optim.SGD { w }, w, 1)
    assert.error(function() loss:backward() end)
  end)

  it("runs a closure with gradients on, which may yield", function()
    local w = weight(1)
    local optimizer = optim.SGD({ w }, 0.25)
    local run = coroutine.wrap(function()
      return tycho.no_grad(optimizer.step, optimizer, function()
        local loss = w:square():sum()
        coroutine.yield()
        loss:backward()
        return loss
      end)
    end)
    run()
    assert.equal(1, run():item())
    assert.equal(0.5, w:item())
  end)

  it("can be a user's own", function()
    local Sign = optim.Optimizer:extend "Sign"
    function Sign:init(params) optim.Optimizer.init(self, params, { lr = 0.25 }) end
    function Sign:step()
      local _ <close> = tycho.no_grad()
      for _, group in ipairs(self.param_groups) do
        for _, param in ipairs(group.params) do param:sub_(param.grad:sign() * group.lr) end
      end
    end
    assert.equal(0.25, three_steps(Sign))
    assert.equal("Sign(\n  group 1: 1 parameters, lr=0.25\n)", tostring(Sign { weight(1) }))
  end)

  it("refuses bad parameters", function()
    local w = weight(1)
    refuses("SGD: parameter 2: expected a leaf, got the result of an op (MulBackward)", optim.SGD, { w, w * 2 })
    refuses("parameter 2 is a duplicate: it is already in this group, at 1", optim.SGD, { w, w })
    refuses("already in group 1", optim.Adam, { { params = w }, { params = w } })
    refuses("expected at least one parameter", optim.SGD, {}, { lr = 1 })
    refuses("such as model:parameters(), got Linear", optim.SGD, tycho.nn.Linear(1, 1))
    refuses("a table with a hole", optim.SGD, { w, nil, weight(1) }, { lr = 1 })
    refuses("a table without 'params'", optim.SGD, { { w } })
    refuses("a method is called with ':'", optim.SGD { w }.step)
  end)

  it("refuses bad settings, in groups too", function()
    local params = { weight(1) }
    refuses("SGD: argument 2 'lr': expected a finite number of 0 or more, got -1", optim.SGD, params, -1)
    refuses("Adam: argument 4 'eps'", optim.Adam, params, { eps = 0 / 0 })
    refuses("'nesterov' needs a positive momentum", optim.SGD, params, { nesterov = true })
    refuses("AdamW: argument 3 'betas': expected numbers of at least 0 and below 1, got 1",
      optim.AdamW, params, 0.1, { 0.9, 1 })
    refuses("'lr': expected number, got string", optim.Adam, { { params = params, lr = "0.1" } })
    refuses("did you mean 'momentum'?", optim.SGD, params, { momentun = 0.9 })
  end)
end)

describe("an optimiser's state_dict", function()
  it("is laid out as PyTorch's, with positions from 1", function()
    local w = weight(1)
    local optimizer = optim.Adam { { params = weight(1) }, { params = w, lr = 0.5 } }
    descend(optimizer, w, 1)
    local saved = optimizer:state_dict()
    assert.same({ { 1 }, { 2 } }, { saved.param_groups[1].params, saved.param_groups[2].params })
    assert.same({ 0.9, 0.999 }, saved.param_groups[2].betas)
    assert.is_nil(saved.state[1])
    descend(optimizer, w, 1)
    assert.equal(1, saved.state[2].step)
    assert.near(0.2, saved.state[2].exp_avg:item(), 1e-15)
  end)

  it("resumes exactly, through a file or not, and shares nothing", function()
    local path = os.tmpname()
    finally(function() os.remove(path) end)
    for Optimizer, settings in pairs { [optim.Adam] = { lr = 0.3 }, [optim.SGD] = { lr = 0.1, momentum = 0.9 } } do
      local w = weight(1)
      local first = Optimizer({ weight(0), w }, settings)
      local midway = descend(first, w, 2)
      local saved = first:state_dict()
      tycho.save(saved, path)
      local expected = descend(first, w, 3)
      for _, state in ipairs { saved, saved, (tycho.load(path)) } do
        local v = weight(midway)
        local second = Optimizer { weight(0), v }
        second:load_state_dict(state)
        assert.equal(expected, descend(second, v, 3))
      end
    end
  end)

  it("takes the parameters' dtype", function()
    local w, narrow = weight(1), tycho.ones(1, { requires_grad = true })
    local first, second = optim.Adam { w }, optim.Adam { narrow }
    descend(first, w, 1)
    second:load_state_dict(first:state_dict())
    assert.equal(tycho.float32, second.state[narrow].exp_avg.dtype)
  end)

  it("is refused whole if it does not fit", function()
    local w = weight(1)
    local source, target = optim.Adam({ w }, 0.5), optim.Adam { tycho.ones(2) }
    descend(source, w, 1)
    local function load(state) target:load_state_dict(state) end
    refuses("group 1, parameter 1: 'exp_avg': expected a tensor of the shape {2}, got {1}", load, source:state_dict())
    refuses("group 1: expected 1 parameters, got 2", load, optim.Adam { w, weight(1) }:state_dict())
    refuses("load_state_dict: group 1: '", load, optim.SGD { w }:state_dict())
    refuses("expected an optimiser's state", load, {})
    assert.equal(1e-3, target.param_groups[1].lr)
    assert.same({}, target.state)
  end)
end)
