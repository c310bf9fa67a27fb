-- cholesky, eigh and eigvalsh read one triangle but have a symmetric gradient, which finite differences of single
-- elements cannot confirm. So their samples are constant, and spec/linalg_spec.lua checks them on symmetric inputs.
local tycho = require "tycho"

return function(t)
  local function constant(values) return tycho.tensor(values, { dtype = tycho.float64 }) end

  ---Matrices that are far from singular, and whose singular values are apart.
  local function regular(...)
    local x = t(...):detach()
    x:diagonal(0, -2, -1):add_(tycho.arange(math.min(x:size(-2), x:size(-1))) + 2)
    return x:requires_grad_()
  end

  local definite = constant { { 4, 1 }, { 1, 3 } }
  local LU, pivots = tycho.ops.tycho._getrf(definite)
  local singular = constant({ { 1, 2, 3 }, { 2, 4, 6 }, { -1, -2, -3 } }):requires_grad_()
  return {
    ["_all_true"] = { { t(2):gt(0) } },
    ["_getrf"] = { { t(2, 2) } },
    ["_getrs"] = { { LU, t(2, 1), pivots, true } },
    ["_potrf"] = { { definite } },
    ["_householder"] = { { t(3, 2), true } },
    ["_syevd"] = { { definite, true } },
    ["_gesvd"] = { { t(3, 2), true, false } },
    ["_trsm"] = { { regular(2, 2), t(2, 2, 1), true, false }, { t(2, 2, 2), t(2, 1), false, true } },
    ["_lu_factor"] = { { regular(2, 2) } },
    ["_lu_solve"] = { { definite, t(2, 1), LU, pivots, false } },
    ["linalg_solve"] = { { regular(2, 2), t(2) }, { regular(2, 2), t(3, 1, 2), left = false } },
    ["linalg_solve_triangular"] = { { regular(2, 2), t(1, 2), upper = false, left = false } },
    ["linalg_inv"] = { { regular(2, 2, 2) } },
    ["linalg_cholesky"] = { { definite, upper = true } },
    ["cholesky_solve"] = { { t(2, 1), regular(2, 2) } },
    ["linalg_matrix_power"] = { { t(2, 2), 3 }, { regular(2, 2), -2 }, { t(2, 2), 0 } },
    ["linalg_det"] = { { t(2, 2, 2) }, { singular } },
    ["_cofactors"] = { { t(3, 3), { t(3, 3) } } },
    ["linalg_slogdet"] = { { regular(2, 2) } },
    ["logdet"] = { { regular(2, 2) } },
    ["_times_undefined"] = { { constant { 0, 1 } } },
    ["_qr"] = { { regular(2, 3), false } },
    ["linalg_qr"] = { { regular(3, 2), "complete" }, { regular(2, 2), "r" } },
    ["linalg_eigh"] = { { definite } },
    ["linalg_eigvalsh"] = { { definite, "U" } },
    ["linalg_svd"] = { { regular(3, 2) }, { regular(2, 3), false } },
    ["linalg_svdvals"] = { { regular(2, 3) } },
    ["_known_svdvals"] = { { constant { { 0, 1 }, { 2, 0 } }, constant { 2, 1 } } },
    ["_pinv"] = { { regular(2, 2), constant(0), constant(0), false } },
    ["linalg_pinv"] = { { regular(3, 2) } },
    ["linalg_pinv.tensors"] = { { regular(1, 2), atol = constant(0.1) } },
    ["linalg_pinv.rcond_float"] = { { regular(2, 3), 0.95 } },
    ["linalg_pinv.rcond_tensor"] = { { regular(1, 1), constant(0.1) } },
    ["linalg_matrix_rank"] = { { t(2, 2) } },
    ["linalg_matrix_rank.tensors"] = { { t(2, 2), rtol = constant(0.1) } },
    ["linalg_matrix_rank.tol_float"] = { { t(2, 2), 0.1, true } },
    ["linalg_matrix_rank.tol_tensor"] = { { t(2, 2), constant(0.1) } },
    ["linalg_lstsq"] = { { regular(3, 2), t(3), driver = "gelsd" } },
    ["linalg_matrix_norm"] = { { regular(2, 2), 2 }, { regular(2, 2), -1 } },
    ["linalg_matrix_norm.str_ord"] = { { t(2, 2) }, { regular(2, 2), "nuc", { 2, 1 }, true } },
    ["linalg_norm"] = { { t(3) }, { regular(2, 2), math.huge } },
    ["linalg_norm.ord_str"] = { { t(2, 2), "fro" } },
    ["cross"] = { { t(3, 2), t(3, 1) } },
    ["linalg_cross"] = { { t(3), t(3) } },
    ["kron"] = { { t(2, 2), t(2) } },
    ["tensordot"] = { { t(2, 3), t(3, 2), { 2 }, { 1 } } },
    ["einsum"] = { { "bij,jk,k->ib", { t(2, 1, 2), t(2, 2), t(2) } }, { "ii", { t(2, 2) } } },
  }
end
