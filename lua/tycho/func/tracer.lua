-- Records the calls of one run as nodes over values. It knows tensors by their identities, so it keeps none alive but
-- the constants, and an alias that autograd has made stands for the value that it was made of.
local calls = require "tycho.func.calls"
local core = require "tycho.core"
local layout = require "tycho.func.layout"
local modes = require "tycho.modes"
local pure = require "tycho.func.pure"
local replay = require "tycho.func.replay"
local tree = require "tycho.func.tree"

---A tensor of the graph.
---@class tycho.Value
---@field memory tycho.Memory
---@field input integer? its position among the tensors that the function takes
---@field constant tycho.Tensor? one that no op of the run made
---@field node tycho.GraphNode? otherwise the call that made it,
---@field result integer? as which result,
---@field entry integer? and where in that, if it is a sequence
local Value = {}

---A storage of the graph.
---@class tycho.Memory
---@field outer boolean whether it is older than the run
---@field values table<integer, tycho.Value> by identity
---@field recorded boolean? whether it has been written to with gradients enabled
---@field follows_inputs boolean? whether the strides of tensors on it may depend on those of the inputs
---@field chosen boolean? whether those strides have decided if two tensors share it
---@field base tycho.Value? of an inner one: the value that other tensors on it are taken from,
---@field layout tycho.Layout? and where that lies

---@class tycho.GraphNode
---@field op string its name, such as "tycho::add.Scalar"
---@field facts tycho.OpFacts
---@field args tycho.Arguments with a value for each tensor
---@field reads tycho.Value[] those values
---@field writes tycho.Value[] those that it mutates
---@field no_grad boolean
---@field dormant boolean? it checks a shape that the function has not looked at
---@field in_function { constant: boolean }? a Function made the call; whether the traced code applied it under no_grad

---@class tycho.Tracer
---@field nodes tycho.GraphNode[]
---@field memories table<integer, tycho.Memory> by the serial of the storage
---@field dormant table<tycho.GraphNode, integer> such checks, with the serial of their tensor's storage, or 0 for one
---of its count of dims
---@field started integer the engine's serial then
---@field recording boolean whether gradients were enabled then
---@field applications integer how many Functions were being applied then
---@field inspections integer the engine's count when the function last got to run
---@field specialised boolean? the function has looked at a shape or a dtype
---@field assumes_aliasing boolean? the nodes hold only for inputs that share memory as these do
---@field assumes_strides boolean? or that have these strides
---@field hides_backward boolean? a value has derivatives that its nodes do not give
local Tracer = { Value = Value }
Tracer.__index = Tracer

local AS_STRIDED, DETACH = core.find_op "tycho::_as_strided", core.find_op "tycho::detach"

---@return tycho.Tracer
function Tracer.new()
  local fields = { nodes = {}, memories = {}, dormant = {}, started = core.serial() }
  fields.recording = modes.is_grad_enabled()
  fields.applications = select("#", core.applications())
  return setmetatable(fields, Tracer)
end

---@param x tycho.Tensor
---@return tycho.Memory
function Tracer:memory_of(x)
  local _, storage = core.identify(x)
  self.memories[storage] = self.memories[storage] or { outer = storage <= self.started, values = {} }
  return self.memories[storage]
end

---Makes `x` a new value.
---@param x tycho.Tensor
---@param fields table
---@return tycho.Value
function Tracer:define(x, fields)
  local memory, value = self:memory_of(x), setmetatable(fields, Value)
  value.memory, memory.values[core.identify(x)] = value.memory or memory, value
  if not memory.outer and not memory.base then memory.base, memory.layout = value, layout.of(x) end
  return value
end

