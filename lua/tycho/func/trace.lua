-- The ops that one run of a function calls, as a graph that can be run and printed.
local Tracer = require "tycho.func.tracer"
local calls = require "tycho.func.calls"
local core = require "tycho.core"
local errors = require "tycho.errors"
local modes = require "tycho.modes"
local replay = require "tycho.func.replay"
local source = require "tycho.func.source"
local tree = require "tycho.func.tree"

local tracers = modes.tracers

---Call it to run it again; `tostring` gives its source.
---@class tycho.Graph
---@field nodes { op: string }[] the calls, in order
---@overload fun(...: any): ...

---What a graph keeps to itself.
---@class tycho.Recording
---@field calls tycho.GraphNode[]
---@field outputs table what the function returned, with `n` and a value for each tensor
---@field assumed tycho.Assumptions
---@field hides_backward boolean?
---@field compiled function?

---@type table<tycho.Graph, tycho.Recording>
local recordings = setmetatable({}, { __mode = "k" })

local Graph = { __name = "tycho.Graph", __metatable = "tycho.Graph" }

---@param graph tycho.Graph
---@return string
function Graph.__tostring(graph) return source(recordings[graph]) end

---@param graph tycho.Graph
---@param ... any
---@return any ...
function Graph.__call(graph, ...)
  local recording = recordings[graph]
  if not recording.compiled then
    local constants = {}
    -- With this file's name, an error starts with the line of the script that ran the graph.
    local chunk = assert(load(source(recording, constants), debug.getinfo(1, "S").source, "t", { require = require }))
    recording.compiled = chunk(constants)
  end
  return recording.compiled(...)
end

core.helpers.assume = replay.assume

local LIBRARY = debug.getinfo(1, "S").source:match "^(.*)func.trace%.lua$"
local PASSING_ON = { ["ops/convert.lua"] = true, ["ops/reshape.lua"] = true, ["modes.lua"] = true }

---Whether an op is at work on temporaries of its own, as opposed to passing a view or a copy on to the function.
---@return boolean
local function is_within_op()
  for level = 3, math.maxinteger do
    local frame = debug.getinfo(level, "S")
    local file = frame and frame.source:sub(1, #LIBRARY) == LIBRARY and frame.source:sub(#LIBRARY + 1) or ""
    if not frame or frame.what ~= "C" and not PASSING_ON[file] then
      return (file:find "^ops/" or file:find "^linalg/" or file:find "^func/batching/rules/") ~= nil
    end
  end
  return false
end

---@param x tycho.Tensor
---@param result tycho.Tensor
function core.helpers.view_or_copy(x, result)
  if is_within_op() then return end
  for _, tracer in ipairs(tracers) do tracer:note_choice(core.all_examples(x), core.all_examples(result)) end
end

local OTHER_SPELLINGS = { ["end"] = "stop", self = "input" }

---Has the traces note each tensor that a call gives for a number.
---@param op tycho.Op the overload that the values fit
---@param ... any as the script gave them
function core.helpers.assume_numbers(op, ...)
  local values, parameters = tracers[1] and table.pack(...) or { n = 0 }, calls.facts(op).parameters
  local keywords = tree.is_branch(values[values.n]) and values[values.n] or {}
  local function note(value)
    for _, entry in ipairs(type(value) == "table" and value or { value }) do
      if core.is_tensor(entry) then modes.assume(entry) end
    end
  end
  for position = 1, math.max(values.n, #parameters) do
    local parameter = parameters[position] or {} -- sizes may be spread
    local named = keywords[parameter.name or false] or keywords[OTHER_SPELLINGS[parameter.name] or false]
    if not parameter.tensor then note(named or values[position]) end
  end
end

---@param x tycho.Tensor
local function check_unbatched(x)
  if core.batch_of(x) then errors.raise("trace: a graph cannot take or return a mapped tensor: trace all of vmap") end
end

---The arguments for the run. A tensor that comes twice is a view the second time, so that each has its own value.
---@param tracer tycho.Tracer
---@param args table
---@return table
local function define_inputs(tracer, args)
  return tree.map(args, function(x, position)
    if tracer:memory_of(x).values[core.identify(x)] then x = x:view(x.shape) end
    tracer:define(x, { input = position }).memory.follows_inputs = true
    return x
  end)
end

---@param tracer tycho.Tracer
---@param f function
---@param args table with `n`
---@return table results with `n`
local function record(tracer, f, args)
  local depth = #tracers + 1
  local _ <close> = setmetatable({}, { __close = function() tracers[depth] = nil end })
  tracers[depth] = tracer
  -- Inside functionalize, it must get the calls before that does.
  local under = core.is_rewriting() and core.rewrite or core.intercept
  tracer.inspections = core.inspections()
  local results = table.pack(under(function(...) return tracer:handle(...) end, f, table.unpack(args, 1, args.n)))
  tracer:resume()
  return results
end

---@param tracer tycho.Tracer
---@param nodes tycho.GraphNode[]
---@param examples table the arguments as they were before the run
---@param tracked integer[]
---@return tycho.Assumptions
local function assumptions(tracer, nodes, examples, tracked)
  local assumed = { shapes = tracer.specialised or nil, aliasing = tracer.assumes_aliasing or nil }
  assumed.strides = tracer.assumes_strides
  for _, node in ipairs(nodes) do
    assumed.strides = assumed.strides or node.op:find "^%a+::_as_strided" and not node.op:find "scatter$" or nil
    assumed.tracked = assumed.tracked or node.no_grad and tracked or nil
  end
  local texts = replay.describe(assumed, examples)
  return table.move(texts, 1, #texts, 1, assumed)
end

---Runs `f(...)` and returns its graph: the op calls below autograd, without those that nothing depends on.
---@param f function
---@param ... any its arguments: tensors, nested tables of them, and values that become constants
---@return tycho.Graph
return function(f, ...)
  f = errors.check_callable("trace", 1, "func", f)
  local tracer, tracked, outputs = Tracer.new(), {}, {}
  local examples = tree.map({ ... }, function(x, position)
    check_unbatched(x)
    tracked[#tracked + 1] = x.requires_grad and position or nil
    return core.window(x, x.shape, x:stride(), x:storage_offset())
  end)
  local returned = core.sealed(0, 0, record, tracer, f, define_inputs(tracer, table.pack(...)))
  local results = tree.map(returned, function(x, position)
    check_unbatched(x)
    outputs[position] = tracer:value_of(x)
    return outputs[position]
  end)
  local live, nodes = tracer:live_nodes(outputs), {}
  for _, call in ipairs(live) do
    if not call.op:find "^graph::_assume" then nodes[#nodes + 1] = { op = call.op } end
  end
  local graph = setmetatable({ nodes = nodes }, Graph)
  recordings[graph] = {
    calls = live,
    outputs = results,
    assumed = assumptions(tracer, live, examples, tracked),
    hides_backward = tracer.hides_backward,
  }
  return graph
end
