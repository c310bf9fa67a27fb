-- einsum. Operands are contracted two at a time, each pair by one batched product.
local core = require "tycho.core"
local errors = require "tycho.errors"
local ops = require("tycho.ops.builtin").ops
local products = require "tycho.linalg.products"

---A letter, or for a dim under the ellipsis its position counted from the end of that.
---@alias tycho.einsum.Label string|integer

---@class tycho.einsum.Term
---@field tensor tycho.Tensor
---@field labels tycho.einsum.Label[] one for each dim
---@field dims table<tycho.einsum.Label, integer> the reverse

local einsum = {}

---@param tensor tycho.Tensor
---@param labels tycho.einsum.Label[] all different
---@return tycho.einsum.Term
local function new_term(tensor, labels)
  local dims = {}
  for dim, label in ipairs(labels) do dims[label] = dim end
  return { tensor = tensor, labels = labels, dims = dims }
end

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
---@param tensor tycho.Tensor
---@param labels tycho.einsum.Label[]
---@param squeezes boolean also drops the dims of size 1, so that nothing is left to broadcast
---@return tycho.einsum.Term
local function simplified(tensor, labels, squeezes)
  local kept, dims = {}, {}
  for _, label in ipairs(labels) do
    local dim = #kept + 1
    if squeezes and tensor:size(dim) == 1 then
      tensor = tensor:squeeze(dim)
    elseif dims[label] then
      tensor = tensor:diagonal(0, dims[label], dim):movedim(-1, dims[label])
    else
      kept[dim], dims[label] = label, dim
    end
  end
  return new_term(tensor, kept)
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
  return #dims > 0 and new_term(term.tensor:sum(dims), kept) or term
end

---The term's tensor with one dim for each of the labels, of size 1 for those that it lacks.
---@param term tycho.einsum.Term
---@param labels tycho.einsum.Label[]
---@return tycho.Tensor
local function aligned(term, labels)
  local order = {}
  for _, label in ipairs(labels) do order[#order + 1] = term.dims[label] end
  local tensor = term.tensor:permute(order)
  for dim, label in ipairs(labels) do
    if not term.dims[label] then tensor = tensor:unsqueeze(dim) end
  end
  return tensor
end

---The product of two terms, summed over the labels that are not needed after it.
---@param a tycho.einsum.Term
---@param b tycho.einsum.Term
---@param needed table<tycho.einsum.Label, boolean>
---@return tycho.einsum.Term
local function contracted(a, b, needed)
  local dtype_a, dtype_b = a.tensor.dtype, b.tensor.dtype
  a, b = summed(a, needed, b.dims), summed(b, needed, a.dims)
  local batch_a, batch_b, inner_a, inner_b, rows, columns = {}, {}, {}, {}, {}, {}
  for dim, label in ipairs(a.labels) do
    table.insert(not b.dims[label] and rows or needed[label] and batch_a or inner_a, dim)
    if b.dims[label] then table.insert(needed[label] and batch_b or inner_b, b.dims[label]) end
  end
  for dim, label in ipairs(b.labels) do columns[#columns + 1] = not a.dims[label] and dim or nil end

  local labels, shape = {}, {}
  for _, part in ipairs { { a, batch_a }, { a, rows }, { b, columns } } do
    local term, dims = part[1], part[2]
    for _, dim in ipairs(dims) do labels[#labels + 1], shape[#shape + 1] = term.labels[dim], term.tensor:size(dim) end
  end
  if #inner_a == 0 then return new_term(aligned(a, labels) * aligned(b, labels), labels) end
  if dtype_a ~= dtype_b then errors.raise("expected operands of one dtype, got %s and %s", dtype_a, dtype_b) end
  local dtype = core.result_dtype(a.tensor.dtype, b.tensor.dtype) -- a sum of integers is int64
  local left = products.grouped(a.tensor, batch_a, rows, inner_a):to(dtype)
  local right = products.grouped(b.tensor, batch_b, inner_b, columns):to(dtype)
  return new_term(left:bmm(right):view(shape), labels)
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
      local growth = elements - a.tensor:numel() - b.tensor:numel()
      if growth < least then best_first, best_second, least = first, second, growth end
    end
  end
  return best_first, best_second
end

---The kernel of the op.
---@param equation string
---@param tensors tycho.Tensor[]
---@return tycho.Tensor
function einsum.evaluate(equation, tensors)
  equation = equation:gsub(" ", "")
  local inputs, explicit = equation:match "^(.-)%->(.*)$"
  inputs = inputs or equation
  local labels, sizes = read_inputs(inputs, tensors)
  local output, terms = read_output(inputs, explicit, sizes), {}
  for i, tensor in ipairs(tensors) do terms[i] = simplified(tensor, labels[i], #tensors > 1) end
  while #terms > 1 do
    local first, second = cheapest_pair(terms, output, sizes)
    terms[first] = contracted(terms[first], terms[second], needed_after(terms, output, first, second))
    table.remove(terms, second)
  end
  return aligned(summed(terms[1], needed_after(terms, output, 1, 1), {}), output)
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
  if not numbered and args.n == 2 and type(args[2]) == "table" then return ops.einsum(...) end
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
