-- tycho.library: declaring ops, and the dispatcher's kernels.
local core = require "tycho.core"
local declare = require "tycho.library.declare"
local derivatives = require "tycho.library.derivatives"
local errors = require "tycho.errors"
local handle = require "tycho.handle"
local modes = require "tycho.modes"
local namespace = require "tycho.namespace"
local op = require "tycho.library.op"
local signature = require "tycho.signature"

local library = {}

---@param target tycho.Op? nil for a fallback
---@param id integer
---@return tycho.Handle
local function handle_for(target, id)
  return handle(function() core.unregister(target, id) end)
end

local read_op = signature("op", "schema: string, definition?: table")

---Declares an op, in place of any that a script declared under that name.
---@param schema string
---@param definition tycho.Definition
---@return tycho.Op
function library.custom_op(schema, definition)
  if type(schema) == "table" and definition == nil then schema, definition = read_op(schema) end
  if type(schema) ~= "string" then errors.argument("op", 1, "schema", "string", schema) end
  if type(definition) ~= "table" then errors.argument("op", 2, "definition", "table", definition) end
  return declare.op(schema, definition, core.locate(), {})
end

---`op "demo::f(Tensor x) -> Tensor" { ... }` is `custom_op`, curried.
---@param schema string
---@param definition tycho.Definition?
---@return any
function library.op(schema, definition)
  if type(schema) == "table" and definition == nil then schema, definition = read_op(schema) end
  if definition ~= nil then return library.custom_op(schema, definition) end
  if type(schema) ~= "string" then errors.argument("op", 1, "schema", "string", schema) end
  return function(given) return (library.custom_op(schema, given)) end
end

local read_define = signature("define", "schema: string")

---Makes an op that has no kernels yet. Its name must be new.
---@param schema string
---@return tycho.Op
function library.define(schema) return core.define(read_define(schema), core.locate(), false) end

local read_impl = signature("impl", "op: any, key?: string, kernel: function, *, with_keyset?: boolean")

---`impl(op, [key,] kernel, [{ with_keyset = true }])` puts a kernel over those at that key. Without a key it is a
---composite.
---@param target tycho.Op|string
---@param ... any
---@return tycho.Handle
function library.impl(target, ...)
  local key, kernel, with_keyset
  if errors.is_callable((...)) then
    target, key, kernel, with_keyset = read_impl(target, nil, ...)
  else
    target, key, kernel, with_keyset = read_impl(target, ...)
  end
  local resolved = op.resolve("impl", target)
  local run = with_keyset and function(bits, ...) return kernel(op.keyset(bits), ...) end or kernel
  local place = declare.place_of(kernel, core.locate())
  return handle_for(resolved, core.register(resolved, key or "CompositeImplicitAutograd", run, place, with_keyset))
end

local read_autograd = signature("register_autograd",
  "op: any, backward: function|table|boolean, *, setup_context?: function, jvp?: any, once_differentiable?: boolean")

---Gives an op its derivatives, as the fields of a declaration do.
---@param ... any op, backward; setup_context, jvp and once_differentiable by name
---@return tycho.Handle
function library.register_autograd(...)
  local target, backward, setup_context, jvp, once = read_autograd(...)
  local resolved = op.resolve("register_autograd", target)
  if select(2, core.choose_kernel(resolved, "AutogradCPU")) == "CompositeImplicitAutograd" then
    errors.raise("register_autograd: %s is a composite, whose ops supply its derivatives, so these would never run: "
      .. "register its kernel at CompositeExplicitAutograd or for a device", resolved.name)
  end
  local fields = { backward = backward, setup_context = setup_context, jvp = jvp, once_differentiable = once }
  local register = assert(derivatives.prepare(resolved.schema, fields))
  return handle_for(resolved, register(resolved, core.locate()))
end

local read_fallback = signature("fallback", "key: string, handler: function")

---Gives every op that has no kernel at `key` this one, which is called as `handler(op, ...)`.
---@param ... any key, handler
---@return tycho.Handle
function library.fallback(...)
  local key, handler = read_fallback(...)
  return handle_for(nil, core.register(nil, key, handler, declare.place_of(handler, core.locate())))
