-- A graph as Lua source. It is how a graph is run, too: then the chunk takes its constants as an argument.
local Value = require("tycho.func.tracer").Value
local core = require "tycho.core"
local errors = require "tycho.errors"
local layout = require "tycho.func.layout"
local pure = require "tycho.func.pure"
local tree = require "tycho.func.tree"

-- Lua allows a function 200 locals, and 255 registers for those and for what a call or a return holds.
local MAX_LOCALS, MAX_RETURNED = 150, 50

local RESERVED = {}
for word in ([[and break do else elseif end false for function goto if in local nil not or repeat return then true until
  while]]):gmatch "%a+" do
  RESERVED[word] = true
end

---@class tycho.Printer
---@field references any[]? the constants, if they are not to be written out
---@field shared string[] statements that run once
---@field body string[] statements of the function
---@field names table<any, string> of values, storages and generators
---@field results table<tycho.GraphNode, string[]>
---@field closed string[] the tensors that the function closes over
---@field variables integer
local Printer = {}
Printer.__index = Printer

---@param key any
---@return boolean
local function is_name(key)
  return type(key) == "string" and key:find "^[A-Za-z_][A-Za-z0-9_]*$" ~= nil and not RESERVED[key]
end

---@param text string
---@return string
local function quoted(text)
  local escaped = text:gsub('["\\]', "\\%0"):gsub("[^ -~]", function(byte) return ("\\%03d"):format(byte:byte()) end)
  return '"' .. escaped .. '"'
end

---The shortest numeral that reads back as the same number.
---@param number number
---@return string
local function numeral(number)
  if math.type(number) == "integer" then return ("%q"):format(number) end
  if number ~= number then return "tycho.nan" end
  if math.abs(number) == math.huge then return number > 0 and "tycho.inf" or "-tycho.inf" end
  for digits = 15, 17 do
    local text = ("%." .. digits .. "g"):format(number):gsub("[^%de+-]+", "."):gsub("^%-?%d+$", "%0.0")
    if tonumber(text) == number then return text end
  end
  return ("%a"):format(number)
end

