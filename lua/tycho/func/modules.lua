-- Modules as functions of their parameters, which is the form that transforms take.
local class = require "tycho.class"
local core = require "tycho.core"
local errors = require "tycho.errors"
local members = require "tycho.nn.members"
local marked = require("tycho.nn.parameter").marked
local ops = require("tycho.ops.builtin").ops
local signature = require "tycho.signature"
local walk = require "tycho.nn.walk"

local records = members.records

local modules = {}

---@param holder any
---@return table? fields those of a module, or a plain table itself
local function fields_of(holder)
  return records[holder] and records[holder].fields or class.is_plain(holder) and holder or nil
end

---The table and the key at which the tensor with this path lies, or would; nothing if the path leads to no such place.
---A key of a plain table may itself hold dots.
---@param holder any
---@param path string
---@return table? fields
---@return (string|integer)? key
local function locate(holder, path)
  local fields = fields_of(holder)
  if not fields then return nil end
  local function key_of(part)
    return rawget(fields, part) == nil and part:find "^%d+$" and tonumber(part) + 1 or part
  end
  local own = rawget(fields, key_of(path))
  if core.is_tensor(own) or not own and not path:find(".", 1, true) then return fields, key_of(path) end
  for dot in path:gmatch "()%." do
    local inner, key = locate(rawget(fields, key_of(path:sub(1, dot - 1))), path:sub(dot + 1))
    if inner then return inner, key end
  end
end

---The tensors of one table by name, or of a sequence of such tables, in a new one.
---@param given table
---@return table<string, tycho.Tensor>
local function merged(given)
  local all = {}
  for _, part in ipairs(type(given[1]) == "table" and given or { given }) do
    if type(part) ~= "table" then
      errors.argument("functional_call", 2, "parameter_and_buffer_dicts", "tables of tensors by name", part)
    end
    for name, tensor in pairs(part) do
      if type(name) ~= "string" or not core.is_tensor(tensor) then
        errors.raise("functional_call: argument 2 'parameter_and_buffer_dicts': expected tensors by name, got %s at "
          .. "the key %s", core.type(tensor), name)
      end
      if all[name] then errors.raise("functional_call: '%s' is given twice", name) end
      all[name] = tensor
    end
  end
  return all
end

---Gives each name of a shared tensor the value that came for one of them.
---@param entries tycho.nn.Entry[]
---@param values table<string, tycho.Tensor>
local function tie(entries, values)
  local named = {}
  for _, entry in ipairs(entries) do
    local name, first = entry.name, named[entry.value]
    if values[name] and first and values[first] ~= values[name] then
      errors.raise("functional_call: '%s' and '%s' are one tensor, but got different values: give one of them, or "
        .. "{ tie_weights = false }", first, name)
    end
    named[entry.value] = first or values[name] and name
  end
  for _, entry in ipairs(entries) do values[entry.name] = values[named[entry.value] or entry.name] end
end

