-- Recurrent layers and their cells. A state is a sequence: { h }, or { h, c } in an LSTM.
local Parameter = require("tycho.nn.parameter").new
local core = require "tycho.core"
local errors = require "tycho.errors"
local initializers = require "tycho.nn.initializers"
local layer = require "tycho.nn.layer"
local ops = require("tycho.ops").ops
local shapes = require "tycho.ops.shapes"
local signature = require "tycho.signature"

local linear = ops.linear

---The parameters of a cell, or of one layer in one direction.
---@class tycho.nn.Cell
---@field weight_ih tycho.Tensor
---@field weight_hh tycho.Tensor
---@field bias_ih tycho.Tensor?
---@field bias_hh tycho.Tensor?
---@field weight_hr tycho.Tensor?
---@field nonlinearity string?

---@class tycho.nn.Recurrence
---@field gates integer
---@field paired boolean? whether the state has a `c`
---@field gates_bias boolean? whether `step` adds bias_hh itself
---@field step fun(cell: tycho.nn.Cell, projected: tycho.Tensor, h: tycho.Tensor, c: any): tycho.Tensor, tycho.Tensor?

---@type table<string, tycho.nn.Recurrence>
local RECURRENCES = {
  RNN = {
    gates = 1,
    step = function(cell, projected, h) return ops[cell.nonlinearity](linear(h, cell.weight_hh, projected)) end,
  },
  LSTM = {
    gates = 4,
    paired = true,
    step = function(cell, projected, h, c)
      local input, forget, candidate, output = table.unpack(linear(h, cell.weight_hh, projected):chunk(4, -1))
      c = (forget:sigmoid() * c):addcmul(input:sigmoid(), candidate:tanh())
      h = output:sigmoid() * c:tanh()
      return cell.weight_hr and linear(h, cell.weight_hr) or h, c
    end,
  },
  GRU = {
    gates = 3,
    gates_bias = true,
    step = function(cell, projected, h)
      local new, old = projected:chunk(3, -1), linear(h, cell.weight_hh, cell.bias_hh):chunk(3, -1)
      local candidate = new[3]:addcmul((new[1] + old[1]):sigmoid(), old[3]):tanh()
      return candidate:addcmul((new[2] + old[2]):sigmoid(), h - candidate)
    end,
  },
}

local PARAMETERS = { "weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr" }

---@param module tycho.nn.Module
---@param suffix string of the parameters' names
---@return tycho.nn.Cell
local function cell_of(module, suffix)
  local cell = { nonlinearity = module.nonlinearity }
  for _, name in ipairs(PARAMETERS) do cell[name] = module[name .. suffix] end
  return cell
end

---The share of the gates that does not depend on the state. One product gives it for all the steps.
---@param kind tycho.nn.Recurrence
---@param cell tycho.nn.Cell
---@param input tycho.Tensor
---@return tycho.Tensor
local function project(kind, cell, input)
  local bias = cell.bias_ih
  return linear(input, cell.weight_ih, bias and not kind.gates_bias and bias + cell.bias_hh or bias)
end

---The size of `h`.
---@param module tycho.nn.Module
---@return integer
local function output_size(module) return (module.proj_size or 0) > 0 and module.proj_size or module.hidden_size end

---Checks the settings that layers and cells share.
---@param name string
---@param module tycho.nn.Module
---@param least integer of the sizes
local function check_settings(name, module, least)
  layer.check_least(name, module, least, "input_size", "hidden_size")
  local nonlinearity = module.nonlinearity
  if nonlinearity and nonlinearity ~= "tanh" and nonlinearity ~= "relu" then
    errors.raise([[%s: 'nonlinearity': expected "tanh" or "relu", got %q]], name, nonlinearity)
  end
end

---Gives a module the parameters of one cell.
---@param module tycho.nn.Module
---@param kind tycho.nn.Recurrence
---@param suffix string
---@param inputs integer
---@param options table
local function allocate(module, kind, suffix, inputs, options)
  local hidden, outputs = module.hidden_size, output_size(module)
  local rows, factory = kind.gates * hidden, { device = options.device, dtype = options.dtype }
  local sizes = { weight_ih = { rows, inputs }, weight_hh = { rows, outputs } }
  if options.bias then sizes.bias_ih, sizes.bias_hh = { rows }, { rows } end
  if outputs ~= hidden then sizes.weight_hr = { outputs, hidden } end
  for _, name in ipairs(PARAMETERS) do
    if sizes[name] then module[name .. suffix] = Parameter(ops.empty(sizes[name], factory)) end
  end
  module.bias = options.bias
end

local function reset_parameters(self)
  local bound = 1 / math.sqrt(math.max(self.hidden_size, 1))
  for _, parameter in ipairs(self:parameters(false)) do initializers.uniform_(parameter, -bound, bound) end
