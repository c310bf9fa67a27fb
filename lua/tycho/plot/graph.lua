-- The autograd graph as Graphviz text.
local core = require "tycho.core"
local errors = require "tycho.errors"
local text = require "tycho.plot.text"

local MAX_NAME_COLUMNS = 80
local ESCAPES = { ["\\"] = "\\\\", ['"'] = '\\"', ["&"] = "&amp;" }
local LEAF, RESULT = ', fillcolor="#d6e8f7"', ', fillcolor="#d9f0d3"'

---@param raw string
---@return string
local function escape(raw)
  if #raw <= MAX_NAME_COLUMNS and raw:find "^[A-Za-z0-9_.]*$" then return raw end -- as nearly all are
  return (text.fit(text.clean(raw), MAX_NAME_COLUMNS, text.columns, "…"):gsub('[\\"&]', ESCAPES))
end

---@param shape integer[]
---@return string
local function show_shape(shape) return #shape == 0 and "scalar" or tostring(shape) end

---The names of tensors, by their nodes and then by which output they are.
---@param params table? a module, or tensors by name
---@return table<userdata, table<integer, string>>
local function names_by_node(params)
  local named = params and type(params.parameters_by_name) == "function" and params:parameters_by_name() or params or {}
  for name, tensor in pairs(named) do
    if type(name) ~= "string" or not core.is_tensor(tensor) then
      errors.raise("plot.graph: argument 2 'params': expected a module or tensors by name, got a %s at a %s key",
        core.type(tensor), core.type(name))
    end
  end
  local names = {}
  for _, name in ipairs(text.sorted_names(named)) do
    local node, output = core.edge_of(named[name])
    if node then
      names[node] = names[node] or {}
      names[node][output] = names[node][output] or name
    end
  end
  return names
end

---@param node any
---@param names table<integer, string>
---@return string attributes
local function describe(node, names)
  local leaf = node:name() == "AccumulateGrad" and not select(2, core.node_edge(node, 1))
  local lines, outputs = { not (leaf and names[1]) and escape(node:name()) or nil }, 0
  while core.node_shape(node, outputs + 1) do
    outputs = outputs + 1
    if outputs <= 4 or names[outputs] then
      local shape = show_shape(core.node_shape(node, outputs))
      table.insert(lines, names[outputs] and escape(names[outputs]) .. "\\n" .. shape or shape)
    end
  end
  if outputs > 4 then table.insert(lines, outputs .. " results") end
  return ('label="%s"%s'):format(table.concat(lines, "\\n"), leaf and LEAF or "")
end

---@param results tycho.Tensor|tycho.Tensor[]
---@param params table?
---@param title string?
---@return string
return function(results, params, title)
  local names, nodes, ids = names_by_node(params), {}, {}
  local lines = {
    "digraph {",
    '  node [shape=box, style="rounded,filled", fillcolor="#f2f2f2", color="#707070", fontname=Helvetica, fontsize=11]',
    '  edge [color="#707070", arrowsize=0.7, fontname=Helvetica, fontsize=9]',
    "  ranksep=0.3",
    title and ('  label="%s"; labelloc=t; fontname=Helvetica'):format(escape(title)),
  }
  local function link(node, output, target)
    if not ids[node] then
      table.insert(nodes, node)
      ids[node] = #nodes
    end
    local which = core.node_shape(node, 2) and (' [label=" %d"]'):format(output) or ""
    table.insert(lines, ("  n%d -> %s%s"):format(ids[node], target, which))
  end
  for position, result in ipairs(core.is_tensor(results) and { results } or results) do
    if not core.is_tensor(result) then errors.argument("plot.graph", 1, "tensor", "a sequence of Tensors", result) end
    local node, output = core.edge_of(result)
    if not node then
      errors.raise("plot.graph: argument 1 'tensor': it does not require grad, so it has no graph")
    end
    local label = tostring(result.dtype):match "%w+$" .. " " .. show_shape(result.shape)
    table.insert(lines, ('  result%d [label="%s"%s]'):format(position, label, RESULT))
    link(node, output, "result" .. position)
  end
  for id, node in ipairs(nodes) do -- which grows meanwhile
    table.insert(lines, ("  n%d [%s]"):format(id, describe(node, names[node] or {})))
    for position = 1, math.maxinteger do
      local input, output = core.node_edge(node, position)
      if not output then break end
      if input then link(input, output, "n" .. id) end
    end
  end
  return table.concat(lines, "\n") .. "\n}\n"
end
