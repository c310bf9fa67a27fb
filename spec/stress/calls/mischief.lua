-- What a careless callback does to the tensors of the call that is running.
local core = require "tycho.core"
local pool = require "spec.stress.calls.pool"
local tensors = require "spec.stress.calls.tensors"
local tycho = require "tycho"

local random = math.random
local function any(list) return list[random(#list)] end

local mischief = {}

local DEEDS = {
  function(x) x:resize_(any { {}, { 0 }, { 300 }, { 2, 1, 2, 1, 2, 1, 2 }, { 1 } }) end,
  function(x) x.data = tensors.odd(x):detach() end,
  function(x) x.data = x:new_zeros(any { {}, { 0 }, { 1, 1, 1, 1, 1, 1, 2 } }) end,
  function(x) x:unsqueeze_(1) end,
  function(x) x:squeeze_() end,
  function(x) x:transpose_(1, -1) end,
  function(x) x:zero_() end,
  function(x) x:mul_(pool.tensor()) end,
  function(x) x:detach_() end,
  function(x) x.requires_grad = not x.requires_grad end,
  function(x) x.grad = random(2) == 1 and x or nil end,
  function(x) x.grad:resize_(0) end,
  function(x) x:retain_grad() end,
  function(x) x:sum():backward { retain_graph = random(2) == 1 } end,
  function(x) pool.keep(x:register_hook(mischief.act)) end,
  function(x) pool.keep(x:register_post_accumulate_grad_hook(mischief.act)) end,
  function(x) pool.keep(x * 2) end,
  function() pool.any():remove() end,
  function() collectgarbage "step" end,
}

local deeds_left = 0

---Allows a few more deeds. A hook that starts a backward pass would otherwise take time without bound.
function mischief.allow(count) deeds_left = count end

---Does something to one of its arguments, or to a tensor of the pool. It raises nothing.
function mischief.act(...)
  if deeds_left == 0 then return end
  deeds_left = deeds_left - 1
  local given = random(2) == 1 and select(random(select("#", ...) + 1), ...)
  local victim = core.type(given) == "Tensor" and tensors.is_small(given) and given or pool.tensor()
  pool.keep(victim)
  pcall(tycho[any { "no_grad", "enable_grad" }], any(DEEDS), victim)
end

local function act_and_return(...)
  mischief.act(...)
  return ...
end

local function keep_first(first, ...)
  pool.keep(first)
  return first, ...
end

---A function like `fn` that misbehaves in one way. `change` spoils a value.
function mischief.around(fn, change)
  return any {
    function(...) return fn(act_and_return(...)) end,
    function(...) return act_and_return(fn(...)) end,
    function(...) return keep_first(fn(keep_first(...))) end,
    function(...) return change((fn(...))) end,
    function(...) return change((fn(...))), ... end,
    function(...) fn(...) end,
    function(...) error { fn(...) } end,
    function(...) return fn(...), coroutine.yield() end,
  }
end

local countdown, finalized = 0, 0

local Finalized = {
  __gc = function()
    finalized, countdown = finalized + 1, countdown - 1
    if countdown == 0 then mischief.act() end
  end,
}

---Stops the collector with many finalizers still to run, after which nearly every allocation runs some.
function mischief.queue_finalizers()
  collectgarbage("incremental", 0, 1000, 1)
  collectgarbage "stop"
  for _ = 1, 10000 do setmetatable({}, Finalized) end
  local before = finalized
  repeat collectgarbage("step", 0) until finalized > before
end

---Calls `fn`. One of the first finalizers that it sets off acts.
function mischief.among_finalizers(fn, ...)
  local _ <close> = setmetatable({}, { __close = function() collectgarbage "stop" end })
  countdown = random(random(200))
  collectgarbage "restart"
  return fn(...)
end

function mischief.calm()
  countdown, deeds_left = 0, 0
  collectgarbage "generational"
  collectgarbage "restart"
end

return mischief
