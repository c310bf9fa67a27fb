-- nn.Module: the base of layers and models.
local class = require "tycho.class"
local core = require "tycho.core"
local errors = require "tycho.errors"
local gradients = require "tycho.nn.gradients"
local hooks = require "tycho.nn.hooks"
local members = require "tycho.nn.members"
local marked = require("tycho.nn.parameter").marked
local signature = require "tycho.signature"
local state = require "tycho.nn.state"
local walk = require "tycho.nn.walk"

local records = members.records

---@class tycho.nn.Module
---@field training boolean
---@field extend fun(self: tycho.nn.Module, name: string?): any
---@field is_a fun(self: tycho.nn.Module, class: table): boolean
---@field [any] any
local Module = class.new("Module", function(Class, ...)
  local module = members.allocate(Class)
  Class.init(module, ...)
  walk(module, { depth = 1, new = true }) -- for its warnings
  return module
end)

Module.__newindex = members.assign

function Module:__call(...) return self:forward(...) end

function Module:__pairs()
  local fields = records[self].fields
  return function(_, key) return next(fields, key) end, self, nil
end

---Sets up a new instance. A subclass has its own, which need not call this one.
function Module:init() end

---What calling the module does. A subclass has its own.
---@param ... any
---@return any ...
function Module:forward(...) -- luacheck: no unused args
  errors.raise("%s has no forward: define it as `function %s:forward(...)`", class.name(self), class.name(self))
end

