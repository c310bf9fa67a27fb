-- The p-norm and its gradient, for the ops that measure vectors and their differences.
local ops = require("tycho.ops.builtin").ops

local INF = math.huge

local p_norms = {}

---The p-norm by its definition. Its derivatives are right only where `p` is 1 or infinite.
---@param x tycho.Tensor
---@param p number
---@param dim (integer|integer[])?
---@param keepdim boolean?
---@return tycho.Tensor
function p_norms.of(x, p, dim, keepdim)
  if p == 2 then return (x * x):sum(dim, keepdim):sqrt() end
  if p == 0 then return x:ne(0):sum(dim, keepdim):to(x.dtype) end
  if p == 1 then return x:abs():sum(dim, keepdim) end
  if math.abs(p) == INF then return ops[p > 0 and "amax" or "amin"](x:abs(), dim, keepdim) end
  return (x:abs() ^ p):sum(dim, keepdim) ^ (1 / p)
end

---The gradient of `x` through its p-norm, taken as zero for an element or a norm that is zero. Where `p` is infinite,
---each of the elements that tie gets all of it.
---@param grad tycho.Tensor
---@param x tycho.Tensor
---@param p number
---@param norm tycho.Tensor broadcasts against `x`, as `grad` does
---@return tycho.Tensor
function p_norms.gradient(grad, x, p, norm)
  if p == 0 then return ops.zeros_like(x) end
  if p == 1 then return x:sign() * grad end
  if p == INF then return ops.where(x:abs():eq(norm), x:sign() * grad, 0) end
  local vanishes = norm:eq(0)
  if p == 2 then return x * (grad / norm:masked_fill(vanishes, INF)) end
  local flat = x:eq(0) | vanishes
  local ratio = (x:abs() / norm:masked_fill(vanishes, 1)):masked_fill(p > 2 and vanishes or flat, 1)
  return (x:sign() * ratio ^ (p - 1)):masked_fill(flat, 0) * grad
end

return p_norms
