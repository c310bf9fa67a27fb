-- Linear algebra and contractions. Their kernels and longer formulas are in tycho/linalg, and load on first use.
local builtin = require "tycho.ops.builtin"
local op, ops = builtin.op, builtin.ops

---@param file string in tycho/linalg
---@return fun(name: string): function makes a stand-in for the function of that name in the file
local function from(file)
  local module = "tycho.linalg." .. file
  return function(name)
    return function(...) return require(module)[name](...) end
  end
end

local solvers, determinant, spectral = from "solvers", from "determinant", from "spectral"
local orthogonal, pseudoinverse = from "orthogonal", from "pseudoinverse"
local norms, products = from "norms", from "products"

---Declares the op linalg_NAME, which tycho.linalg has as NAME.
---@param schema string starts with NAME
---@return fun(definition: table)
local function linalg(schema)
  return function(definition)
    definition.as, definition.expose = "linalg." .. schema:match "^[%w_]+", ""
    op("linalg_" .. schema)(definition)
  end
end

-- For checks: under vmap it answers for all the examples at once, where `item` is refused.
op "_all_true(Tensor self) -> bool" { forward = function(self) return self:all():item() end, backward = false }

-- LAPACK's routines, as core/ops/linalg.c has them.

for _, schema in ipairs {
  "_getrf(Tensor A) -> (Tensor LU, Tensor pivots, Tensor info)",
  "_getrs(Tensor A, Tensor B, Tensor pivots, bool transposed) -> Tensor",
  "_potrf(Tensor self) -> (Tensor factor, Tensor info)",
  "_householder(Tensor A, bool complete, bool vectors=True) -> (Tensor Q, Tensor factors)",
  "_syevd(Tensor self, bool vectors) -> (Tensor values, Tensor V, Tensor info)",
  "_gesvd(Tensor A, bool vectors, bool full) -> (Tensor U, Tensor S, Tensor Vh, Tensor info)",
} do
  op(schema) { backward = false }
end

-- Systems of equations.

op "_trsm(Tensor A, Tensor B, bool upper, bool unit) -> Tensor" {
  backward = {
    A = { "grad", "A", "result", "upper", "unit", solvers "grad_of_triangle" },
    B = function(grad, A, upper, unit) return ops._trsm(A.mT, grad, not upper, unit) end,
  },
}

op "_lu_factor(Tensor A) -> (Tensor LU, Tensor pivots)" { forward = solvers "lu_factor", backward = false }

-- The solution is read from the factors of A, and differentiated by A itself.
op "_lu_solve(Tensor A, Tensor B, Tensor LU, Tensor pivots, bool transposed) -> Tensor" {
  forward = function(_, B, LU, pivots, transposed) return ops._getrs(LU, B, pivots, transposed) end,
  backward = {
    A = { "grad", "A", "result", "LU", "pivots", "transposed", solvers "grad_of_system" },
    B = function(grad, A, LU, pivots, transposed) return ops._lu_solve(A, grad, LU, pivots, not transposed) end,
    LU = false,
    pivots = false,
  },
}

linalg "solve(Tensor A, Tensor B, *, bool left=True) -> Tensor" { composite = solvers "solve" }

linalg "solve_triangular(Tensor self, Tensor B, *, bool upper, bool left=True, bool unitriangular=False) -> Tensor" {
  composite = solvers "solve_triangular",
}

linalg "inv(Tensor A) -> Tensor" {
  forward = solvers "inv",
  backward = { A = function(grad, result) return -result.mT:matmul(grad):matmul(result.mT) end },
}

linalg "cholesky(Tensor self, *, bool upper=False) -> Tensor" {
  forward = solvers "cholesky",
  backward = { self = { "grad", "result", "upper", solvers "grad_of_cholesky" } },
}

op "cholesky_solve(Tensor self, Tensor input2, bool upper=False) -> Tensor" { composite = solvers "cholesky_solve" }

linalg "matrix_power(Tensor self, int n) -> Tensor" { composite = solvers "matrix_power" }

-- Determinants.

linalg "det(Tensor A) -> Tensor" {
  forward = determinant "det",
  backward = { A = function(grad, A) return grad:unsqueeze(-1):unsqueeze(-1) * ops._cofactors(A, {}) end },
}

-- The gradient of the determinant, differentiated once in each of the directions, which have the shape of A.
op "_cofactors(Tensor A, Tensor[] directions) -> Tensor" {
  forward = determinant "cofactors",
  backward = {
    A = function(grad, A, directions) return ops._cofactors(A, { grad, table.unpack(directions) }) end,
    directions = { "grad", "A", "directions", determinant "grads_of_directions" },
  },
}

linalg "slogdet(Tensor A) -> (Tensor sign, Tensor logabsdet)" {
  forward = determinant "slogdet",
  backward = { A = { "grad_logabsdet", "A", determinant "grad_of_logarithm" } },
}

op "logdet(Tensor self) -> Tensor" { composite = determinant "logdet" }

-- Orthogonal factorisations.

-- `self` times a number that does not exist: 0 stays 0, and anything else becomes NaN.
op "_times_undefined(Tensor self) -> Tensor" {
  forward = function(self) return self:masked_fill(self:ne(0), 0 / 0) end,
  backward = { self = function(grad) return ops._times_undefined(grad) end },
  jvp = "elementwise",
}