end

---16-bit floats are let through, since autocast makes them beside float32 weights.
---@param name string
---@param module tycho.nn.Module
---@param argument string
---@param x tycho.Tensor
local function check_dtype(name, module, argument, x)
  local dtype = (module.weight_ih or module.weight_ih_l0).dtype
  if x.dtype == dtype or x:is_floating_point() and x:element_size() == 2 then return end
  errors.raise("%s: argument %s: expected dtype %s, as the weights have, got %s", name, argument, dtype, x.dtype)
end

---@param name string
---@param module tycho.nn.Module
---@param input tycho.Tensor
---@param unbatched integer its dims without a batch
local function check_input(name, module, input, unbatched)
  if input.ndim ~= unbatched and input.ndim ~= unbatched + 1 or input:size(-1) ~= module.input_size then
    errors.raise("%s: argument 1 'input': expected %d or %d dims, the last of size %d, got shape %s", name, unbatched,
      unbatched + 1, module.input_size, input.shape)
  end
  check_dtype(name, module, "1 'input'", input)
end

---The state that was given, checked, or else zeros.
---@param name string
---@param module tycho.nn.Module
---@param kind tycho.nn.Recurrence
---@param input tycho.Tensor
---@param hx any
---@param shape integer[] of each tensor, without the features
---@return tycho.Tensor[]
local function first_state(name, module, kind, input, hx, shape)
  if hx and kind.paired and not (#hx == 2 and core.is_tensor(hx[1]) and core.is_tensor(hx[2])) then
    errors.raise("%s: argument 2 'hx': expected { h, c }, a sequence of two tensors", name)
  end
  local state, last = {}, #shape + 1
  for i, size in ipairs { output_size(module), kind.paired and module.hidden_size or nil } do
    shape[last] = size
    state[i] = not hx and input:new_zeros(shape) or kind.paired and hx[i] or hx
    if state[i].shape ~= shape then
      errors.raise("%s: argument 2 'hx': expected %s of shape %s, got %s", name, i == 1 and "h" or "c",
        shapes.text(shape), state[i].shape)
    end
    check_dtype(name, module, "2 'hx'", state[i])
  end
  return state
end

---@param name string
---@param kind tycho.nn.Recurrence
---@return fun(...: any): tycho.Tensor, any
local function reader(name, kind)
  return signature(name, "input: Tensor, hx?: " .. (kind.paired and "list" or "Tensor"))
end

local layers = {}

local SIZES, FACTORY = "input_size: integer, hidden_size: integer, ", "device?: string, dtype?: dtype"

-- Cells.

for family, kind in pairs(RECURRENCES) do
  local name, plain = family .. "Cell", family == "RNN"
  local read = reader(name, kind)
  layers[name] = layer.define(name, {
    arguments = SIZES .. "bias?: boolean, " .. (plain and "nonlinearity?: string, " or "") .. FACTORY,
    defaults = { bias = true, nonlinearity = "tanh" },
    setup = function(self, options)
      check_settings(name, self, 0)
      allocate(self, kind, "", self.input_size, options)
    end,
    reset_parameters = reset_parameters,
    forward = function(self, ...)
      local input, hx = read(...)
      local cell = cell_of(self, "")
      check_input(name, self, input, 1)
      local state = first_state(name, self, kind, input, hx, { input.ndim == 2 and #input or nil })
      return kind.step(cell, project(kind, cell, input), state[1], state[2])
    end,
  })
end

-- Layers.

---@param depth integer from 1
---@param direction integer 2 for the reverse
---@return string
local function suffix_of(depth, direction) return ("_l%d%s"):format(depth - 1, direction == 2 and "_reverse" or "") end

---@param name string
---@param module tycho.nn.Module
---@param options table
local function setup_layers(name, module, options)
  check_settings(name, module, 1)
  layer.check_least(name, module, 1, "num_layers")
  layer.check_probability(name, module, "dropout")
  if module.dropout > 0 and module.num_layers == 1 then
    errors.warn("%s: 'dropout' acts between layers, so with one layer it does nothing", name)
  end
  if module.proj_size and (module.proj_size < 0 or module.proj_size >= module.hidden_size) then
    errors.raise("%s: 'proj_size': expected 0 to %d, less than 'hidden_size', got %d", name, module.hidden_size - 1,
      module.proj_size)
  end
  local directions = module.bidirectional and 2 or 1
  errors.check_room(name, "num_layers", module.num_layers, layer.LEAST_BYTES)
  for depth = 1, module.num_layers do
    local inputs = depth == 1 and module.input_size or directions * output_size(module)
    for direction = 1, directions do
      allocate(module, RECURRENCES[name], suffix_of(depth, direction), inputs, options)
    end
  end
end

local FUSED_STEPS = 4 -- fewer do not pay for laying out the weights

---Whether `_lstm` serves. Under autocast, the products are left to choose their dtype.
---@param kind tycho.nn.Recurrence
---@param cell tycho.nn.Cell
---@param input tycho.Tensor
---@param time integer
---@return boolean
local function is_fused(kind, cell, input, time)
  return kind == RECURRENCES.LSTM and not cell.weight_hr and input:size(time) >= FUSED_STEPS and input.device == "cpu"
    and input.dtype == cell.weight_hh.dtype and core.mode_flags() & core.AUTOCAST_CPU == 0
end

---As `unroll`, for an LSTM in one op.
---@param cell tycho.nn.Cell
---@param input tycho.Tensor
---@param time integer
---@param reverse boolean
---@param h tycho.Tensor
---@param c tycho.Tensor
---@return tycho.Tensor ...
local function run_fused(cell, input, time, reverse, h, c)
  local steps, dtype, size = input:transpose(1, time), input.dtype, h:size(-1)
  if input.ndim == 2 then steps = steps:unsqueeze(2) end
  local state, shape = { steps:size(2), size }, h.shape
  local projected = project(RECURRENCES.LSTM, cell, reverse and steps:flip(1) or steps)
  local all_h, all_c = ops._lstm { projected, h:reshape(state), c:reshape(state), cell.weight_hh }
  local output = reverse and all_h:flip(1) or all_h:clone() -- the caller may write to it
  output = input.ndim == 2 and output:squeeze(2) or output:transpose(1, time):contiguous()
  return output:to(dtype), all_h[-1]:view(shape):to(dtype), all_c[-1]:view(shape):to(dtype)
end

---Runs a cell along one dim of `input`.
---@param kind tycho.nn.Recurrence
---@param cell tycho.nn.Cell
---@param input tycho.Tensor
---@param time integer that dim
---@param reverse boolean
---@param h tycho.Tensor
---@param c tycho.Tensor?
---@return tycho.Tensor output
---@return tycho.Tensor h
---@return tycho.Tensor? c
local function unroll(kind, cell, input, time, reverse, h, c)
  if is_fused(kind, cell, input, time) then return run_fused(cell, input, time, reverse, h, assert(c)) end
  local steps = project(kind, cell, input):unbind(time)
  for count = 1, #steps do
    local at = reverse and #steps + 1 - count or count
    h, c = kind.step(cell, steps[at], h, c)
    steps[at] = h
  end
  return ops.stack(steps, time), h, c
end

---@param name string
---@param module tycho.nn.Module
---@param input tycho.Tensor
---@param hx any
---@return tycho.Tensor output
---@return tycho.Tensor|tycho.Tensor[] state
local function run_layers(name, module, input, hx)
  local kind, directions = RECURRENCES[name], module.bidirectional and 2 or 1
  check_input(name, module, input, 2)
  local time = input.ndim == 3 and module.batch_first and 2 or 1
  if input:size(time) == 0 then
    errors.raise("%s: argument 1 'input': expected at least 1 step in dim %d, got shape %s", name, time, input.shape)
  end
  local shape = { module.num_layers * directions, input.ndim == 3 and input:size(3 - time) or nil }
  local state = first_state(name, module, kind, input, hx, shape)
  local h, c = state[1]:unbind(), state[2] and state[2]:unbind() or {}
  for depth = 1, module.num_layers do
    if depth > 1 then input = ops.dropout(input, module.dropout, module.training) end
    local outputs = {}
    for direction = 1, directions do
      local cell, at = cell_of(module, suffix_of(depth, direction)), (depth - 1) * directions + direction
      outputs[direction], h[at], c[at] = unroll(kind, cell, input, time, direction == 2, h[at], c[at])
    end
    input = directions == 2 and ops.cat(outputs, -1) or outputs[1]
  end
  return input, kind.paired and { ops.stack(h), ops.stack(c) } or ops.stack(h)
end

for name, kind in pairs(RECURRENCES) do
  local read = reader(name, kind)
  layers[name] = layer.define(name, {
    arguments = SIZES .. "num_layers?: integer, " .. (name == "RNN" and "nonlinearity?: string, " or "")
      .. "bias?: boolean, batch_first?: boolean, dropout?: number, bidirectional?: boolean, "
      .. (name == "LSTM" and "proj_size?: integer, " or "") .. FACTORY,
    defaults = {
      num_layers = 1, nonlinearity = "tanh", bias = true, batch_first = false, dropout = 0.0, bidirectional = false,
      proj_size = 0,
    },
    setup = function(self, options) setup_layers(name, self, options) end,
    reset_parameters = reset_parameters,
    forward = function(self, ...) return run_layers(name, self, read(...)) end,
  })
  layers[name].flatten_parameters = function() end -- no kernel needs the weights in one block
end

return layers
