local check = require "spec.support.check"
local tycho = require "tycho"

describe("a guard", function()
  for name, open in pairs {
    enable_grad = tycho.enable_grad,
    dual_level = tycho.autograd.forward_ad.dual_level,
    record_function = function() return tycho.profiler.record_function "region" end,
  } do
    it("of " .. name .. " prints what to do, can be closed twice, and warns only if it is forgotten", function()
      check.warnings(check.collect)
      local warnings = check.warnings(function()
        local guard = open()
        assert.matches(("^an open guard of %s, .*local _ <close> = %s%%("):format(name, name), tostring(guard))
        for _ = 1, 2 do local _ <close> = guard end
        assert.equal("a closed guard of " .. name, tostring(guard))
        coroutine.wrap(function() open() end)()
        guard = nil -- luacheck: no unused
        check.collect()
      end)
      assert.equal(1, #warnings)
      assert.matches("the guard of " .. name .. " from spec/surface/values_spec.lua", warnings[1], 1, true)
    end)
  end
end)

describe("a handle", function()
  it("removes its hook or kernel when it is closed", function()
    local x, layer, calls = check.leaf(1), tycho.nn.Identity(), 0
    local op = tycho.library.op "handle_spec::same(Tensor x) -> Tensor" { composite = tycho.clone }
    local function count() calls = calls + 1 end
    do
      local _ <close> = x:register_hook { hook = count }
      local _ <close> = layer:register_forward_hook(count)
      local _ <close> = tycho.library.impl(op, function(y) return y * 5 end)
      op(layer(x)):backward()
    end
    op(layer(x)):backward()
    assert.same({ 2, 5 + 1 }, { calls, x.grad:item() })
  end)
end)
