-- einsum. Operands are contracted two at a time, each pair by one batched product. The steps follow from the equation
-- and the shapes alone, so they are planned once, and serve again.
local core = require "tycho.core"
local errors = require "tycho.errors"
local ops = require("tycho.ops.builtin").ops

---A letter, or for a dim under the ellipsis its position counted from the end of that.
---@alias tycho.einsum.Label string|integer

---Replaces the operand at `slot` with the result of `op` on it, and on the operand at `other` or else on the sequence.
---@alias tycho.einsum.Step { slot: integer, op: function, other: integer?, [integer]: any }

---@class tycho.einsum.Term what an operand has become
---@field steps tycho.einsum.Step[] of all the terms, so far
---@field slot integer
---@field labels tycho.einsum.Label[] one for each dim
---@field dims table<tycho.einsum.Label, integer> the reverse

local einsum = {}

---@param earlier { steps: tycho.einsum.Step[], slot: integer }
---@param labels tycho.einsum.Label[] all different
---@return tycho.einsum.Term
local function new_term(earlier, labels)
  local dims = {}
  for dim, label in ipairs(labels) do dims[label] = dim end
  return { steps = earlier.steps, slot = earlier.slot, labels = labels, dims = dims }
end

---@param term { steps: tycho.einsum.Step[], slot: integer }
---@param op function
---@param ... any
local function add_step(term, op, ...) table.insert(term.steps, { slot = term.slot, op = op, ... }) end

---@param label tycho.einsum.Label
---@return string
local function describe(label)
  return type(label) == "string" and ("label '%s'"):format(label) or ("dim %d of the ellipsis"):format(label)
end

