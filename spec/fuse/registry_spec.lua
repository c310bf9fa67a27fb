-- Every built-in op sees through a pending argument, and no op that writes leaves a formula stale.
local core = require "tycho.core"
local fusing = require "spec.support.fusing"
local samples = require "spec.support.samples"
local tycho = require "tycho"

---A copy of `value`, with `change(tensor)` in place of each tensor.
local function map(value, change)
  if tycho.is_tensor(value) then return change(value) end
  if type(value) ~= "table" or getmetatable(value) then return value end
  local copy = {}
  for key, each in pairs(value) do copy[key] = map(each, change) end
  return copy
end

---The results of an op, what it leaves in its arguments, and copies of those that were asked for before it ran.
local function observe(op, call, written)
  local seen = {}
  local function note(x) seen[#seen + 1] = x end
  local function prepare(x)
    local own = x:detach():clone()
    if written then own:tobytes() end
    note(own)
    note(own:clone())
    return own
  end
  local args = {}
  for i = 1, call.args.n do args[i] = map(call.args[i], prepare) end
  args[call.args.n + 1] = map(call.keywords, prepare)
  tycho.manual_seed(1)
  map({ op(table.unpack(args, 1, call.args.n + 1)) }, note)
  return seen
end

describe("under fuse, every op", function()
  fusing.at_any_size(before_each, after_each)

  for title, written in pairs { ["takes pending arguments"] = false, ["spares what reads its arguments"] = true } do
    it(title, function()
      local by_name = samples.load()
      for _, name in ipairs(samples.names()) do
        local op = core.find_op("tycho::" .. name)
        for _, call in ipairs(name:find "empty" and {} or samples.calls_of(by_name, name)) do
          fusing.agree(function(f) return f(op, call, written) end, observe, 1e-6, name)
        end
      end
    end)
  end
end)