---@param module tycho.nn.Module
---@param entries tycho.nn.Entry[]
---@param values table<string, tycho.Tensor>
local function check_complete(module, entries, values)
  local known, faults = {}, {}
  for _, entry in ipairs(entries) do
    known[entry.name] = true
    faults[#faults + 1] = not values[entry.name] and ("missing key '%s'"):format(entry.name) or nil
  end
  for name in pairs(values) do faults[#faults + 1] = not known[name] and ("unexpected key '%s'"):format(name) or nil end
  table.sort(faults)
  if faults[1] then
    errors.raise("functional_call: the tensors do not fit %s: %s", class.name(module), table.concat(faults, ", "))
  end
end

---Puts the values into the module. Closing the result takes them out again.
---@param module tycho.nn.Module
---@param found tycho.nn.Entry[] all that is in the module
---@param values table<string, tycho.Tensor>
---@param given table gets the tensors that `forward` assigns in place of those that came from it
---@return table
local function substitute(module, found, values, given)
  local swaps = {}
  local function forget_items()
    for _, entry in ipairs(found) do
      if entry.kind == "module" then records[entry.value].items = nil end
    end
  end
  for name, value in pairs(values) do
    local fields, key = locate(module, name)
    if not fields then errors.raise("functional_call: %s has no place for a tensor '%s'", class.name(module), name) end
    ---@cast fields table
    swaps[#swaps + 1] = { name = name, fields = fields, key = key, own = rawget(fields, key), value = value }
  end
  local scope = setmetatable({}, {
    __close = function()
      for _, swap in ipairs(swaps) do
        local now = swap.fields[swap.key]
        if given[swap.name] and core.is_tensor(now) and now ~= swap.value then given[swap.name] = now end
      end
      for _, swap in ipairs(swaps) do
        swap.fields[swap.key] = swap.own
        if swap.marks then marked[swap.value] = nil end
      end
      forget_items()
    end,
  })
  for _, swap in ipairs(swaps) do
    -- Containers and plain tables know their parameters by the mark.
    if marked[swap.own] and not marked[swap.value] then marked[swap.value], swap.marks = true, true end
  end
  for _, swap in ipairs(swaps) do swap.fields[swap.key] = swap.value end -- last, since the rest may need memory
  forget_items()
  return scope
end

local read_call = signature("functional_call", "module: table, parameter_and_buffer_dicts: table, args?: any, "
  .. "kwargs?: table, *, tie_weights?: boolean, strict?: boolean")

---`functional_call(module, tensors, args)` calls the module with `tensors`, a table by name or a sequence of such,
---in place of its own. `args` is one argument, or a plain sequence of them; `kwargs` follows them as a last table.
---@param ... any module, parameter_and_buffer_dicts, args, kwargs; by name tie_weights and strict
---@return any ... what the module returns
function modules.functional_call(...)
  local module, given, args, kwargs, tie_weights, strict = read_call(...)
  if not records[module] then errors.argument("functional_call", 1, "module", "Module", module) end
  local values, found, tensors = merged(given), walk(module, { repeats = true }), {}
  for _, entry in ipairs(found) do tensors[#tensors + 1] = entry.kind ~= "module" and entry or nil end
  if tie_weights ~= false then tie(tensors, values) end
  if strict then check_complete(module, tensors, values) end
  if not class.is_plain(args) or args[1] == nil and not args.n and next(args) then args = { args } end
  local count = args.n or #args
  local all = table.move(args, 1, count, 1, { [count + 1] = kwargs })
  return core.sealed(0, 0, function()
    local _ <close> = substitute(module, found, values, given)
    return module(table.unpack(all, 1, kwargs and count + 1 or count))
  end)
end

---@param kind "parameter"|"buffer"
---@param models tycho.nn.Module[]
---@return table<string, tycho.Tensor>
local function stacked(kind, models)
  local rows, names, stacks = {}, {}, {}
  for i, model in ipairs(models) do
    for _, entry in ipairs(walk(model, {})) do
      if entry.kind == kind then
        if not rows[entry.name] then rows[entry.name], names[#names + 1] = {}, entry.name end
        rows[entry.name][i] = entry.value
      end
    end
  end
  for _, name in ipairs(names) do
    local row, values = rows[name], {}
    for i in ipairs(models) do
      local tensor = row[i]
      if not tensor then errors.raise("stack_module_state: model %d has no %s '%s'", i, kind, name) end
      if tensor.shape ~= row[1].shape then
        errors.raise("stack_module_state: '%s' has the shape %s in model 1, but %s in model %d", name, row[1].shape,
          tensor.shape, i)
      end
      if tensor.requires_grad ~= row[1].requires_grad then
        errors.raise("stack_module_state: '%s' requires grad in only one of the models 1 and %d", name, i)
      end
      values[i] = tensor:detach()
    end
    stacks[name] = ops.stack(values):requires_grad_(row[1].requires_grad)
  end
  return stacks
end

local read_models = signature("stack_module_state", "models: table")

---The parameters and the buffers of models that are built alike, by name, each stacked along a new first dim.
---They are new leaves, ready for `vmap` over `functional_call` and for an optimiser.
---@param ... any a sequence of modules
---@return table<string, tycho.Tensor> parameters
---@return table<string, tycho.Tensor> buffers
function modules.stack_module_state(...)
  local given, models = read_models(...), {}
  for i = 1, #given do
    local model = given[i]
    if not records[model] then errors.argument("stack_module_state", 1, "models", "a sequence of modules", model) end
    models[i] = model
    if getmetatable(model) ~= getmetatable(models[1]) then
      errors.raise("stack_module_state: expected models of one class, got %s and %s", class.name(models[1]),
        class.name(model))
    end
    if model.training ~= models[1].training then
      errors.raise("stack_module_state: expected the models to be all in training mode or all in eval mode")
    end
  end
  if #models == 0 then errors.raise("stack_module_state: argument 1 'models': expected at least one module") end
  return stacked("parameter", models), stacked("buffer", models)
end

return modules
