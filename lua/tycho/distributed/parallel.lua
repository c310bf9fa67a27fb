-- tycho.nn.parallel
local Module = require "tycho.nn.module"
local Reducer = require "tycho.distributed.reducer"
local buckets = require "tycho.distributed.buckets"
local class = require "tycho.class"
local core = require "tycho.core"
local errors = require "tycho.errors"
local group = require "tycho.distributed.group"
local guard = require "tycho.guard"
local members = require "tycho.nn.members"
local modes = require "tycho.modes"
local namespace = require "tycho.namespace"
local signature = require "tycho.signature"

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
  reducers[self] = reducers[self] or Reducer.new(self.module, self.bucket_cap_mb * 2 ^ 20)
  return reducers[self]
end

---@param ... any module, then keywords
function Parallel:init(...)
  local module, _, _, broadcast_buffers, bucket_cap_mb = read(...)
  if not members.records[module] then errors.argument(NAME, 1, "module", "Module", module) end
  group.job(NAME)
  self.module, self.broadcast_buffers, self.bucket_cap_mb = module, broadcast_buffers ~= false, bucket_cap_mb or 25
  self.require_backward_grad_sync = true
  local parameters = Reducer.members(module, "parameter")
  local buffers = self.broadcast_buffers and Reducer.members(module, "buffer") or {}
  group.agree(("wraps a module of %d parameters and %d buffers"):format(#parameters, #buffers))
  local all = table.move(buffers, 1, #buffers, #parameters + 1, parameters)
  modes.no_grad(buckets.broadcast, all, reducer_of(self).limit, "a module")
end

---@param reducer tycho.Reducer
---@param first integer? the engine's serial before the forward; nil under no_sync
---@param ... any the module's results
---@return any ...
local function marked(reducer, first, ...)
  reducer:forwarded(first, core.serial())
  if not first then return ... end
  local seen = {}
  local function reached() reducer:reached() end
  local function visit(value)
    if core.is_tensor(value) and value.grad_fn then value:register_hook(reached) end
    if not class.is_plain(value) or seen[value] then return end
    seen[value] = true
    for _, entry in next, value do visit(entry) end
  end
  visit { ... }
  return ...
end

function Parallel:forward(...)
  if not modes.is_grad_enabled() or modes.is_recomputing() then return self.module(...) end
  local reducer = reducer_of(self)
  if not self.require_backward_grad_sync then return marked(reducer, nil, self.module(...)) end
  -- Not between two forwards of one step, since the first may have saved a buffer.
  if self.broadcast_buffers and not reducer.expected then
    modes.no_grad(buckets.broadcast, Reducer.members(self.module, "buffer"), reducer.limit,
      "the buffers of module " .. reducer.number)
  end
  local first = core.serial()
  return marked(reducer, first, self.module(...))
end

local Unsynced = {}

-- One that was opened inside another restores nothing, so that they can close in any order.
function Unsynced.__close(scope)
  if scope.before then scope.parallel.require_backward_grad_sync = scope.before end
end

---@param parallel table
---@return table scope
local function stop_averaging(parallel)
  local scope = setmetatable({ parallel = parallel, before = parallel.require_backward_grad_sync }, Unsynced)
  parallel.require_backward_grad_sync = false
  return scope
end

---Gradients from the forwards in `fn(...)`, or until the guard closes, add up on each rank. The next backward pass from
---a forward outside it averages the sums.
---@param ... any fn and its arguments
---@return any ...
function Parallel:no_sync(...)
  if not members.records[self] then errors.argument("no_sync", 1, "self", NAME, self) end
  if select("#", ...) == 0 then
    return guard({ name = "no_sync", call = "model:no_sync()", open = stop_averaging,
      consequence = "gradients are no longer averaged" }, self)
  end
  local fn = errors.check_callable("no_sync", 2, "fn", (...))
  local _ <close> = stop_averaging(self)
  return fn(select(2, ...))
end

return namespace("tycho.nn.parallel", { DistributedDataParallel = Parallel })
