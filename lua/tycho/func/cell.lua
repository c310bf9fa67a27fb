-- What one run of functionalize knows of one storage.
--
-- The function sees ordinary tensors, whose bytes no op touches. Each has a place: a root, or a view of another place.
-- A write makes a new value for the root, which the storage keeps, and a read takes the view of that value again.
-- Roots that have been written to never overlap, and no root is read while it overlaps one: they are joined first.
local core = require "tycho.core"
local layout = require "tycho.func.layout"
local modes = require "tycho.modes"
local ops = require("tycho.ops.builtin").ops
local steps = require "tycho.func.steps"

---@class tycho.Place
---@field layout tycho.Layout
---@field identity integer? of the tensors that are at it
---@field shown boolean? whether the transforms below have seen those
---@field untracked boolean? a view that was made under no_grad
---@field parent tycho.Place?
---@field step tycho.Step? from the parent
---@field origin tycho.Place? of a root that joins others: one of them
---@field key integer? of a root that has been written to: under which the storage keeps its value

---@class tycho.Cell
---@field level tycho.Level
---@field outer boolean whether the storage is older than the run
---@field places table<integer, tycho.Place> by identity
---@field listed tycho.Place[] the same, the oldest first
---@field written tycho.Place[] the roots that have a key
---@field recorded boolean? whether autograd could see a write
---@field anchor tycho.Tensor? keeps the storage until the run ends
local Cell = {}
Cell.__index = Cell

local keys = 0

---@param level tycho.Level
---@param outer boolean
---@return tycho.Cell
function Cell.new(level, outer)
  return setmetatable({ level = level, outer = outer, places = {}, listed = {}, written = {} }, Cell)
end