end

---Tycho's own code takes the shape and the dtype of an op's result for granted, and nothing can check a handler's.
---@param ok boolean
---@param ... any
---@return any ...
local function blame_handler(ok, ...)
  if ok then return ... end
  local thrown = ...
  if not errors.is_internal(thrown) then error(thrown, 0) end
  errors.raise("intercept: the handler may have given an op a result of the wrong shape or dtype, which led to: %s",
    thrown)
end

---Returns `fn(...)`. Each op that it calls goes, below autograd, to `handler(op, ...)`.
---@param handler fun(op: tycho.Op, ...: any): ...
---@param ... any fn and its arguments
---@return any ...
function library.intercept(handler, ...)
  local fn, rest = errors.take_keyword(select("#", ...) == 0 and handler, "fn")
  handler = errors.check_callable("intercept", 1, "handler", fn and rest or handler)
  fn = errors.check_callable("intercept", 2, "fn", fn or (...))
  return blame_handler(pcall(core.intercept, handler, fn, table.unpack({ ... }, 2, select("#", ...))))
end

---Skips the autograd keys: in `fn(...)`, or until the guard closes.
---@overload fun(): tycho.Guard
---@param ... any fn and its arguments
---@return any ...
function library.below_autograd(...)
  return modes.manage("below_autograd", core.BELOW_AUTOGRAD, core.BELOW_AUTOGRAD, ...)
end

local read_has_kernel = signature("has_kernel_for_dispatch_key", "op: any, key: string")

---Whether a kernel is registered at exactly that key or alias.
---@param ... any op, key
---@return boolean
function library.has_kernel_for_dispatch_key(...)
  local target, key = read_has_kernel(...)
  return core.has_kernel(op.resolve("has_kernel_for_dispatch_key", target), key)
end

---@param target tycho.Op
---@param key string
---@return string
local function describe_choice(target, key)
  local source, registered, place = core.choose_kernel(target, key)
  if source == "kernel" then
    return ("%s, at %s"):format(registered == key and "its own kernel" or "its kernel for " .. registered, place)
  elseif source == "fallback" then
    return "no kernel of its own, so the fallback at " .. place
  elseif source == "nothing" then
    return (key == "CPU" or key == "CUDA") and "no kernel: a call is an error" or "no kernel: a call passes through"
  elseif key == "ADInplaceOrView" then
    return "the engine's, which counts the writes and tracks the views that the schema declares"
  end
  return ("no kernel of its own, so the autograd fallback, in the mode \"%s\""):format(core.fallback_mode())
end

local read_explained = signature("explain", "op: any")

---A text that says which kernel serves each key, why, and where it was written.
---@param target tycho.Op|string
---@return string
function library.explain(target)
  local resolved = op.resolve("explain", read_explained(target))
  local lines = { tostring(resolved), "  defined at " .. (select(3, core.op_texts(resolved)) or "its overloads") }
  for _, key in ipairs(op.KEYS) do lines[#lines + 1] = ("  %-16s %s"):format(key, describe_choice(resolved, key)) end
  return table.concat(lines, "\n")
end

local read_mode = signature("set_autograd_fallback_mode", "mode: string")

---What happens to an op that has a device kernel and no autograd kernel.
---@param mode "error"|"warn"|"nothing"
function library.set_autograd_fallback_mode(mode)
  mode = read_mode(mode)
  if mode ~= "error" and mode ~= "warn" and mode ~= "nothing" then
    errors.raise("set_autograd_fallback_mode: argument 1 'mode': expected \"error\", \"warn\" or \"nothing\", got %q",
      mode)
  end
  core.fallback_mode(mode)
end

---@return "error"|"warn"|"nothing"
function library.get_autograd_fallback_mode() return core.fallback_mode() end

return namespace("tycho.library", library, {
  register_autocast = function() return require("tycho.amp.autocast").register_autocast end,
  opcheck = function() return require("tycho.library.opcheck").opcheck end,
  autograd_registration_check = function() return require("tycho.library.opcheck").autograd_registration_check end,
})
