return [==[
# Linear algebra
> local m = tycho.tensor { { 1.0, 2.0 }, { 3.0, 4.0 } }
> local S = tycho.tensor { { 4.0, 2.0 }, { 2.0, 2.0 } }
> local v = tycho.tensor { 1.0, 2.0 }
> local batch = tycho.ones(5, 2, 2)
## Products
matmul
  The matrix product, Python's `@`. A vector counts as a row on the left and as a column on the right, and dims before
  the last two broadcast.
  > m:matmul(v) --> {5, 11}
mm
  The product of two matrices.
  > m:mm(m) --> {{7, 10}, {15, 22}}
bmm
  The products of two batches of matrices, of 3 dims each.
  > batch:bmm(batch):size() --> {5, 2, 2}
mv
  The product of a matrix and a vector.
  > m:mv(v) --> {5, 11}
dot
  The inner product of two vectors.
  > v:dot(v) --> 5
outer
  The matrix of each element of one vector times each of another.
  > v:outer(v) --> {{1, 2}, {2, 4}}
addmm
  `beta * self + alpha * mat1:mm(mat2)`.
  > tycho.ones(2, 2):addmm(m, m) --> {{8, 11}, {16, 23}}
baddbmm
  `beta * self + alpha * batch1:bmm(batch2)`.
  > tycho.ones(5, 2, 2):baddbmm(batch, batch):size() --> {5, 2, 2}
cross
  The cross product of vectors of 3 elements along a dim: by default the first of that size.
  > tycho.eye(3)[1]:cross(tycho.eye(3)[2]) --> {0, 0, 1}
kron
  The Kronecker product: a copy of `other` for each element of self, scaled by it.
  > v:kron(v) --> {1, 2, 2, 4}
tensordot -> Tensor
  Sums products over the last `dims` dims of `a`, by default 2, and as many first ones of `b`; or over two lists of
  dims, counted from 1.
  > tycho.tensordot(m, v, { { 1 }, { 1 } }) --> {7, 10}
einsum (equation: string|Tensor, ...: any) -> Tensor
  Multiplies tensors whose dims are labelled with letters, and sums over the labels that the result lacks. "..."
  stands for any other dims.
  > tycho.einsum("ij,j->i", m, v) --> {5, 11}
logdet
  The logarithm of the determinant; NaN if that is negative.
  > S:logdet() --> 1.386
cholesky_solve
  The X of A X = self, given the Cholesky factor of A.
  > S:cholesky_solve(tycho.linalg.cholesky(S)):allclose(tycho.eye(2), { atol = 1e-6 }) --> true
## tycho.linalg
linalg
  Solvers, factorisations and norms. The last two dims are a matrix, and those before them a batch. On the CPU the
  factorisations need OpenBLAS.
  > tycho.linalg.det(batch):size() --> {5}
@ linalg.
solve
  The X of A X = B, or with `left = false` of X A = B. B may be a vector. A singular A is an error.
  > tycho.linalg.solve(S, v) --> {-0.5, 1.5}
solve_triangular
  As `solve`, for a matrix of which only one triangle is read. `upper` must be given.
  > tycho.linalg.solve_triangular(S, v:view(2, 1), { upper = true }) --> {{-0.25}, {1}}
lstsq
  The X of least norm that makes A X - B least; then the residuals, the rank and the singular values, of which
  `driver` says which are empty.
  > local solution = tycho.linalg.lstsq(tycho.ones(2, 1), v)
  > print(solution) --> {1.5}
inv
  The inverse. A singular matrix is an error.
  > tycho.linalg.inv(S) --> {{0.5, -0.5}, {-0.5, 1}}
pinv
  The pseudoinverse. Singular values below `atol`, or below `rtol` times the greatest, count as zero.
  > tycho.linalg.pinv(tycho.ones(1, 2)) --> {{0.5}, {0.5}}
det
  The determinant.
  > tycho.linalg.det(m) --> -2
slogdet
  The sign of the determinant, and the logarithm of its absolute value.
  > tycho.linalg.slogdet(m) --> -1, 0.6931
cholesky
  The lower triangular L of a positive-definite matrix L Lᵀ, or with `upper` its transpose.
  > tycho.linalg.cholesky(S) --> {{2, 0}, {1, 1}}
qr
  Q, with orthonormal columns, and the upper triangular R whose product is A. The mode is "reduced", "complete" or "r".
  > local Q, R = tycho.linalg.qr(m)
  > Q:mm(R) --> {{1, 2}, {3, 4}}
eigh
  The rising eigenvalues of a symmetric matrix, and its eigenvectors as columns. It reads the triangle "L" or "U". NaN
  is an error.
  > local values, vectors = tycho.linalg.eigh(S)
  > print(values, vectors.shape) --> {0.7639, 5.236}, {2, 2}
eigvalsh
  The rising eigenvalues of a symmetric matrix.
  > tycho.linalg.eigvalsh(S) --> {0.7639, 5.236}
svd
  U, the falling singular values S, and Vh, such that A is U diag(S) Vh. With `full_matrices`, U and Vh are square. NaN
  is an error.
  > local U, values, Vh = tycho.linalg.svd(m)
  > U:mul(values):mm(Vh) --> {{1, 2}, {3, 4}}
svdvals
  The falling singular values.
  > tycho.linalg.svdvals(m) --> {5.465, 0.366}
matrix_rank
  How many singular values are above `atol`, and above `rtol` times the greatest.
  > tycho.linalg.matrix_rank(tycho.ones(3, 3)) --> 1
matrix_power
  A square matrix to an integer power. A negative one inverts it.
  > tycho.linalg.matrix_power(m, 2) --> {{7, 10}, {15, 22}}
cross
  The cross product of vectors of 3 elements along a dim: by default the last.
  > tycho.linalg.cross(tycho.eye(3)[1], tycho.eye(3)[2]) --> {0, 0, 1}
vector_norm
  The `ord`-norm of the elements over some dims, or over all.
  > tycho.linalg.vector_norm(m, 1, 2) --> {3, 7}
matrix_norm
  A norm of each matrix: "fro", "nuc", ±1, ±2 or ±`tycho.inf`.
  > tycho.linalg.matrix_norm(m, 1) --> 6
norm
  `vector_norm` over one dim and `matrix_norm` over two. Without `ord` and `dim`, the 2-norm of all elements.
  > tycho.linalg.norm(m) --> 5.477
]==]
