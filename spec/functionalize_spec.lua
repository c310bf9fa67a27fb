local check = require "spec.support.check"
local tycho = require "tycho"
local func, library = tycho.func, tycho.library
local functionalize, trace = func.functionalize, func.trace

local SETTINGS = { { remove = "mutations" }, { remove = "mutations_and_views" } }

local double = check.double
local function square() return double { { 1, 2 }, { 3, 4 } } end

local function names(graph)
  local found = {}
  for i, node in ipairs(graph.nodes) do found[i] = node.op:match "::([%w_]+)" end
  return found
end

local function writes(graph)
  local found = {}
  for _, name in ipairs(names(graph)) do found[#found + 1] = name:match ".*[^_]_$" end
  return found
end

---`f` gives `expected` as it is, functionalized, and from a graph and its source, in which nothing mutates.
local function agrees(f, expected)
  assert.same(expected, f(square()):tolist())
  for _, options in ipairs(SETTINGS) do
    local graph = trace(functionalize(f, options), square() + 10)
    assert.same({}, writes(graph))
    for _, form in ipairs { functionalize(f, options), graph, assert(load(tostring(graph)))() } do
      assert.same(expected, form(square()):tolist())
    end
  end
end

describe("functionalize", function()
  it("lets no mutating op through, but one copy_ at the end for an input", function()
    local seen, x = {}, square()
    library.intercept(function(op, ...)
      seen[#seen + 1] = op.name
      return op(...)
    end, functionalize(function(v) v:mul_(2)[2]:add_(1) end), x)
    assert.same({ "tycho::mul.Scalar", "tycho::select", "tycho::add.Scalar", "tycho::select_scatter", "tycho::copy_" },
      seen)
    assert.same({ { 2, 4 }, { 7, 9 } }, x:tolist())
    assert.equal(2, x._version)
  end)

  it("writes through each view with its scatter or its inverse", function()
    for _, case in ipairs {
      { function(y) return y[2] end, "select_scatter" },
      { function(y) return y:unbind(2)[1] end, "select_scatter" },
      { function(y) return y[{ {}, { 2, 2 } }] end, "slice_scatter" },
      { function(y) return y:narrow(1, -1, 1) end, "slice_scatter" },
      { function(y) return y:chunk(2)[2] end, "slice_scatter" },
      { function(y) return y:diagonal(1) end, "diagonal_scatter" },
      { function(y) return y:as_strided({ 2 }, { 3 }) end, "_as_strided_scatter" },
      { function(y) return y:expand(3, 2, 2).T[1].T[2] end, "_as_strided_scatter" },
      { function(y) return y:view(4) end, "view" },
      { function(y) return y.T end, "permute" },
    } do
      local function f(x)
        local y = x:clone()
        case[1](y):neg_()
        return y
      end
      agrees(f, f(square()):tolist())
      assert.equal(case[2], table.remove(names(trace(functionalize(f), square()))))
    end
  end)

  it("copies with a broadcast and a conversion, and never shares the source", function()
    agrees(function(x) return x:long():copy_(x[2] / 2) end, { { 1, 2 }, { 1, 2 } })
    agrees(function(x) return x:float():add_(x) end, { { 2, 4 }, { 6, 8 } })
    local source = square()
    local copy = functionalize(function(x) return tycho.empty_like(x):copy_(x) end)(source)
    source:zero_()
    assert.same({ { 1, 2 }, { 3, 4 } }, copy:tolist())
  end)

  it("changes shapes in place", function()
    agrees(function(x)
      local y = x:clone()
      local row = y[1]
      y:t_():unsqueeze_(1)[1][2]:mul_(10)
      return y + row
    end, { { { 2, 23 }, { 21, 60 } } })
    agrees(function(x) return x:clone():add_(1):resize_(3) end, { 2, 3, 4 })
    agrees(function(x)
      local y = x:clone()
      local row = y[2]
      y:resize_(3, 2)[3]:copy_(row)
      y:add_(1)
      return y * row
    end, { { 8, 15 }, { 16, 25 }, { 16, 25 } })
    agrees(function(x) return tycho.mul(x, x, { out = x:new_empty { 0 } }) end, { { 1, 4 }, { 9, 16 } })
  end)

  it("resizes an input that is given as out, in a graph too", function()
    local f = functionalize(function(x, out) tycho.neg(x, { out = out }) end)
    for _, form in ipairs { f, trace(f, square(), double {}) } do
      local out = double {}
      form(square(), out)
      assert.same({ { -1, -2 }, { -3, -4 } }, out:tolist())
    end
  end)

  it("draws the same random numbers in place", function()
    local function f(x)
      local y = x:clone()
      y.T[1]:uniform_()
      y[2]:normal_()
      return tycho.nn.functional.dropout(y, 0.5, true, true) + x:clone().T:bernoulli_(x / 5)
    end
    local graph = trace(functionalize(f), square())
    assert.same({}, writes(graph))
    local results = {}
    for i, form in ipairs { f, functionalize(f), graph } do
      tycho.manual_seed(7)
      results[i] = form(square()):tolist()
      assert.same(results[1], results[i])
    end
  end)

  it("keeps inputs that share memory in step", function()
    local function f(a, b)
      a:add_(10)
      b:mul_(2)
      return a:sum() + b:sum()
    end
    for _, parts in ipairs {
      function(x) return x, x end,
      function(x) return x, x.T[2] end,
      function(x) return x[2], x end,
      function(x) return x[1], x[2] end,
      function(x) return x[1], x.T[2] end,
      function(x) return x.T[1], x.T[2] end,
    } do
      local want = square()
      local sum = f(parts(want)):item()
      for _, options in ipairs(SETTINGS) do
        for _, form in ipairs { functionalize(f, options), trace(functionalize(f, options), parts(square() * 3)) } do
          local x = square()
          assert.equal(sum, form(parts(x)):item())
          assert.same(want:tolist(), x:tolist())
        end
      end
    end
    local x = square()
    assert.error_matches(function() trace(functionalize(f), square(), square())(x, x) end,
      "in the memory of argument 1")
  end)

  it("writes only the part that an input shows", function()
    local x, row = square(), double { 1, 2 }
    functionalize(function(v) v[1]:zero_() end)(x.T[2])
    assert.same({ { 1, 0 }, { 3, 4 } }, x:tolist())
    functionalize(function(v) v[2]:mul_(3) end)(row:expand(2, 2))
    assert.same({ 3, 6 }, row:tolist())
  end)

  it("writes to a tensor that the function closes over", function()
    local count = double { 0, 0 }
    local f = functionalize(function(x) return x * count[2]:add_(1) end)
    assert.equal(10, f(square()):sum():item())
    local graph = trace(f, square())
    assert.same({ "copy_" }, writes(graph))
    assert.equal(30, graph(square()):sum():item())
    assert.same({ 0, 3 }, count:tolist())
  end)

  it("shows the new values to whatever reads them inside", function()
    local x = square()
    local peek = library.op "functionalize::peek(Tensor v) -> Tensor" { forward = function(v) return v + x:add_(1) end }
    functionalize(function(v)
      v[1]:fill_(7)
      assert.equal(7, v[1][2]:item())
      assert.same({ { 7, 7 }, { 3, 4 } }, v:tolist())
      assert.matches("7%.0, 7%.0", tostring(v))
      assert.same({ { 8, 8 }, { 4, 5 } }, peek(tycho.zeros(2, 2)):tolist())
      v:mul_(2)
    end)(x)
    assert.same({ { 16, 16 }, { 8, 10 } }, x:tolist())
  end)

  it("passes an error on, with the writes until then done", function()
    local x, thrown = square(), {}
    assert.equal(thrown, select(2, pcall(functionalize(function(v) error(v:neg_() and thrown) end), x)))
    assert.same({ { -1, -2 }, { -3, -4 } }, x:tolist())
    check.raises(function() functionalize(function(v) v[1]:add_(v) end)(x) end,
      check.place(-1) .. ": add_: argument 1 'self': the result has the shape {2, 2}")
    assert.error_matches(function() functionalize(function(v) v:long():div_(2) end)(x) end, "cannot be stored")
    assert.error_matches(function() coroutine.wrap(functionalize(coroutine.yield))() end, "yield")
    assert.error_matches(function() functionalize(print, { remove = "views" }) end, "'remove': expected")
  end)

  it("leaves ordinary tensors behind, which still share memory", function()
    local escaped
    local y = functionalize(function(x)
      local made = x * 2
      escaped = made[2]
      return made:add_(1)
    end)(square())
    escaped:neg_()
    assert.same({ { 3, 5 }, { -7, -9 } }, y:tolist())
    assert.equal(y, escaped._base)
  end)

  it("frees what it has made", function()
    check.collect()
    local before = tycho.memory_allocated()
    functionalize(function(x) return x:clone():add_(1)[1]:zero_() end)(tycho.ones(100, 100))
    check.collect()
    assert.equal(before, tycho.memory_allocated())
  end)

  it("nests in itself, and with trace either way round", function()
    local function inner(y) return y[1]:mul_(2):clone():add_(1) end
    for _, options in ipairs(SETTINGS) do
      local pure = functionalize(inner, options)
      for _, g in ipairs { pure, function(y) return trace(pure, y + 0)(y) end } do
        agrees(function(x)
          local y = x:clone():add_(1)
          local z = g(y)
          z[2]:neg_()
          return y * z
        end, { { 20, -42 }, { 20, -35 } })
      end
    end
    assert.same({ "clone", "neg_" }, functionalize(function(x)
      return names(trace(function(y) return y:clone():neg_() end, x:add_(1)))
    end)(square()))
  end)

  it("gives derivatives after it has returned, and keeps those of writes that autograd does not see", function()
    local function f(x)
      local y = x * x
      y[1]:mul_(3)
      tycho.no_grad(function() y[2]:mul_(5) end)
      y:detach():add_(1)
      y.data[1]:sub_(1)
      return (y * x):sum()
    end
    for _, form in ipairs { f, functionalize(f), trace(functionalize(f), square():requires_grad_()) } do
      local x = square():requires_grad_()
      form(x):backward()
      assert.same({ { 9, 36 }, { 64, 113 } }, x.grad:tolist())
    end
  end)

  it("runs an optimiser's step", function()
    local w = square():requires_grad_()
    local optimizer = tycho.optim.SGD({ w }, { lr = 0.25 })
    local graph = trace(functionalize(function(x)
      optimizer:zero_grad()
      w:mul(x):sum():backward()
      optimizer:step()
    end), square())
    assert.same({ "copy_" }, writes(graph))
    graph(square())
    assert.same({ { 0.5, 1 }, { 1.5, 2 } }, w:tolist())
  end)
end)

describe("a script's op under functionalize", function()
  it("runs on copies if it mutates", function()
    local given
    local schema = "functionalize::shift_(Tensor(a!) x, Tensor(b!)[] others, *, Tensor(c!)? log=None) -> (Tensor, int)"
    local shift = library.op(schema) {
      forward = function(x, others, log)
        given = x
        for _, other in ipairs(others) do other:add_(x) end
        if log then log:fill_(#others) end
        return x:neg_():sum(), 3
      end,
    }
    agrees(function(x)
      local y, log = x:clone(), double(0)
      local row = y[1]
      local sum, three = shift(row, { y[2] }, { log = log })
      shift(x[1]:clone(), {})
      return y + sum + three + log
    end, { { 0, -1 }, { 5, 7 } })
    local x = square()
    functionalize(function(v) shift(v, {}) end)(x)
    assert.is_false(rawequal(x, given))
    assert.same({ { -1, -2 }, { -3, -4 } }, x:tolist())
  end)

  it("can return a view", function()
    local last = library.op "functionalize::last(Tensor(a) x) -> Tensor(a)" { forward = function(x) return x[-1] end }
    agrees(function(x)
      local y = x:clone()
      last(y):mul_(2)
      last(y.T):add_(10)
      return y
    end, { { 1, 12 }, { 6, 18 } })
  end)

  it("uses its own kernel at the key, which is idle otherwise", function()
    local twice = library.op "functionalize::twice_(Tensor(a!) x) -> ()" { forward = function(x) x:mul_(2) end }
    local function f(x)
      local y = x:clone()
      twice(y[1])
      return y
    end
    local handle = library.impl(twice, "Functionalize", function(x) x:copy_(x + x) end)
    assert.same({ "clone", "select", "add", "select_scatter" }, names(trace(functionalize(f), square())))
    assert.same({ "clone", "select", "twice_" }, names(trace(f, square())))
    handle:remove()
    library.impl(twice, "Functionalize", function(keys, x) twice:redispatch(keys:after "Functionalize", x) end,
      { with_keyset = true })
    agrees(f, { { 2, 4 }, { 3, 4 } })
  end)

  it("passes through a fallback at the key", function()
    local seen = {}
    local handle = library.fallback("Functionalize", function(op, ...)
      seen[#seen + 1] = op.name
      return op(...)
    end)
    local y = functionalize(function(x) return x:clone():neg_() end)(square() + 0)
    handle:remove()
    assert.same({ "tycho::clone", "tycho::neg_" }, seen)
    assert.same({ { -1, -2 }, { -3, -4 } }, y:tolist())
  end)
end)

describe("a scatter", function()
  it("is one node", function()
    assert.same({ "select_scatter" }, names(trace(tycho.select_scatter, square(), double { 0, 0 }, 1, 2)))
  end)

  it("by strides counts in the storage of its input, and gives that no gradient inside the window", function()
    local x = square():requires_grad_()
    local y = x.T:as_strided_scatter(double { 0 }, { 1 }, { 1 }, 1)
    assert.same({ { 1, 3 }, { 0, 4 } }, y:tolist())
    y:sum():backward()
    assert.same({ { 1, 0 }, { 1, 1 } }, x.grad:tolist())
    assert.error_matches(function() x:select_scatter(double { 0 }, 1, 1) end, "'src': expected the shape {2}, got {1}")
  end)
end)
