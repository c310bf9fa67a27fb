-- What there is to call, found by reflection: the ops of the registry with their samples, and the other public names
-- with their examples.
local catalog = require "tycho.help.catalog"
local core = require "tycho.core"
local operators = require "spec.stress.calls.operators"
local samples = require "spec.support.samples"
local tycho = require "tycho"

local targets = {
  ---Each has a `name`; an op has `fn` and `samples`, and a public name has its `example`, and `fn` if it can be called.
  all = {},
  ops = {},
  ---The parameters of a function, an op or a class: each with its `name`, its `kinds`, and whether it is `named_only`.
  parameters = {},
  ---The name of a function, an op or a class.
  names = {},
  ---These start MPI, or read whole data sets.
  barred = {
    [tycho.distributed.init_process_group] = true,
    [tycho.datasets.fashion_mnist] = true,
    [tycho.datasets.mnist] = true,
  },
}

local SCHEMA_KINDS = {
  Tensor = "Tensor", IndexTensor = "positions", Scalar = "number", Number = "number", float = "number",
  int = "integer", Dim = "position", Index = "position", bool = "boolean", str = "string", ScalarType = "dtype",
  Device = "device", Generator = "Generator",
}

local function read_parameters(text, read_one)
  local parameters, named_only = {}, false
  for entry in text:gsub("%b[]", "[]"):gsub("%b{}", ""):gmatch "[^,]+" do
    local name, kinds = read_one(entry)
    if name then table.insert(parameters, { name = name, kinds = kinds, named_only = named_only }) end
    named_only = named_only or not name
  end
  return parameters
end

local function schema_parameter(entry)
  local kind, marks, name = entry:match "(%a+)(%S*) ([%w_]+)"
  return name, name and { assert(SCHEMA_KINDS[kind], kind) .. (marks:find "%[" and "[]" or "") }
end

local function text_parameter(entry)
  local name, kinds = entry:match "[%w_.]+", {}
  for kind in (entry:match ": ([%w|]+)" or "any"):gmatch "%w+" do table.insert(kinds, kind) end
  return name, name == "device" and { "device" } or kinds
end

