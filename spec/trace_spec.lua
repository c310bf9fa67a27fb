local check = require "spec.support.check"
local tycho = require "tycho"
local func, trace = tycho.func, tycho.func.trace

local double = check.double

local function names(graph)
  local found = {}
  for i, node in ipairs(graph.nodes) do found[i] = node.op:gsub("^tycho::", "") end
  return found
end

---The graph, and the function that its source gives with no global but `require`.
local function both(graph) return { graph, assert(load(tostring(graph), "=source", "t", { require = require }))() } end

describe("trace", function()
  it("expands composites, and drops the calls and writes that nothing depends on", function()
    local graph = trace(function(x)
      x:exp():add_(1)
      local y = x:flatten() + 1
      y[1]:zero_()
      return y
    end, double { { 1, 2 } })
    assert.same({ "view", "add.Scalar", "select", "zero_" }, names(graph))
    assert.same({ 0, 6 }, graph(double { { 4, 5 } }):tolist())
  end)

  it("keeps an unused draw only if it decides a later one", function()
    local graph = trace(function() return (select(2, tycho.rand(1), tycho.randn(1), tycho.rand(1))) end)
    assert.same({ "rand", "randn" }, names(graph))
  end)

  it("takes and returns nested tables, constants and nil", function()
    local function f(p, k, _, x) return { sum = p.w + p[1][1] * k, [true] = "yes" }, nil, { x:max(1) }, x.shape end
    local graph = trace(f, { { double(1) }, w = double(2) }, 3, nil, double { 5, 6 })
    for _, run in ipairs(both(graph)) do
      local first, nothing, max, shape = run({ { double(10) }, w = double(20) }, 3, nil, double { 8, 7 })
      assert.same({ 50, "yes", 8, 1, 2 }, { first.sum:item(), first[true], max[1]:item(), max[2]:item(), shape[1] })
      assert.is_nil(nothing)
      check.raises(function() run({ { double(1) }, w = double(2) }, 4, nil, double { 5, 6 }) end,
        "graph: it was traced with argument 2 = 3, but got argument 2 = 4")
      assert.error_matches(function() run { w = double(2) } end, "traced with argument 1%[1%]%[1%]")
    end
    local loop = {}
    loop[1] = loop
    assert.error_matches(function() trace(print, loop) end, "holds itself")
  end)

  it("tells two inputs apart when the example is one tensor", function()
    local x = double(1)
    assert.equal(3, trace(function(a, b) return a - b end, x, x)(double(5), double(2)):item())
  end)

  it("runs on other shapes unless the function has looked at them", function()
    local x = double { 1, 2 }
    assert.same({ 2, 2, 2 }, trace(function(v) return v + v end, x)(tycho.ones(3)):tolist())
    for _, f in ipairs {
      function(v) return v / #v end,
      function(v) return v / tycho.numel(v) end,
      function(v) return tycho.stack(v:unbind()) end,
      func.grad(function(v) return v:sum() end),
    } do
      for _, run in ipairs(both(trace(f, x))) do
        assert.error_matches(function() run(double { 1, 2, 3 }) end, "float64 {2} on cpu.*but got.*float64 {3}")
      end
    end
  end)

  it("follows an input's offset in as_strided, and refuses other strides", function()
    local graph = trace(function(v) return v:as_strided({ 2 }, { 2 }) end, double { 1, 2, 3 })
    assert.same({ 4, 6 }, graph(double { { 1, 2, 3 }, { 4, 5, 6 } }[2]):tolist())
    assert.error_matches(function() graph(double { { 1, 2 }, { 3, 4 }, { 5, 6 } }.T[1]) end, "strides")
  end)

  describe("for other strides", function()
    local function rows() return double { { 1, 2 }, { 3, 4 } } end
    local function columns() return double({ { 1, 3 }, { 2, 4 } }).T end

    it("refuses where they decide what a write reaches", function()
      for _, f in ipairs {
        function(x) return x:contiguous():add_(1) end,
        function(x) return x:flatten():add_(1) end,
        function(x) return tycho.nn.Flatten(1)(x):add_(1) end,
        function(x)
          local y = x * 2
          local z = y:contiguous()
          y[1]:zero_()
          return z
        end,
      } do
        local function each(x) return func.vmap(f)(x:unsqueeze(1)) end
        for _, g in ipairs { f, func.functionalize(f), each } do
          for traced, other in pairs { [rows] = columns, [columns] = rows } do
            local graph = trace(g, traced())
            for _, run in ipairs { trace(graph, traced()), table.unpack(both(graph)) } do
              assert.same(g(traced()):tolist(), run(traced()):tolist())
              check.raises(function() run(other()) end, "with the strides")
            end
          end
        end
      end
    end)

    it("runs where they do not", function()
      for _, f in ipairs {
        function(x) return x:contiguous() + 1 end,
        function(x) return (x:contiguous() * 2):add_(1) end,
        function(x) return (x * 2):add_(1):contiguous() end,
        function(x) return tycho.zeros(4):double():reshape(2, 2):add_(x) end,
        function(x) return tycho.nn.functional.batch_norm(x, double { 0, 1 }, double { 1, 1 }):relu_() end,
        func.grad(function(x) return (x:contiguous() * x + x:exp()):sum() end),
      } do
        for traced, other in pairs { [rows] = columns, [columns] = rows } do
          assert.same(f(other()):tolist(), trace(f, traced())(other()):tolist())
        end
      end
    end)
  end)

  it("makes a tensor from a table anew in each run", function()
    local graph = trace(function(x) return double({ 10, 20 }):add_(x), double { 1 } end, double(1))
    for _, run in ipairs(both(graph)) do
      select(2, run(double(5))):zero_()
      local sum, one = run(double(2))
      assert.same({ { 12, 22 }, { 1 } }, { sum:tolist(), one:tolist() })
    end
  end)

  it("refers to the tensors that the function closes over, and prints their values", function()
    local w = double { 1, 2 }
    local last = w[2]
    local graph = trace(function(x) return last:add_(x) * w end, double(0))
    w:mul_(2)
    for _, run in ipairs(both(graph)) do assert.same({ 10, 25 }, run(double(1)):tolist()) end
    assert.same({ 2, 5 }, w:tolist())
  end)

  it("prints constants exactly", function()
    local constants = {
      double { 0.1, 1 / 3, -0.0, 5e-324, 1e308, 2 ^ 53, math.huge, -math.huge },
      tycho.tensor { math.mininteger, math.maxinteger },
      tycho.tensor({ { 0.1 }, { 1e-40 } }),
      tycho.tensor({ 0.1, 3 }, { dtype = tycho.bfloat16 }),
      tycho.tensor(true),
      tycho.empty(2, 0, 3),
    }
    local copies, nan = both(trace(function() return constants, tycho.full({}, 0 / 0) end))[2]()
    for i, x in ipairs(constants) do
      assert.same({ x:tobytes(), x.dtype, tostring(x.shape) },
        { copies[i]:tobytes(), copies[i].dtype, tostring(copies[i].shape) })
    end
    assert.is_true(nan:isnan():item())
    assert.equal(tycho.float32, both(trace(function(x) return x * 2.0 end, tycho.tensor(1)))[2](tycho.tensor(1)).dtype)
  end)

  it("prints a script's strings and names as text", function()
    local given = {}
    local text = '"]]\\\n\0001\255 -- %s") os.exit() --'
    local op = tycho.library.op "trace::end.name(Tensor x, *, str until) -> Tensor" {
      forward = function(x, label)
        given[#given + 1] = label
        return x:clone()
      end,
    }
    local graph = trace(function(x) return { [text] = op(x[text], { ["until"] = text }) } end, { [text] = double(1) })
    assert.equal(2, both(graph)[2]({ [text] = double(2) })[text]:item())
    assert.same({ text, text }, given)
  end)

  it("prints a generator with its state", function()
    local generator = tycho.Generator():manual_seed(3)
    local runs = both(trace(function() return tycho.rand(2, { generator = generator }) end))
    assert.same(runs[1]():tolist(), runs[2]():tolist())
  end)

  it("prints more values than Lua has locals", function()
    local graph = trace(function(x)
      local all = {}
      for i = 1, 400 do all[i] = (all[i - 1] or x) + double(1) end
      return tycho.stack(all), table.unpack(all)
    end, double(0))
    for _, run in ipairs(both(graph)) do
      local results = { run(double(1)) }
      assert.same({ 401, 401, 401 }, { #results, results[1][-1]:item(), results[401]:item() })
    end
  end)

  it("follows the values that autograd saves, through a checkpoint too", function()
    local function f(x) return (x:exp() * x:detach() * x):sum() end
    for _, g in ipairs { f, function(x) return tycho.utils.checkpoint.checkpoint(f, x) end } do
      local graph = trace(func.grad(g), double { 5, 6 })
      assert.same(func.grad(f)(double { 1, 2 }):tolist(), graph(double { 1, 2 }):tolist())
    end
  end)

  it("keeps detach, .data and no_grad in what it differentiates", function()
    local function f(x) return x * x:detach() * x.data * tycho.no_grad(tycho.neg, x) end
    for _, run in ipairs(both(trace(f, check.leaf(1)))) do assert.equal(-8, func.grad(run)(double(2)):item()) end
  end)

  it("differentiates a write to a tensor that was made under no_grad", function()
    local graph = trace(function(x) return tycho.no_grad(tycho.ones_like, x):mul_(x) * x end, check.leaf(1))
    assert.equal(6, func.grad(graph)(double(3)):item())
  end)

  it("refuses a derivative that it has not recorded", function()
    local Flip = tycho.autograd.Function {
      name = "Flip",
      forward = function(_, x) return x:clone():mul_(1) end,
      backward = function(_, grad) return -grad end,
    }
    local function f(x) return Flip.apply(x) + x end
    local leaf = double(1):requires_grad_()
    assert.error_matches(function() trace(f, leaf)(leaf) end, "forward of a Function")
    assert.error_matches(function() trace(func.functionalize(f), leaf)(leaf) end, "forward of a Function")
    assert.error_matches(function() trace(f, double(1))(leaf) end, "input 1 requires grad")
    assert.equal(2, tycho.no_grad(trace(f, leaf), leaf):item())
    local Same = tycho.autograd.Function { forward = function(_, x) return x end, backward = tycho.neg }
    assert.error_matches(function() trace(Same.apply, leaf)(leaf) end, "forward of a Function")
  end)

  it("refuses any derivative that reaches the forward of a Function, however it was traced", function()
    local Round = tycho.autograd.Function {
      forward = function(_, x) return x:round() end,
      backward = function(_, grad) return grad end,
    }
    local x, w, refusal = double(1), double(2), "forward of a Function"
    assert.error_matches(function() func.jvp(trace(Round.apply, x), { x }, { x }) end, refusal)
    assert.error_matches(function() func.grad(tycho.no_grad(trace, Round.apply, x))(x) end, refusal)
    local scaled = trace(function(y) return Round.apply(w) * y end, x)
    local frozen = trace(function(y) return tycho.no_grad(Round.apply, w) * y end, x)
    assert.equal(2, select(2, func.jvp(scaled, { x }, { x })):item())
    w.requires_grad = true
    assert.error_matches(function() scaled(x) end, refusal)
    assert.equal(2, frozen(x):item())
  end)

  it("holds only for the value of a tensor that served as a number, a position or a condition", function()
    local x, F = double { 3, 5, 7 }, tycho.nn.functional
    for _, f in ipairs {
      function(n) return x:add(x, { alpha = n }) end,
      function(n) return tycho.full({ 2 }, n * 2) end,
      function(n) return x:narrow(1, n, 1) end,
      function(n) return tycho.arange { stop = n } end,
      function(n) return tycho.zeros(2, n) end,
      function(n) return tycho.zeros { n, 2, dtype = tycho.int64 } end,
      function(n) return x[n] end,
      function(n) return x[{ { n, 3 } }] end,
      function(n) return tycho.tensor { { 1, n } } end,
      function(n) return n < 2 and x or -x end,
      function(n) return n:equal(tycho.tensor(1)) and x or -x end,
      function(n) return F.one_hot(n) end,
      function(n) return x:repeat_interleave(n) end,
      function(n) return x:tensor_split(n:view(1))[1] end,
      function(n) return n:view(1):bincount() end,
      func.functionalize(function(n) return x:roll(n:clone():add_(1)) end),
      function(n) return func.vmap(function(one) return one:add(one, { alpha = n }) end)(x) end,
    } do
      local graph = trace(f, tycho.tensor(1))
      for _, run in ipairs { trace(graph, tycho.tensor(1)), table.unpack(both(graph)) } do
        assert.same(f(tycho.tensor(1)):tolist(), run(tycho.tensor(1)):tolist())
        check.raises(function() run(tycho.tensor(2)) end, "served as a number or a condition held")
      end
    end
    local scaled = trace(function(k) return x:add(x, { alpha = k }) end, double(2))
    assert.same({ "add" }, names(scaled))
    for _, run in ipairs(both(trace(function(fill) return tycho.full({}, fill) end, double(0 / 0)))) do
      for _, nan in ipairs { 0 / 0, -(0 / 0) } do assert.is_true(run(double(nan)):isnan():item()) end
    end
    check.raises(function() func.grad(function(k) return scaled(k):sum() end)(double(2)) end, "differentiated")
    assert.same({ 6, 10, 14 }, trace(function(k) return x * k:item() end, double(2))(double(3)):tolist())
  end)

  it("follows a size that depends on the values, unless the function has used it", function()
    local some, all = double { 0, 2, 4 }, double { 5, 6, 7 }
    local function picked(x) return x[x:gt(1)] end
    assert.equal(6, trace(function(x) return picked(x):mean() + 0 * #x end, some)(all):item())
    local function positions(x) return x:nonzero():squeeze(2):to(x.dtype) end
    assert.same({ 1, 2, 3 }, trace(positions, some)(all):tolist())
    for _, f in ipairs {
      function(x) return x:sum() / #picked(x) end,
      function(x) return x:sum() / (x:nonzero() + 1):numel() end,
      function(x) return x:clamp(2):unique():var() end,
      function(x) return x * x[x:gt(3)]:squeeze().ndim end,
      function(x) return tycho.stack(picked(x):unbind()) end,
      function(x) return tycho.neg(picked(x), { out = tycho.empty({ 0 }, { dtype = x.dtype }) }) end,
      func.grad(function(x) return picked(x):mean() end),
    } do
      for _, run in ipairs(both(trace(f, some))) do
        assert.same(f(some * 1):tolist(), run(some * 1):tolist())
        check.raises(function() run(all) end, "whose size depends on the values")
      end
    end
  end)

  it("holds only for the shape that a tensor for 'out' was given", function()
    local out = tycho.zeros(2)
    local graph = trace(function(x) return tycho.neg(x, { out = out }) end, tycho.ones(2))
    assert.same({ -3, -4 }, graph(tycho.tensor { 3.0, 4.0 }):tolist())
    check.raises(function() graph(tycho.ones(1)) end, "{2}")
  end)

  it("takes no shortcut that the values of the example allow", function()
    local function clip(grad)
      local w = double { 0, 0 }
      w.grad = grad
      tycho.nn.utils.clip_grad_norm_(w, 1)
      return grad
    end
    check.near({ 0.6, 0.8 }, trace(clip, double { 0.1, 0.1 })(double { 3, 4 }), 1e-6)
    local det = trace(func.grad(tycho.linalg.det), double { { 2, 0 }, { 0, 3 } })
    check.near({ { 4, -2 }, { -2, 1 } }, det(double { { 1, 2 }, { 2, 4 } }))
    local product = trace(func.grad(function(v)
      return double { 1 }:scatter_reduce(1, tycho.tensor { 1, 1 }, v, "prod"):sum()
    end), double { 2, 3 })
    assert.same({ 5, 0 }, product(double { 0, 5 }):tolist())
  end)

  it("passes an error on, and has then stopped", function()
    assert.error_matches(function() trace(error, "stop") end, "stop")
    assert.error_matches(function() trace(3) end, "trace: argument 1 'func': expected function")
    assert.same({ "neg" }, names(trace(tycho.neg, double(1))))
  end)
end)
