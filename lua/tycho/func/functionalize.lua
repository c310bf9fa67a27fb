-- The transform that takes mutation out of a function. It works below autograd, which therefore sees the function as it
-- is written, and gives its derivatives.
local Cell = require "tycho.func.cell"
local calls = require "tycho.func.calls"
local core = require "tycho.core"
local errors = require "tycho.errors"
local layout = require "tycho.func.layout"
local ops = require("tycho.ops.builtin").ops
local pure = require "tycho.func.pure"
local signature = require "tycho.signature"
local steps = require "tycho.func.steps"
local tracers = require("tycho.modes").tracers
local tree = require "tycho.func.tree"

local RESIZE, VIEWABLE = core.find_op "tycho::resize_", core.find_op "tycho::_viewable"

---One run of a functionalized function.
---@class tycho.Level
---@field copies boolean whether views are removed too
---@field view tycho.Viewer
---@field started integer the engine's serial then
---@field cells table<integer, tycho.Cell> by the serial of the storage
---@field anchored tycho.Cell[] those that have something to do at the end
---@field values table<tycho.Place, tycho.Tensor> worked out in this call, since the last write
local Level = {}
Level.__index = Level

---@param x tycho.Tensor
---@return tycho.Cell
function Level:cell_of(x)
  local _, storage = core.identify(x)
  self.cells[storage] = self.cells[storage] or Cell.new(self, storage <= self.started)
  return self.cells[storage]
end

