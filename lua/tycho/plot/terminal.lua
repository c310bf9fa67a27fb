-- The medium of characters. Its unit is a braille dot, of which a cell holds 2 by 4.
local text = require "tycho.plot.text"

local ACROSS, DOWN = 2, 4
local BRAILLE = 0x2800
local DOTS = { [0] = 0x01, 0x08, 0x02, 0x10, 0x04, 0x20, 0x40, 0x80 } -- row by row
local EIGHTHS = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" }
local SHADES = { " ", "░", "▒", "▓", "█" }
local MARKS, MARK_SPACING = "ox+*#@%&=$", 10 -- what tells series apart without colour
local STYLES = { title = "1", note = "2", frame = "2" }

---@alias tycho.plot.Depth "none"|"256"|"full" how many colours there are

---@class tycho.plot.Screen
---@field cells table<integer, { text: string?, dots: integer?, style: string? }> row by row, from 0
---@field columns integer
---@field depth tycho.plot.Depth
---@field series integer
local Screen = {}
Screen.__index = Screen

---@param layer 38|48 the foreground or the background
---@param color integer
---@return string parameters of an escape sequence
function Screen:ink(layer, color)
  local red, green, blue = color >> 16, color >> 8 & 255, color & 255
  if self.depth == "full" then return ("%d;2;%d;%d;%d"):format(layer, red, green, blue) end
  if math.max(red, green, blue) - math.min(red, green, blue) < 12 and red > 4 and red < 246 then
    return ("%d;5;%d"):format(layer, 232 + math.min(math.max((red - 3) // 10, 0), 23))
  end
  local function level(value) return value < 48 and 0 or math.max((value - 35) // 40, 1) end
  return ("%d;5;%d"):format(layer, 16 + 36 * level(red) + 6 * level(green) + level(blue))
end

---The cell at a point, which is a spare one outside the screen.
---@param x number
---@param y number
---@return table
function Screen:at(x, y)
  local column = math.floor(x / ACROSS)
  if column < 0 or column >= self.columns then return {} end
  local key = math.floor(y / DOWN) * self.columns + column
  self.cells[key] = self.cells[key] or {}
  return self.cells[key]
end

---@param x number
---@param y number
---@param character string
---@param style string?
function Screen:put(x, y, character, style)
  local cell = self:at(x, y)
  cell.text, cell.style = character, style
end

---@param series integer
---@return string? mark
function Screen:mark(series)
  local position = (series - 1) % #MARKS + 1
  return self.depth == "none" and self.series > 1 and MARKS:sub(position, position) or nil
end

---@type table<string, fun(screen: tycho.plot.Screen, shape: table)>
local SHAPES = {}

-- The first cell holds all of a text, and the others that it covers nothing.
function SHAPES.text(screen, shape)
  local columns = text.columns(shape.text)
  local x = (math.floor(shape.x / ACROSS - columns * shape.anchor + 0.5) + 0.5) * ACROSS
  for i = 0, columns - 1 do
    if screen:at(x + i * ACROSS, shape.y).text then return end
  end
  for i = 0, columns - 1 do screen:put(x + i * ACROSS, shape.y, i == 0 and shape.text or "", STYLES[shape.role]) end
end

function SHAPES.axes(screen, shape)
  local box, style = shape.box, STYLES.frame
  local x = shape.side and box.right or box.left - ACROSS
  for y = box.top, box.bottom - 1, DOWN do screen:put(x, y, "│", style) end
  for _, tick in ipairs(shape.y) do
    if tick.label then screen:put(x, tick.place, shape.side and "├" or "┤", style) end
  end
  if shape.side then return end
  for along = x, box.right - 1, ACROSS do screen:put(along, box.bottom, along == x and "└" or "─", style) end
  for _, tick in ipairs(shape.x) do
    if tick.label then screen:put(tick.place, box.bottom, "┬", style) end
  end
end

function SHAPES.curve(screen, shape)
  local box, style, mark = shape.box, screen:ink(38, shape.color), screen:mark(shape.series)
  local marked = {}
  local function dot(x, y, alone)
    x = math.min(math.max(math.floor(x), box.left), box.right - 1)
    y = math.min(math.max(math.floor(y), box.top), box.bottom - 1)
    local cell, column = screen:at(x, y), x // ACROSS
    cell.dots, cell.style = (cell.dots or 0) | DOTS[y % DOWN * ACROSS + x % ACROSS], style
    if alone then cell.text = mark or "•" end
    if mark and not marked[column] and (column - 3 * shape.series) % MARK_SPACING == 0 then
      cell.text, marked[column] = mark, true
    end
  end
  for _, path in ipairs(shape.paths) do
    dot(path[1], path[2], #path == 2)
    for i = 1, #path - 3, 2 do
      local x, y, dx, dy = path[i], path[i + 1], path[i + 2] - path[i], path[i + 3] - path[i + 1]
      local steps = math.ceil(math.max(math.abs(dx), math.abs(dy)))
      for step = 1, steps do dot(x + dx * step / steps, y + dy * step / steps) end
    end
  end
end

---Bars that would hide each other are drawn as an outline.
---@param screen tycho.plot.Screen
---@param shape table
local function outline(screen, shape)
  local path = { shape.edges[1], shape.box.bottom }
  for i, top in ipairs(shape.tops) do
    table.move({ shape.edges[i], top, shape.edges[i + 1], top }, 1, 4, #path + 1, path)
  end
  table.move({ shape.edges[#shape.edges], shape.box.bottom }, 1, 2, #path + 1, path)
  SHAPES.curve(screen, { paths = { path }, box = shape.box, color = shape.color, series = shape.series })
end

function SHAPES.bars(screen, shape)
  if screen.series > 1 then return outline(screen, shape) end
  local bottom, style, heights = shape.box.bottom, screen:ink(38, shape.color), {}
  local gap = shape.edges[2] - shape.edges[1] >= 4 * ACROSS and 1 or 0
  for i, top in ipairs(shape.tops) do
    local first, after = math.floor(shape.edges[i] / ACROSS + 0.5), math.floor(shape.edges[i + 1] / ACROSS + 0.5)
    local eighths = top < bottom and math.max(math.floor((bottom - top) / DOWN * 8 + 0.5), 1) or 0
    for column = first, math.max(after - 1 - gap, first) do
      heights[column] = math.max(heights[column] or 0, eighths)
    end
  end
  for column, eighths in pairs(heights) do
    for row = 1, (eighths + 7) // 8 do
      screen:put(column * ACROSS, bottom - row * DOWN, EIGHTHS[math.min(eighths - 8 * (row - 1), 8)], style)
    end
  end
end

function SHAPES.key(screen, shape)
  local style = screen:ink(38, shape.color)
  for i = 0, 2 do screen:put(shape.x + i * ACROSS, shape.y, i == 1 and screen:mark(shape.series) or "─", style) end
end

-- With colour, a cell shows two pixels above each other; without, how bright they are together.
function SHAPES.picture(screen, shape)
  local box, plain = shape.box, screen.depth == "none"
  local columns, rows = (box.right - box.left) // ACROSS, (box.bottom - box.top) // ACROSS
  local bytes = shape.picture.sample(rows, columns, plain)
  local function color(row, column) return (string.unpack(">I3", bytes, 3 * (row * columns + column) + 1)) end
  local function light(rgb) return (0.3 * (rgb >> 16) + 0.59 * (rgb >> 8 & 255) + 0.11 * (rgb & 255)) / 256 end
  for row = 0, rows - 1, 2 do
    for column = 0, columns - 1 do
      local x, y = box.left + column * ACROSS, box.top + row * ACROSS
      local upper, lower = color(row, column), row + 1 < rows and color(row + 1, column)
      if plain then
        screen:put(x, y, SHADES[math.floor((light(upper) + light(lower or upper)) / 2 * #SHADES) + 1])
      else
        screen:put(x, y, "▀", screen:ink(38, upper) .. (lower and ";" .. screen:ink(48, lower) or ""))
      end
    end
  end
end

---@param row integer
---@return string
function Screen:line(row)
  local parts, current = {}, nil
  for column = 0, self.columns - 1 do
    local cell = self.cells[row * self.columns + column] or {}
    local style = self.depth ~= "none" and cell.style or nil
    if style ~= current then table.insert(parts, style and "\27[0;" .. style .. "m" or "\27[0m") end
    table.insert(parts, cell.text or cell.dots and utf8.char(BRAILLE + cell.dots) or " ")
    current = style
  end
  return table.concat(parts):gsub(" +$", "") .. (current and "\27[0m\n" or "\n")
end

---@param columns integer
---@param rows integer
---@param depth tycho.plot.Depth
---@param fill boolean whether a small picture is enlarged as far as there is room
---@return tycho.plot.Medium
return function(columns, rows, depth, fill)
  local function draw(scene)
    local screen = { cells = {}, columns = scene.width // ACROSS, depth = depth, series = scene.series }
    setmetatable(screen, Screen)
    for _, shape in ipairs(scene) do SHAPES[shape.kind](screen, shape) end
    local lines = {}
    for row = 1, scene.height // DOWN do lines[row] = screen:line(row - 1) end
    return table.concat(lines)
  end
  return {
    width = columns * ACROSS, height = rows * DOWN, cell = { x = ACROSS, y = DOWN }, pixel = ACROSS, turns = false,
    line = DOWN, space = ACROSS, lead = 0, tick = { x = ACROSS * 1.5, y = DOWN }, draw = draw,
    enlarged = fill and math.huge or 16 * DOWN,
    measure = function(clean) return text.columns(clean) * ACROSS end,
  }
end
