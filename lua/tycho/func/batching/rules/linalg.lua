-- Factorisations, solvers, distances and other ops whose kernels take batches of matrices already.
local core = require "tycho.core"

---@type tycho.BatchingRule
local function factor(call, A, ...)
  if A.ndim >= 2 then return call:run(call:each(A), ...) end
end

return {
  ["_getrf _gesvd _householder _potrf _syevd _pick_pixels tril triu"] = factor,
  _trsm = function(call, A, B, ...)
    local ndim = math.max(A.ndim, B.ndim)
    if A.ndim >= 2 and B.ndim >= 2 then return call:run(call:aligned(A, ndim), call:aligned(B, ndim), ...) end
  end,
  _getrs = function(call, LU, B, pivots, transposed)
    local ndim = math.max(LU.ndim, B.ndim)
    if LU.ndim < 2 or B.ndim < 2 or pivots.ndim ~= LU.ndim - 1 then return end
    local take = (call:is_batched(LU) or call:is_batched(pivots)) and call.each or call.aligned
    return call:run(take(call, LU, ndim), call:aligned(B, ndim), take(call, pivots, ndim - 1), transposed)
  end,
  ["_distances _root_distances_ _pull"] = function(call, ...)
    local args = table.pack(...)
    for i, x in ipairs(args) do
      if core.is_tensor(x) and x.ndim < 2 then return end
      args[i] = core.is_tensor(x) and call:each(x) or x
    end
    return call:run(table.unpack(args))
  end,
  _all_true = function(call, self) return call:run(call:each(self)) end,
}
