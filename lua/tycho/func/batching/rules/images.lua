-- Convolution and pooling. Examples that share a weight join the batch of images; those with their own become groups
-- of channels.
local core = require "tycho.core"
local shapes = require "tycho.ops.shapes"

---@param call tycho.BatchedCall
---@param name string
---@return integer? position
local function position_of(call, name)
  for position, parameter in ipairs(call.facts.parameters) do
    if parameter.name == name then return position end
  end
end

---Runs the op on the images of all the examples as one batch.
---@param call tycho.BatchedCall
---@param spatial integer
---@param args table with `n`
---@param weight_at integer? the position from which tensors are no images
---@return any ...
local function as_one_batch(call, spatial, args, weight_at)
  local ndim, size_at = args[1].ndim, position_of(call, "size")
  local count = ndim == spatial + 2 and #args[1]
  if not count and ndim ~= spatial + 1 or size_at and #args[size_at] ~= ndim then return end
  for i = 1, weight_at and weight_at - 1 or args.n do
    if core.is_tensor(args[i]) then
      if args[i].ndim ~= ndim then return end
      args[i] = count and call:each(args[i]):flatten(1, 2) or call:each(args[i])
    end
  end
  if size_at then
    local size = args[size_at]
    args[size_at] = count and { call.size * size[1], table.unpack(size, 2) } or call:shape(size)
  end
  local results = { call:run(table.unpack(args, 1, args.n)) }
  for i, result in ipairs(count and results or {}) do results[i] = result:unflatten(1, { call.size, count }) end
  return table.unpack(results)
end

---One batch of images, whose channels are those of all the examples.
---@param call tycho.BatchedCall
---@param images tycho.Tensor
---@param spatial integer
---@return tycho.Tensor
local function as_channels(call, images, spatial)
  local all = call:each(images)
  if images.ndim == spatial + 2 then all = all:transpose(1, 2) end
  return all:flatten(-spatial - 2, -spatial - 1)
end

---The ops that take images and a weight.
---@type tycho.BatchingRule
local function convolution(call, images, weight, ...)
  local args, spatial = table.pack(images, weight, ...), weight.ndim - 2
  local size_at, groups_at = position_of(call, "size"), position_of(call, "groups") or 0
  local bias = not size_at and args[3] ---@type any
  if images.ndim ~= spatial + 1 and images.ndim ~= spatial + 2 or bias and bias.ndim ~= 1 then return end
  if not call:is_batched(weight) then
    if not call:is_batched(bias) then return as_one_batch(call, spatial, args, 2) end
    args[3] = nil
    local result = call:run(table.unpack(args, 1, args.n))
    if bias.dtype ~= result.dtype or #bias ~= result:size(-spatial - 1) then return end
    return result + bias:view(shapes.along(#bias, 1, spatial + 1))
  end
  local transposed = call.facts.word:find "transpose" or call.facts.word == "_conv_input"
  if transposed or args[groups_at] ~= 1 or call:is_batched(images) then
    if #weight % args[groups_at] ~= 0 then return end
    args[1], args[groups_at] = as_channels(call, images, spatial), args[groups_at] * call.size
  end
  args[2] = call:each(weight):flatten(1, 2)
  if bias then args[3] = call:each(bias):flatten() end
  if size_at then
    local size = shapes.copy(args[size_at])
    size[#size - spatial], args[size_at] = size[#size - spatial] * call.size, size
  end
  local result = call:run(table.unpack(args, 1, args.n))
  return result:unflatten(-spatial - 1, { call.size, -1 }):movedim(-spatial - 2, 1):contiguous()
end

---@type tycho.BatchingRule
local function weight_gradient(call, output, input, size, stride, padding, dilation, groups)
  local spatial = #size - 2
  if output.ndim ~= input.ndim or input.ndim ~= spatial + 1 and input.ndim ~= spatial + 2 then return end
  if call:is_summed() then
    output, input = call:each(output):flatten(1, -spatial - 2), call:each(input):flatten(1, -spatial - 2)
    return call:shares(call:run(output, input, size, stride, padding, dilation, groups))
  end
  if groups ~= 1 or call:is_batched(input) then
    input, groups = as_channels(call, input, spatial), groups * call.size
  end
  local whole = { call.size * size[1], table.unpack(size, 2) }
  local result = call:run(as_channels(call, output, spatial), input, whole, stride, padding, dilation, groups)
  return result:view(call:shape(size))
end

return {
  ["conv1d conv2d conv_transpose2d _conv_output _conv_input"] = convolution,
  _conv_weight = weight_gradient,
  _unfold_patches = function(call, ...) return as_one_batch(call, 2, table.pack(...)) end,
  _fold = function(call, ...) return as_one_batch(call, 1, table.pack(...)) end,

  [ [[adaptive_avg_pool1d avg_pool1d max_pool1d_with_indices adaptive_avg_pool2d avg_pool2d max_pool2d_with_indices
      _adaptive_avg_pool1d_backward _avg_pool1d_backward _max_pool1d_backward _max_pool1d _max_pool2d
      _adaptive_avg_pool2d_backward _avg_pool2d_backward _max_pool2d_backward]] ] = function(call, ...)
    return as_one_batch(call, call.facts.word:find "2d" and 2 or 1, table.pack(...))
  end,
}
