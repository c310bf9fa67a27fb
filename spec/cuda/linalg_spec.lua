-- The signs of orthogonal vectors are a library's choice, so they are compared by what does not depend on those.
local support = require "spec.cuda.support"
local tycho = require "tycho"
local agree, linalg, ops = support.agree, tycho.linalg, tycho.ops.tycho

local NAN, INF = 0 / 0, math.huge

---Matrices that are far from singular, whose singular values are apart, and which need pivoting.
local function regular(dtype, ...)
  local x = tycho.randn({ ... }, { dtype = dtype }) * (0.2 / math.max(select(-2, ...)))
  x:diagonal(0, -2, -1):add_(tycho.linspace(1, 3, math.min(select(-2, ...)), { dtype = dtype }))
  return x:flip(-2)
end

local function definite(dtype, ...)
  local x = regular(dtype, ...)
  return x.mT:matmul(x)
end

local function gram(Q) return Q.mT:matmul(Q) end

local function qr(A, mode)
  local Q, R = linalg.qr(A, mode)
  return Q:matmul(R), gram(Q), R:abs()
end

local function eigh(A, triangle)
  local values, V = linalg.eigh(A, triangle)
  return values, (V * values:unsqueeze(-2)):matmul(V.mT), gram(V), linalg.eigvalsh(A, triangle)
end

local function svd(A, full)
  local U, S, Vh = linalg.svd(A, full)
  local product = (U:narrow(-1, 1, S:size(-1)) * S:unsqueeze(-2)):matmul(Vh:narrow(-2, 1, S:size(-1)))
  return S, product, gram(U), gram(Vh.mT), linalg.svdvals(A)
end

local function info_of(op, A, ...) return (select(-1, op(A:cuda(), ...))):tolist() end

