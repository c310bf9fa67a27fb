-- An input is an equation. Bytes after a line break choose the operands' shapes. Plain loops give the expected result.
local tycho = require "tycho"
local kit = require "spec.stress.fuzz.kit"

local MAX_OPERANDS, MAX_DIMS = 40, 16
local MAX_TERMS = 32 -- of the sum; further labels get the size 1

---Letters, and for an ellipsis of so many dims their negative positions. Nil if the subscripts are malformed.
local function labels_of(subscripts, covered)
  if not subscripts:find "^%a*$" and not subscripts:find "^%a*%.%.%.%a*$" then return nil end
  local labels = {}
  for label in subscripts:gsub("%.%.%.", "."):gmatch "." do
    for back = label == "." and covered or 1, 1, -1 do labels[#labels + 1] = label == "." and -back or label end
  end
  return labels
end

---The labels and shape of each operand, and the size of each label. `fit` is false if the equation must be refused.
local function plan_operands(inputs, choose)
  local operands, usual, sizes, terms, fit = {}, {}, {}, 1, true
  for subscripts in (inputs .. ","):gmatch "(.-)," do
    local labels, shape, own = labels_of(subscripts, choose() % 4), {}, {}
    if not labels or #labels > MAX_DIMS then labels, fit = {}, false end
    for dim, label in ipairs(labels) do
      if not usual[label] then
        usual[label] = terms < MAX_TERMS and (choose() + 2) % 4 or 1
        terms = terms * math.max(usual[label], 1)
      end
      local size = ({ 1, usual[label] > 1 and 5 - usual[label] or nil })[choose()] or usual[label]
      local known = sizes[label] or 1
      fit = fit and (own[label] or size) == size and (size == 1 or known == 1 or size == known)
      shape[dim], own[label], sizes[label] = size, size, size == 1 and known or size
    end
    operands[#operands + 1] = { labels = labels, shape = shape }
  end
  return operands, sizes, fit
end

local function output_labels(inputs, output, sizes)
  local covered, seen = 0, {}
  while sizes[-covered - 1] do covered = covered + 1 end
  local labels = labels_of(output or "..." .. ("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"):gsub(".",
    function(letter) return sizes[letter] and not inputs:find(letter .. ".*" .. letter) and letter or "" end), covered)
  for _, label in ipairs(labels or {}) do
    if seen[label] or not sizes[label] then return nil end
    seen[label] = true
  end
  return labels
end

local function element(operand, offset) return (offset * offset + offset // 2 + operand) % 3 * 2 - 1.0 end

local function offset_in(operand, index)
  local offset = 0
  for dim, label in ipairs(operand.labels) do
    offset = offset * operand.shape[dim] + index[label] % operand.shape[dim]
  end
  return offset
end

local function count_of(sizes)
  local count = 1
  for _, size in pairs(sizes) do count = count * size end
  return count
end

local function tensor_of(shape, value_at)
  local values = {}
  for i = 1, count_of(shape) do values[i] = value_at(i - 1) end
  return tycho.tensor(values, { dtype = tycho.float64 }):view(shape)
end

local function expected_result(operands, labels, sizes)
  local result, sums = { labels = labels, shape = {} }, {}
  for dim, label in ipairs(labels) do result.shape[dim] = sizes[label] end
  for term = 0, count_of(sizes) - 1 do
    local index, rest, product = {}, term, 1
    for label, size in pairs(sizes) do index[label], rest = rest % size, rest // size end
    for i, operand in ipairs(operands) do product = product * element(i, offset_in(operand, index)) end
    local offset = offset_in(result, index)
    sums[offset] = (sums[offset] or 0) + product
  end
  return tensor_of(result.shape, function(offset) return sums[offset] or 0 end)
end

return {
  words = kit.words("... -> , ij ii ,jk ->... abcdefghijklmnop", "\n", " ", "\1", "\2"),

  seeds = function()
    return { "ij,jk->ik", "ii", "bij, bjk", "...ij,...jk->...ik\n\2\0\3\3\0\0\0\0\0\1", "i,j,k->kji", "a...a->...\n\1",
      "ab,bc,cd,da->", ",", "iij,Jj->iJ\n\0\1" }
  end,

  run = function(bytes)
    local equation, choices = bytes:match "^([^\n]*)\n?(.*)"
    local next_choice, compact = choices:gmatch ".", equation:gsub(" ", "")
    local inputs, output = compact:match "^(.-)%->(.*)$"
    inputs = inputs or compact
    local operands, sizes, fit = plan_operands(inputs, function() return (next_choice() or "\0"):byte() end)
    local tensors, labels = {}, fit and output_labels(inputs, output, sizes)
    for i = 1, math.min(#operands, MAX_OPERANDS) do
      local shape = operands[i].shape
      if count_of(shape) > 8 * MAX_TERMS then return end
      tensors[i] = tensor_of(shape, function(offset) return element(i, offset) end)
    end

    local ok, result = kit.try(bytes, tycho.einsum, equation, tensors)
    if not labels or #labels > MAX_DIMS or #operands > MAX_OPERANDS then return assert(not ok, "it was accepted") end
    assert(ok, result)
    local expected = expected_result(operands, labels, sizes)
    assert(result.shape == expected.shape and tycho.allclose(result, expected), "the result is wrong")
  end,
}