op "_qr(Tensor A, bool complete) -> (Tensor Q, Tensor R)" {
  forward = orthogonal "factor",
  backward = { A = { "grad_Q", "grad_R", "Q", "R", orthogonal "grad_of_qr" } },
}

linalg [[qr(Tensor A, str mode="reduced") -> (Tensor Q, Tensor R)]] { composite = orthogonal "qr" }

---Vectors that the script does not use must add nothing to a gradient, not zero over a gap of zero.
local function keep_results(ctx, _, results)
  ctx:save_for_backward(table.unpack(results))
  ctx:set_materialize_grads(false)
end

linalg [[eigh(Tensor self, str UPLO="L") -> (Tensor eigenvalues, Tensor eigenvectors)]] {
  forward = spectral "eigh",
  setup_context = keep_results,
  backward = spectral "grad_of_eigh",
}

linalg [[eigvalsh(Tensor self, str UPLO="L") -> Tensor]] {
  forward = spectral "eigvalsh",
  backward = { self = { "grad", "self", "UPLO", spectral "grad_of_eigvalsh" } },
}

linalg "svd(Tensor A, bool full_matrices=True, *, str? driver=None) -> (Tensor U, Tensor S, Tensor Vh)" {
  forward = spectral "svd",
  setup_context = keep_results,
  backward = spectral "grad_of_svd",
}

linalg "svdvals(Tensor A, *, str? driver=None) -> Tensor" {
  forward = spectral "svdvals",
  backward = { A = { "grad", "A", spectral "grad_of_svdvals" } },
}

-- The singular values of A, which are known already, to be differentiated by A.
op "_known_svdvals(Tensor A, Tensor S) -> Tensor" {
  forward = function(_, S) return S:clone() end,
  backward = { A = { "grad", "A", spectral "grad_of_svdvals" }, S = false },
}

-- Rank and least squares.

-- `kept` marks the singular values above the tolerances, and `lossless` says whether all others are only rounding.
-- The last three are the thin SVD of A, if it is known.
op("_pinv(Tensor A, Tensor atol, Tensor rtol, bool hermitian, Tensor? U=None, Tensor? S=None, Tensor? Vh=None)"
  .. " -> (Tensor inverse, Tensor kept, Tensor lossless)") {
  forward = pseudoinverse "invert",
  backward = {
    A = { "grad_inverse", "A", "inverse", "kept", "lossless", "hermitian", pseudoinverse "grad_of_pinv" },
    atol = false,
    rtol = false,
    U = false,
    S = false,
    Vh = false,
  },
}

for _, form in ipairs { { "pinv", "rcond" }, { "matrix_rank", "tol" } } do
  local name, single = form[1], form[2]
  for _, kind in ipairs { "float", "Tensor" } do
    local pair = kind == "float" and "" or ".tensors"
    linalg(("%s%s(Tensor self, *, %s? atol=None, %s? rtol=None, bool hermitian=False) -> Tensor"):format(
      name, pair, kind, kind)) { composite = pseudoinverse(name) }
    linalg(("%s.%s_%s(Tensor self, %s %s, bool hermitian=False) -> Tensor"):format(
      name, single, kind:lower(), kind, single)) { composite = pseudoinverse(name .. "_by_" .. single) }
  end
end

linalg("lstsq(Tensor self, Tensor b, float? rcond=None, *, str? driver=None) "
  .. "-> (Tensor solution, Tensor residuals, Tensor rank, Tensor singular_values)") {
  composite = pseudoinverse "lstsq",
}

-- Norms.

for _, form in ipairs {
  { "matrix_norm(Tensor self, Number ord, Dim[] dim=[-2,-1]", norms "matrix_norm" },
  { 'matrix_norm.str_ord(Tensor self, str ord="fro", Dim[] dim=[-2,-1]', norms "matrix_norm" },
  { "norm(Tensor self, Number? ord=None, Dim[1]? dim=None", norms "norm" },
  { "norm.ord_str(Tensor self, str ord, Dim[1]? dim=None", norms "norm" },
} do
  linalg(form[1] .. ", bool keepdim=False, *, ScalarType? dtype=None) -> Tensor") { composite = form[2] }
end

-- Products. Scripts reach einsum and tensordot through functions that take their other forms of arguments too.

op "cross(Tensor self, Tensor other, Dim? dim=None) -> Tensor" { composite = products "cross" }

linalg "cross(Tensor self, Tensor other, *, Dim dim=-1) -> Tensor" {
  cuda = products "cross_by_parts",
  backward = {
    self = function(grad, other, dim) return ops.cross(other, grad, dim) end,
    other = function(grad, self, dim) return ops.cross(grad, self, dim) end,
  },
}

op "kron(Tensor self, Tensor other) -> Tensor" { composite = products "kron" }

op "tensordot(Tensor a, Tensor b, Dim[] dims_a, Dim[] dims_b) -> Tensor" {
  composite = products "contract",
  expose = "",
}

op "einsum(str equation, Tensor[] tensors) -> Tensor" { composite = from "einsum" "evaluate", expose = "" }
