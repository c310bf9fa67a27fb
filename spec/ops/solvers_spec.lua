-- The solvers choose their methods by size and by rank. Each result is checked by its own equation.
local tycho = require "tycho"

local linalg = tycho.linalg

local function random(...) return tycho.randn({ ... }, { dtype = tycho.float64 }) end
local function expect_close(expected, actual) assert.is_true(actual:allclose(expected, 1e-9, 1e-9)) end

describe("solvers", function()
  before_each(function() tycho.manual_seed(1) end)

  it("solve systems on both sides of the smallest that LAPACK gets", function()
    for _, sizes in ipairs { { 1, 1 }, { 3, 2 }, { 10, 12 }, { 10, 13 }, { 11, 2 }, { 64, 3 } } do
      local n, columns = table.unpack(sizes)
      local A, B = random(3, n, n), random(3, n, columns)
      expect_close(B, A:matmul(linalg.solve(A, B)))
      expect_close(B.mT, linalg.solve(A, B.mT, { left = false }):matmul(A))
      local definite = A:matmul(A.mT) + tycho.eye(n)
      local L = linalg.cholesky(definite)
      expect_close(definite, L:matmul(L.mT))
      expect_close(B, definite:matmul(tycho.cholesky_solve(B, L)))
      A = A / n
      local X = linalg.solve_triangular(A, B, { upper = true, unitriangular = true })
      expect_close(B, A:triu(1):matmul(X) + X)
    end
  end)

  it("find least squares as the pseudoinverse does, at any rank", function()
    for _, A in ipairs { random(2, 9, 4), random(4, 9), random(5, 5), random(9, 2):matmul(random(2, 4)) } do
      local B = random(A:size(-2), 3)
      local X, _, rank = linalg.lstsq(A, B)
      expect_close(linalg.pinv(A):matmul(B), X)
      assert.is_true(rank:equal(linalg.matrix_rank(A)))
    end
  end)

  it("give the singular values and their gradient with least squares, at any rank", function()
    for _, A in ipairs { random(9, 4), random(9, 3):matmul(random(3, 4)), random(4, 3):matmul(random(3, 9)) } do
      local B = random(#A, 2)
      local X, _, _, values = linalg.lstsq(A:requires_grad_(), B, { driver = "gelsd" })
      expect_close(linalg.pinv(A):matmul(B), X)
      expect_close(linalg.svdvals(A), values)
      expect_close(2 * A, tycho.autograd.grad(values:square():sum(), A)[1])
    end
  end)

  it("find the same least squares with and without derivatives", function()
    for _, A in ipairs { random(9, 4), random(4, 4), random(50, 20):tile(1, 2), random(50, 40) } do
      local B = random(#A, 3)
      local X, _, rank = linalg.lstsq(A, B)
      local tracked, _, tracked_rank = linalg.lstsq(A, B:clone():requires_grad_())
      expect_close(tracked, X)
      assert.is_true(tracked.requires_grad and rank:equal(tracked_rank))
      expect_close(X, select(2, tycho.func.jvp(function(b) return (linalg.lstsq(A, b)) end, { B }, { B })))
    end
  end)

  it("cut the rank at rcond, on whichever side of it a singular value lies", function()
    local A = linalg.qr(random(9, 6)) * tycho.tensor { 1.0, 1, 1, 1, 1, 0.01 }
    for rcond, rank in pairs { [0.001] = 6, [0.004] = 6, [0.009] = 6, [0.011] = 5, [0.5] = 5 } do
      assert.equal(rank, select(3, linalg.lstsq(A, random(9, 1), rcond)):item())
      assert.equal(rank, select(3, linalg.lstsq(A, random(9, 1), rcond, { driver = "gelsd" })):item())
    end
  end)
end)