---The cell of `x`, which is about to change in a way that must be passed on at the end.
---@param x tycho.Tensor
---@return tycho.Cell
function Level:changing(x)
  local cell = self:cell_of(x)
  if not cell.anchor and (cell.outer or #tracers > 0) then
    cell.anchor, self.anchored[#self.anchored + 1] = layout.on(layout.flat(0, 0), x), cell
  end
  return cell
end

---@param args tycho.Arguments
---@return tycho.Arguments
function Level:read(args)
  return tree.map(args, function(x)
    local cell = self.cells[select(2, core.identify(x))]
    local value = cell and cell:read(x) or x
    for _, tracer in ipairs(value == x and {} or tracers) do tracer:compare_history(tracer:value_of(value), x) end
    return value
  end)
end

-- Views

---@param op tycho.Op a built-in one
---@param facts tycho.OpFacts
---@param args tycho.Arguments
---@return tycho.Tensor|tycho.Tensor[]
function Level:take_view(op, facts, args)
  local x = args[1]
  local shown = self:cell_of(x):is_plain(x)
  local cell = shown and self:cell_of(x) or self:changing(x)
  local source, result = cell:place_of(x), shown and calls.run(op, args) or calls.run_unseen(op, facts, args)
  local make = steps.makers[facts.name]
  local made = make and make(op, source.layout, table.unpack(args, 2, args.n))
  for i, view in ipairs(tree.flatten(result)) do cell:add_view(view, source, made and (made[i] or made), shown) end
  return result
end

---A script's op, which takes its views of the values. The function gets the same views of its own tensors.
---@param op tycho.Op
---@param facts tycho.OpFacts
---@param args tycho.Arguments
---@return any ...
function Level:take_foreign_views(op, facts, args)
  local tensors = tree.flatten(args)
  local given = tree.map(self:read(args), function(value, i) return steps.laid_out(value, layout.of(tensors[i])) end)
  local results = table.pack(calls.run(op, given))
  for i, result in ipairs(facts.results) do
    local x = result.aliased and calls.argument(facts, args, result.aliased)
    local value = x and calls.argument(facts, given, result.aliased)
    results[i] = tree.map(results[i], function(view)
      if not core.is_tensor(x) or not core.shares_storage(view, value) then return view end
      if not layout.has_strides(layout.of(x), value:stride()) then
        errors.raise("functionalize: %s cannot view a tensor that repeats elements: clone it first", facts.name)
      end
      local cell, shown = self:changing(x), rawequal(x, value) and not self.copies
      local offset = view:storage_offset() - value:storage_offset() + x:storage_offset()
      local own = shown and view or core.window(x, view.shape, view:stride(), offset)
      if not cell.places[core.identify(own)] then cell:add_view(own, cell:place_of(x), nil, shown) end
      return own
    end)
  end
  return table.unpack(results, 1, results.n)
end

-- Writes

---@param x tycho.Tensor
---@param size integer[]
function Level:resize(x, size)
  if x.shape == size then return end
  local cell, count = self:changing(x), select(3, core.identify(x))
  local source = cell:place_of(x)
  if cell.outer and not source.parent then -- the caller's own tensor must change, in a trace too
    local resized = RESIZE(layout.on(source.layout, x, source.identity), size)
    core.take_geometry(x, resized)
    return
  end
  core.redispatch(RESIZE, 0, x, size)
  if select(3, core.identify(x)) > count and not cell.outer then source = cell:grow(x, source, count) end
  cell:add_view(x, source, nil, false)
end

---Built-in ops whose pure form is not found by a rule. Each gives the new value, and whether nothing else can reach it.
---@type table<string, fun(level: tycho.Level, x: tycho.Tensor, ...: any): tycho.Tensor, boolean>
local REPLACEMENTS = {
  ["tycho::zero_"] = function(level, x) return ops.zeros_like(level:cell_of(x):read(x)), true end,
  ["tycho::copy_"] = function(level, x, src)
    local value = level:cell_of(src):read(src)
    if x.shape == src.shape and x.dtype == src.dtype and x.device == src.device then return value, false end
    return ops._copy(level:cell_of(x):read(x), value), true
  end,
}

---A derived `name_`.
---@param original tycho.Op
---@param args tycho.Arguments
function Level:update(original, args)
  local x, facts = args[1], calls.facts(original)
  if facts.has_views then return core.take_geometry(x, self:take_view(original, facts, args)) end
  local given = self:read(args)
  local value = calls.run(original, given)
  core.check_fits_in_place(value, x)
  self:changing(x):write(x, value.dtype == x.dtype and value or ops._copy(given[1], value), true)
end

---@param op tycho.Op
---@param facts tycho.OpFacts
---@param args tycho.Arguments
---@return any ...
function Level:run_on_copies(op, facts, args)
  local kept, results, used = table.pack(calls.run(pure.form(op), self:read(args))), {}, 0
  for i, x in ipairs(tree.flatten(calls.mutated(facts, args))) do
    local value = kept[kept.n][i]
    self:resize(x, value.shape)
    self:changing(x):write(x, value, true)
  end
  for i, result in ipairs(facts.results) do
    used = used + (result.mutated and 0 or 1)
    if not result.mutated then results[i] = kept[used] end
  end
  return table.unpack(results, 1, #facts.results)
end

---The dispatcher itself returns the results that are mutated arguments.
---@param op tycho.Op
---@param ... any
---@return any ...
function Level:handle(op, ...)
  local facts = calls.facts(op)
  local args, original = calls.gather(facts, ...), facts.mutates and core.original_op(op)
  self.values = {}
  if original then return self:update(original, args) end
  if op == RESIZE then return self:resize(...) end
  if op == VIEWABLE then return calls.run_unseen(op, facts, args) end -- it asks about strides, not values
  if REPLACEMENTS[facts.name] then
    local value, private = REPLACEMENTS[facts.name](self, ...)
    return self:changing(args[1]):write(args[1], value, private)
  end
  if facts.mutates then return self:run_on_copies(op, facts, args) end
  if not facts.has_views then return calls.run(op, self:read(args)) end
  if facts.name:find "^tycho::" then return self:take_view(op, facts, args) end
  return self:take_foreign_views(op, facts, args)
end

-- The run

---Tells the traces what the function's tensors have become, and writes to the caller's.
function Level:finish()
  local commits, copies = {}, self.copies
  for i = #self.anchored, 1, -1 do -- vmap has taken the values of a storage that it has made a batch
    if core.batch_of(self.anchored[i].anchor) then table.remove(self.anchored, i) end
  end
  for _, cell in ipairs(self.anchored) do
    local written = #cell.written > 0
    if cell.outer then commits[#commits + 1] = cell:prepare_commit(cell.anchor) end
    self.copies = copies and not cell.outer -- a view of the caller's tensor must show what is written to that
    local found = #tracers > 0 and cell:values(cell.anchor) or {}
    for _, tracer in ipairs(tracers) do tracer:learn(cell.anchor, found, written) end
    -- A functionalize further out must know these views, to tell the traces what its own writes make of them.
    for _, each in ipairs(cell.outer and core.is_rewriting() and found or {}) do
      ops.detach(layout.on(each.place.layout, cell.anchor, each.place.identity))
    end
  end
  for _, commit in ipairs(commits) do commit() end
end

---After an error too: autograd and the counts of writes have seen what was written until then.
function Level:__close()
  core.count_rewriters(-1)
  core.sealed(core.BELOW_AUTOGRAD | core.NO_GRAD | core.INFERENCE, core.BELOW_AUTOGRAD, self.finish, self)
end

---`results`, with copies for the views that the function took.
---@param results table
---@return table
function Level:without_views(results)
  local copies = {}
  return tree.map(results, function(x)
    local identity, storage = core.identify(x)
    local place = self.cells[storage] and self.cells[storage].places[identity]
    if identity > 0 and not (place and place.parent and not place.shown) then return x end
    copies[x] = copies[x] or ops.clone(x)
    return copies[x]
  end)
end

---@param f function
---@param copies boolean
---@param ... any
---@return any ...
local function run(f, copies, ...)
  local level <close> = setmetatable({ copies = copies, started = core.serial(), cells = {}, anchored = {} }, Level)
  level.values = {}
  function level.view(op, ...) return (level.copies and pure.form(op) or op)(...) end
  core.count_rewriters(1)
  return core.rewrite(function(...) return level:handle(...) end, function(...)
    if not copies then return f(...) end
    local results = table.pack(f(...))
    return table.unpack(level:without_views(results), 1, results.n)
  end, ...)
end

local read = signature("functionalize", "func: function, *, remove?: string")

---`functionalize(f, { remove })` has the results, effects and derivatives of `f`, and no op in it mutates.
---A tensor from outside that `f` writes to gets one `copy_` at the end. With `remove = "mutations_and_views"` no op
---returns a view either.
---@param ... any
---@return function
return function(...)
  local f, remove = read(...)
  if remove and remove ~= "mutations" and remove ~= "mutations_and_views" then
    errors.raise([[functionalize: argument 2 'remove': expected "mutations" or "mutations_and_views", got "%s"]],
      remove)
  end
  return function(...) return core.sealed(0, 0, run, f, remove == "mutations_and_views", ...) end
end
