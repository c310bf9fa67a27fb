-- Pooling over one or two spatial dims.
local builtin = require "tycho.ops.builtin"
local is_tensor = require("tycho.core").is_tensor
local op, ops = builtin.op, builtin.ops

local window = "int[#] kernel_size, int[#]? stride=None, int[#] padding=0, "
local max_settings = window .. "int[#] dilation=1, bool ceil_mode=False"
local avg_settings = window .. "bool ceil_mode=False, bool count_include_pad=True"

---Declares an op in whose schema "#" stands for the number of spatial dims.
---@param dims integer
---@param schema string
---@return fun(definition: table)
local function declare(dims, schema) return op((schema:gsub("#", dims))) end

---A copy of an output size, or of keywords that hold one, in which each None (`false`) is the input's size there.
---@param given any
---@param input any
---@param dims integer
---@return any
local function without_none(given, input, dims)
  if type(given) ~= "table" or getmetatable(given) then return given end
  local copy = {}
  for key, value in next, given do copy[key] = value end
  input = input or given.input
  copy.output_size = without_none(given.output_size, input, dims)
  for i = 1, dims do
    if given[i] == false then copy[i] = is_tensor(input) and input.ndim >= dims and input:size(i - dims - 1) or 1 end
  end
  return copy
end

for dims = 1, 2 do
  local with_indices = ("max_pool%dd_with_indices"):format(dims)
  local values_only = ("_max_pool%dd"):format(dims)
  local max_backward = ("_max_pool%dd_backward"):format(dims)
  local adaptive = ("adaptive_avg_pool%dd"):format(dims)
  local adaptive_backward = "_" .. adaptive .. "_backward"

  declare(dims, "max_pool#d_with_indices(Tensor input, " .. max_settings .. ") -> (Tensor values, Tensor indices)") {
    backward = {
      input = function(grad_values, input_shape, indices)
        return ops[max_backward](grad_values, input_shape, indices)
      end,
    },
    expose = "functional",
  }

  declare(dims, "_max_pool#d_backward(Tensor output, int[] size, IndexTensor indices) -> Tensor") {
    backward = {
      output = function(grad, indices)
        return grad:flatten(-dims):gather(-1, indices:flatten(-dims)):reshape(indices.shape)
      end,
      indices = false,
    },
    jvp = "linear",
  }

  -- Several times faster without the indices, which a derivative must then find for itself.
  declare(dims, "_max_pool#d(Tensor input, " .. max_settings .. ") -> Tensor") {
    backward = {
      input = function(grad, input, kernel_size, stride, padding, dilation, ceil_mode)
        local _, indices = ops[with_indices](input, kernel_size, stride, padding, dilation, ceil_mode)
        return ops[max_backward](grad, input.shape, indices)
      end,
    },
  }

  declare(dims, "max_pool#d(Tensor input, " .. max_settings .. ", bool return_indices=False) -> (Tensor, Tensor?)") {
    composite = function(input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)
      if not (return_indices or input.requires_grad) then
        return ops[values_only](input, kernel_size, stride, padding, dilation, ceil_mode), nil
      end
      local values, indices = ops[with_indices](input, kernel_size, stride, padding, dilation, ceil_mode)
      return values, return_indices and indices or nil
    end,
    expose = "",
  }

  -- An op always has all of its results, but a script gets the indices only if it asks for them.
  local max_pool = ("max_pool%dd"):format(dims)
  builtin.expose(max_pool, function(...)
    local values, indices = ops[max_pool](...)
    if indices then return values, indices end
    return values
  end, "functional")

  declare(dims, "adaptive_avg_pool#d(Tensor input, int[#] output_size) -> Tensor") {
    backward = {
      input = function(grad, input_shape, output_size)
        return ops[adaptive_backward](grad, input_shape, output_size)
      end,
    },
    jvp = "linear",
    expose = "",
  }

  builtin.expose(adaptive, function(input, output_size, ...)
    if output_size == nil and ... == nil then return ops[adaptive](without_none(input, nil, dims)) end
    return ops[adaptive](input, without_none(output_size, input, dims), ...)
  end, "functional")

  declare(dims, "_adaptive_avg_pool#d_backward(Tensor output, int[] size, int[#] output_size) -> Tensor") {
    backward = { output = function(grad, output_size) return ops[adaptive](grad, output_size) end },
    jvp = "linear",
  }
end

declare(1, "avg_pool1d(Tensor input, " .. avg_settings .. ") -> Tensor") {
  backward = {
    input = function(grad, input_shape, kernel_size, stride, padding, ceil_mode, count_include_pad)
      return ops._avg_pool1d_backward(grad, input_shape, kernel_size, stride, padding, ceil_mode, count_include_pad)
    end,
  },
  jvp = "linear",
  expose = "functional",
}

declare(1, "_avg_pool1d_backward(Tensor output, int[] size, " .. avg_settings .. ") -> Tensor") {
  backward = {
    output = function(grad, kernel_size, stride, padding, ceil_mode, count_include_pad)
      return ops.avg_pool1d(grad, kernel_size, stride, padding, ceil_mode, count_include_pad)
    end,
  },
  jvp = "linear",
}

local avg2d_settings = avg_settings .. ", int? divisor_override=None"

declare(2, "avg_pool2d(Tensor input, " .. avg2d_settings .. ") -> Tensor") {
  backward = {
    input = function(grad, input_shape, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override)
      return ops._avg_pool2d_backward(
        grad, input_shape, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
      )
    end,
  },
  jvp = "linear",
  expose = "functional",
}

declare(2, "_avg_pool2d_backward(Tensor output, int[] size, " .. avg2d_settings .. ") -> Tensor") {
  backward = {
    output = function(grad, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override)
      return ops.avg_pool2d(grad, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override)
    end,
  },
  jvp = "linear",
}
