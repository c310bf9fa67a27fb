-- Declares the built-in ops. They are declared as a script's are; what is added here is the kernel found by name in C,
-- the derived `name_`, and the public names.
local core = require "tycho.core"
local declare = require "tycho.library.declare"

---@class tycho.Builtins
local builtin = {
  ---Every built-in op by name, private ones too.
  ---@type table<string, function>
  ops = {},
  ---Those of the family that is being declared.
  ---@type table<string, function>
  unpublished = {},
  ---The `name_` forms that are yet to be declared, each when it is first needed, by name and by public name.
  ---@type table<string, tycho.InplaceForm>
  derived = {},
  ---The tables of public names: `tycho`, a tensor's members, and `tycho.nn.functional`.
  ---@type table<string, table<string, any>>
  exposed = { ["function"] = {}, method = core.members, functional = {} },
}

---@class tycho.BuiltinDefinition: tycho.Definition
---@field inplace boolean? also declares `name_`, which is a method if the op is a function or a method
---@field expose string? words among "function", "method" and "functional"
---@field as string? the public name, if it is not the op's
---@field fuse boolean? on large tensors the op, and its backward step, run as under `tycho.fuse`
---@field node_name string?

---@class tycho.InplaceForm
---@field name string
---@field public string
---@field places string
---@field originals { op: tycho.Op, schema: string, definition: tycho.BuiltinDefinition, place: string }[]

local EXTRA = { inplace = true, expose = true, as = true, fuse = true, node_name = true }

-- The derived `name_` forms that PyTorch has as functions too.
local INPLACE_FUNCTIONS = {}
for name in ([[abs acos acosh addmv asin asinh atan atanh ceil clamp clamp_max clamp_min clip cos cosh erf erfc exp exp2
  expm1 fill floor frac index_put log log10 log1p log2 logit nan_to_num neg reciprocal relu round rsqrt sigmoid sin sinh
  sqrt square tan tanh trunc xlogy]]):gmatch "%S+" do
  INPLACE_FUNCTIONS[name] = true
end

---The public names of the family that is being declared.
---@type table<string, table<string, function>>
local announced = { ["function"] = {}, method = {}, functional = {} }

---Gives a function a public name, once its family is complete.
---@param public string
---@param fn function
---@param places string words among "function", "method" and "functional"
function builtin.expose(public, fn, places)
  for place in places:gmatch "%a+" do announced[place][public] = fn end
end

---Empties `from` into `into`, where a name that is there already stays.
---@param from table
---@param into table
local function move(from, into)
  for name, fn in pairs(from) do
    if rawget(into, name) == nil then into[name] = fn end
    from[name] = nil
  end
end

---The `name_` forms of the family that is being declared.
---@type table<string, tycho.InplaceForm>
local promised = {}

---Publishes the family that has just been declared.
function builtin.commit()
  for place, names in pairs(announced) do move(names, builtin.exposed[place]) end
  move(builtin.unpublished, builtin.ops)
  for name, form in pairs(promised) do builtin.derived[name], builtin.derived[form.public] = form, form end
  promised = {}
end

---Declares a `name_` form, which has the parameters and the derivatives of `name` and mutates the first argument.
---@param form tycho.InplaceForm
function builtin.derive(form)
  for _, original in ipairs(form.originals) do
    local overload, first, rest = original.schema:match "^[%w_]+([%w_.]*)%(Tensor[(a)]* ([%w_]+)(.*)%) %->"
    local mutating = ("tycho::%s%s(Tensor(a!) %s%s) -> Tensor(a!)"):format(form.name, overload, first, rest)
    local fields = { backward = original.definition.backward, jvp = original.definition.jvp }
    core.derive_inplace(declare.op(mutating, fields, original.place, EXTRA), original.op)
  end
  local fn = core.op_function(core.find_op("tycho::" .. form.name))
  for place in form.places:gmatch "%a+" do move({ [form.public] = fn }, builtin.exposed[place]) end
  builtin.ops[form.name] = fn
  builtin.derived[form.name], builtin.derived[form.public] = nil, nil
end

---@param name string
---@param public string
---@param places string
local function publish(name, public, places)
  -- Or else the overloads that a call can reach would depend on what the script has used before.
  if rawget(builtin.ops, name) or builtin.derived[name] then error(name .. " has overloads in two families") end
  local fn = builtin.unpublished[name] or core.op_function(core.find_op("tycho::" .. name))
  builtin.unpublished[name] = fn
  builtin.expose(public, fn, places)
end

---The `name_` form of an op, which starts without overloads.
---@param name string
---@param public string
---@param places string
---@return tycho.InplaceForm
local function promise(name, public, places)
  local is_public = places:find "function%f[%A]" or places:find "method"
  local form = { name = name .. "_", public = public .. "_", originals = {},
    places = not is_public and places or INPLACE_FUNCTIONS[name] and "function method" or "method" }
  promised[form.name] = form
  return form
end

---@param schema string without the namespace
---@return fun(definition: tycho.BuiltinDefinition)
function builtin.op(schema)
  local caller = debug.getinfo(2, "Sl")
  local place = caller.short_src .. ":" .. caller.currentline
  return function(definition)
    local op = declare.op("tycho::" .. schema, definition, place, EXTRA, definition.node_name)
    if not (definition.composite or definition.forward) then core.register_native(op) end
    if definition.as then core.call_it(op, definition.as) end
    if definition.fuse then core.fuse_op(op) end
    local name = schema:match "^[%w_]+"
    local places = definition.expose or name:find "^_" and ""
      or schema:find "^[%w_.]+%(Tensor[(a!)]* self" and "function method" or "function"
    publish(name, definition.as or name, places)
    if not definition.inplace then return end
    local form = promised[name .. "_"] or promise(name, definition.as or name, places)
    table.insert(form.originals, { op = op, schema = schema, definition = definition, place = place })
  end
end

return builtin
