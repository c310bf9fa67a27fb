-- tycho.profiler: time and memory by op, by backward step and by named region.
local core = require "tycho.core"
local errors = require "tycho.errors"
local guard = require "tycho.guard"
local namespace = require "tycho.namespace"
local new_report = require "tycho.profiler.report"
local signature = require "tycho.signature"

local profiler = {}

---@class tycho.Region
---@field log integer? nil if no profile was running, or once it has ended
---@field index integer

local Region = {}

---@param region tycho.Region
function Region.__close(region)
  if region.log then core.end_region(region.log, region.index) end
  region.log = nil
end

---@param name string
---@return tycho.Region
local function begin(name)
  local region = setmetatable({ log = 0, index = 0 }, Region)
  region.log, region.index = core.begin_region(name)
  return region
end

local read_name = signature("record_function", "name: string")

---Shows `fn(...)`, whose results it returns, under `name` in any profile that is running. Without `fn` it returns a
---guard for a `<close>` variable.
---@param name string
---@param ... any fn and its arguments
---@return any ...
function profiler.record_function(name, ...)
  local named, rest = errors.take_keyword(name, "fn")
  if named ~= nil then return profiler.record_function(rest, named, ...) end
  if type(name) ~= "string" then name = read_name(name) end
  if select("#", ...) == 0 then
    return guard({ name = "record_function", call = "record_function(name)", open = begin }, name)
  end
  local fn = errors.check_callable("record_function", 2, "fn", (...))
  local _ <close> = begin(name)
  return fn(select(2, ...))
end

---The events from `first` on, which is the region of the profile itself. Those that have not ended end with it.
---The regions of other profiles, which have no name, are left out.
---@param first integer
---@return tycho.Event[]
local function events_from(first)
  local events = {}
  for index = first, math.maxinteger do
    local name, kind, start, finish, bytes = core.logged_event(index)
    if not name then break end
    if name ~= "" or kind ~= "region" or index == first then
      finish = finish or events[1].stop
      events[#events + 1] = { name = name, kind = kind, start = start, stop = finish, bytes = bytes or 0 }
    end
  end
  return events
end

local function stop(run)
  if run.running then core.stop_profile() end
  run.running = false
end

-- A coroutine that yields inside a profile may never go on.
local Run = { __close = stop, __gc = stop }

---Runs `fn(...)`, and returns a report of it and then its results.
---@param fn function
---@param ... any
---@return tycho.ProfileReport
---@return any ...
function profiler.profile(fn, ...)
  fn = errors.check_callable("profile", 1, "fn", fn)
  local run <close> = setmetatable({ running = false }, Run)
  core.start_profile()
  run.running = true
  local whole = begin ""
  local results = table.pack(fn(...))
  Region.__close(whole)
  return new_report(events_from(whole.index)), table.unpack(results, 1, results.n)
end

return namespace("tycho.profiler", profiler)
