local check = require "spec.support.check"
local mapping = require "spec.support.mapping"
local refuses = require "spec.support.refuses"
local tycho = require "tycho"
local func, nn, F, vmap = tycho.func, tycho.nn, tycho.nn.functional, tycho.vmap
local double, leaf, near = check.double, check.leaf, check.near

local function rows() return double { { 1, 2, 3 }, { 4, 5, 6 } } end
local function same(x) return x end

local function agrees(f, ...) mapping.expect_same("vmap", { vmap(f)(...) }, { mapping.loop(f)(...) }) end

describe("vmap", function()
  it("follows in_dims and out_dims through nested tables", function()
    local function f(p, shift, label) return { y = p.w * p.scale + shift, label = label }, p.scale end
    local options = { in_dims = { { w = 2, scale = false }, 1, false }, out_dims = { { y = -1, label = false }, 1 } }
    local result, scale = vmap(f, options)({ w = rows(), scale = double(2) }, double { 10, 20, 30 }, "text")
    near({ { 12, 24, 36 }, { 18, 30, 42 } }, result.y)
    assert.equal("text", result.label)
    near({ 2, 2, 2 }, scale)
  end)

  it("gives the same in chunks, and maps no examples", function()
    local x = tycho.arange(10.0):view(2, 5)
    near({ 5, 7, 9, 11, 13 }, vmap(tycho.sum, { in_dims = 2, chunk_size = 2 })(x))
    assert.is_true(vmap(function(v) return v:sin():sum() end)(tycho.zeros(0, 3)).shape == { 0 })
  end)

  it("names what is wrong with its arguments", function()
    refuses("got 2 in argument 1 and 3 in argument 2[w]", vmap(same), rows(), { w = double { 1, 2, 3 } })
    refuses("positions start at 1", vmap(same, { in_dims = 0 }), rows())
    refuses("'in_dims' holds 3 for argument 1, whose batch has 2 dims", vmap(same, { in_dims = 3 }), rows())
    refuses("an entry for each of 1 arguments, got 2", vmap(same, { in_dims = { 1, 1 } }), rows())
    refuses("argument 2: expected a tensor, as 'in_dims' says, got number", vmap(same), rows(), 2)
    refuses("has the key b, which argument 1 has not", vmap(same, { in_dims = { { a = 1, b = 1 } } }), { a = rows() })
    refuses("at least one tensor to map over", vmap(same, { in_dims = false }), rows())
    refuses("result 1: expected a tensor", vmap(function() return 1 end), rows())
    refuses("holds false for result 1, which differs", vmap(same, { out_dims = false }), rows())
    refuses("'chunk_size': expected 1 or more", vmap, same, { chunk_size = 0 })
    refuses("argument 4 'randomness'", vmap, same, { randomness = "any" })
  end)

  it("words an op's error for one example", function()
    local place = check.place(1)
    check.raises(function() vmap(function(x) return x:sum(2) + 1 end)(rows()) end, place .. ": sum:", "expected 1 to 1")
    check.raises(function() vmap(function(x) return x:mm(x) end)(rows()) end, "mm: argument 1", "got shape {3}")
  end)

  it("promotes an example without dims as such a tensor is", function()
    local singles = tycho.ones(2, 3)
    assert.equal(tycho.float32, vmap(tycho.mul)(singles, double { 1, 2 }).dtype)
    assert.equal(tycho.float64, vmap(tycho.mul)(singles:long(), double { 1, 2 }).dtype)
    assert.equal(tycho.float64, vmap(tycho.mul, { in_dims = { 1, false } })(tycho.ones(2), double(2)).dtype)
  end)

  it("does not round an example without dims to the narrow dtype that it gives way to", function()
    local halves, bytes = tycho.full({ 2, 3 }, 0.01):half(), tycho.full({ 2, 3 }, 30):to(tycho.int8)
    agrees(tycho.mul, halves, tycho.tensor { 1e5, 7e4 })
    agrees(function(x, scale) return x:clone():mul_(scale), x:lt(scale), x:logical_and(scale) end, halves,
      tycho.tensor { 1e5, 1e-9 })
    agrees(function(x, n) return x / n, x // n, x:atan2(n) end, bytes, tycho.tensor { 300, 259 })
    agrees(function(x) return x * tycho.tensor(1e5) end, halves)
    agrees(function(x, weight) return x:lerp(x * 2, weight), x[1]:lerp(x[2], weight) end, rows():float(),
      double { 1, 2 })
  end)

  it("indexes by a position or a mask for each example", function()
    local at = tycho.tensor { 3, -3 }
    agrees(function(x, i) return x[i] end, rows(), at)
    agrees(function(x, i)
      local y = x:clone()
      y[i] = 0
      y[y:gt(4.5)] = -1
      return y
    end, rows(), at)
    local cube, pairs = tycho.arange(48.0):view(2, 2, 3, 4), tycho.tensor { { 1, 2 }, { 2, 1 } }
    for _, key in ipairs {
      function(i) return { {}, i } end,
      function(i) return { i, {}, i } end,
      function(i) return { {}, i, tycho.tensor { 4, 3 } } end,
    } do
      agrees(function(x, i) return x[key(i)], cube[1][key(i)], x[key(pairs[1])] end, cube, pairs)
    end
  end)

  it("refuses a write to what a position for each example picked, which one example would see in the whole", function()
    local at = tycho.tensor { 2, 1 }
    refuses("would not reach x", vmap(function(i) tycho.zeros(2, 2)[i][1] = 1 end), at)
    refuses("would not reach x", vmap(function(x, i) x[i]:mul_(2) end), rows(), at)
    agrees(function(x, i) return x[i]:clone():mul_(2), x[i:view(1)]:mul_(2), x end, rows(), at)
  end)

  it("gives each example its own memory in a result that is the same for all", function()
    local w = double { 0, 0 }
    local result = vmap(function() return w end)(rows())
    result[1]:add_(1)
    assert.same({ { { 1, 1 }, { 0, 0 } }, { 0, 0 } }, { result:tolist(), w:tolist() })
    local hessian = func.hessian(tycho.sum)(w)
    hessian:diagonal():add_(1)
    near({ { 1, 0 }, { 0, 1 } }, hessian)
  end)

  it("refuses to read values, or to let a shape depend on them", function()
    refuses("item: under vmap this tensor has other values for each example", vmap(function(x) return x[1]:item() end),
      rows())
    refuses("nor branch on them", vmap(function(x) return x:sum() > 0 and x end), rows())
    for _, f in ipairs { tycho.nonzero, tycho.unique, function(x) return x[x:gt(0)] end, tycho.argwhere } do
      refuses("no shape can depend on the values", vmap(f), rows())
    end
    refuses("cannot be resized", vmap(function(x) return x:resize_(5) end), rows())
    refuses("trace all of vmap", vmap(function(x) return func.trace(same, x) end), rows())
  end)

  it("prints all the examples", function()
    vmap(function(x)
      assert.matches("{4.0, 5.0, 6.0}.*shape={3}, examples=2", tostring(x))
      return x
    end)(rows())
  end)

  it("refuses a tensor that has escaped, and a yield", function()
    local kept
    local y = vmap(function(x)
      kept = (x * x):sum()
      return kept
    end)(rows():requires_grad_())
    for _, use in ipairs { tycho.exp, kept.item, kept.backward, function(x) return vmap(x.add)(y, x:expand(2)) end } do
      refuses("escaped from a function under vmap", use, kept)
    end
    refuses("yield", coroutine.wrap(vmap(coroutine.yield)), rows())
    near({ 14, 77 }, y)
  end)

  it("leaves nothing behind", function()
    check.collect()
    local before = tycho.memory_allocated()
    vmap(func.grad(function(x) return x:new_zeros(3):copy_(x):exp():sum() end))(rows())
    pcall(vmap(function(x) return x:exp():item() end), rows())
    check.collect()
    assert.equal(before, tycho.memory_allocated())
  end)
end)

describe("a write under vmap", function()
  it("gives each example its own copy of a tensor that the function made", function()
    agrees(function(x)
      local y = tycho.ones(2, 3, { dtype = x.dtype })
      local first = y[1]
      y[{ {}, 2 }]:mul_(x[1])
      return y, first, tycho.add(x, 1, { out = tycho.empty(0, { dtype = x.dtype }) })
    end, rows())
  end)

  it("reaches a mapped argument, and its history", function()
    local x = rows()
    vmap(function(column) return column:mul_(column[1]:clone()) end, { in_dims = 2 })(x)
    near({ { 1, 4, 9 }, { 4, 10, 18 } }, x)
    local w, y = leaf(2), rows()
    vmap(function(row) return row:mul_(w) end)(y)
    y:sum():backward()
    near(21, w.grad)
    local parameters = rows():requires_grad_()
    vmap(function(p) return tycho.no_grad(p.sub_, p, 1) end)(parameters)
    near({ { 0, 1, 2 }, { 3, 4, 5 } }, parameters)
    refuses("a leaf that requires grad", vmap(function(p) return p:sub_(1) end), parameters)
  end)

  it("is refused where the examples would share it", function()
    local total, x = double { 0, 0, 0 }, rows()
    refuses("add_: under vmap each example would write", vmap(function(row) return total:add_(row) end), x)
    refuses("shares memory with another argument", vmap(function(a) return a:zero_() end), x, x)
    refuses("got a derivative while it was being mapped", vmap(function(a) return x[2]:mul_(leaf(1)), a end), x[1])
    near({ 0, 0, 0 }, total)
  end)

  it("to a mapped argument makes it an error to read the caller's side of that", function()
    local path = os.tmpname()
    finally(function() os.remove(path) end)
    for _, read in ipairs {
      tycho.sum, tostring, function(x) return x[1][1]:item() end, function(x) return tycho.tensor { x[2][1] } end,
      function(x) return tycho.full({}, x[1][1]) end, vmap(tycho.neg),
      function(x) tycho.save({ x }, path) end,
    } do
      for _, tracked in ipairs { false, true } do
        local x = tycho.ones(2, 3, { requires_grad = tracked }):clone()
        refuses("would not show the write", vmap(function(row)
          tycho.no_grad(read, x)
          row[1] = 5
          return tycho.no_grad(read, x)
        end), x)
        assert.equal(6, x:sum():item())
      end
    end
    local x = tycho.tensor { { 1, 2 }, { 3, 4 } }
    local zeros, all = vmap(function(row)
      row:add_(x[1])
      return tycho.zeros_like(x), x
    end)(x)
    assert.same({ 0, { { 2, 4 }, { 4, 6 } } }, { zeros:sum():item(), all[2]:tolist() })
  end)

  it("to a mapped argument is seen by no other chunk, and is not lost to an outer level or a new shape", function()
    local x = tycho.zeros(2, 2)
    assert.same({ 0, 0 }, vmap(function(row)
      local total = x:sum()
      row:add_(1)
      return total
    end, { chunk_size = 1 })(x):tolist())
    assert.equal(4, x:sum():item())
    refuses("would not show the write", vmap(vmap(function(one) return one:add_(1) + x:sum() end)), x)
    for _, change in ipairs { x.t_, function() x.data = tycho.ones(2, 2) end } do
      refuses("another shape or other data", vmap(function(row) return row:add_(1), change(x) end), x)
    end
  end)

  it("to a mapped argument is not missed by a chunk's result, or after the kernel has failed", function()
    local fails = tycho.library.op "mapped::fails(Tensor(a!) x) -> ()" { forward = function(x) error(x:add_(1)) end }
    local x = tycho.zeros(2, 2)
    refuses("would not show the write", vmap(function(row) return row:add_(1), x end, { chunk_size = 1 }), x)
    refuses("would not show the write", vmap(function(row) return pcall(fails, row) or x:sum() end), x)
    assert.same({ 0, 0 }, vmap(function(row) return pcall(row.add_, row, tycho.ones(3)) or x:sum() end)(x):tolist())
  end)

  it("to a mapped argument leaves the caller's other elements in reach, however they interleave", function()
    local function run(written, read)
      local x = tycho.ones(2, 3, 4)
      return vmap(function(a) return a:add_(1) * x[read]:mean() end)(x[written])
    end
    for _, parts in ipairs {
      { { {}, 1 }, { {}, { 2, 3 } }, meeting = { {}, { 1, 2 }, 4 } },
      { { "...", { 1, 2 } }, { 2, {}, { 3, 4 } }, meeting = { "...", { 2, 3 } } },
      { { "...", { 2, 4, 2 } }, { "...", { 1, 4, 2 } }, meeting = { 1, 2, { 3, 4 } } },
    } do
      for i = 1, 2 do
        assert.is_true(run(parts[i], parts[3 - i]):eq(2):all():item())
        refuses("would not show the write", run, parts[i], parts.meeting)
        refuses("would not show the write", run, parts.meeting, parts[i])
      end
    end
    local x = tycho.tensor { { 1, 2 }, { 3, 4 } }
    assert.same({ 4, 16 }, vmap(function(a, b) return a:add_(1) * b end)(x:select(2, 1), x:select(2, 2)):tolist())
    assert.same({ { 2, 2 }, { 4, 4 } }, x:tolist())
  end)

  it("of an inner level to a part of an outer argument leaves the rest of that in reach", function()
    for _, keywords in ipairs { {}, { chunk_size = 1 } } do
      local x = check.leaf { { { 1, 2 }, { 3, 4 } }, { { 5, 6 }, { 7, 8 } } }
      local y = x * 1
      local inner = vmap(function(a, b) return a:mul_(2) * b end, keywords)
      local products = vmap(function(m) return inner(m[1], m[2]) end, keywords)(y)
      assert.same({ { 6, 16 }, { 70, 96 } }, products:tolist())
      assert.same({ { { 2, 4 }, { 3, 4 } }, { { 10, 12 }, { 7, 8 } } }, y:tolist())
      near({ { { 8, 10 }, { 3, 5 } }, { { 16, 18 }, { 11, 13 } } }, tycho.autograd.grad(products:sum() + y:sum(), x)[1])
    end
  end)

  it("through an upvalue is refused if it would reach a mapped argument", function()
    local x, calls = tycho.ones(2, 3), tycho.zeros(1)
    local function both(row)
      calls:add_(1)
      row:add_(1)
      return x:mul_(2)
    end
    refuses("mul_: under vmap this tensor shares memory with argument 1", vmap(both), x)
    refuses("shares memory with argument 1", vmap(function(row) return vmap(function(one)
      return one + row:zero_()
    end)(row) end), x)
    assert.same({ { { 1, 1, 1 }, { 1, 1, 1 } }, 1 }, { x:tolist(), calls:item() })
    vmap(function(one) return one:add_(x[2]:fill_(5)[1]) end)(x[1])
    assert.same({ { 6, 6, 6 }, { 5, 5, 5 } }, x:tolist())
  end)

  it("that one example refuses has changed nothing", function()
    near(rows():tolist(), vmap(function(x, at)
      assert.is_false(pcall(x.index_fill_, x, 1, at, 0))
      return x
    end)(rows(), tycho.tensor { { 1 }, { 4 } }))
  end)

  it("to a result or an argument is seen by the steps that saved it", function()
    local w, x = leaf(2), rows()
    local y, saved = vmap(function(row)
      local factor = row + 1
      return (factor * w):sum(), factor
    end)(x)
    saved:zero_()
    refuses("modified in place", y.backward, y, double { 1, 1 })
    y = vmap(function(row) return (row * w):sum() end)(x)
    x:zero_()
    refuses("modified in place", y.backward, y, double { 1, 1 })
  end)
end)

describe("randomness under vmap", function()
  local generator = tycho.Generator()
  local noisy = tycho.library.op "mapped::noisy(Tensor x) -> Tensor" {
    forward = function(x) return x + tycho.rand(#x, { generator = generator }) end,
  }
  local draws = {
    noisy,
    function(x) return tycho.rand(#x, { generator = generator }) end,
    function(x) return tycho.rand(#x) end,
    function(x) return tycho.randn_like(x) end,
    function(x) return tycho.empty(#x):uniform_() end,
    function(x) return F.dropout(x) end,
    function(x) return F.dropout(tycho.ones(#x)) end,
    function(x) return tycho.bernoulli(x / 2) end,
    function(x) return tycho.normal(x, 1) end,
    function(x) return tycho.randperm(#x) end,
    function(x) return tycho.multinomial(x, 20, true) end,
  }

  it("is an error, the same for all or different for each", function()
    for _, draw in ipairs(draws) do
      local x = tycho.ones(3, 64)
      refuses("vmap must be told what its examples draw", vmap(draw), x)
      for _, chunk_size in ipairs { 2, 3 } do
        local alike = vmap(draw, { randomness = "same", chunk_size = chunk_size })(x)
        local apart = vmap(draw, { randomness = "different", chunk_size = chunk_size })(x)
        assert.is_true(alike[1]:equal(alike[2]) and alike[1]:equal(alike[3]))
        assert.is_false(apart[1]:equal(apart[2]) or apart[1]:equal(apart[3]))
      end
    end
  end)

  it("is chosen at each level", function()
    for _, draw in ipairs(draws) do
      for _, order in ipairs { { "same", "different" }, { "different", "same" } } do
        local y = vmap(vmap(draw, { randomness = order[2] }), { randomness = order[1] })(tycho.ones(2, 2, 64))
        assert.same({ order[1] == "same", order[2] == "same" }, { y[1]:equal(y[2]), y[{ {}, 1 }]:equal(y[{ {}, 2 }]) })
      end
    end
  end)
end)

describe("vmap over a model", function()
  local function loss_of(model)
    return function(parameters, x, y) return F.cross_entropy(func.functional_call(model, parameters, x), y) end
  end

  local function check_per_sample(model, x, y)
    local gradient, parameters = func.grad(loss_of(model)), model:double():parameters_by_name()
    local function one(...) return gradient(parameters, ...) end
    agrees(one, x, y)
    assert.same({}, mapping.looped(vmap(one), x, y))
    local function total(map)
      return func.grad(function(p) return map(function(...) return loss_of(model)(p, ...) end)(x, y):sin():sum() end)
    end
    mapping.expect_same("from outside", total(vmap)(parameters), total(mapping.loop)(parameters))
  end

  before_each(function() tycho.manual_seed(1) end)

  it("loops no op for the gradients of a CNN", function()
    check_per_sample(nn.Sequential(nn.Conv2d(2, 4, 3, { padding = 1 }), nn.GroupNorm(2, 4), nn.ReLU(), nn.MaxPool2d(2),
      nn.ConvTranspose2d(4, 2, 2, { groups = 2 }), nn.AvgPool2d(2), nn.Flatten(), nn.Linear(8, 3)),
      tycho.randn(3, 2, 2, 6, 6):double(), tycho.randint(1, 4, { 3, 2 }))
  end)

  it("loops no op for the gradients of a transformer", function()
    check_per_sample(nn.Sequential(nn.Embedding(5, 4), nn.TransformerEncoderLayer(4, 2, 6, 0, { batch_first = true }),
      nn.Flatten(), nn.Linear(12, 3)), tycho.randint(1, 6, { 3, 2, 3 }), tycho.randint(1, 4, { 3, 2 }))
  end)

  it("runs an ensemble, and moves the statistics of each member", function()
    local models, x = {}, tycho.randn(4, 2)
    for i = 1, 3 do models[i] = nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3)) end
    local parameters, buffers = func.stack_module_state(models)
    local y = vmap(function(...) return func.functional_call(models[1], { ... }, x) end)(parameters, buffers)
    y:sin():sum():backward()
    for i, model in ipairs(models) do
      local own = model(x)
      own:sin():sum():backward()
      mapping.expect_same("member", { y[i], parameters["1.weight"].grad[i], buffers["1.running_var"][i] },
        { own, model[2].weight.grad, model[2].running_var })
    end
  end)
end)