---@param subscripts string
---@param covered fun(letters: integer): integer how many dims an ellipsis stands for, given the count of letters
---@return tycho.einsum.Label[]
local function labels_of(subscripts, covered)
  local before, after = subscripts:match "^(.-)%.%.%.(.*)$"
  local letters, labels = before and before .. after or subscripts, {}
  if letters:find "[^A-Za-z]" then
    errors.raise([[argument 1 'equation': expected letters and at most one "..." for each tensor, got "%s"]],
      subscripts)
  end
  for letter in letters:gmatch "." do labels[#labels + 1] = letter end
  for back = 1, before and covered(#letters) or 0 do table.insert(labels, #before + 1, -back) end
  return labels
end

---The labels of each operand, and the size of each label, to which those of 1 broadcast.
---@param inputs string
---@param tensors tycho.Tensor[]
---@return tycho.einsum.Label[][]
---@return table<tycho.einsum.Label, integer>
local function read_inputs(inputs, tensors)
  local _, commas = inputs:gsub(",", "")
  if commas + 1 ~= #tensors then
    errors.raise("expected %d operand%s, as the equation has, got %d", commas + 1, commas > 0 and "s" or "", #tensors)
  end
  local all, sizes = {}, {}
  for subscripts in (inputs .. ","):gmatch "(.-)," do
    local position = #all + 1
    local tensor, own = tensors[position], {}
    all[position] = labels_of(subscripts, function(letters) return tensor.ndim - letters end)
    if #all[position] ~= tensor.ndim then
      errors.raise([[operand %d: expected a dim for each label of "%s", got shape %s]], position, subscripts,
        tensor.shape)
    end
    for dim, label in ipairs(all[position]) do
      local size = tensor:size(dim)
      local expected = own[label] or size ~= 1 and sizes[label] ~= 1 and sizes[label]
      if expected and size ~= expected then
        errors.raise("operand %d: expected size %d for %s, as earlier in the equation, got %d", position, expected,
          describe(label), size)
      end
      own[label], sizes[label] = size, size == 1 and sizes[label] or size
    end
  end
  return all, sizes
end

---The labels of the result. Without "->" they are the ellipsis and then the letters that occur once, in order.
---@param inputs string
---@param output string?
---@param sizes table<tycho.einsum.Label, integer>
---@return tycho.einsum.Label[]
local function read_output(inputs, output, sizes)
  if not output then
    local single = {}
    for label in pairs(sizes) do
      if type(label) == "string" and select(2, inputs:gsub(label, "")) == 1 then single[#single + 1] = label:byte() end
    end
    table.sort(single)
    output = "..." .. string.char(table.unpack(single))
  end
  local covered, seen = 0, {}
  while sizes[-covered - 1] do covered = covered + 1 end
  local labels = labels_of(output, function() return covered end)
  for _, label in ipairs(labels) do
    if seen[label] or not sizes[label] then
      errors.raise("argument 1 'equation': the result has %s%s", describe(label),
        seen[label] and " twice" or ", which no operand has")
    end
    seen[label] = true
  end
  return labels
end

---An operand with a diagonal for each repeated label.
---@param operand { steps: tycho.einsum.Step[], slot: integer }
---@param shape integer[]
---@param labels tycho.einsum.Label[]
---@param squeezes boolean also drops the dims of size 1, so that nothing is left to broadcast
---@return tycho.einsum.Term
local function simplified(operand, shape, labels, squeezes)
  local kept, dims = {}, {}
  for i, label in ipairs(labels) do
    local dim = #kept + 1
    if squeezes and shape[i] == 1 then
      add_step(operand, ops.squeeze, dim)
    elseif dims[label] then
      add_step(operand, ops.diagonal, 0, dims[label], dim)
      add_step(operand, ops.movedim, -1, dims[label])
    else
      kept[dim], dims[label] = label, dim
    end
  end
  return new_term(operand, kept)
end

---Sums away the dims whose labels neither set has.
---@param term tycho.einsum.Term
---@param needed table<tycho.einsum.Label, any>
---@param also table<tycho.einsum.Label, any>
---@return tycho.einsum.Term
local function summed(term, needed, also)
  local kept, dims = {}, {}
  for dim, label in ipairs(term.labels) do
    if needed[label] or also[label] then kept[#kept + 1] = label else dims[#dims + 1] = dim end
  end
  if #dims > 0 then add_step(term, ops.sum, dims) end
  return new_term(term, kept)
end

---Gives the term one dim for each of the labels, of size 1 for those that it lacks.
---@param term tycho.einsum.Term
---@param labels tycho.einsum.Label[]
---@param anew boolean? even if its dims are in order, the result is another tensor
local function align(term, labels, anew)
  local order = {}
  for _, label in ipairs(labels) do order[#order + 1] = term.dims[label] end
  for dim, from in ipairs(order) do anew = anew or from ~= dim end
  if anew then add_step(term, ops.permute, order) end
  for dim, label in ipairs(labels) do
    if not term.dims[label] then add_step(term, ops.unsqueeze, dim) end
  end
end

---Joins lists of labels.
---@param sizes table<tycho.einsum.Label, integer>
---@param ... tycho.einsum.Label[]
---@return tycho.einsum.Label[] all
---@return integer[] shape with one size for each list
---@return boolean is_plain whether each list has one label
local function joined(sizes, ...)
  local all, shape, is_plain = {}, {}, true
  for i, labels in ipairs { ... } do
    shape[i], is_plain = 1, is_plain and #labels == 1
    for _, label in ipairs(labels) do all[#all + 1], shape[i] = label, shape[i] * sizes[label] end
  end
  return all, shape, is_plain
end

---Gives the term one dim for each list of its labels.
---@param term tycho.einsum.Term
---@param sizes table<tycho.einsum.Label, integer>
---@param ... tycho.einsum.Label[]
local function group(term, sizes, ...)
  local all, shape, is_plain = joined(sizes, ...)
  align(term, all)
  if not is_plain then add_step(term, ops.reshape, shape) end
end

local function same_dtype(a, b)
  if a.dtype ~= b.dtype then errors.raise("expected operands of one dtype, got %s and %s", a.dtype, b.dtype) end
  return a
end

local function product(a, b)
  if a.dtype ~= b.dtype then -- a sum of integers is int64
    local dtype = core.result_dtype(a.dtype, b.dtype)
    a, b = a:to(dtype), b:to(dtype)
  end
  return a.ndim == 2 and a:mm(b) or a:bmm(b)
end

---The product of two terms, summed over the labels that are not needed after it.
---@param a tycho.einsum.Term
---@param b tycho.einsum.Term
---@param needed table<tycho.einsum.Label, boolean>
---@param sizes table<tycho.einsum.Label, integer>
---@return tycho.einsum.Term
local function contracted(a, b, needed, sizes)
  local function combine(op) table.insert(a.steps, { slot = a.slot, op = op, other = b.slot }) end
  local batch, inner, rows, columns = {}, {}, {}, {}
  for _, label in ipairs(a.labels) do
    if b.dims[label] or needed[label] then
      table.insert(not b.dims[label] and rows or needed[label] and batch or inner, label)
    end
  end
  for _, label in ipairs(b.labels) do columns[#columns + 1] = needed[label] and not a.dims[label] and label or nil end
  if #inner > 0 then combine(same_dtype) end
  a, b = summed(a, needed, b.dims), summed(b, needed, a.dims)

  local labels = joined(sizes, batch, rows, columns)
  if #inner == 0 then
    align(a, labels)
    align(b, labels)
    combine(ops.mul)
    return new_term(a, labels)
  end
  local first = #batch > 0 and 1 or 2
  group(a, sizes, select(first, batch, rows, inner))
  group(b, sizes, select(first, batch, inner, columns))
  combine(product)
  local shape = {}
  for dim, label in ipairs(labels) do shape[dim] = sizes[label] end
  if #batch > 1 or #rows ~= 1 or #columns ~= 1 then add_step(a, ops.view, shape) end
  return new_term(a, labels)
end

---The labels of the result, and of the terms other than two.
---@param terms tycho.einsum.Term[]
---@param output tycho.einsum.Label[]
---@param first integer
---@param second integer
---@return table<tycho.einsum.Label, boolean>
local function needed_after(terms, output, first, second)
  local needed = {}
  for _, label in ipairs(output) do needed[label] = true end
  for i, term in ipairs(terms) do
    for _, label in ipairs(i ~= first and i ~= second and term.labels or {}) do needed[label] = true end
  end
  return needed
end

local SEARCHED_TERMS = 32 -- the first so many, so that planning does not take longer than the products

---@param term tycho.einsum.Term
---@param sizes table<tycho.einsum.Label, integer>
---@return number
local function elements_of(term, sizes)
  local count = 1.0
  for _, label in ipairs(term.labels) do count = count * sizes[label] end
  return count
end

---The positions of the two terms whose product has the fewest elements beyond theirs.
---@param terms tycho.einsum.Term[]
---@param output tycho.einsum.Label[]
---@param sizes table<tycho.einsum.Label, integer>
---@return integer
---@return integer
local function cheapest_pair(terms, output, sizes)
  if #terms == 2 then return 1, 2 end
  local best_first, best_second, least = 1, 2, math.huge
  local uses, searched = {}, math.min(#terms, SEARCHED_TERMS)
  for i = 0, #terms do
    for _, label in ipairs(i == 0 and output or terms[i].labels) do uses[label] = (uses[label] or 0) + 1 end
  end
  for first = 1, searched do
    for second = first + 1, searched do
      local a, b, elements = terms[first], terms[second], 1.0
      for _, label in ipairs(a.labels) do
        elements = elements * (uses[label] > (b.dims[label] and 2 or 1) and sizes[label] or 1)
      end
      for _, label in ipairs(b.labels) do
        elements = elements * (uses[label] > 1 and not a.dims[label] and sizes[label] or 1)
      end
      local growth = elements - elements_of(a, sizes) - elements_of(b, sizes)
      if growth < least then best_first, best_second, least = first, second, growth end
    end
  end
  return best_first, best_second
end

---The steps that leave the result in the first slot.
---@param equation string
---@param tensors tycho.Tensor[]
---@return tycho.einsum.Step[]
local function plan(equation, tensors)
  equation = equation:gsub(" ", "")
  local inputs, explicit = equation:match "^(.-)%->(.*)$"
  inputs = inputs or equation
  local labels, sizes = read_inputs(inputs, tensors)
  local output, terms = read_output(inputs, explicit, sizes), {}
  local steps = {}
  for i, tensor in ipairs(tensors) do
    terms[i] = simplified({ steps = steps, slot = i }, tensor.shape, labels[i], #tensors > 1)
  end
  while #terms > 1 do
    local first, second = cheapest_pair(terms, output, sizes)
    terms[first] = contracted(terms[first], terms[second], needed_after(terms, output, first, second), sizes)
    table.remove(terms, second)
  end
  align(summed(terms[1], needed_after(terms, output, 1, 1), {}), output, #steps == 0)
  return steps
end

local MOST_PLANS = 128

---By the shapes and the equation. They outlast collections, which come at every call with a large result.
---@type table<string, tycho.einsum.Step[]>
local plans = {}
local plan_count = 0

---The kernel of the op.
---@param equation string
---@param tensors tycho.Tensor[]
---@return tycho.Tensor
function einsum.evaluate(equation, tensors)
  local operands, words = {}, { tostring(#tensors) }
  for i, tensor in ipairs(tensors) do operands[i], words[i + 1] = tensor, table.concat(tensor.shape, ",") end
  local key = table.concat(words, ";") .. ";" .. equation
  local steps = plans[key]
  if not steps then
    steps = plan(equation, tensors)
    if plan_count == MOST_PLANS then plans, plan_count = {}, 0 end
    plans[key], plan_count = steps, plan_count + 1
  end
  for _, step in ipairs(steps) do
    local slot, other = step.slot, step.other
    operands[slot] = other and step.op(operands[slot], operands[other]) or step.op(operands[slot], table.unpack(step))
  end
  return operands[1]
end

local LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

---The subscripts for a sequence of numbered labels.
---@param list any
---@param position integer among the arguments
---@return string
local function spelt(list, position)
  if type(list) ~= "table" then errors.argument("einsum", position, "sublist", "a sequence of labels", list) end
  local letters = {}
  for i, label in ipairs(list) do
    local number = type(label) == "number" and math.tointeger(label)
    if label ~= "..." and not (number and number >= 0 and number < #LETTERS) then
      errors.raise([[einsum: argument %d 'sublist': expected integers from 0 to 51 or "...", got %s]], position, label)
    end
    letters[i] = number and LETTERS:sub(number + 1, number + 1) or label
  end
  return table.concat(letters)
end

---Sums the products of the operands' elements as an equation in Einstein's notation says. It takes the equation and
---then the operands, spread or in a sequence; or each operand followed by a sequence of numbered labels, and last,
---optionally, those of the result.
---@param ... any
---@return tycho.Tensor
function einsum.einsum(...)
  local args, tensors, subscripts = table.pack(...), {}, {}
  local numbered = core.is_tensor(args[1]) and args.n > 1
  if not numbered and args.n <= 2 and type(args[args.n]) == "table" then return ops.einsum(...) end
  for i = numbered and 1 or 2, numbered and args.n - 1 or args.n, numbered and 2 or 1 do
    if not core.is_tensor(args[i]) then errors.argument("einsum", i, "operands", "Tensor", args[i]) end
    tensors[#tensors + 1] = args[i]
    subscripts[#tensors] = numbered and spelt(args[i + 1], i + 1) or nil
  end
  if not numbered then return ops.einsum(args[1], tensors) end
  local output = args.n % 2 == 1 and "->" .. spelt(args[args.n], args.n) or ""
  return ops.einsum(table.concat(subscripts, ",") .. output, tensors)
end

return einsum
