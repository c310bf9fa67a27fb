-- A progress bar for a `for` loop.
local tycho = require "tycho"
local core = require "tycho.core"
local errors = require "tycho.errors"
local signature = require "tycho.signature"
local text = require "tycho.plot.text"

local REDRAW_SECONDS = 0.1
local READ_SECONDS = 0.5 -- reading a tensor waits for its device, so it is done less often
local MIN_BAR, MAX_BAR = 5, 30

local locale = (os.getenv "LC_ALL" or ""):match ".+" or (os.getenv "LC_CTYPE" or ""):match ".+" or os.getenv "LANG"
local DONE, TO_DO = table.unpack(locale and locale:lower():find "utf%-?8" and { "█", "░" } or { "#", "-" })

---@param seconds number
---@return string
local function duration(seconds)
  if seconds >= 1000 * 3600 then return "1000+ h" end
  local whole = math.floor(seconds + 0.5)
  if whole < 3600 then return ("%d:%02d"):format(whole // 60, whole % 60) end
  return ("%d:%02d:%02d"):format(whole // 3600, whole // 60 % 60, whole % 60)
end

---@param rate number steps a second
---@return string
local function pace(rate)
  if rate < 1 then return ("%.1f s/it"):format(1 / rate) end
  return (rate < 100 and "%.1f it/s" or "%.0f it/s"):format(rate)
end

local columns = text.columns

---@param clean string
---@param width integer
---@return string
local function clip(clean, width) return text.fit(clean, width, columns, "") end

---@param value any
---@return string
local function show_value(value)
  if core.is_tensor(value) then
    if value:numel() ~= 1 then return "Tensor " .. tostring(value.shape) end
    value = value:detach():item()
  end
  if value ~= value then return "nan" end
  return math.type(value) == "float" and ("%#.4g"):format(value):gsub("%.$", "") or tostring(value)
end

---@class tycho.progress.Bar
---@field label string
---@field total integer
---@field done integer the steps whose bodies have finished
---@field started number
---@field drawn number when it was last drawn
---@field covered integer the columns that the last drawing took
---@field ended boolean?
---@field show table? the loop's own table of values
---@field shown string those values as they were last read
---@field read number when that was
local Bar = {}
Bar.__index = Bar

function Bar:read_values()
  local named, parts = {}, {}
  for name, value in pairs(self.show or {}) do named[tostring(name)] = value end
  for i, name in ipairs(text.sorted_names(named)) do parts[i] = (", %s %s"):format(name, show_value(named[name])) end
  self.shown, self.read = text.clean(table.concat(parts)), tycho.clock()
end

---@return string
function Bar:figures()
  local share = self.total > 0 and math.min(self.done / self.total, 1) or 1
  local count = ("%3d%% %d/%d"):format(math.floor(100 * share), self.done, self.total)
  local elapsed = self.drawn - self.started
  if self.done == 0 or elapsed <= 0 then return count end
  local rate = self.done / elapsed
  local time = self.ended and "in " .. duration(elapsed)
    or duration(math.max(self.total - self.done, 0) / rate) .. " left"
  return ("%s, %s, %s"):format(count, pace(rate), time)
end

---The line never reaches the last column, where it would wrap: first the bar shrinks, then the label.
function Bar:draw()
  self.drawn = tycho.clock()
  local width = (core.terminal_width(io.stderr) or 1) - 1
  local figures = self:figures() .. self.shown
  local label = clip(self.label, math.max(width - columns(figures) - 1, 0))
  if label ~= "" then label = label .. " " end
  local cells, bar = math.min(width - columns(label) - columns(figures) - 1, MAX_BAR), ""
  if cells >= MIN_BAR then
    local filled = self.done < self.total and math.floor(self.done / self.total * cells) or cells
    bar = DONE:rep(filled) .. TO_DO:rep(cells - filled) .. " "
  end
  local line = clip(label .. bar .. figures, width)
  local padding = (" "):rep(math.min(self.covered, width) - columns(line))
  self.covered = columns(line)
  io.stderr:write("\r" .. line .. padding .. (self.ended and "\n" or ""))
end

function Bar:update()
  if self.shown == "" or tycho.clock() - self.read >= READ_SECONDS then self:read_values() end
  self:draw()
end

---@param failed boolean? whether an error is on its way, which reading a tensor might replace with another
function Bar:finish(failed)
  if self.ended then return end
  self.ended = true
  if not failed then self:read_values() end
  self:draw()
end

---Wraps the four values of a generic `for`. The fourth that it returns ends the line when the loop is left early.
---@param bar tycho.progress.Bar
---@param step function
---@param state any
---@param control any
---@param closing any
local function watch(bar, step, state, control, closing)
  local function pass(first, ...)
    control = first
    if first == nil then bar:finish() end
    return first, ...
  end
  local begun = false
  local function advance()
    if bar.ended then return nil end
    if begun then bar.done = bar.done + 1 end
    if not begun or tycho.clock() - bar.drawn >= REDRAW_SECONDS then bar:update() end
    begun = true
    return pass(step(state, control))
  end
  local function close(_, failure)
    local _ <close> = closing
    bar:finish(failure ~= nil)
  end
  return advance, nil, nil, setmetatable({}, { __close = close })
end

---@param count integer
---@return fun(): integer?
local function count_to(count)
  local at = 0
  return function()
    if at == count then return nil end
    at = at + 1
    return at
  end
end

local read_arguments = signature("progress", "loader_or_count: any, *, label?: string, show?: table")

---For a `for` loop: yields a loader's batches, or 1 to a count. If standard error is a terminal, it shows there how
---far the loop is, its rate, the time left, and the numbers or one-element tensors that the loop puts in the table
---`show`. Those are read twice a second, so a step need not wait for a GPU.
---@param ... any a count or a loader (anything with `#loader` and `loader:iter()`), then `label` and `show` by name
---@return function step
---@return any ... the other values of a generic `for`
local function progress(...)
  local source, label, show = read_arguments(...)
  local count = type(source) == "number" and math.tointeger(source)
  if count and count < 0 then
    errors.raise("progress: argument 1 'loader_or_count': expected a count of 0 or more, got %d", count)
  elseif not count and (type(source) ~= "table" or type(source.iter) ~= "function") then
    errors.argument("progress", 1, "loader_or_count", "a loader or an integer", source)
  end
  local iterate = count and count_to or source.iter
  if not core.terminal_width(io.stderr) then return iterate(count or source) end
  local now = tycho.clock()
  local bar = {
    label = text.clean(label or ""), total = count or #source, done = 0, started = now, drawn = now, covered = 0,
    show = show, shown = "", read = now,
  }
  return watch(setmetatable(bar, Bar), iterate(count or source))
end

return progress
