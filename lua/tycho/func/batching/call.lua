-- What a batching rule gets to work with.
local core = require "tycho.core"
local levels = require "tycho.func.batching.levels"
local ops = require("tycho.ops.builtin").ops
local shapes = require "tycho.ops.shapes"

---One call of an op, at one level.
---@class tycho.BatchedCall
---@field op tycho.Op
---@field facts tycho.OpFacts
---@field id integer of the level
---@field size integer the count of examples
local Call = {}
Call.__index = Call

---A rule gets the call and then every argument by position, as the mapped function gave them. It returns each result
---with the examples along a first dim, or as a batched tensor. Where it returns nothing or raises, the op is looped, so
---a rule need not word errors, but it must take no call that the op would refuse. `nil` and a text refuse the call.
---@alias tycho.BatchingRule fun(call: tycho.BatchedCall, ...: any): ...

---@param x any
---@return boolean
function Call:is_batched(x) return core.batch_of(x) == self.id end

---The examples of `x` along a first dim, whether it is batched or shared.
---@param x tycho.Tensor
---@param ndim integer? the dims that each is to have, with sizes of 1 before its own
---@return tycho.Tensor
function Call:each(x, ndim)
  local all = core.unwrap(x, self.id) or levels.spread(x, self.size)
  for _ = ndim and x.ndim + 1 or 1, ndim or 0 do all = ops.unsqueeze(all, 2) end
  return all
end

---`x`, ready to broadcast against a batch of tensors that have `ndim` dims.
---@param x tycho.Tensor
---@param ndim integer
---@return tycho.Tensor
function Call:aligned(x, ndim) return core.batch_of(x) == self.id and self:each(x, ndim) or x end

---`sizes` after the count of examples.
---@param sizes integer[]
---@return integer[]
function Call:shape(sizes) return { self.size, table.unpack(sizes) } end

---Where a dim of the examples lies in the batch.
---@param dim integer
---@param ndim integer of an example
---@return integer
function Call.dim(_, dim, ndim) return shapes.dim(dim, ndim) + 1 end

---Whether only the sum of the result over the examples will be used, as for the gradient of a weight that they share.
---A rule may then return `shares` of that sum.
---@return boolean
function Call:is_summed() return (select(2, core.is_mapping(self.id))) end

---An equal part of `total` for each example. In 16 bits the parts could underflow, so they are wider, unless they are
---to be differentiated in turn; the pass restores the dtype once it has added them up.
---@param total tycho.Tensor
---@return tycho.Tensor
function Call:shares(total)
  if total:element_size() == 2 and core.mode_flags() & core.NO_GRAD ~= 0 then total = total:float() end
  return levels.spread(total / self.size, self.size)
end

---Calls the op, with every argument by position.
---@param ... any
---@return any ...
function Call:run(...) return core.redispatch(self.op, nil, ...) end

---A built-in op, in its form that writes to its first argument if the called one does.
---@param name string
---@return function
function Call:like(name) return ops[self.facts.mutates and name .. "_" or name] end

return Call
