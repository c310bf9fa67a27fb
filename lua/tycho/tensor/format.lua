-- A tensor as text: aligned, abbreviated when it is large, and followed by what describes it.
local core = require "tycho.core"
local errors = require "tycho.errors"
local ops = require("tycho.ops.builtin").ops
local shapes = require "tycho.ops.shapes"
local signature = require "tycho.signature"

local format = {}

local PREFIX = "tensor("

---@type table<string, { precision: integer, threshold: number, edgeitems: integer, linewidth: integer, sci_mode: any }>
local PROFILES = {
  default = { precision = 4, threshold = 1000, edgeitems = 3, linewidth = 80 },
  short = { precision = 2, threshold = 1000, edgeitems = 2, linewidth = 80 },
  full = { precision = 4, threshold = math.huge, edgeitems = 3, linewidth = 80 },
}

local options = PROFILES.default

local read_options = signature("set_printoptions",
  "precision?: integer, threshold?: number, edgeitems?: integer, linewidth?: integer, profile?: string, "
    .. "sci_mode?: boolean")

---Sets how tensors print: `precision`, `threshold`, `edgeitems`, `linewidth`, `profile` and `sci_mode`, as in PyTorch.
---@param ... any
function format.set_printoptions(...)
  local precision, threshold, edgeitems, linewidth, profile, sci_mode = read_options(...)
  if profile and not PROFILES[profile] then
    errors.raise("set_printoptions: argument 5 'profile': expected \"default\", \"short\" or \"full\", got %q", profile)
  end
  if precision and (precision < 0 or precision > 99) then
    errors.raise("set_printoptions: argument 1 'precision': expected 0 to 99, got %d", precision)
  end
  if edgeitems and edgeitems < 1 then
    errors.raise("set_printoptions: argument 3 'edgeitems': expected 1 or more, got %d", edgeitems)
  end
  local base = PROFILES[profile] or options
  options = {
    precision = precision or base.precision,
    threshold = threshold or base.threshold,
    edgeitems = edgeitems or base.edgeitems,
    linewidth = linewidth or base.linewidth,
    sci_mode = sci_mode,
  }
end

---The elements to show, and for each dim after how many entries the gap comes, if there is one.
---@param x tycho.Tensor
---@return tycho.Tensor shown
---@return table<integer, integer> gaps
local function abbreviate(x)
  local gaps, edge, budget = {}, options.edgeitems, math.max(options.threshold, 10000)
  if x:numel() <= options.threshold then return x, gaps end
  -- One index for all the dims copies only what is shown, however large the tensor is.
  local indices, ndim = {}, x.ndim
  for dim = ndim, 1, -1 do
    local size = x:size(dim)
    local head = math.min(size, 2.0 * edge) <= budget and math.min(size, edge) or 1
    local tail = budget >= 2 and math.min(head, size - head) or 0
    gaps[dim] = size > head + tail and head or nil
    local positions = ops.cat { ops.arange(1, head + 1), ops.arange(-tail, 0) }
    indices[dim], budget = positions:view(shapes.along(-1, dim, ndim)), budget / #positions
  end
  return ndim > 0 and ops.index(x, indices) or x, gaps
end

---The format that shows all of these floats well.
---@param values number[]
---@return string
local function float_format(values)
  local smallest, largest, whole = math.huge, 0, true
  for _, value in ipairs(values) do
    local size = math.abs(value)
    if size > 0 and size < math.huge then
      smallest, largest, whole = math.min(smallest, size), math.max(largest, size), whole and size % 1 == 0
    end
  end
  local scientific = options.sci_mode
  if scientific == nil then
    scientific = largest > 1e8 or not whole and (largest / smallest > 1000 or smallest < 1e-4)
  end
  return scientific and "%." .. options.precision .. "e" or whole and "%.1f" or "%." .. options.precision .. "f"
end

---The elements as texts of one width.
---@param x tycho.Tensor
---@return string[]
local function cells_of(x)
  local cells, width = x:reshape(-1):tolist(), 0
  local pattern = x:is_floating_point() and float_format(cells) or "%s"
  for i, value in ipairs(cells) do
    cells[i] = value ~= value and "nan" or pattern:format(value)
    width = math.max(width, #cells[i])
  end
  for i, cell in ipairs(cells) do cells[i] = (" "):rep(width - #cell) .. cell end
  return cells
end

---@param x tycho.Tensor
---@return string
local function body(x)
  if x:numel() == 0 then return "{}" end
  local shown, gaps = abbreviate(x)
  local shape, cells, used = shown.shape, cells_of(shown), 0

  local function block(dim)
    if dim > #shape then
      used = used + 1
      return cells[used]
    end
    local indent, parts = (" "):rep(#PREFIX + dim), {}
    for i = 1, shape[dim] do
      parts[#parts + 1] = block(dim + 1)
      if i == gaps[dim] then parts[#parts + 1] = "..." end
    end
    if dim < #shape then return "{" .. table.concat(parts, "," .. ("\n"):rep(#shape - dim) .. indent) .. "}" end
    local per_line, lines = math.max(1, (options.linewidth - #indent) // (#cells[1] + 2)), {}
    for first = 1, #parts, per_line do
      lines[#lines + 1] = table.concat(parts, ", ", first, math.min(#parts, first + per_line - 1))
    end
    return "{" .. table.concat(lines, ",\n" .. indent) .. "}"
  end

  return block(1)
end

---@param x tycho.Tensor
---@return string
function format.tostring(x)
  local values = core.all_examples(x)
  local facts = { body(values:detach()), "dtype=" .. core.dtype_facts(x.dtype), "shape=" .. tostring(x.shape) }
  if values ~= x then facts[#facts + 1] = "examples=" .. table.concat(values.shape, "x", 1, values.ndim - x.ndim) end
  local readable, grad_fn = pcall(function() return x.grad_fn end)
  if x.device ~= "cpu" then facts[#facts + 1] = "device=" .. x.device end
  if x.requires_grad then
    facts[#facts + 1] = not readable and "grad_fn=Invalid" or grad_fn and "grad_fn=" .. grad_fn:name()
      or "requires_grad=true"
  end
  local joint = facts[1]:find("\n") and ",\n" .. (" "):rep(#PREFIX) or ", "
  return PREFIX .. facts[1] .. joint .. table.concat(facts, ", ", 2) .. ")"
end

return format
