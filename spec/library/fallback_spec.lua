local check = require "spec.support.check"
local refuses = require "spec.support.refuses"
local tycho = require "tycho"

local library = tycho.library

describe("an op with a device kernel and no autograd kernel", function()
  local doubled = library.define { schema = "fallback::doubled(Tensor x) -> Tensor" }
  local doubled_ = library.define "fallback::doubled_(Tensor(a!) x) -> Tensor(a!)"
  local hidden = library.define "fallback::hidden(Tensor x) -> Tensor"
  library.impl(doubled, "CPU", function(x) return x * 2 end)
  library.impl(doubled_, "CPU", function(x) return x:mul_(2) end)
  library.impl(hidden, "CPU", check.hidden)

  after_each(function() library.set_autograd_fallback_mode { mode = "error" } end)

  it("under warn gives what its kernel recorded, with a warning", function()
    library.set_autograd_fallback_mode "warn"
    assert.matches('the autograd fallback, in the mode "warn"', library.explain(doubled), 1, true)
    for op, gradient in pairs { [doubled] = { 2 }, [doubled_] = { 2 }, [hidden] = false } do
      local x = check.leaf { 1 }
      local warnings = check.warnings(function() op(x * 1):sum():backward() end)
      assert.same({ 1, gradient }, { #warnings, x.grad and x.grad:tolist() or false })
      assert.matches(op.name, warnings[1], 1, true)
    end
  end)

  it("has no fourth mode", function()
    refuses([[expected "error", "warn" or "nothing", got "loud"]], library.set_autograd_fallback_mode, "loud")
  end)

  it("cannot be defined twice, or at an unknown key", function()
    refuses("is defined already, at spec/library/fallback_spec.lua:8", library.define, doubled.schema)
    refuses("unknown dispatch key 'Meta'", library.has_kernel_for_dispatch_key, doubled, { key = "Meta" })
  end)
end)
