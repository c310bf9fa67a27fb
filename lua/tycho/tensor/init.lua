-- What a tensor is to Lua: its operators, its indexing, and the members that are no ops.
local autograd = require "tycho.autograd.passes"
local builtin = require "tycho.ops"
local core = require "tycho.core"
local create = require "tycho.tensor.create"
local errors = require "tycho.errors"
local ops = builtin.ops
local modes = require "tycho.modes"
local signature = require "tycho.signature"
require "tycho.tensor.shape"

---A strided view on storage. Every built-in op whose first parameter is `self` is a method.
---@class tycho.Tensor
---@field shape integer[]
---@field ndim integer
---@field dtype tycho.dtype
---@field device string
---@field requires_grad boolean
---@field grad tycho.Tensor?
---@field grad_fn tycho.Node?
---@field is_leaf boolean
---@field data tycho.Tensor
---@field T tycho.Tensor
---@field mT tycho.Tensor
---@field [any] any
---@operator add(tycho.Tensor|number): tycho.Tensor
---@operator sub(tycho.Tensor|number): tycho.Tensor
---@operator mul(tycho.Tensor|number): tycho.Tensor
---@operator div(tycho.Tensor|number): tycho.Tensor
---@operator pow(tycho.Tensor|number): tycho.Tensor
---@operator unm: tycho.Tensor
---@operator len: integer

local metatable, members = core.tensor_metatable, core.members
metatable.__name = "tycho.Tensor"
metatable.__metatable = "tycho.Tensor"

for event, name in pairs {
  __add = "add", __sub = "sub", __mul = "mul", __div = "div", __idiv = "floor_divide", __mod = "remainder",
  __pow = "pow",
} do
  metatable[event] = ops[name]
end
metatable.__unm = core.unary_operator(ops.neg)

-- These ops are not declared until they are used.
for event, name in pairs {
  __band = "bitwise_and", __bor = "bitwise_or", __bxor = "bitwise_xor", __shl = "bitwise_left_shift",
  __shr = "bitwise_right_shift",
} do
  metatable[event] = function(a, b) return ops[name](a, b) end
end
function metatable.__bnot(x) return ops.bitwise_not(x) end

---Lua makes one boolean of a comparison, so only single elements can be compared.
---@param name string the op
---@param mirrored string the op for the operands the other way round
---@return fun(a: any, b: any): boolean
local function comparison(name, mirrored)
  return function(a, b)
    for _, operand in ipairs { a, b } do
      if core.is_tensor(operand) and operand:numel() ~= 1 then
        errors.raise("a comparison gives one boolean, so it needs a tensor of one element, got the shape %s: "
          .. "for a mask write x:lt(y), x:le(y), x:gt(y) or x:ge(y)", operand.shape)
      end
    end
    return modes.assume(core.is_tensor(a) and ops[name](a, b) or ops[mirrored](b, a))
  end
end
metatable.__lt, metatable.__le = comparison("lt", "gt"), comparison("le", "ge")

local own_prefix = debug.getinfo(1, "S").source:match "^(.*)tensor/init%.lua$" or ""

---`==` is identity. Since `<` compares the values of 0-dim tensors, a script that uses it on two is warned, once.
function core.helpers.compared_scalars()
  local caller = debug.getinfo(3, "S")
  if caller.what == "C" or caller.source:sub(1, #own_prefix) == own_prefix then return end
  metatable.__eq = nil
  errors.warn "== and ~= ask whether two tensors are the same one: for their values write x:equal(y), or x:item()"
end

function metatable.__concat()
  errors.raise "a tensor cannot be joined to a string: write x:item() for its value, or tostring(x)"
end

function metatable.__tostring(x) return require("tycho.tensor.format").tostring(x) end

---@type table<string, fun(x: tycho.Tensor): tycho.Tensor>
local computed = {
  T = function(x)
    local reversed = {}
    for dim = 1, x.ndim do reversed[dim] = -dim end
    return ops.permute(x, reversed)
  end,
  mT = function(x)
    if x.ndim == 1 then errors.raise("mT: expected a matrix or a batch of them, got the shape %s", x.shape) end
    return ops.transpose(x, -1, x.ndim > 0 and -2 or -1)
  end,
}

local indexing

---It loads on first use.
local function load_indexing()
  indexing = require "tycho.tensor.indexing"
  return indexing
end

---@param key any
---@return boolean
local function is_name(key) return type(key) == "string" and key ~= "..." and not key:find(":", 1, true) end

function core.helpers.get_index(x, key)
  if not is_name(key) then return (indexing or load_indexing()).get(x, key) end
  if computed[key] then return computed[key](x) end
  local method = builtin.find(members, key)
  if method then return method end
  errors.raise("a tensor has no '%s'%s", key, require "tycho.foreign"("tensor", key, members, computed))
end

function core.helpers.set_index(x, key, value)
  if not is_name(key) then return (indexing or load_indexing()).set(x, key, value) end
  local assignable = { requires_grad = true, grad = true, data = true }
  errors.raise("only requires_grad, grad and data can be assigned on a tensor, got '%s'%s", key,
    errors.suggest(key, assignable))
end

local read_requires_grad = signature("requires_grad_", "self: Tensor, requires_grad?: boolean")

function members.requires_grad_(...)
  local x, wanted = read_requires_grad(...)
  x.requires_grad = wanted ~= false
  return x
end

local read_cuda = signature("cuda", "self: Tensor, device?: integer|string, non_blocking?: boolean")

function members.cuda(...)
  local x, device = read_cuda(...)
  if device == "cpu" then errors.raise("cuda: argument 2 'device': expected a GPU, got cpu") end
  if not device and x.device ~= "cpu" then return x end
  return ops.to(x, math.type(device) and "cuda:" .. device or device or "cuda")
end

members.new_tensor = create.new_tensor
members.backward = autograd.backward_method
members.register_hook = autograd.register_hook
members.register_post_accumulate_grad_hook = autograd.register_post_accumulate_grad_hook