---@param module tycho.nn.Module
---@param kind string
---@param search tycho.nn.Search
---@return tycho.nn.Entry[]
local function find(module, kind, search)
  local found, own_only = {}, search.depth == 1 and kind ~= "module"
  for _, entry in ipairs(walk(module, search)) do
    if entry.kind == kind and not (own_only and entry.owner ~= module) then found[#found + 1] = entry end
  end
  return found
end

---@param entries tycho.nn.Entry[]
---@return any[]
local function values(entries)
  local list = {}
  for i, entry in ipairs(entries) do list[i] = entry.value end
  return list
end

---@param entries tycho.nn.Entry[]
---@return fun(): string?, any
local function named(entries)
  local position = 0
  return function()
    position = position + 1
    local entry = entries[position]
    if entry then return entry.name, entry.value end
  end
end

for plural, kind in pairs { parameters = "parameter", buffers = "buffer" } do
  local read = signature(plural, "self: any, recurse?: boolean")
  local read_named =
    signature("named_" .. plural, "self: any, prefix?: string, recurse?: boolean, remove_duplicate?: boolean")

  Module[plural] = function(self, ...)
    local _, recurse = read(self, ...)
    return values(find(self, kind, { depth = recurse == false and 1 or nil }))
  end

  Module["named_" .. plural] = function(self, ...)
    local _, prefix, recurse, once = read_named(self, ...)
    return named(find(self, kind, { prefix = prefix, depth = recurse == false and 1 or nil, repeats = once == false }))
  end
end

---@return table<string, tycho.Tensor>
function Module:parameters_by_name()
  local by_name = {}
  for _, entry in ipairs(find(self, "parameter", {})) do by_name[entry.name] = entry.value end
  return by_name
end

---This module and all below it.
---@return tycho.nn.Module[]
function Module:modules() return values(find(self, "module", {})) end

local read_modules = signature("named_modules", "self: any, *, prefix?: string, remove_duplicate?: boolean")

---@param ... any the keywords prefix and remove_duplicate
---@return fun(): string?, tycho.nn.Module
function Module:named_modules(...)
  local _, prefix, once = read_modules(self, ...)
  return named(find(self, "module", { prefix = prefix, repeats = once == false }))
end

---@param module tycho.nn.Module
---@param repeats boolean?
---@return tycho.nn.Entry[]
local function children(module, repeats)
  local found = find(module, "module", { depth = 1, repeats = repeats })
  table.remove(found, 1)
  return found
end

---The modules right below this one, those in plain tables too.
---@return tycho.nn.Module[]
function Module:children() return values(children(self)) end

---@return fun(): string?, tycho.nn.Module
function Module:named_children() return named(children(self)) end

for method, kind in pairs { get_submodule = "module", get_parameter = "parameter", get_buffer = "buffer" } do
  local read = signature(method, "self: any, target: string")

  Module[method] = function(self, ...)
    local _, target = read(self, ...)
    local names = {}
    for _, entry in ipairs(find(self, kind, { repeats = true })) do names[entry.name] = entry.value end
    return names[target]
      or errors.raise("%s: %s has no %s '%s'%s", method, class.name(self), kind, target, errors.suggest(target, names))
  end
end

local read_child = signature("add_module", "self: any, name: string, module?: any")

---@param ... any name, module
function Module:add_module(...)
  local _, name, module = read_child(self, ...)
  members.check_name("add_module", self, name, "child")
  if module and not records[module] then
    errors.raise("add_module: argument 3 'module': expected a module, got %s", class.describe(module))
  end
  members.store(self, name, module or nil, "child")
end

local read_parameter = signature("register_parameter", "self: any, name: string, param?: Tensor")

---@param ... any name, param
function Module:register_parameter(...)
  local _, name, param = read_parameter(self, ...)
  members.check_name("register_parameter", self, name, "parameter")
  if param and not marked[param] then
    errors.raise("register_parameter: argument 3 'param': expected nn.Parameter(...), got a plain tensor")
  end
  members.store(self, name, param, "parameter")
end

local read_buffer = signature("register_buffer", "self: any, name: string, tensor?: Tensor, persistent?: boolean")

---Makes a field hold state that is no parameter: it is converted, and saved unless `persistent` is false.
---@param ... any name, tensor, persistent
function Module:register_buffer(...)
  local _, name, tensor, persistent = read_buffer(self, ...)
  members.check_name("register_buffer", self, name, "buffer")
  members.store(self, name, tensor, "buffer").transient = persistent == false
end

for method, when in pairs { register_forward_pre_hook = "before", register_forward_hook = "after" } do
  local read = signature(method, "self: any, hook: function, *, prepend?: boolean")

  Module[method] = function(self, ...)
    local _, hook, prepend = read(self, ...)
    return hooks.add(self, when, hook, prepend)
  end
end

local read_apply = signature("apply", "self: any, fn: function")

---Calls a function on every module once, children before their parent.
---@param ... any fn
---@return tycho.nn.Module self
function Module:apply(...)
  local _, fn = read_apply(self, ...)
  local seen = {}
  local function visit(module)
    if seen[module] then return end
    seen[module] = true
    for _, child in ipairs(children(module)) do visit(child.value) end
    fn(module)
  end
  visit(self)
  return self
end

local read_mode = signature("train", "self: any, mode?: boolean")

---The modules whose `train` is running: one that is reached again, through a cycle, is left alone.
---@type table<any, boolean>
local switching = setmetatable({}, { __mode = "k" })

---Sets `training` here, and through their own `train` in the children.
---@param ... any mode, true by default
---@return tycho.nn.Module self
function Module:train(...)
  local _, mode = read_mode(self, ...)
  self.training = mode ~= false
  local _ <close> = setmetatable({}, { __close = function() switching[self] = nil end })
  switching[self] = true
  for _, child in ipairs(children(self)) do
    if not switching[child.value] then child.value:train(mode ~= false) end
  end
  return self
end

---@return tycho.nn.Module self
function Module:eval()
  self:train(false)
  return self
end

local read_requires_grad = signature("requires_grad_", "self: any, requires_grad?: boolean")

---@param ... any requires_grad, true by default
---@return tycho.nn.Module self
function Module:requires_grad_(...)
  local _, wanted = read_requires_grad(self, ...)
  for _, entry in ipairs(find(self, "parameter", {})) do entry.value.requires_grad = wanted ~= false end
  return self
end

---@param ... any set_to_none, true by default
function Module:zero_grad(...)
  gradients.clear(values(find(self, "parameter", {})), gradients.read_zero_grad(self, ...))
end

local read_state = signature("state_dict", "self: any, *, prefix?: string, keep_vars?: boolean")

---The parameters and persistent buffers by name. They are detached, and share the module's memory.
---@param ... any the keywords prefix and keep_vars
---@return table<string, tycho.Tensor>
function Module:state_dict(...)
  local _, prefix, keep_vars = read_state(self, ...)
  local by_name = {}
  for _, entry in ipairs(state.entries(self, prefix)) do
    if by_name[entry.name] then errors.raise("state_dict: two tensors have the name '%s'", entry.name) end
    by_name[entry.name] = keep_vars and entry.value or entry.value:detach()
  end
  return by_name
end

local read_load = signature("load_state_dict", "self: any, state_dict: table, strict?: boolean")

---Copies tensors in by name. If it raises, nothing has changed.
---@param ... any state_dict, strict
---@return string[] missing_keys
---@return string[] unexpected_keys
function Module:load_state_dict(...)
  local _, given, strict = read_load(self, ...)
  return state.load(self, given, strict ~= false)
end

---A deep copy, without gradients. Functions, and tables with a metatable that are no modules, are shared.
---@return tycho.nn.Module
function Module:clone() return state.clone(self, nil, {}) end

local read_target = signature("to", "self: any, device?: string|dtype|Tensor, dtype?: dtype, non_blocking?: boolean")

---Converts parameters, their gradients and buffers, in place. Only floating-point ones change dtype.
---@param ... any a device, a dtype, both, or a tensor that has them
---@return tycho.nn.Module self
function Module:to(...)
  local _, device, dtype = read_target(self, ...)
  if core.is_tensor(device) then
    device, dtype = device.device, dtype or device.dtype
  elseif core.type(device) == "dtype" then
    if dtype then errors.raise("to: argument 3 'dtype': it is given twice") end
    device, dtype = nil, device
  end
  if dtype and not dtype.is_floating_point then errors.raise("to: expected a floating-point dtype, got %s", dtype) end
  state.convert(self, device, dtype)
  return self
end

for method, dtype in pairs { float = "float32", double = "float64", half = "float16", bfloat16 = "bfloat16" } do
  Module[method] = function(self) return Module.to(self, core.dtypes[dtype]) end
end

---@return tycho.nn.Module self
function Module:cpu() return Module.to(self, "cpu") end

local read_gpu = signature("cuda", "self: any, device?: integer|string")

---@param ... any the device, or its number
---@return tycho.nn.Module self
function Module:cuda(...)
  local _, device = read_gpu(self, ...)
  return Module.to(self, math.type(device) and "cuda:" .. device or device or "cuda")
end

---The settings that `tostring` shows between the parentheses.
---@return string
function Module:extra_repr() return "" end

---@param module tycho.nn.Module
---@param open table<any, boolean> the modules around this one
---@return string
local function text(module, open)
  local name, extra = class.name(module), module:extra_repr()
  if open[module] then return name .. "(...)" end
  open[module] = true
  local lines = { extra ~= "" and extra or nil }
  local below = children(module, true)
  for _, child in ipairs(below) do table.insert(lines, ("(%s): %s"):format(child.name, text(child.value, open))) end
  open[module] = nil
  if #below == 0 and not extra:find "\n" then return ("%s(%s)"):format(name, extra) end
  return ("%s(\n  %s\n)"):format(name, (table.concat(lines, "\n"):gsub("\n", "\n  ")))
end

function Module:__tostring() return text(self, {}) end

return Module
