-- Built-in ops are declared when a script first needs them, which must make no difference to it.
local system = require "spec.support.system"

local function fresh(script) return system.output_of("local x = tycho.ones(2, 2)\n" .. script) end

describe("a new process", function()
  it("has declared few ops, and declares the rest for a function, a method or a name", function()
    assert.equal("nil\t2.0\t8.0\t1.0\ttycho::cumsum\n", fresh [[
      print(package.loaded["tycho.ops.matmul"], tycho.trace(x):item(), x:matmul(x):sum():item(),
        tycho.nn.functional.avg_pool2d(x:view(1, 2, 2), 2):item(), tycho.ops.tycho.cumsum.name)]])
  end)

  it("declares an in-place form with all of its overloads, or an operator's op, when it is first used", function()
    assert.equal("nil\t24.0\tnil\t3\ttycho::lerp_.Scalar\n", fresh [[
      print(rawget(require("tycho.ops").ops, "mul_"), x:mul_(2):mul_(x + 1):sum():item(),
        package.loaded["tycho.ops.logic"], (~tycho.tensor(4) & 7):item(), tycho.ops.tycho.lerp_.Scalar.name)]])
  end)

  it("lists and suggests names that it has not declared", function()
    assert.equal("true\n", fresh 'for name in pairs(tycho) do if name == "conv2d" then print(true) end end')
    assert.matches("did you mean 'cumsum'", fresh "print(pcall(function() return x.cumsun end))")
    assert.matches("did you mean 'addcmul_'", fresh "print(pcall(function() return x.addcmul_2 end))")
    assert.matches("did you mean 'conv2d'", fresh "print(pcall(function() return tycho.conv2e end))")
  end)

  it("keeps what the script put under an op's name", function()
    assert.equal("mine\n", fresh 'tycho.sort = "mine"; x:sort(); print(tycho.sort)')
  end)

  it("declares ops inside a hook and a finalizer, and leaves the collector as it was", function()
    assert.equal("6.0\ttrue\n4.0\nfalse\n", fresh [[
      x:requires_grad_():register_hook(function(grad) return grad:cumsum(1) end)
      x:sum():backward()
      print(x.grad:sum():item(), collectgarbage "isrunning")
      setmetatable({}, { __gc = function() print(x:detach():mv(x:detach()[1]):diag():sum():item()) end })
      collectgarbage()
      collectgarbage "stop"
      local _ = tycho.conv2d
      print(collectgarbage "isrunning")]])
  end)

  it("recovers from an interrupt while it declares an in-place form", function()
    assert.equal("true\t16.0\n", fresh [[
      local function interrupt() debug.sethook(); error "interrupted" end
      local steps = 0
      repeat
        steps = steps + 7
      until pcall(function()
        debug.sethook(interrupt, "", steps)
        local _ = x.mul_
        debug.sethook()
      end)
      print(steps > 100, x:mul_(2):mul_(x):sum():item())]])
  end)

  it("recovers from an interrupt at any point of a declaration", function()
    assert.equal("true\t4.0\ttrue\tfalse\n", fresh [[
      local function interrupt() debug.sethook(); error "interrupted" end
      local function find()
        debug.sethook(interrupt, "", math.random(20000))
        local _ = tycho.conv2d
        debug.sethook()
      end
      math.randomseed(1)
      local failures = 0
      while not pcall(find) do failures = failures + 1 end
      x:requires_grad_():matmul(x):sum():backward()
      print(failures > 10, x.grad[1][1]:item(), collectgarbage "isrunning",
        (pcall(tycho.library.define, "tycho::mine(Tensor x) -> Tensor")))]])
  end)
end)