local by_name, op_names = samples.load(), samples.names()
table.sort(op_names)
for _, name in ipairs(op_names) do
  local op = core.find_op("tycho::" .. name)
  targets.parameters[op] = read_parameters(op.schema:match "%((.*)%) %->", schema_parameter)
  targets.names[op] = "ops.tycho." .. name
  table.insert(targets.ops, { name = name, fn = op, samples = samples.calls_of(by_name, name) })
  table.insert(targets.all, targets.ops[#targets.ops])
end

local environment = { tycho = tycho, nn = tycho.nn, F = tycho.nn.functional, print = tostring }
setmetatable(environment, { __index = _G })

local compiled = {}

---An example that would leave the temporary folder, or use what is barred, gives way to an empty one.
local function compile(source)
  if source:find '"/' or source:find "init_process_group" or source:find "datasets%." then source = "" end
  if source:find "plot%." then source = source:gsub("%.png", ".svg") end -- which is far quicker to write
  compiled[source] = compiled[source] or assert(load(source, "=example", "t", environment))
  return compiled[source]
end

for _, entry in ipairs(catalog.entries) do
  local fn = (entry.kind == "function" or entry.kind == "class") and entry.value or nil
  if fn and not targets.names[fn] then
    targets.names[fn] = entry.name
    targets.parameters[fn] = entry.op and targets.parameters[core.find_op(entry.op)]
      or read_parameters(entry.parameters or "", text_parameter)
  end
  local description, example = catalog.words(entry)
  if example and not entry.op and entry.kind ~= "namespace" then
    local words = {}
    for word in description:gmatch '"([%w_.]+)"' do table.insert(words, word) end
    table.insert(targets.all, {
      name = entry.name,
      fn = not targets.barred[fn or false] and fn or nil,
      example = compile(example),
      words = words,
      -- Nothing undoes a declaration, and it may keep tensors.
      declares = entry.name:find "^library%." or example:find "library%." ~= nil,
    })
  end
end

local ROOT = debug.getinfo(require "tycho.signature", "S").source:match "^(.*)signature%.lua$"

local standard = { [ipairs {}] = true }
for _, library in ipairs { _G, coroutine, io, math, os, string, table, getmetatable(io.stdout).__index } do
  for _, fn in pairs(library) do standard[fn] = true end
end

---The arguments of the call that a hook has stopped.
local function hooked_arguments(frame)
  local args = { n = frame.ntransfer }
  for i = 1, args.n do args[i] = select(2, debug.getlocal(3, frame.ftransfer + i - 1)) end
  for i = 1, frame.what == "Lua" and math.huge or 0 do
    local name, value = debug.getlocal(3, -i)
    if not name then break end
    args.n = args.n + 1
    args[args.n] = value
  end
  return args
end

---Runs the example of a target, and returns the calls that it made to Tycho, each with `fn` and `args`. Those of
---methods, operators and fields are among them.
function targets.record(target)
  local calls = {}
  debug.sethook(function(event)
    if event == "tail call" or debug.getinfo(3, "S").source ~= "=example" or #calls > 100 then return end
    local frame = debug.getinfo(2, "Sfnr")
    if standard[frame.func] or frame.what ~= "C" and frame.source:sub(1, #ROOT) ~= ROOT then return end
    local fn, args = frame.func, hooked_arguments(frame)
    if frame.namewhat == "metamethod" then
      fn = operators.by_event[frame.name]
    elseif rawget(debug.getmetatable(args[1]) or {}, "__call") == fn then
      fn, args = args[1], table.pack(table.unpack(args, 2, args.n))
    end
    -- The __index of a namespace would hand out what is barred.
    local is_of_namespace = rawget(debug.getmetatable(args[1]) or {}, "tycho_names")
    local finds_method = frame.name == "index" and type(core.members[args[2]]) == "function"
    if not (is_of_namespace or finds_method) then table.insert(calls, { fn = fn, args = args }) end
  end, "c")
  pcall(target.example)
  debug.sethook()
  return calls
end

local members_of_type = {}
for _, entry in ipairs(catalog.entries) do
  members_of_type[entry.owner] = members_of_type[entry.owner] or {}
  table.insert(members_of_type[entry.owner], entry.key)
end

local TYPES = { grad_fn = "Node", op = "Op", userdata = "Context" }

---The names of an object's public methods and fields, sorted.
function targets.members(object)
  local name = rawget(debug.getmetatable(object) or {}, "__name")
  local known = members_of_type[TYPES[core.type(object)] or name and name:match "^tycho%.(%u%a+)$" or false]
  if known or type(object) ~= "table" then return known or members_of_type[core.type(object)] or { "name" } end
  local names, holder = { "name" }, object
  while type(holder) == "table" do
    for key in next, holder do names[#names + 1] = type(key) == "string" and key:match "^%a.*" or nil end
    local index = rawget(debug.getmetatable(holder) or {}, "__index")
    holder = index ~= holder and (type(index) == "function" and getmetatable(holder) or index)
  end
  table.sort(names)
  return names
end

---Whether a value is a part of Tycho itself, which no call may change.
function targets.is_builtin(value) return catalog.by_value[value] ~= nil or value == tycho.newaxis end

---Whether an error was raised by Lua, inside Tycho's files or its binding, and not by one of Tycho's checks.
function targets.is_foreign(message)
  if type(message) ~= "string" then return false end
  for _, callers_own in ipairs { "attempt to yield", "^attempt to index", "to 'for iterator'", "to 'fn'" } do
    if message:find(callers_own) then return false end
  end
  if message:find "intercept: the handler may have" then return false end -- which quotes Lua's error
  local place = message:match "^([^:]*):%d+:"
  if place and place ~= "example" and not place:find "stress/calls/" then return true end
  return message:find "bad argument #" ~= nil or not place
end

return targets