---Makes `x` a view that no op has shown being taken.
---@param x tycho.Tensor
---@param op tycho.Op
---@param source tycho.Value
---@param ... any
---@return tycho.Value
function Tracer:define_view(x, op, source, ...)
  local facts = calls.facts(op)
  local node = { op = facts.name, facts = facts, args = table.pack(source, ...), reads = { source }, writes = {} }
  self.nodes[#self.nodes + 1] = node
  return self:define(x, { node = node, result = 1, memory = source.memory })
end

---Only a Function gives history to what was computed under no_grad.
---@param value tycho.Value
---@param x tycho.Tensor the function's tensor that has this value
function Tracer:compare_history(value, x)
  local constant = value.node and value.node.no_grad and not value.memory.recorded
  if constant and not x.is_leaf then self.hides_backward = true end
end

---@param x tycho.Tensor
---@return tycho.Value
function Tracer:value_of(x)
  local identity, memory = core.identify(x), self:memory_of(x)
  local value = memory.values[identity]
  if value then
    self:compare_history(value, x)
    return value
  end
  local lies = layout.of(x)
  if identity < 0 and (memory.values[-identity] or not memory.outer) then
    return self:define_view(x, DETACH, self:value_of(layout.on(lies, x, -identity)))
  end
  if memory.outer then return self:define(x, { constant = x }) end
  if memory.base then
    local base = memory.layout --[[@as tycho.Layout]]
    return self:define_view(x, AS_STRIDED, memory.base, lies.size, lies.stride, lies.first, base.stride, base.first)
  end
  -- Made from Lua's values. The function may go on to write to it, so its first values are kept.
  local all = layout.flat(0, (select(3, core.identify(x))))
  local whole = x:is_contiguous() and lies.stop - lies.first == all.stop and x or layout.on(all, x)
  value = self:define(whole, { constant = core.redispatch(core.find_op "tycho::clone", 0, whole) })
  return whole == x and value or self:value_of(x)
end

---Notes that the size of a tensor has been used. Any that is no older than a result may have its size from that.
---@param measured integer the serial of its storage; 0 if no more than its count of dims was
function Tracer:wake_checks(measured)
  for node, storage in next, self.dormant do
    if storage <= measured then node.dormant, self.dormant[node] = nil, nil end
  end
end

---Notes whether the function has looked at a tensor since it last got to run.
function Tracer:resume()
  local looked, measured = core.inspections() ~= self.inspections, core.measured()
  self.specialised = self.specialised or looked
  if looked or measured > 0 then self:wake_checks(measured) end
end

---Notes that `result` is a view or a copy of `x`, as its strides have decided. Only a write can tell which.
---@param x tycho.Tensor
---@param result tycho.Tensor
function Tracer:note_choice(x, result)
  local source = self:memory_of(x)
  if source.follows_inputs then source.chosen, self:memory_of(result).chosen = true, true end
end

---Whether the shapes of the arguments may not decide those of the results.
---@param facts tycho.OpFacts
---@param args tycho.Arguments
---@return boolean
local function sizes_by_values(facts, args)
  for _, entry in ipairs(facts.name == "tycho::index" and args[2] or {}) do
    if entry and entry.dtype == core.dtypes.bool then return true end
  end
  return facts.name == "tycho::nonzero" or facts.name == "tycho::_unique"
    or not (facts.name:find "^tycho::" or pure.origins[facts.name])
end

---Adds a check of a result's shape, which counts once the function looks at that.
---@param check tycho.Op
---@param x tycho.Tensor
---@param expected integer|integer[]
---@param storage integer as in `dormant`
function Tracer:watch(check, x, expected, storage)
  local facts, value = calls.facts(check), self:value_of(x)
  local node = { op = facts.name, facts = facts, args = { value, expected, n = 2 }, reads = { value }, writes = {} }
  self.nodes[#self.nodes + 1], node.dormant, self.dormant[node] = node, true, storage
end

---@param op tycho.Op
---@param ... any
---@return any ...
function Tracer:handle(op, ...)
  self:resume()
  local facts = calls.facts(op)
  local args = calls.gather(facts, ...)
  local node = { op = facts.name, facts = facts, reads = {}, writes = {} }
  node.no_grad = self.recording and not modes.is_grad_enabled()
  local grad_enabled = select(self.applications + 1, core.applications())
  if grad_enabled ~= nil then node.in_function = { constant = self.recording and not grad_enabled } end
  local follows_inputs = false
  node.args = tree.map(args, function(x, position)
    node.reads[position] = self:value_of(x)
    follows_inputs = follows_inputs or node.reads[position].memory.follows_inputs
    return node.reads[position]
  end)
  local written = tree.flatten(calls.mutated(facts, args))
  for i, x in ipairs(written) do node.writes[i] = self:value_of(x) end
  local results = table.pack(calls.run(op, args))
  self.nodes[#self.nodes + 1] = node
  for i, x in ipairs(written) do
    self:memory_of(x).values[core.identify(x)] = node.writes[i] -- with a new shape it has a new identity
    node.writes[i].memory.recorded = node.writes[i].memory.recorded or not node.no_grad
    self.assumes_strides = self.assumes_strides or self:memory_of(x).chosen
  end
  local varies = sizes_by_values(facts, args)
  for i, result in ipairs(facts.results) do
    if result.list or not result.tensor then -- the graph keeps its length or value, which may come from any size
      self.specialised = true
      for _, x in ipairs(tree.flatten(args)) do self:wake_checks((select(2, core.identify(x)))) end
    end
    local made = result.list and results[i] or { results[i] }
    for entry, x in ipairs(result.tensor and not result.mutated and made or {}) do
      local memory = x and self:define(x, { node = node, result = i, entry = result.list and entry }).memory
      if memory then memory.follows_inputs = memory.follows_inputs or follows_inputs end
      if x and varies then self:watch(replay.assume_shape, x, x.shape, (select(2, core.identify(x)))) end
    end
  end
  if next(self.dormant) and facts.name:find "^tycho::squeeze" then
    local squeezed = written[1] or results[1]
    self:watch(replay.assume_ndim, squeezed, squeezed.ndim, 0)
  end
  self.inspections = core.inspections()
  core.measured(true)
  return table.unpack(results, 1, results.n)
end

---Takes from functionalize the values of tensors that it has kept to itself.
---@param x tycho.Tensor any tensor on their storage
---@param found { place: tycho.Place, value: tycho.Tensor }[]
---@param written boolean whether the storage has been written to
function Tracer:learn(x, found, written)
  local memory = self:memory_of(x)
  self.assumes_aliasing = self.assumes_aliasing or written and memory.outer
  self.assumes_strides = self.assumes_strides or written and memory.chosen or nil
  local values = {}
  for i, each in ipairs(found) do values[i] = self:value_of(each.value) end
  for i, each in ipairs(found) do
    local lies = each.place.layout
    memory.values[each.place.identity] = values[i]
    if memory.base and layout.covers(lies, memory.layout.first, memory.layout.stop) and not each.place.parent then
      memory.base, memory.layout = values[i], lies
    end
  end
end

---The nodes that the outputs or the caller's tensors depend on, and those that are called for an effect.
---@param outputs tycho.Value[]
---@return tycho.GraphNode[]
function Tracer:live_nodes(outputs)
  local needed, reversed, draws = {}, {}, false
  local function need(value) needed[value.node or value], needed[value.memory] = true, true end
  for _, value in ipairs(outputs) do need(value) end
  for i = #self.nodes, 1, -1 do
    local node = self.nodes[i]
    -- Random numbers that nothing uses still decide which are drawn next.
    local live = needed[node] or node.facts.draws and draws or #node.facts.results == 0 and not node.facts.mutates
    live = live and not node.dormant
    for _, value in ipairs(node.writes) do live = live or value.memory.outer or needed[value.memory] end
    if live then
      for _, value in ipairs(node.reads) do need(value) end
      reversed[#reversed + 1], draws = node, draws or node.facts.draws
    end
  end
  local nodes = {}
  for i, node in ipairs(reversed) do nodes[#reversed + 1 - i] = node end
  return nodes
end

return Tracer
