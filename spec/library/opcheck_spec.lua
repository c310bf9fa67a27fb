local check = require "spec.support.check"
local tycho = require "tycho"

local leaf, hidden, library = check.leaf, check.hidden, tycho.library

local count = 0

---The op x^2 * w, right but for `changes`.
local function planted(changes, schema)
  local definition = {
    forward = function(x, w) return x * x * w end,
    backward = {
      x = function(grad, x, w) return 2 * grad * x * w end,
      w = function(grad, x) return grad * x * x end,
    },
  }
  for field, value in pairs(changes) do
    ((field == "x" or field == "w") and definition.backward or definition)[field] = value
  end
  count = count + 1
  return library.op(("opcheck::op%d%s"):format(count, schema or "(Tensor x, Tensor w) -> Tensor"))(definition)
end

local function with_context(backward)
  return planted {
    setup_context = function(ctx, inputs) ctx:save_for_backward(inputs[1], inputs[2]) end,
    backward = function(ctx, grad)
      local x, w = table.unpack(ctx.saved_tensors)
      return backward(ctx.needs_input_grad, 2 * grad * x * w, grad * x * x)
    end,
  }
end

local function device_kernel(kernel)
  local defined = library.define(("opcheck::bare%d(Tensor x, Tensor w) -> Tensor"):format(count))
  count = count + 1
  library.impl(defined, "CPU", kernel)
  return defined
end

local function arguments() return { leaf { 0.5, 2 }, leaf { 3, -1 } } end

describe("opcheck", function()
  it("refuses at once an argument that lies far beyond the others", function()
    check.raises(function() tycho.library.opcheck(tycho.sin, { [1 << 40] = tycho.ones(1) }) end, "at position")
  end)

  it("passes a right op, and leaves its arguments and the random state alone", function()
    local args, state = arguments(), tycho.get_rng_state()
    assert.equal("SUCCESS", library.opcheck(planted {}, args).gradients)
    library.opcheck("tycho::mul_", args)
    library.opcheck(tycho.nn.functional.dropout, { args[1] }, { p = 0.5 })
    assert.same({ { 0.5, 2 }, 0 }, { args[1]:tolist(), args[1]._version })
    assert.is_nil(args[1].grad)
    assert.is_true(state:equal(tycho.get_rng_state()))
  end)

  it("checks float32 arguments in float64, and accepts a declared limit", function()
    local args = { leaf({ 0.5, 2 }):float(), leaf({ 3, -1 }):float() }
    library.opcheck(planted {}, args)
    library.opcheck(planted { once_differentiable = true }, args)
    local slightly_off = planted { w = function(grad, x) return 1.01 * grad * x * x end }
    check.raises(function() library.opcheck(slightly_off, args) end, "gradients")
  end)

  -- For each fault: the op, exactly the checks that must fail, and a word of the reason.
  for fault, case in pairs {
    ["a wrong formula"] = {
      planted { x = function(grad, x, w) return grad * x * w end }, { "gradients" }, "reverse mode",
    },
    ["an input wrongly called constant"] = { planted { w = false }, { "gradients" }, "input 2" },
    ["a formula that gives NaN"] = { planted { w = function(grad) return grad * (0 / 0) end }, { "gradients" }, "nan" },
    ["a formula that ignores its gradient"] = {
      planted { w = function(x) return x * x end }, { "gradients" }, "reverse mode",
    },
    ["a wrong second derivative"] = {
      planted { w = function(grad, x) return grad * x * x:detach() end }, { "gradients" }, "second order",
    },
    ["a backward that autograd cannot follow"] = {
      planted { w = function(grad, x) return hidden(grad * x * x) end }, { "gradients" }, "second order",
    },
    ["a wrong jvp"] = {
      planted { jvp = function(x_tangent, w) return x_tangent * w end }, { "gradients" }, "forward mode",
    },
    ["a jvp wrongly called linear"] = { planted { jvp = "linear" }, { "gradients" }, "forward mode" },
    ["no backward"] = { device_kernel(hidden), { "gradients", "needs_input_grad" }, "no backward formula" },
    ["a device kernel that records"] = {
      device_kernel(tycho.mul), { "autograd_registration", "gradients", "needs_input_grad" }, "device kernel records",
    },
    ["an undeclared mutation"] = {
      planted { forward = function(x, w) return x * w:mul_(x) end }, { "schema", "gradients", "needs_input_grad" },
      "changes 'w'",
    },
    ["an undeclared mutation through .data"] = {
      planted { forward = function(x, w) return x * x * w + w.data:mul_(-1) * 0 end },
      { "schema", "gradients", "needs_input_grad" }, "changes 'w'",
    },
    ["an undeclared alias"] = {
      planted { forward = function(x) return x:view(-1) end, x = function(grad) return grad end, w = false },
      { "schema" }, "shares memory with 'x'",
    },
    ["two results in one memory"] = {
      planted({ forward = function(x) local y = x * 2; return y, y end, backward = false },
        "(Tensor x, Tensor w) -> (Tensor, Tensor)"), { "schema" }, "results 1 and 2",
    },
    ["a wrong needs_input_grad branch"] = {
      with_context(function(needs, dx, dw) return needs[1] and dx, needs[1] and dw end),
      { "gradients", "needs_input_grad" }, "input 2",
    },
    ["a gradient that depends on what else is needed"] = {
      with_context(function(needs, dx, dw) return needs[2] and dx or 2 * dx, dw end),
      { "gradients", "needs_input_grad" }, "input 1",
    },
  } do
    it("names the fault of " .. fault, function()
      local message, failed = check.raises(function() library.opcheck(case[1], arguments()) end, case[3]), {}
      for name in message:gmatch "\n  ([%w_]+):" do failed[#failed + 1] = name end
      assert.same(case[2], failed)
    end)
  end

  it("names the fault of another result under functionalize", function()
    local differs = planted {}
    library.impl(differs, "Functionalize", tycho.mul)
    check.raises(function() library.opcheck(differs, arguments()) end, "\n  functionalize: result 1")
  end)

  it("takes arguments whose elements overlap, and still finds a wrong formula", function()
    local args = { leaf { 1.5, -2 }:expand(3, 2), leaf { 0.5 }:expand(3, 2) }
    assert.equal("SUCCESS", library.opcheck(planted {}, args).gradients)
    local wrong = planted { w = function(grad, x) return grad * x end }
    check.raises(function() library.opcheck(wrong, args) end, "gradients")
    assert.same({ { 1.5, -2 }, { 0.5, 0.5 } }, { args[1][3]:tolist(), args[2][3]:tolist() })
  end)
end)
