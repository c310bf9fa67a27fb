-- A progress bar for a `for` loop.
local tycho = require "tycho"
local core = require "tycho.core"
local errors = require "tycho.errors"
local signature = require "tycho.signature"

local REDRAW_SECONDS = 0.1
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

---@param text string
---@return integer
local function columns(text) return utf8.len(text) or #text end

---@param text string
---@param width integer
---@return string
local function clip(text, width)
  if columns(text) <= width then return text end
  return text:sub(1, utf8.len(text) and utf8.offset(text, width + 1) - 1 or width)
end

---@class tycho.progress.Bar
---@field label string
---@field total integer
---@field done integer the steps whose bodies have finished
---@field started number
---@field drawn number when it was last drawn
---@field covered integer the columns that the last drawing took
---@field ended boolean?
local Bar = {}
Bar.__index = Bar

---@return string
function Bar:figures()
  local share = self.total > 0 and math.min(self.done / self.total, 1) or 1
  local text = ("%3d%% %d/%d"):format(math.floor(100 * share), self.done, self.total)
  local elapsed = self.drawn - self.started
  if self.done == 0 or elapsed <= 0 then return text end
  local rate = self.done / elapsed
  local time = self.ended and "in " .. duration(elapsed)
    or duration(math.max(self.total - self.done, 0) / rate) .. " left"
  return ("%s, %s, %s"):format(text, pace(rate), time)
end

---The line never reaches the last column, where it would wrap: first the bar shrinks, then the label.
function Bar:draw()
  self.drawn = tycho.clock()
  local width = (core.terminal_width(io.stderr) or 1) - 1
  local figures = self:figures()
  local label = clip(self.label, math.max(width - #figures - 1, 0))
  if label ~= "" then label = label .. " " end
  local cells, bar = math.min(width - columns(label) - #figures - 1, MAX_BAR), ""
  if cells >= MIN_BAR then
    local filled = self.done < self.total and math.floor(self.done / self.total * cells) or cells
    bar = DONE:rep(filled) .. TO_DO:rep(cells - filled) .. " "
  end
  local line = clip(label .. bar .. figures, width)
  local padding = (" "):rep(math.min(self.covered, width) - columns(line))
  self.covered = columns(line)
  io.stderr:write("\r" .. line .. padding .. (self.ended and "\n" or ""))
end

function Bar:finish()
  if self.ended then return end
  self.ended = true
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
    if not begun or tycho.clock() - bar.drawn >= REDRAW_SECONDS then bar:draw() end
    begun = true
    return pass(step(state, control))
  end
  local function close()
    local _ <close> = closing
    bar:finish()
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

local read_arguments = signature("progress", "loader_or_count: any, *, label?: string")

---For a `for` loop: yields a loader's batches, or 1 to a count. If standard error is a terminal, it shows there how
---far the loop is, its rate and the time left.
---@param ... any a count or a loader (anything with `#loader` and `loader:iter()`), then the keyword `label`
---@return function step
---@return any ... the other values of a generic `for`
local function progress(...)
  local source, label = read_arguments(...)
  local count = type(source) == "number" and math.tointeger(source)
  if count and count < 0 then
    errors.raise("progress: argument 1 'loader_or_count': expected a count of 0 or more, got %d", count)
  elseif not count and (type(source) ~= "table" or type(source.iter) ~= "function") then
    errors.argument("progress", 1, "loader_or_count", "a loader or an integer", source)
  end
  local iterate = count and count_to or source.iter
  if not core.terminal_width(io.stderr) then return iterate(count or source) end
  local now = tycho.clock()
  label = (label or ""):gsub("[\0-\31\127]", " ")
  local bar = { label = label, total = count or #source, done = 0, started = now, drawn = now, covered = 0 }
  return watch(setmetatable(bar, Bar), iterate(count or source))
end

return progress
