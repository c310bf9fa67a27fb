-- tycho.nn.parallel
local Module = require "tycho.nn.module"
local Reducer = require "tycho.distributed.reducer"
local buckets = require "tycho.distributed.buckets"
local errors = require "tycho.errors"
local group = require "tycho.distributed.group"
local members = require "tycho.nn.members"
local modes = require "tycho.modes"
local namespace = require "tycho.namespace"
local signature = require "tycho.signature"
local tree = require "tycho.func.tree"

local NAME = "DistributedDataParallel"

---Runs a module, and leaves the average over the ranks in its parameters' `grad` at the end of each backward pass.
local Parallel = Module:extend(NAME)

---Kept apart from the modules, whose fields are searched for parameters and copied by `clone`.
---@type table<table, tycho.Reducer>
local reducers = setmetatable({}, { __mode = "k" })

-- A module is used where it is, and unused parameters are always allowed: those three keywords change nothing.
local read = signature(NAME, "module: any, device_ids?: table, output_device?: any, *, broadcast_buffers?: boolean, "
  .. "bucket_cap_mb?: number, find_unused_parameters?: boolean")

---@param self table
---@return tycho.Reducer
local function reducer_of(self)
  reducers[self] = reducers[self] or Reducer.new(self.bucket_cap_mb * 2 ^ 20)
  return reducers[self]
end

---@param ... any module, then keywords
function Parallel:init(...)
  local module, _, _, broadcast_buffers, bucket_cap_mb = read(...)
  if not members.records[module] then errors.argument(NAME, 1, "module", "Module", module) end
  group.job(NAME)
  self.module, self.broadcast_buffers, self.bucket_cap_mb = module, broadcast_buffers ~= false, bucket_cap_mb or 25
  self.require_backward_grad_sync = true
  local parameters, buffers = module:parameters(), self.broadcast_buffers and module:buffers() or {}
  group.agree(("wraps a module of %d parameters and %d buffers"):format(#parameters, #buffers))
  local all = table.move(buffers, 1, #buffers, #parameters + 1, parameters)
  modes.no_grad(buckets.broadcast, all, reducer_of(self).limit, "a module")
end

---@param reducer tycho.Reducer
---@param ... any the module's results
---@return any ...
local function marked(reducer, ...)
  local function reached() reducer:reached() end
  for _, result in ipairs(tree.flatten { ... }) do
    if result.grad_fn then result:register_hook(reached) end
  end
  return ...
end

function Parallel:forward(...)
  if not modes.is_grad_enabled() or modes.is_recomputing() then return self.module(...) end
  local reducer = reducer_of(self)
  reducer:watch(self.module:parameters())
  if not self.require_backward_grad_sync then
    reducer.expected = false
    return self.module(...)
  end
  -- Not between two forwards of one step, since the first may have saved a buffer.
  if self.broadcast_buffers and not reducer.expected then
    modes.no_grad(buckets.broadcast, self.module:buffers(), reducer.limit, "buffers")
  end
  reducer.forwards, reducer.expected = reducer.forwards + 1, true
  return marked(reducer, self.module(...))
end

local Unsynced = {
  __name = "tycho.Guard",
  __close = function(guard) guard.parallel.require_backward_grad_sync = guard.before end,
}

---Gradients from the forwards in `fn(...)`, or until the guard closes, add up on each rank. The next backward pass from
---a forward outside it averages the sums.
---@param ... any fn and its arguments
---@return any ...
function Parallel:no_sync(...)
  if not members.records[self] then errors.argument("no_sync", 1, "self", NAME, self) end
  if select("#", ...) > 0 then errors.check_callable("no_sync", 2, "fn", (...)) end
  local guard = setmetatable({ parallel = self, before = self.require_backward_grad_sync }, Unsynced)
  self.require_backward_grad_sync = false
  if select("#", ...) == 0 then return guard end
  local _ <close> = guard
  return (...)(select(2, ...))
end

return namespace("tycho.nn.parallel", { DistributedDataParallel = Parallel })