describe("linear algebra on CUDA", function()
  before_each(function() tycho.manual_seed(6) end)

  for _, dtype in ipairs { tycho.float32, tycho.float64 } do
    -- One matrix, batches for the batched routines, and one whose matrices are too large for those.
    for _, case in ipairs { { 1, 1 }, { 1, 5 }, { 3, 1 }, { 3, 5 }, { 2, 33 }, { 2, 66 } } do
      local count, n = case[1], case[2]

      describe(("for %d %s matrices of size %d"):format(count, dtype, n), function()
        it("solves systems", function()
          local A, B = regular(dtype, count, n, n), tycho.randn({ count, n, 2 }, { dtype = dtype })
          agree(ops._getrf, A)
          agree(linalg.solve, A, B)
          agree(linalg.solve, A, B.mT, { left = false })
          agree(linalg.inv, A)
        end)

        it("reads one triangle", function()
          local A, B = definite(dtype, count, n, n), tycho.randn({ count, n, 2 }, { dtype = dtype })
          local lower = A + tycho.full({ n, n }, NAN):triu(1)
          agree(linalg.cholesky, lower)
          agree(linalg.cholesky, lower.mT, { upper = true })
          agree(linalg.solve_triangular, lower, B, { upper = false })
          agree(linalg.solve_triangular, lower.mT, B, { upper = true, unitriangular = true })
          agree(eigh, lower, "L")
          agree(eigh, lower.mT, "U")
        end)

        it("finds orthogonal factors", function()
          for _, A in ipairs { regular(dtype, count, n + 2, n), regular(dtype, count, n, n + 1) } do
            agree(qr, A, "reduced")
            agree(qr, A, "complete")
            agree(svd, A, false)
            agree(svd, A, true)
          end
        end)
      end)
    end
  end

  it("takes more matrices and right-hand sides than one call of a library does", function()
    local A, B = regular(tycho.float64, 33000, 2, 2), tycho.randn({ 2, 2, 66000 }, { dtype = tycho.float64 })
    agree(function(x, b)
      local symmetric, U, S, Vh = gram(x), linalg.svd(x)
      local L, Q, R = linalg.cholesky(symmetric), linalg.qr(x)
      local two = x:narrow(1, 1, 2)
      return linalg.inv(x), linalg.solve_triangular(L, x, { upper = false }), Q:matmul(R), linalg.eigvalsh(symmetric),
        (U * S:unsqueeze(-2)):matmul(Vh), linalg.solve(two, b), linalg.solve_triangular(two, b, { upper = true })
    end, A, B)
  end)

  it("broadcasts, and takes empty tensors", function()
    agree(linalg.solve, regular(tycho.float64, 3, 1, 4, 4), tycho.randn({ 2, 4, 5 }, { dtype = tycho.float64 }))
    for _, A in ipairs { tycho.zeros(0, 3, 3), tycho.zeros(2, 0, 0) } do
      for _, fn in ipairs { linalg.inv, linalg.det, linalg.cholesky, linalg.qr, linalg.eigh, linalg.svd } do
        agree(fn, A)
      end
    end
  end)

  it("has the derivatives of the CPU", function()
    local A = regular(tycho.float64, 2, 4, 4):requires_grad_()
    for _, fn in ipairs { linalg.inv, linalg.det, linalg.svdvals, linalg.pinv } do
      agree(support.with_gradients(fn), A)
    end
    agree(support.with_gradients(function(x) return linalg.cholesky(gram(x)) end), A)
    agree(support.with_gradients(function(x) return select(2, linalg.eigh(gram(x))):square() end), A)
    agree(support.with_gradients(function(x) return linalg.qr(x):square() end), A)
  end)

  for _, n in ipairs { 4, 100 } do
    describe("for troublesome matrices of size " .. n, function()
      local function identities() return tycho.eye(n):expand(3, n, n):clone() end
      local function put(A, matrix, row, column, value) A[matrix][row][column] = value end

      it("reports the first zero pivot, and keeps NaN", function()
        local A = identities()
        put(A, 2, 2, 2, 0)
        put(A, 2, 4, 4, 0)
        put(A, 3, 2, 1, NAN)
        assert.same({ 0, 2, 0 }, info_of(ops._getrf, A))
        support.same(tycho.tensor { 1, 0, NAN }, linalg.det(A:cuda()))
        assert.error_matches(function() linalg.inv(A:cuda()) end, "batch element 2 is singular: pivot 2")
      end)

      it("reports the first minor that is not positive-definite", function()
        local A = identities()
        put(A, 1, 4, 4, -1)
        put(A, 3, 3, 1, NAN)
        assert.same({ 4, 0, 3 }, info_of(ops._potrf, A))
      end)

      it("fails to iterate on what is not finite", function()
        local A = identities()
        put(A, 1, 3, 2, NAN)
        put(A, 2, 1, 4, -INF)
        assert.same({ 1, 0, 0 }, info_of(ops._syevd, A, true))
        assert.same({ 1, 1, 0 }, info_of(ops._gesvd, A, true, false))
        assert.error_matches(function() linalg.svdvals(A:cuda()) end, "batch element 1 holds NaN or an infinity")
      end)

      it("iterates on a singular matrix among regular ones", function()
        local A = definite(tycho.float64, 3, n, n)
        A[2]:fill_(1)
        agree(eigh, A, "L")
        agree(svd, A, false)
      end)

      it("iterates on zero, and on values whose squares are out of range", function()
        local A, scales = definite(tycho.float32, 3, n, n), tycho.tensor { { 1e-30 }, { 1e30 }, { 0 } }
        agree(function(x, divisors)
          return linalg.eigvalsh(x) / divisors, linalg.svdvals(x) / divisors, gram((linalg.svd(x)))
        end, A * scales:unsqueeze(-1), scales:clamp(1e-30))
      end)
    end)
  end

  it("gives orthonormal vectors for matrices of ones, whose remainders underflow", function()
    for _, dtype in ipairs { tycho.float32, tycho.float64 } do
      for _, n in ipairs { 24, 47, 100 } do
        local A = tycho.ones(n, n, { dtype = dtype })
        agree(function(x) return table.pack(eigh(x, "L"))[3], qr(x, "reduced") end, A)
        agree(svd, A, false)
      end
    end
  end)

  it("mends vectors that have lost their length, and leaves the others", function()
    local Q = linalg.qr(regular(tycho.float64, 2, 7, 5)):cuda()
    local spoilt = Q:clone()
    spoilt[2]:narrow(2, 4, 2):mul_(tycho.tensor({ 1e-3, 2.5 }):to(Q))
    support.same(Q:cpu(), require("tycho.linalg.orthogonal").mended(spoilt))
  end)

  it("works on each GPU", function()
    local A = definite(tycho.float32, 2, 3, 3)
    for index = 0, tycho.cuda.device_count() - 1 do
      local x = A:to("cuda:" .. index)
      support.same({ linalg.inv(A), linalg.cholesky(A) }, { linalg.inv(x), linalg.cholesky(x) })
    end
  end)
end)
