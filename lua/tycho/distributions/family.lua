-- Makes the class of a family of distributions, and checks its parameters and the arguments of its methods.
local Distribution = require "tycho.distributions.distribution"
local class = require "tycho.class"
local core = require "tycho.core"
local errors = require "tycho.errors"
local finfo = require("tycho.tensor.limits").finfo
local ops = require("tycho.ops").ops
local shapes = require "tycho.ops.shapes"
local signature = require "tycho.signature"

local family = {}

---The sizes of several shapes in a row.
---@param ... integer[]
---@return integer[]
function family.joined(...)
  local all = {}
  for _, shape in ipairs { ... } do table.move(shape, 1, #shape, #all + 1, all) end
  return all
end

---Raises unless `valid` is true everywhere, with the first value for which it is not.
---@param name string the class or the method
---@param argument string
---@param expected string
---@param values tycho.Tensor broadcasts to `valid`
---@param valid tycho.Tensor
local function insist(name, argument, expected, values, valid)
  if ops._all_true(valid) then return end
  if core.batch_of(valid) then errors.raise("%s: '%s': expected %s in every example", name, argument, expected) end
  local first = values:detach():expand(valid.shape):masked_select(~valid)[1]:item()
  errors.raise("%s: '%s': expected %s, got %s", name, argument, expected,
    first ~= first and "nan" or math.type(first) == "float" and ("%.8g"):format(first) or first)
end

---Checks a parameter, if the distribution validates.
---@param self tycho.Distribution
---@param name string of the parameter
---@param expected string
---@param values tycho.Tensor
---@param test (fun(values: tycho.Tensor): tycho.Tensor)? by default, that they are not NaN
function family.check(self, name, expected, values, test)
  if not self._validate_args then return end
  insist(class.name(self) --[[@as string]], name, expected, values, test and test(values) or values:eq(values))
end

---The keywords for new floating-point values that go with a parameter: its device, and its dtype if that is one.
---@param like tycho.Tensor?
---@return table
function family.options(like)
  local dtype = like and like:is_floating_point() and like.dtype or core.default_dtype()
  return { dtype = dtype, device = like and like.device }
end

---@param value number|tycho.Tensor
---@param like tycho.Tensor? as for `family.options`
---@return tycho.Tensor
function family.tensor(value, like)
  if type(value) ~= "number" then return value end
  return ops.full({}, value, family.options(like))
end

---Numbers and tensors as tensors of one shape. A number takes the dtype and the device of a tensor beside it.
---@param self tycho.Distribution
---@param first number|tycho.Tensor
---@param second number|tycho.Tensor
---@return tycho.Tensor
---@return tycho.Tensor
function family.broadcast(self, first, second)
  local like = (core.is_tensor(first) and first or core.is_tensor(second) and second or nil) --[[@as tycho.Tensor?]]
  first, second = family.tensor(first, like), family.tensor(second, like)
  if first.shape == second.shape then return first, second end
  local shape = shapes.broadcast(first.shape, second.shape)
    or errors.raise("%s: expected parameters whose shapes broadcast, got %s and %s", class.name(self), first.shape,
      second.shape)
  return first:expand(shape), second:expand(shape)
end

---The name and the value of the one parameter that was given, of several that say the same.
---@param self tycho.Distribution
---@param names string for the message
---@param given table<string, any>
---@return string
---@return any
function family.one_of(self, names, given)
  local name, value = next(given)
  if not name or next(given, name) then
    errors.raise("%s: expected exactly one of %s, got %s", class.name(self), names, name and "more" or "none")
  end
  return name --[[@as string]], value
end

---Probabilities moved in from 0 and 1, so that their logarithms are finite.
---@param probs tycho.Tensor
---@return tycho.Tensor
function family.inside_bounds(probs)
  if not probs:is_floating_point() then probs = probs:to(core.default_dtype()) end
  local eps = finfo(probs.dtype).eps
  return probs:clamp(eps, 1 - eps)
end

---@class tycho.distributions.Definition
---@field parameters string for `signature`, without validate_args
---@field init function gets those and validate_args, and calls Distribution.init
---@field stored table<string, integer> the fields that may hold parameters, with their dims after the batch's
---@field fields table<string, fun(self: tycho.Distribution): any> computed when they are read
---@field support string the values, in words
---@field contains fun(self: tycho.Distribution, value: tycho.Tensor): tycho.Tensor
---@field log_prob fun(self: tycho.Distribution, value: tycho.Tensor): tycho.Tensor
---@field entropy fun(self: tycho.Distribution): tycho.Tensor
---@field cdf (fun(self: tycho.Distribution, value: tycho.Tensor): tycho.Tensor)?
---@field icdf (fun(self: tycho.Distribution, value: tycho.Tensor): tycho.Tensor)?
---@field sample (fun(self: tycho.Distribution, shape: integer[]): tycho.Tensor)? gets the whole shape of the result
---@field rsample (fun(self: tycho.Distribution, shape: integer[]): tycho.Tensor)? likewise
---@field values (fun(self: tycho.Distribution): tycho.Tensor)? a vector of all the values that it can take

---@param self tycho.Distribution
---@param method string
---@param value tycho.Tensor
---@param definition tycho.distributions.Definition
local function check_value(self, method, value, definition)
  local event, whole = self.event_shape, family.joined(self.batch_shape, self.event_shape)
  if #event > 0 and value.shape[-1] ~= event[1] or not shapes.broadcast(value.shape, whole) then
    errors.raise("%s: 'value': expected a shape that broadcasts with the batch shape %s and ends in the event shape "
      .. "%s, got %s", method, self.batch_shape, event, value.shape)
  end
  if self._validate_args and method ~= "icdf" then
    insist(method, "value", definition.support, value, definition.contains(self, value))
  end
end

---@param name string
---@param shape any[]
---@param parameter string
---@return integer[]
local function sizes_of(name, shape, parameter)
  local sizes = {}
  for i, size in ipairs(shape) do
    sizes[i] = type(size) == "number" and size >= 0 and math.tointeger(size)
      or errors.raise("%s: argument 2 '%s': expected sizes of 0 or more, got %s", name, parameter, size)
  end
  return sizes
end

---A distribution like `self` whose parameters are views with a larger batch.
---@param self tycho.Distribution
---@param batch_shape integer[]
---@param stored table<string, integer>
---@return tycho.Distribution
local function expanded(self, batch_shape, stored)
  setmetatable(batch_shape, core.shape_metatable)
  if shapes.broadcast(self.batch_shape, batch_shape) ~= batch_shape then
    errors.raise("expand: argument 2 'batch_shape': expected a shape that %s broadcasts to, got %s", self.batch_shape,
      batch_shape)
  end
  local new = class.allocate(getmetatable(self))
  for key, value in next, self do
    local own = stored[key] and table.move(value.shape, value.ndim - stored[key] + 1, value.ndim, 1, {})
    new[key] = own and value:expand(family.joined(batch_shape, own)) or value
  end
  new.batch_shape = batch_shape
  return new
end

---@param Class table
---@param definition tycho.distributions.Definition
local function add_methods(Class, definition)
  for _, name in ipairs { "log_prob", "cdf", "icdf" } do
    local read = signature(name, "self: any, value: Tensor")
    Class[name] = definition[name] and function(self, ...)
      local _, value = read(self, ...)
      check_value(self, name, value, definition)
      return definition[name](self, value)
    end
  end
  for _, name in ipairs { "sample", "rsample" } do
    local read = signature(name, "self: any, sample_shape?: list")
    Class[name] = definition[name] and function(self, ...)
      local shape = sizes_of(name, select(2, read(self, ...)) or {}, "sample_shape")
      return definition[name](self, family.joined(shape, self.batch_shape, self.event_shape))
    end
  end
  Class.entropy = definition.entropy

  local read_expand = signature("expand", "self: any, batch_shape: table")
  function Class:expand(...)
    local _, batch_shape = read_expand(self, ...)
    return expanded(self, sizes_of("expand", batch_shape, "batch_shape"), definition.stored)
  end

  local read_enumerate = signature("enumerate_support", "self: any, expand?: boolean")
  Class.enumerate_support = definition.values and function(self, ...)
    local _, expand = read_enumerate(self, ...)
    local values = definition.values(self):view(shapes.along(-1, 1, #self.batch_shape + 1))
    return expand == false and values or values:expand(family.joined({ -1 }, self.batch_shape))
  end
end

---@param name string
---@param definition tycho.distributions.Definition
---@return table Class
function family.define(name, definition)
  local Class, fields = class.extend(Distribution, name), definition.fields
  Class.has_rsample, Class.has_enumerate_support = definition.rsample ~= nil, definition.values ~= nil
  fields.stddev = fields.stddev or function(self) return self.variance:sqrt() end
  add_methods(Class, definition)

  local read = signature(name, definition.parameters .. ", validate_args?: boolean")
  function Class:init(...) definition.init(self, read(...)) end

  function Class:__index(key)
    if fields[key] then return fields[key](self) end
    errors.raise("%s has no '%s'%s", class.name(self), key, errors.suggest(key, fields, self, Class, Distribution))
  end

  function Class:__tostring()
    local parts = {}
    for key in definition.parameters:gmatch "([%w_]+)%??:" do
      local value = rawget(self, key)
      parts[#parts + 1] = value and ("%s: %s"):format(key, value:numel() == 1 and ("%g"):format(value:item())
        or "shape " .. tostring(value.shape))
    end
    return ("%s(%s)"):format(class.name(self), table.concat(parts, ", "))
  end

  return Class
end

return family
