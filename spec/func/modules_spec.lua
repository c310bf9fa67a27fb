local check = require "spec.support.check"
local refuses = require "spec.support.refuses"
local tycho = require "tycho"
local func, nn = tycho.func, tycho.nn

local function parameter(value) return nn.Parameter(tycho.tensor(value)) end

local Chain = nn.Module:extend "Chain"
function Chain:init()
  self.first = parameter(2.0)
  self.again = self.first
  self.rest = { parameter(3.0), last = nn.ParameterList { parameter(5.0) } }
  self:register_buffer("calls", tycho.tensor(0.0))
end
function Chain:forward(x, options)
  self.calls = self.calls + 1
  local y = (x * self.first + self.again) * self.rest[1]
  for _, factor in ipairs(self.rest.last) do y = y * factor end
  return options and y + options.shift or y
end

describe("functional_call", function()
  local one, ten = tycho.tensor(1.0), tycho.tensor(10.0)

  it("replaces tensors by their paths for one call", function()
    local model = Chain()
    check.near(400, func.functional_call(model, { ["rest.0"] = ten, ["rest.last.0"] = ten }, one))
    check.near(60, model(one))
    assert.equal(3, #model:parameters())
  end)

  it("finds a key that holds a dot, fills an empty field, and refuses a path that leads nowhere", function()
    local model = nn.Linear(1, 1, false)
    model.extra = { ["a.b"] = parameter(1.0) }
    model:register_forward_hook(function(_, _, y) return y * model.extra["a.b"] end)
    check.near({ 100 }, func.functional_call(model, { ["extra.a.b"] = ten, bias = ten:view(1) }, tycho.zeros(1)))
    assert.same({ 0 }, model(tycho.zeros(1)):tolist())
    refuses("Linear has no place for a tensor 'module.weight'", func.functional_call, model,
      { ["module.weight"] = one }, one)
  end)

  it("keeps ties unless told not to", function()
    check.near(300, func.functional_call(Chain(), { again = ten }, one))
    check.near(180, func.functional_call(Chain(), { again = ten }, one, { tie_weights = false }))
    refuses("'first' and 'again' are one tensor", func.functional_call, Chain(), { first = one, again = ten }, one)
  end)

  it("takes several tables, a sequence of arguments and keywords for the module", function()
    local parts = { { first = one }, { ["rest.0"] = one } }
    check.near(11, func.functional_call(Chain(), parts, { one }, { kwargs = { shift = 1 } }))
    refuses("'first' is given twice", func.functional_call, Chain(), { parts[1], parts[1] }, one)
  end)

  it("hands back a buffer that forward assigns, and restores the module after an error", function()
    local model, state = Chain(), { calls = ten, first = one }
    func.functional_call(model, state, one)
    check.near(11, state.calls)
    refuses("mul", func.functional_call, model, state, "text")
    check.near(0, model.calls)
    check.near(2, model.first)
  end)

  it("lists missing and unexpected keys if it is strict", function()
    refuses("missing key 'bias', unexpected key 'other'", func.functional_call, nn.Linear(1, 1),
      { weight = one, other = one }, one, { strict = true })
    refuses("expected tensors by name, got number at the key weight", func.functional_call, Chain(), { weight = 1 })
  end)

  it("is differentiated by what it is given", function()
    local model = Chain()
    local gradients = func.grad(function(p) return func.functional_call(model, p, ten) end) { first = one }
    check.near(165, gradients.first)
    assert.is_nil(model.first.grad)
  end)
end)

describe("stack_module_state", function()
  it("stacks parameters and buffers into new leaves", function()
    local parameters, buffers = func.stack_module_state { Chain(), Chain() }
    check.near({ 3, 3 }, parameters["rest.0"])
    assert.is_true(parameters.first.is_leaf and parameters.first.requires_grad)
    assert.is_nil(parameters.again)
    assert.is_false(buffers.calls.requires_grad)
  end)

  it("refuses models that differ", function()
    refuses("at least one module", func.stack_module_state, {})
    refuses("models of one class", func.stack_module_state, { Chain(), nn.Linear(1, 1) })
    refuses("all in training mode", func.stack_module_state, { Chain(), Chain():eval() })
    refuses("has the shape {1, 1} in model 1", func.stack_module_state, { nn.Linear(1, 1), nn.Linear(2, 1) })
  end)
end)
