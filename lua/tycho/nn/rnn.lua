-- tycho.nn.utils.rnn
local core = require "tycho.core"
local errors = require "tycho.errors"
local namespace = require "tycho.namespace"
local ops = require("tycho.ops").ops
local shapes = require "tycho.ops.shapes"
local signature = require "tycho.signature"

local rnn = {}

---The sizes after the first, as text.
---@param x tycho.Tensor
---@return string
local function trailing(x) return shapes.text(table.move(x.shape, 2, x.ndim, 1, {})) end

---@param sequences any[]
---@return integer
local function longest_of(sequences)
  if #sequences == 0 then errors.raise("pad_sequence: argument 1 'sequences': expected at least one tensor") end
  local longest = 0
  for i, x in ipairs(sequences) do
    if not core.is_tensor(x) or x.ndim == 0 then
      errors.raise("pad_sequence: argument 1 'sequences': item %d: expected a tensor with at least 1 dim, got %s", i,
        core.is_tensor(x) and "a 0-dim tensor" or core.type(x))
    end
    if trailing(x) ~= trailing(sequences[1]) then
      errors.raise("pad_sequence: argument 1 'sequences': item %d: expected the sizes %s after the first, got shape %s",
        i, trailing(sequences[1]), x.shape)
    end
    longest = math.max(longest, #x)
  end
  return longest
end

local read = signature("pad_sequence",
  "sequences: list|Tensor, batch_first?: boolean, padding_value?: number, padding_side?: string")

---Stacks tensors whose first sizes differ, each padded to the longest. The result has the dtype of the first.
---@param ... any sequences, batch_first, padding_value, padding_side
---@return tycho.Tensor
function rnn.pad_sequence(...)
  local sequences, batch_first, value, side = read(...)
  if side and side ~= "right" and side ~= "left" then
    errors.raise([[pad_sequence: argument 4 'padding_side': expected "right" or "left", got %q]], side)
  end
  if core.is_tensor(sequences) then sequences = sequences:unbind() end
  local longest, first, padded = longest_of(sequences), sequences[1], {}
  local filler, shape = first:new_full({}, value or 0), shapes.copy(first.shape)
  for i, sequence in ipairs(sequences) do
    shape[1] = longest - #sequence
    local x, gap = sequence:to(first.dtype), filler:expand(shape)
    padded[i] = ops.cat(side == "left" and { gap, x } or { x, gap })
  end
  return ops.stack(padded, batch_first and 1 or 2)
end

return namespace("tycho.nn.utils.rnn", rnn)
