-- tycho.nn.utils
local class = require "tycho.class"
local core = require "tycho.core"
local errors = require "tycho.errors"
local modes = require "tycho.modes"
local namespace = require "tycho.namespace"
local ops = require("tycho.ops").ops
local signature = require "tycho.signature"

local utils = {}

---Raises unless `parameters` is a table of tensors.
---@param name string for messages
---@param position integer
---@param parameters any
local function check_tensors(name, position, parameters)
  if getmetatable(parameters) and not parameters.__len then
    errors.raise("%s: argument %d 'parameters': expected a sequence of tensors, such as model:parameters(), got %s",
      name, position, class.describe(parameters))
  end
  for key, parameter in pairs(parameters) do
    if not core.is_tensor(parameter) then
      errors.raise("%s: argument %d 'parameters': item %s: expected Tensor, got %s", name, position, key,
        class.describe(parameter))
    end
  end
end

---The gradients that one tensor, or a sequence of them, has; each once.
---@param name string for messages
---@param parameters any
---@return tycho.Tensor[]
local function gradients_of(name, parameters)
  if core.is_tensor(parameters) then return { parameters.grad } end
  check_tensors(name, 1, parameters)
  local grads, seen = {}, {}
  for _, parameter in pairs(parameters) do
    if not seen[parameter] then grads[#grads + 1] = parameter.grad end
    seen[parameter] = true
  end
  return grads
end

---@param x tycho.Tensor
---@param order number
---@return tycho.Tensor norm in float32 at least, since squares overflow 16 bits
local function norm(x, order)
  if x:element_size() < 4 then x = x:float() end
  if x:numel() == 0 then return x:new_zeros {} end
  if order == 2 then return (x * x):sum():sqrt() end
  if order == 0 then return x:ne(0):sum():to(x.dtype) end
  if math.abs(order) == math.huge then return order > 0 and x:abs():max() or x:abs():min() end
  return (x:abs() ^ order):sum() ^ (1 / order)
end

local read_norm = signature("clip_grad_norm_",
  "parameters: Tensor|list, max_norm: number, norm_type?: number, error_if_nonfinite?: boolean, foreach?: boolean")

local function clip_norm(parameters, max_norm, order, error_if_nonfinite)
  if not (max_norm >= 0) then
    errors.raise("clip_grad_norm_: argument 2 'max_norm': expected 0 or more, got %s", max_norm)
  end
  local grads, norms = gradients_of("clip_grad_norm_", parameters), {}
  if #grads == 0 then return ops.zeros {} end
  for i, grad in ipairs(grads) do norms[i] = norm(grad, order or 2):to(grads[1].device) end
  local total = norm(ops.stack(norms), order or 2)
  if error_if_nonfinite and not total:isfinite():item() then
    errors.raise("clip_grad_norm_: the norm of the gradients is %s, so they cannot be clipped", total:item())
  end
  local scale = (max_norm / (total + 1e-6)):clamp_(nil, 1)
  -- On a GPU, waiting for the value would cost more than the products that it might save.
  if total.device == "cpu" and not modes.tracers[1] and scale:item() == 1 then return total end
  for _, grad in ipairs(grads) do grad:mul_(scale:to(grad.device)) end
  return total
end

---Scales the gradients, in place, so that their norm as one vector is at most `max_norm`.
---@param ... any parameters, max_norm, norm_type, error_if_nonfinite
---@return tycho.Tensor norm from before
function utils.clip_grad_norm_(...) return modes.no_grad(clip_norm, read_norm(...)) end

local read_value = signature("clip_grad_value_", "parameters: Tensor|list, clip_value: number, foreach?: boolean")

---Clamps each gradient into [-clip_value, clip_value], in place.
---@param ... any parameters, clip_value
function utils.clip_grad_value_(...)
  local parameters, limit = read_value(...)
  if not (limit >= 0) then
    errors.raise("clip_grad_value_: argument 2 'clip_value': expected 0 or more, got %s", limit)
  end
  for _, grad in ipairs(gradients_of("clip_grad_value_", parameters)) do
    modes.no_grad(ops.clamp_, grad, -limit, limit)
  end
end

local read_to_vector = signature("parameters_to_vector", "parameters: list")

---All their elements, one tensor after another.
---@param ... any parameters
---@return tycho.Tensor
function utils.parameters_to_vector(...)
  local parameters, parts = read_to_vector(...), {}
  check_tensors("parameters_to_vector", 1, parameters)
  if #parameters == 0 then errors.raise("parameters_to_vector: expected at least one parameter, got none") end
  for i, parameter in ipairs(parameters) do parts[i] = parameter:flatten() end
  return ops.cat(parts)
end

local read_from_vector = signature("vector_to_parameters", "vec: Tensor, parameters: list")

---Copies a vector, laid out as `parameters_to_vector` gives it, into the parameters.
---@param ... any vec, parameters
function utils.vector_to_parameters(...)
  local vector, parameters = read_from_vector(...)
  check_tensors("vector_to_parameters", 2, parameters)
  local counts, total = {}, 0
  for i, parameter in ipairs(parameters) do counts[i], total = parameter:numel(), total + parameter:numel() end
  if vector.shape ~= { total } then
    errors.raise("vector_to_parameters: argument 1 'vec': expected a vector of %d elements, got the shape %s", total,
      vector.shape)
  end
  local _ <close> = modes.no_grad()
  for i, part in ipairs(total > 0 and vector:split(counts) or {}) do
    parameters[i]:copy_(part:view(parameters[i].shape))
  end
end

return namespace("tycho.nn.utils", utils, { rnn = "tycho.nn.rnn" })
