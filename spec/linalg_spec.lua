local check = require "spec.support.check"
local refuses = require "spec.support.refuses"
local system = require "spec.support.system"
local tycho = require "tycho"

local linalg, grad = tycho.linalg, tycho.autograd.grad
local double, leaf, near = check.double, check.leaf, check.near
local NAN = 0 / 0

local function randn(...) return tycho.randn({ ... }, { dtype = tycho.float64 }) end
local function eye(n) return tycho.eye(n, { dtype = tycho.float64 }) end
local function same(expected, actual, tolerance)
  assert.equal(expected.shape, actual.shape)
  near(expected:tolist(), actual, tolerance)
end
local function is_finite(x) return x:isfinite():all():item() end

---A matrix with these singular values and random vectors.
local function with_values(rows, columns, values)
  local U, V = linalg.qr(randn(rows, #values)), (linalg.qr(randn(columns, #values)))
  return (U * double(values)):matmul(V.mT)
end

local function both_orders(f, x)
  local inputs = { x:detach():clone():requires_grad_() }
  assert.is_true(tycho.autograd.gradcheck(f, inputs, { check_forward_ad = true }))
  assert.is_true(tycho.autograd.gradgradcheck(f, inputs))
end

describe("linalg", function()
  before_each(function() tycho.manual_seed(1) end)

  describe("solves", function()
    local A = double { { 0, 2 }, { 4, 1 } }

    it("for vectors and matrices, on either side", function()
      near({ 1, 2 }, linalg.solve(A, double { 4, 6 }))
      near({ { 1, 2 } }, linalg.solve(A, double { { 8, 4 } }, { left = false }))
      near({ { -0.125, 0.25 }, { 0.5, 0 } }, linalg.inv(A))
      near({ { 1, 2 }, { 0.5, 1 } }, linalg.solve(tycho.stack { A, 2 * A }, double { { 4, 6 }, { 4, 6 } }))
    end)

    it("with batches that broadcast, on several threads", function()
      for _, sizes in ipairs { { { 3, 1 }, { 4 } }, { { 4 }, { 3, 1 } }, { {}, { 2, 3 } }, { { 700 }, {} } } do
        local function batch_of(batch, columns)
          local shape = { table.unpack(batch) }
          shape[#batch + 1], shape[#batch + 2] = 3, columns
          return randn(table.unpack(shape))
        end
        local M, B = batch_of(sizes[1], 3) + 6 * eye(3), batch_of(sizes[2], 2)
        assert.is_true(M:matmul(linalg.solve(M, B)):allclose(B))
        assert.is_true(M:triu():matmul(linalg.solve_triangular(M, B, { upper = true })):allclose(B))
      end
    end)

    it("from one triangle", function()
      local T, B = double { { 2, NAN }, { 1, 4 } }, double { { 2 }, { 9 } }
      near({ { 1 }, { 2 } }, linalg.solve_triangular(T, B, { upper = false }))
      near({ { 2 }, { 7 } }, linalg.solve_triangular(T, B, { upper = false, unitriangular = true }))
      near({ { 2, 0 }, { 1, 3 } }, linalg.cholesky(double { { 4, NAN }, { 2, 10 } }))
      near({ { 2, 1 }, { 0, 3 } }, linalg.cholesky(double { { 4, 2 }, { NAN, 10 } }, { upper = true }))
      near({ { 1 }, { -1 } }, double({ { 2 }, { -8 } }):cholesky_solve(double { { 2, NAN }, { 1, 3 } }))
      near({ 1, 3 }, linalg.eigvalsh(double { { 2, 1 }, { NAN, 2 } }, "U"))
    end)

    it("and raises powers", function()
      assert.same({ { 89, 55 }, { 55, 34 } }, linalg.matrix_power(tycho.tensor { { 1, 1 }, { 1, 0 } }, 10):tolist())
      same(eye(2), linalg.matrix_power(A, -3):matmul(linalg.matrix_power(A, 3)))
      same(eye(2), linalg.matrix_power(eye(2), math.mininteger))
    end)
  end)

  describe("names", function()
    it("the batch element that fails", function()
      local batch = eye(2):tile(2, 3, 1, 1)
      batch[{ 2, 1, 2, 2 }] = 0
      refuses("linalg.inv: batch element {2, 1} is singular: pivot 2", linalg.inv, batch)
      refuses("linalg.solve: batch element 1 is singular", linalg.solve, batch[2], eye(2))
      refuses("batch element {2, 1} is not positive-definite, because its leading minor of order 2", linalg.cholesky,
        batch)
      refuses("the matrix is not positive-definite", linalg.cholesky, double { { NAN } })
      batch[{ 1, 3, 2, 1 }] = math.huge
      for _, name in ipairs { "svd", "svdvals", "eigh", "eigvalsh", "pinv", "matrix_rank" } do
        refuses(name .. ": batch element {1, 3} holds NaN or an infinity", linalg[name], batch)
      end
    end)

    it("the argument that does not fit", function()
      refuses("linalg.det: argument 1 'A': expected a square matrix or a batch of them, got shape {2, 3}", linalg.det,
        randn(2, 3))
      refuses("argument 1 'A': expected dtype float32 or float64, got", linalg.qr, eye(2):half())
      refuses("argument 2 'B': expected dtype", linalg.solve, eye(2), eye(2):float())
      refuses("argument 2 'B': expected 2 rows for the equation A X = B", linalg.solve, eye(2), randn(3))
      refuses("expected a batch that broadcasts", linalg.solve, randn(2, 2, 2), randn(3, 2, 1))
      refuses([[argument 2 'mode': expected "reduced", "complete" or "r", got "full"]], linalg.qr, eye(2), "full")
      refuses("argument 3 'dim': dim 1 is named twice", linalg.matrix_norm, eye(2), 1, { 1, -2 })
      refuses("at most 2147483647 elements", linalg.inv, randn(1):expand(50000, 50000))
      refuses("did you mean 'solve'", function() return linalg.sovle end)
    end)
  end)

  it("prints nothing for matrices that are not finite", function()
    local script = [[
      local tycho = require "tycho"
      for _, bad in ipairs { 0 / 0, 1 / 0 } do
        for _, name in ipairs { "inv", "det", "slogdet", "cholesky", "qr", "eigh", "svd", "svdvals", "pinv" } do
          pcall(tycho.linalg[name], tycho.randn(40, 40):index_fill(1, tycho.tensor { 7 }, bad))
        end
      end]]
    assert.same({ out = "", err = "", status = 0 }, system.run("tycho -e " .. system.quote(script)))
  end)

  it("stays inside a matrix whatever the pivots", function()
    local pivots = tycho.tensor({ -7, 2000000000 }, { dtype = tycho.int32 })
    same(eye(2), tycho.ops.tycho._getrs(eye(2), eye(2), pivots, false))
  end)

  describe("det", function()
    ---By expansion along the first row, which autograd differentiates as the polynomial that it is.
    local function expanded(A)
      local total = #A == 1 and A[{ 1, 1 }] or 0
      for j = 1, #A > 1 and #A or 0 do
        local minor = A[{ { 2, -1 }, tycho.arange(1, #A + 1):ne(j) }]
        total = total + (-1) ^ (j + 1) * A[{ 1, j }] * expanded(minor)
      end
      return total
    end

    it("has a sign and a logarithm", function()
      local A = double { { { 0, 2 }, { 4, 1 } }, { { 1, 2 }, { 2, 4 } }, { { 3, 1 }, { 1, 1 } } }
      near({ -8, 0, 2 }, linalg.det(A))
      local sign, logarithm = linalg.slogdet(A)
      assert.same({ -1, 0, 1 }, sign:tolist())
      near({ 8, 0, 2 }, logarithm:exp())
      assert.same({ true, false, false }, A:logdet():isnan():tolist())
      assert.equal(1, linalg.det(randn(0, 0)):item())
    end)

    it("is right with a subnormal pivot", function()
      assert.equal(2 ^ -139, linalg.det(tycho.tensor { { 2 ^ -140, 0 }, { 2 ^ -141, 2 } }):item())
    end)

    it("has derivatives of every order at every rank", function()
      for rank = 0, 4 do
        local A = (rank > 0 and randn(4, rank):mul(2):round():matmul(randn(rank, 4):mul(2):round()) or randn(4, 4) * 0)
        local ours, theirs = linalg.det(A:requires_grad_()), expanded(A)
        for _ = 1, 4 do
          local found, expected = grad(ours, A, { create_graph = true })[1], grad(theirs, A, { create_graph = true })[1]
          same(expected, found, 1e-9)
          local direction = randn(4, 4)
          ours, theirs = (found * direction):sum(), (expected * direction):sum()
        end
      end
    end)

    it("has a gradient where it underflows, and NaN only for the matrix that holds one", function()
      local A = leaf { { { 1e-200, 0 }, { 0, 2e-200 } }, { { 1, 2 }, { 3, 4 } }, { { NAN, 0 }, { 0, 1 } } }
      local found = grad(linalg.det(A):sum(), A)[1]
      near({ { 2, 0 }, { 0, 1 } }, found[1] * 1e200)
      near({ { 4, -3 }, { -2, 1 } }, found[2])
      assert.is_true(found[3]:isnan():all():item())
    end)
  end)

  describe("factors", function()
    it("matrices of any shape into orthonormal ones", function()
      for _, shape in ipairs { { 2, 5, 3 }, { 3, 5 }, { 70, 40 }, { 3, 0 }, { 0, 2 } } do
        local A, count = randn(table.unpack(shape)), math.min(shape[#shape], shape[#shape - 1])
        local Q, R = linalg.qr(A, "complete")
        local U, S, Vh = linalg.svd(A)
        assert.is_true(Q:matmul(R):allclose(A) and R:equal(R:triu()))
        assert.is_true((U:narrow(-1, 1, count) * S:unsqueeze(-2)):matmul(Vh:narrow(-2, 1, count)):allclose(A))
        assert.is_true(linalg.svdvals(A:float()):double():allclose(S, 1e-4))
        for _, square in ipairs { Q, U, Vh } do
          assert.is_true(square.mT:matmul(square):allclose(eye(square:size(-1))))
        end
      end
    end)

    it("into results that can be written to", function()
      local U, _, Vh = linalg.svd(randn(2, 3):requires_grad_())
      assert.is_true(U:mul_(2).requires_grad and Vh:mul_(2).requires_grad)
    end)

    it("symmetric matrices, with derivatives among those", function()
      local function symmetric(x) return x:matmul(x.mT) + eye(3) end
      local A = symmetric(randn(3, 3))
      local values, V = linalg.eigh(A)
      same(A, (V * values):matmul(V.mT))
      both_orders(function(x) return linalg.cholesky(symmetric(x)) end, randn(3, 3))
      both_orders(function(x) return linalg.cholesky(symmetric(x), { upper = true }) end, randn(3, 3))
      both_orders(function(x) return linalg.eigvalsh(symmetric(x)) end, randn(3, 3))
      both_orders(function(x) return select(2, linalg.eigh(symmetric(x), "U")):square() end, randn(3, 3))
      both_orders(function(x) return linalg.pinv(symmetric(x), { hermitian = true }) end, randn(3, 3))
    end)
  end)

  describe("where a derivative does not exist", function()
    local function gradient(f, x)
      x = x:clone():requires_grad_()
      local y = f(x)
      return grad(y, x, { grad_outputs = randn(table.unpack(y.shape)) })[1]
    end

    it("gives no finite one for the vectors of values that are equal, even if rounding parts them", function()
      local Q = linalg.qr(randn(3, 3))
      for _, A in ipairs { eye(3), (Q * double { 1, 1, 3 }):matmul(Q.mT) } do
        assert.is_false(is_finite(gradient(function(x) return select(2, linalg.eigh(x)) end, A)))
        assert.is_false(is_finite(gradient(function(x) return (linalg.svd(x)) end, A)))
      end
    end)

    it("keeps that of the values, in both modes", function()
      local A = eye(2):requires_grad_()
      same(eye(2), grad(linalg.eigh(A):sum(), A)[1])
      same(eye(2), grad(select(2, linalg.svd(A)):sum(), A)[1])
      near({ 1, 1 }, (select(2, tycho.func.jvp(function(x) return (linalg.eigh(x)) end, { eye(2) }, { eye(2) }))))
    end)

    it("gives NaN for several spare columns, but only if they are used", function()
      local A = randn(4, 2)
      for _, full in ipairs {
        function(x) return (linalg.svd(x)) end,
        function(x) return (linalg.qr(x, "complete")) end,
      } do
        assert.is_false(is_finite(gradient(full, A)))
        both_orders(function(x) return full(x):narrow(2, 1, 2) end, A)
        local _, tangent = tycho.func.jvp(full, { A }, { randn(4, 2) })
        assert.same({ false, false, true, true }, tangent:isnan():any(1):tolist())
      end
    end)

    it("gives no finite one for the QR factors of dependent columns", function()
      local A = randn(3, 1) * double { 1, 3 }
      assert.is_false(is_finite(gradient(function(x) return (linalg.qr(x)) end, A)))
    end)
  end)

  describe("with a tolerance", function()
    it("counts the rank", function()
      local A = with_values(4, 3, { 10, 1, 1e-20 })
      assert.equal(2, linalg.matrix_rank(A):item())
      assert.equal(1, linalg.matrix_rank(A, { rtol = 0.2 }):item())
      assert.same({ 2, 1, 0 }, linalg.matrix_rank(A, { atol = double { 0.5, 5, 50 } }):tolist())
      assert.equal(2, linalg.matrix_rank(double({ -3, 0, 1 }):diag(), { hermitian = true }):item())
    end)

    it("inverts, with the derivatives of what it computes", function()
      near({ { 0.04, 0.08 }, { 0.08, 0.16 } }, linalg.pinv(double { { 1, 2 }, { 2, 4 } }))
      local B = randn(2, 3)
      both_orders(function(x) return linalg.pinv(x:matmul(B)) end, randn(4, 2))
      both_orders(function(x) return linalg.pinv(x, { atol = 1.5 }) end, with_values(4, 3, { 3, 2, 1 }))
    end)

    it("has a traced gradient that holds when more is dropped", function()
      local gradient = tycho.func.grad(function(x) return linalg.pinv(x, { atol = 1.5 }):sum() end)
      local A = with_values(2, 2, { 3, 1 })
      same(gradient(A), tycho.func.trace(gradient, with_values(2, 2, { 3, 2 }))(A))
    end)

    it("fits by least squares", function()
      local A, b = double { { 1, 0 }, { 1, 1 }, { 1, 2 } }, double { 6, 0, 0 }
      local x, residuals, rank, values = linalg.lstsq(A, b, { driver = "gelsd" })
      near({ 5, -3 }, x)
      near({ 6 }, residuals)
      assert.equal(2, rank:item())
      near(8, values:square():sum())
      assert.equal(0, select(2, linalg.lstsq(A, b)):numel())
      near({ 1, 1 }, (linalg.lstsq(double { { 1, 1 } }, double { 2 })))
      local stiff = with_values(6, 3, { 1, 1e-4, 1e-9 })
      local reachable = stiff:matmul(randn(3))
      same(reachable, stiff:matmul((linalg.lstsq(stiff, reachable))), 1e-13)
    end)
  end)

  it("runs under vmap without a loop", function()
    local A, B = randn(4, 3, 3), randn(2, 3, 1)
    local function f(x)
      local definite = x:matmul(x.mT) + eye(3)
      return linalg.solve(x, B):sum() + B:cholesky_solve(linalg.cholesky(definite)):sum() + linalg.det(x)
        + linalg.eigvalsh(definite)[1] + linalg.qr(x):sum() + linalg.pinv(x):sum()
    end
    local found
    local report = tycho.profiler.profile(function() found = tycho.func.vmap(tycho.func.grad(f))(A) end)
    for i = 1, #A do same(tycho.func.grad(f)(A[i]), found[i]) end
    assert.is_nil(report:table({ row_limit = 1000 }):match "vmap loop: %S+")
    refuses("the matrix is singular", tycho.func.vmap(linalg.inv), A * 0)
  end)

  it("has the norms of matrices", function()
    local A = double { { 3, 0 }, { -4, 5 } }
    for ord, expected in pairs {
      fro = math.sqrt(50), nuc = math.sqrt(80), [1] = 7, [-1] = 5, [2] = math.sqrt(45), [-2] = math.sqrt(5),
      [math.huge] = 9, [-math.huge] = 3,
    } do
      near(expected, linalg.norm(A, ord))
      near({ { { expected } } }, linalg.matrix_norm(A.mT:unsqueeze(2), ord, { 3, 1 }, true))
    end
    near({ 5, 5 }, linalg.norm(A, { dim = 1 }))
    near(12, linalg.vector_norm(A, 1))
  end)

  it("fills a tensor with orthogonal rows or columns", function()
    local wide = tycho.nn.init.orthogonal_(tycho.empty(3, 2, 4, { requires_grad = true }), 2):flatten(2)
    near((4 * eye(3)):tolist(), wide:matmul(wide.mT), 1e-5)
    local tall, signs = tycho.empty(5, 2, { dtype = tycho.float64 }), {}
    for _ = 1, 20 do signs[tycho.nn.init.orthogonal_(tall)[{ 1, 1 }]:item() > 0] = true end
    same(eye(2), tall.mT:matmul(tall))
    assert.same({ [true] = true, [false] = true }, signs)
    refuses("at least 2 dims", tycho.nn.init.orthogonal_, tycho.empty(3))
  end)
end)