---@param place tycho.Place with an identity
---@return tycho.Place
function Cell:add(place)
  self.places[place.identity], self.listed[#self.listed + 1] = place, place
  return place
end

---A tensor that no view op has placed is a root, unless it is the `.data` of another.
---@param x tycho.Tensor
---@return tycho.Place
function Cell:place_of(x)
  local identity = core.identify(x)
  if self.places[identity] then return self.places[identity] end
  local lies, source = layout.of(x), math.abs(identity)
  local parent = self.places[source] or self:add { layout = lies, identity = source, shown = true }
  if identity > 0 then return parent end
  return self:add { layout = lies, identity = identity, parent = parent, step = steps.detach }
end

---@param place tycho.Place no root
---@return tycho.Place
local function parent_of(place) return place.parent end

---The root as the function got it.
---@param x tycho.Tensor any tensor on the storage, here and below
---@param root tycho.Place
---@return tycho.Tensor
local function original(x, root)
  if not root.origin then return layout.on(root.layout, x, root.identity) end
  local own, from = root.layout, root.origin.layout
  return ops._as_strided(original(x, root.origin), own.size, own.stride, own.first, from.stride, from.first)
end

---@param x tycho.Tensor
---@param place tycho.Place
---@param root tycho.Place
---@return tycho.Tensor
function Cell:value_at(x, place, root)
  local level, path = self.level, {}
  local as_it_is = not (root.key or level.copies)
  while not level.values[place] and place.parent and not (as_it_is and place.shown) do
    path[#path + 1] = place
    place = parent_of(place)
  end
  local value = level.values[place] or place.key and core.deferred_value(x, place.key) or original(x, place)
  for i = #path, 1, -1 do
    level.values[place], place = value, path[i]
    local take = place.step.take
    value = place.untracked and modes.no_grad(take, level.view, value) or take(level.view, value)
  end
  level.values[place] = value
  return value
end

---@param x tycho.Tensor
---@param root tycho.Place
---@param value tycho.Tensor which nothing else can reach
function Cell:keep(x, root, value)
  if not root.key then
    keys = keys + 1
    root.key, self.written[#self.written + 1] = keys, root
  end
  self.level.values = {}
  core.defer_write(layout.on(root.layout, x), root.key, value) -- last: a write that fails must not have happened
end

---Takes back the value of a root that has been written to.
---@param x tycho.Tensor
---@param root tycho.Place
---@return tycho.Tensor? value nil if the bytes are newer
function Cell:withdraw(x, root)
  local value = core.deferred_value(x, root.key)
  core.defer_write(x, root.key, nil)
  for i = #self.written, 1, -1 do
    if self.written[i] == root then table.remove(self.written, i) end
  end
  root.key, self.level.values = nil, {}
  return value
end

---A dense root that holds `root`, the offsets from `first` to before `stop`, and the written roots that those meet.
---@param x tycho.Tensor
---@param root tycho.Place
---@param first integer
---@param stop integer
---@return tycho.Place
function Cell:enclose(x, root, first, stop)
  local members, whole = { root }, nil
  first, stop = math.min(first, root.layout.first), math.max(stop, root.layout.stop)
  for _, other in ipairs(self.written) do
    if other ~= root and layout.meets(other.layout, first, stop) then
      members[#members + 1] = other
      first, stop = math.min(first, other.layout.first), math.max(stop, other.layout.stop)
    end
  end
  for _, member in ipairs(members) do whole = layout.covers(member.layout, first, stop) and member or whole end
  whole = whole or { layout = layout.flat(first, stop), origin = root }
  for _, member in ipairs(members) do
    if member ~= whole then
      local value = member.key and self:withdraw(x, member)
      member.parent, member.step = whole, steps.window(member.layout, whole.layout)
      if value then self:store(x, member, whole, value, true) end
    end
  end
  return whole
end

---The root of a place, ready to be read.
---@param x tycho.Tensor
---@param place tycho.Place
---@return tycho.Place
function Cell:root_of(x, place)
  -- A kernel that closes over a tensor writes to its bytes, and those had all the values by then.
  while self.written[1] and not core.deferred_value(x, self.written[1].key) do self:withdraw(x, self.written[1]) end
  while place.parent do place = parent_of(place) end
  local own = place.layout
  for _, other in ipairs(place.key and {} or self.written) do
    if layout.meets(other.layout, own.first, own.stop) then return self:enclose(x, place, own.first, own.stop) end
  end
  return place
end

---What an op gets in place of `x`.
---@param x tycho.Tensor
---@return tycho.Tensor
function Cell:read(x)
  local place = self:place_of(x)
  local root = self:root_of(x, place)
  if place.shown and not root.key and not (self.level.copies and place.parent) then return x end
  return self:value_at(x, place, root)
end

---Whether `x` can go to the transforms below as it is, so that its views can too.
---@param x tycho.Tensor
---@return boolean
function Cell:is_plain(x)
  local place = self:place_of(x)
  return place.shown == true and not self.level.copies and not self:root_of(x, place).key
end

---Places a view.
---@param view tycho.Tensor
---@param source tycho.Place what it was taken of
---@param step tycho.Step? nil if only its layout is known
---@param shown boolean
function Cell:add_view(view, source, step, shown)
  local lies = layout.of(view)
  if not step and not layout.covers(source.layout, lies.first, lies.stop) and lies.first < lies.stop then
    source = self:enclose(view, self:root_of(view, source), lies.first, lies.stop)
  elseif not step and not source.layout.dense then
    local root = self:root_of(view, source)
    source = self:enclose(view, root, root.layout.first, root.layout.stop)
  end
  self:add {
    layout = lies,
    identity = core.identify(view),
    parent = source,
    step = step or steps.window(lies, source.layout),
    shown = shown,
    untracked = not modes.is_grad_enabled(),
  }
end

---Carries a new value from a place up to its root.
---@param x tycho.Tensor
---@param place tycho.Place
---@param root tycho.Place
---@param value tycho.Tensor
---@param private boolean whether nothing else can reach `value`
---@param unrecorded boolean? whether the root is to keep the derivatives that it has
---@return boolean detached whether the way leads through a detach
function Cell:store(x, place, root, value, private, unrecorded)
  local detached = false
  while place ~= root do
    local parent = parent_of(place)
    local step = place.step --[[@as tycho.Step]]
    if parent.layout.overlaps or not (step.put or step.undo) then
      while parent.layout.overlaps do parent = parent_of(parent) end
      step = steps.window(place.layout, parent.layout)
    end
    value = step.put and step.put(self:value_at(x, parent, root), value) or step.undo(self.level.view, value)
    place, private, detached = parent, private or step.put ~= nil, detached or step.detaches == true
  end
  if unrecorded then
    value = modes.enable_grad(ops._revalue, self:value_at(x, root, root), value)
  elseif not private then
    value = ops._copy(self:value_at(x, root, root), value)
  end
  self:keep(x, root, root.layout.dense and steps.laid_out(value, root.layout) or value)
  return detached
end

---Gives `x`, whose elements do not overlap, a new value of its own shape and dtype.
---@param x tycho.Tensor
---@param value tycho.Tensor
---@param private boolean whether nothing else can reach `value`
function Cell:write(x, value, private)
  if x:numel() == 0 then return end
  local place, recording = self:place_of(x), modes.is_grad_enabled()
  local root = self:root_of(x, place)
  if root.layout.overlaps then root = self:enclose(x, root, root.layout.first, root.layout.stop) end
  local detached = self:store(x, place, root, value, private, not recording and (x._base or x).requires_grad)
  self.recorded = self.recorded or recording and not detached
end

---Gives the storage more elements, which are zeros.
---@param x tycho.Tensor
---@param source tycho.Place
---@param count integer how many it had
---@return tycho.Place root one that holds them all
function Cell:grow(x, source, count)
  local whole = { layout = layout.flat(0, (select(3, core.identify(x)))), origin = source }
  local value = ops.new_zeros(self:value_at(x, source, self:root_of(x, source)), whole.layout.size)
  if count > 0 then
    local old = self:enclose(x, self:root_of(x, source), 0, count)
    local step = steps.window(old.layout, whole.layout)
    value = step.put(value, old.key and self:withdraw(x, old) or original(x, old))
    old.parent, old.step = whole, step
  end
  self:keep(x, whole, value)
  return whole
end

---The value of each place that the transforms below could not find by themselves.
---@param x tycho.Tensor
---@return { place: tycho.Place, value: tycho.Tensor }[]
function Cell:values(x)
  local found, replaced = {}, not self.outer and #self.written > 0
  for _, place in ipairs(self.listed) do self:root_of(x, place) end
  for _, place in ipairs(self.listed) do
    if replaced or not place.shown then
      found[#found + 1] = { place = place, value = self:value_at(x, place, self:root_of(x, place)) }
    end
  end
  return found
end

---Forgets the new values of an outer storage. Returns a function that writes them, each root with one `copy_`. The
---storage keeps them until then, so they reach its bytes even if the run fails first.
---@param x tycho.Tensor
---@return fun()
function Cell:prepare_commit(x)
  local writes = {}
  for _, root in ipairs(self.written) do
    local value = core.deferred_value(x, root.key)
    -- An alias has its count of writes already, so the copy needs no memory.
    local target = value and core.without_history(original(x, root))
    if target then writes[#writes + 1] = { target = target, value = value, key = root.key } end
    root.key = nil
  end
  self.written, self.level.values = {}, {}
  local copy = ops.copy_
  local function commit()
    for _, write in ipairs(writes) do core.defer_write(x, write.key, nil) end
    for _, write in ipairs(writes) do copy(write.target, write.value) end
  end
  return function() (self.recorded and modes.enable_grad or modes.no_grad)(commit) end
end

return Cell
