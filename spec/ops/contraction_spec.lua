local check = require "spec.support.check"
local refuses = require "spec.support.refuses"
local tycho = require "tycho"

local einsum = tycho.einsum

local function integers(...) return tycho.randint(-4, 5, { ... }) end

---Sums over every value of every label. The equation has an arrow and no ellipsis.
local function by_loops(equation, ...)
  local operands, terms, sizes, labels = { ... }, {}, {}, {}
  for term in (equation:gsub("%->", ",") .. ","):gmatch "(%a*)," do terms[#terms + 1] = term end
  for i, operand in ipairs(operands) do
    for dim, size in ipairs(operand.shape) do
      local label = terms[i]:sub(dim, dim)
      labels[#labels + 1] = not sizes[label] and label or nil
      sizes[label] = math.max(sizes[label] or 1, size)
    end
  end
  local at, shape = {}, {}
  for label in terms[#terms]:gmatch "." do shape[#shape + 1] = sizes[label] end
  local result = tycho.zeros(shape, { dtype = tycho.int64 })
  local function element(x, term)
    for label in term:gmatch "." do x = x[math.min(at[label], #x)] end
    return x
  end
  local function visit(depth)
    for position = 1, sizes[labels[depth]] or 0 do
      at[labels[depth]] = position
      visit(depth + 1)
    end
    if labels[depth] then return end
    local product = 1
    for i, operand in ipairs(operands) do product = product * element(operand, terms[i]):item() end
    element(result, terms[#terms]):add_(product)
  end
  visit(1)
  return result
end

describe("einsum", function()
  it("serves more shapes than it keeps plans for", function()
    for size = 1, 300 do assert.equal(size, tycho.einsum("i,i", tycho.ones(size), tycho.ones(size)):item()) end
  end)

  it("agrees with loops", function()
    for equation, shapes in pairs {
      ["ij,jk->ki"] = { { 2, 3 }, { 3, 4 } },
      ["bij,bkj->bik"] = { { 2, 2, 3 }, { 1, 4, 3 } },
      ["iji->j"] = { { 2, 3, 2 } },
      ["jiik,kl->ilj"] = { { 3, 2, 2, 2 }, { 2, 3 } },
      ["i,j->ji"] = { { 2 }, { 3 } },
      ["ij,j->"] = { { 2, 3 }, { 1 } },
      ["i,i,i,->"] = { { 3 }, { 3 }, { 3 }, {} },
      ["ab,cd,bc,d->a"] = { { 2, 3 }, { 2, 3 }, { 3, 2 }, { 3 } },
    } do
      local operands = {}
      for i, shape in ipairs(shapes) do operands[i] = integers(table.unpack(shape)) end
      assert.same(by_loops(equation, table.unpack(operands)):tolist(), einsum(equation, operands):tolist(), equation)
    end
  end)

  it("takes an ellipsis, an implicit result and numbered labels", function()
    local a, b = integers(2, 1, 3), integers(4, 3, 2)
    local expected = by_loops("xyi,yiA->xyA", a, b):tolist()
    assert.same(expected, einsum("...i, ...iA", a, b):tolist())
    assert.same(expected, einsum(a, { "...", 0 }, b, { "...", 0, 1 }, { "...", 1 }):tolist())
    assert.equal(einsum("aBb", b).shape, { 3, 4, 2 })
    assert.same(a:sum({ 1, 2 }):tolist(), einsum("...i->i", a):tolist())
  end)

  it("contracts the small pairs first", function()
    local column, before = tycho.ones(1000000), tycho.memory_allocated()
    assert.equal(1e6, einsum("i,j,j->i", column, column, column)[1]:item())
    assert.is_true(tycho.memory_allocated() - before < 1e8)
  end)

  it("takes hundreds of operands", function()
    local operands = {}
    for i = 1, 200 do operands[i] = tycho.tensor { 1.0, -1.0, i == 150 and 5.0 or 1.0 } end
    assert.equal(7, einsum(("a"):rep(200, ","), operands):item())
  end)

  it("gives a view where it only moves elements", function()
    local x = tycho.zeros(2, 2)
    einsum("ii->i", x):fill_(1)
    assert.same({ { 1, 0 }, { 0, 1 } }, x:tolist())
  end)

  it("says what is wrong", function()
    local a = integers(2, 3)
    refuses("einsum: expected 2 operands, as the equation has, got 1", einsum, "ij,jk", a)
    refuses([[operand 2: expected a dim for each label of "j", got shape {2, 3}]], einsum, "ij,j", a, a)
    refuses("operand 2: expected size 3 for label 'j', as earlier in the equation, got 2", einsum, "ij,jk", a, a)
    refuses("the result has label 'k', which no operand has", einsum, "ij->k", a)
    refuses("the result has label 'i' twice", einsum, "ij->ii", a)
    refuses([[expected letters and at most one "..." for each tensor, got "i.j"]], einsum, "i.j", a)
    refuses("expected operands of one dtype", einsum, "ij,ij", a, a:float())
    refuses("argument 3 'operands': expected Tensor, got", einsum, "ij,", a, 2)
    refuses("expected integers from 0 to 51", einsum, a, { 0, 52 })
  end)
end)

describe("tensordot", function()
  it("broadcasts a contracted dim of size 1", function()
    local column, matrix = tycho.tensor { { 1 }, { 2 } }, tycho.tensor { { 1, 2 }, { 3, 4 } }
    assert.same({ { 4, 6 }, { 8, 12 } }, tycho.tensordot(column, matrix, 1):tolist())
    assert.same({ { 3, 6 }, { 7, 14 } }, tycho.tensordot(matrix, column.T, 1):tolist())
  end)

  local a, b = integers(2, 3, 4), integers(3, 4, 2)

  it("contracts a count of dims, or two lists", function()
    assert.same(by_loops("ijk,jkl->il", a, b):tolist(), tycho.tensordot(a, b):tolist())
    assert.same(by_loops("ijk,jli->kl", a, b):tolist(), tycho.tensordot(a, b, { { 1, -2 }, { 3, 1 } }):tolist())
    assert.equal(tycho.tensordot(a, b, { dims = 0 }).shape, { 2, 3, 4, 3, 4, 2 })
  end)

  it("says which dims do not fit", function()
    refuses("dim 3 of 'a' has size 4, but dim 1 of 'b' has size 3", tycho.tensordot, a, b, 1)
    refuses("expected a count from 0 to 3, or two lists of dims, got 4", tycho.tensordot, a, b, 4)
    refuses("'b' has no dim 4", tycho.tensordot, a, b, { { 1 }, { 4 } })
    refuses("positions start at 1", tycho.tensordot, a, b, { { 0 }, { 1 } })
  end)
end)

it("kron scales a copy of one tensor by each element of the other", function()
  assert.same({ { 1, 10, 2, 20 }, { 3, 30, 4, 40 } },
    tycho.kron(tycho.tensor { { 1, 2 }, { 3, 4 } }, tycho.tensor { 1, 10 }):tolist())
  check.near({ 1, 2 }, tycho.tensor(0.5):kron(tycho.tensor { 2, 4 }))
end)

it("cross takes the first dim of size 3, and linalg.cross the last dim", function()
  local a, b = tycho.tensor { { 1, 2, 3 } }, tycho.tensor { { 4, 5, 6 } }
  assert.same({ { -3, 6, -3 } }, tycho.linalg.cross(a, b):tolist())
  assert.same({ { -3 }, { 6 }, { -3 } }, a.T:cross(b.T):tolist())
  refuses("size 3 at dim -1, got shapes {3, 1} and {3, 1}", tycho.linalg.cross, a.T, b.T)
end)

describe("einsum, called again with one equation", function()
  it("follows the shapes and the dtypes of each call", function()
    local function product(a, b) return tycho.einsum("ij,jk->ik", a, b) end
    for _ = 1, 2 do
      assert.same({ { 3 }, { 3 } }, product(tycho.ones(2, 3), tycho.ones(3, 1)):tolist())
      assert.same({ { 3, 3 } }, product(tycho.ones(1, 1), tycho.ones(3, 2)):tolist())
      assert.equal(tycho.int64, product(tycho.ones(2, 3):long(), tycho.ones(3, 1):long()).dtype)
      assert.error_matches(function() product(tycho.ones(2, 3), tycho.ones(3, 1):double()) end, "one dtype")
    end
  end)
end)