---Adds a statement that runs once, and returns the name of what it makes.
---@param expression string
---@return string
function Printer:share(expression)
  local name = ("constants[%d]"):format(#self.shared + 1)
  self.shared[#self.shared + 1] = name .. " = " .. expression
  return name
end

---Adds a statement to the function, and returns the names of its results.
---@param count integer
---@param expression string
---@return string[]
function Printer:assign(count, expression)
  local names, spilled = {}, self.variables + count > MAX_LOCALS
  for i = 1, count do names[i] = (spilled and "v[%d]" or "v%d"):format(self.variables + i) end
  if spilled and self.variables <= MAX_LOCALS then self.body[#self.body + 1] = "local v = {}" end
  self.variables = self.variables + count
  local target = count == 0 and "" or (spilled and "" or "local ") .. table.concat(names, ", ") .. " = "
  self.body[#self.body + 1] = target .. expression
  return names
end

---@param object any
---@return string
function Printer:reference(object)
  table.insert(self.references, object)
  return ("constants[%d]"):format(#self.references)
end

---A contiguous tensor with the values of `x`.
---@param x tycho.Tensor
---@return string
function Printer:literal(x)
  local options = ("{ dtype = %s, device = %s }"):format(self:text(x.dtype), quoted(x.device))
  if x:numel() == 0 then return ("tycho.empty(%s, %s)"):format(self:text(x.shape), options) end
  return ("tycho.tensor(%s, %s)"):format(self:text(x:tolist()), options)
end

---A tensor that the function closes over. Those that share memory go on doing so.
---@param x tycho.Tensor
---@return string
function Printer:closed_over(x)
  if self.references then return self:reference(x) end
  local _, storage, count = core.identify(x)
  if not self.names[storage] then
    local whole = x:is_contiguous() and x:numel() == count and x or layout.on(layout.flat(0, count), x)
    self.names[storage] = self:share(self:literal(whole))
    if whole == x then return self.names[storage] end
  end
  return self:share(("%s:as_strided(%s, %s, %d)"):format(self.names[storage], self:text(x.shape), self:text(x:stride()),
    x:storage_offset()))
end

---@param value tycho.Value
---@return string
function Printer:name_of(value)
  local result = value.node and self.results[value.node][value.result]
  if result then return value.entry and ("%s[%d]"):format(result, value.entry) or result end
  if value.input then return ("inputs[%d]"):format(value.input) end
  local x = value.constant --[[@as tycho.Tensor]]
  if not self.names[value] and value.memory.outer then
    self.names[value] = self:closed_over(x)
    table.insert(self.closed, self.names[value])
  elseif not self.names[value] then
    self.names[value] = self:assign(1, self.references and self:reference(x) .. ":clone()" or self:literal(x))[1]
  end
  return self.names[value]
end

---@param items table
---@return string
function Printer:table(items)
  local parts, position = {}, 1
  for i, key in ipairs(tree.keys(items)) do
    local prefix = key == position and "" or is_name(key) and key .. " = " or "[" .. self:text(key) .. "] = "
    parts[i], position = prefix .. self:text(items[key]), key == position and position + 1 or position
  end
  return #parts == 0 and "{}" or "{ " .. table.concat(parts, ", ") .. " }"
end

---@param value any
---@return string
function Printer:text(value)
  local kind, metatable = core.type(value), debug.getmetatable(value)
  if kind == "number" then return numeral(value) end
  if kind == "string" then return quoted(value) end
  if kind == "nil" or kind == "boolean" then return tostring(value) end
  if kind == "dtype" then return "tycho." .. core.dtype_facts(value) end
  if metatable == Value then return self:name_of(value) end
  if tree.is_branch(value) or metatable == core.shape_metatable then return self:table(value) end
  if self.references then return self:reference(value) end
  if kind ~= "Generator" then errors.raise("graph: it returns a %s, which cannot be written as source", kind) end
  self.names[value] = self.names[value]
    or self:share(("tycho.Generator():set_state(%s)"):format(self:literal(value:get_state())))
  return self.names[value]
end

-- As fields of an op, these are no overloads.
local OP_FIELDS = { name = true, schema = true, default = true, redispatch = true }

---@param name string
---@return string
function Printer:op(name)
  local word, overload = name:match "^tycho::([^.]*)%.?(.*)"
  if is_name(word) and (overload == "" or is_name(overload) and not OP_FIELDS[overload]) then
    return "ops." .. name:sub(#"tycho::" + 1)
  end
  local origin = pure.origins[name]
  return (origin and "replay.pure(%s)" or "replay.op(%s)"):format(quoted(origin or name))
end

---@param node tycho.GraphNode
function Printer:call(node)
  local args, parts = node.args, {}
  for i = 1, args.n do parts[i] = self:text(args[i]) end
  if args.keywords and next(args.keywords) then
    parts[#parts + 1] = self:text(args.keywords)
  else
    while parts[#parts] == "nil" do parts[#parts] = nil end
    if parts[#parts] == "{}" then parts[#parts + 1] = "nil" end -- or it could be taken for keywords
  end
  local callee, count = self:op(node.op), 0
  if node.in_function then
    parts, callee = { tostring(node.in_function.constant), callee, table.unpack(parts) }, "replay.in_function"
  elseif node.no_grad then
    parts, callee = { callee, table.unpack(parts) }, "tycho.no_grad"
  end
  for i, result in ipairs(node.facts.results) do count = result.mutated and count or i end
  self.results[node] = self:assign(count, callee .. "(" .. table.concat(parts, ", ") .. ")")
end

---@param outputs table with `n`
function Printer:finish(outputs)
  local parts = {}
  for i = 1, outputs.n do parts[i] = self:text(outputs[i]) end
  local list = table.concat(parts, ", ")
  if outputs.n > MAX_RETURNED then list = ([[require("table").unpack({ %s }, 1, %d)]]):format(list, outputs.n) end
  self.body[#self.body + 1] = outputs.n > 0 and "return " .. list or nil
end

---@param graph tycho.Recording
---@param references any[]? gets the constants, which the chunk then takes as its argument
---@return string
return function(graph, references)
  local self = setmetatable({ shared = {}, body = {}, names = {}, results = {}, closed = {}, variables = 0 }, Printer)
  self.references = references
  for _, node in ipairs(graph.calls) do self:call(node) end
  self:finish(graph.outputs)
  local lines = { 'local tycho, replay = require "tycho", require "tycho.func.replay"', "local ops = tycho.ops.tycho" }
  lines[#lines + 1] = references and "local constants = ..." or self.shared[1] and "local constants = {}" or nil
  table.move(self.shared, 1, #self.shared, #lines + 1, lines)
  lines[#lines + 1] = "local assumed = " .. self:text(graph.assumed)
  lines[#lines + 1] = "return function(...)\n  local inputs = replay.inputs(assumed, ...)"
  if graph.hides_backward then
    lines[#lines + 1] = "  replay.refuse_gradients(inputs)"
    lines[#lines + 1] = ("  replay.refuse_gradients { %s }"):format(table.concat(self.closed, ", "))
  end
  for _, statement in ipairs(self.body) do lines[#lines + 1] = "  " .. statement end
  return table.concat(lines, "\n") .. "\nend\n"
end
