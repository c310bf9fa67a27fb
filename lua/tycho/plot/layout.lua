-- Arranges a figure into a scene of simple shapes. A medium gives the sizes, and then draws the scene.
local Axis = require "tycho.plot.axis"
local text = require "tycho.plot.text"
local trace = require "tycho.plot.trace"

local MAX_LEGEND_ROWS = 3
local MAX_ASPECT = 8 -- a thinner picture is stretched

---@alias tycho.plot.Box { left: number, top: number, right: number, bottom: number } y grows downwards

---Sizes are in the medium's square units.
---@class tycho.plot.Medium
---@field width integer
---@field height integer
---@field cell { x: integer, y: integer } boxes start and end at multiples of it
---@field pixel integer the side of the smallest spot of colour
---@field enlarged number the side up to which a small picture is enlarged
---@field line number the height of a line of text
---@field space number between neighbours in a line
---@field lead number between parts that are above each other, and around the figure
---@field tick { x: number, y: number } the room that a y axis takes across, and an x axis down
---@field turns boolean whether text can run upwards
---@field measure fun(clean: string, role?: string): number
---@field draw fun(scene: tycho.plot.Scene): string

---A sequence of shapes, from the back to the front, each with a `kind`:
---text { x, y, text, anchor, role, turned }, whose y is its middle and whose anchor is 0, 0.5 or 1 along it;
---axes { box, x, y, side, grid }, with ticks; curve { paths, color, series, box }; picture { box, picture };
---bars { edges, tops, box, color, series }; key { x, y, width, color, series, bars }, in the legend.
---@class tycho.plot.Scene
---@field medium tycho.plot.Medium
---@field width number
---@field height number
---@field series integer how many curves there are
---@field [integer] table
local Scene = {}
Scene.__index = Scene

---@param value number
---@param step integer
---@return integer
local function down(value, step) return math.floor(value / step) * step end

---@param value number
---@param step integer
---@return integer
local function up(value, step) return -down(-value, step) end

---@param clean string
---@param room number
---@param role string?
---@return string
function Scene:fit(clean, room, role)
  return text.fit(clean, room, function(part) return self.medium.measure(part, role) end, "…")
end

---Adds a text, if there is one, cut and moved as far as it takes to stay in the scene.
---@param clean string?
---@param x number
---@param y number
---@param anchor number
---@param role string?
function Scene:text(clean, x, y, anchor, role)
  if not clean then return end
  local edge = self.medium.lead / 2
  clean = self:fit(clean, self.width - 2 * edge, role)
  local width = self.medium.measure(clean, role)
  x = math.min(math.max(x, edge + width * anchor), self.width - edge - width * (1 - anchor))
  table.insert(self, { kind = "text", text = clean, x = x, y = y, anchor = anchor, role = role })
end

---@param ticks tycho.plot.Tick[]
---@return number
function Scene:widest(ticks)
  local width = 0
  for _, tick in ipairs(ticks) do width = math.max(width, self.medium.measure(tick.label or "")) end
  return width
end

---Two labels at least, if the axis has them: one does not give the scale.
---@param axis tycho.plot.Axis
---@param height number
---@return tycho.plot.Tick[]
function Scene:y_ticks(axis, height)
  local count = math.min(math.max(math.floor(height / self.medium.line / 2), 3), 9)
  local ticks, labels = axis:ticks(count), 0
  for _, tick in ipairs(ticks) do labels = labels + (tick.label and 1 or 0) end
  return labels >= 2 and ticks or axis:ticks(count + 2)
end

---As many ticks as leave room between their labels.
---@param axis tycho.plot.Axis
---@param width number
---@return tycho.plot.Tick[]
function Scene:x_ticks(axis, width)
  for count = 9, 2, -1 do
    local ticks, previous, crowded = axis:ticks(count), -math.huge, false
    local needed = self:widest(ticks) + 3 * self.medium.space
    for _, tick in ipairs(ticks) do
      if tick.label then crowded, previous = crowded or (tick.at - previous) * width < needed, tick.at end
    end
    if not crowded then return ticks end
  end
  return { axis:ticks(2)[1] }
end

---Adds a frame with its ticks and their labels. Those of `y` go on the left, or on the `side` "right".
---@param shape table an axes shape, but for its kind
function Scene:axes(shape)
  local medium, box = self.medium, shape.box
  local away = medium.tick.x + medium.space / 2
  shape.kind = "axes"
  table.insert(self, shape)
  for _, tick in ipairs(shape.x) do
    tick.place = math.min(math.max(box.left + tick.at * (box.right - box.left), box.left), box.right - 1e-6)
    self:text(tick.label, tick.place, box.bottom + medium.tick.y + medium.line / 2, 0.5)
  end
  for _, tick in ipairs(shape.y) do
    tick.place = math.min(math.max(box.bottom - tick.at * (box.bottom - box.top), box.top), box.bottom - 1e-6)
    self:text(tick.label, shape.side and box.right + away or box.left - away, tick.place, shape.side and 0 or 1)
  end
end

---The room that the title, the axis labels and the note take on three sides.
---@param options table
---@param note string?
---@return number left
---@return number top
---@return number bottom
function Scene:margins(options, note)
  local medium = self.medium
  local row = medium.line + medium.lead / 2
  local turned = options.ylabel and medium.turns
  return medium.lead + (turned and row or 0),
    medium.lead * 1.5 + (options.title and row + medium.lead / 2 or 0) + (options.ylabel and not turned and row or 0),
    medium.lead + (options.xlabel and row or 0) + (note and row or 0)
end

---Fills those margins around `box`.
---@param options table
---@param note string?
---@param box tycho.plot.Box
function Scene:captions(options, note, box)
  local medium, middle = self.medium, (box.left + box.right) / 2
  local last = self.height - medium.lead - medium.line / 2
  self:text(options.title, middle, medium.lead * 1.25 + medium.line / 2, 0.5, "title")
  self:text(options.xlabel, middle, last - (note and medium.line + medium.lead / 2 or 0), 0.5, "label")
  self:text(note, box.right, last, 1, "note")
  if options.ylabel and medium.turns then
    local y = (box.top + box.bottom) / 2
    local label = self:fit(options.ylabel, 2 * math.min(y, self.height - y) - medium.lead, "label")
    local x = medium.lead + medium.line / 2
    table.insert(self, { kind = "text", text = label, x = x, y = y, anchor = 0.5, role = "label", turned = true })
  else
    self:text(options.ylabel, 0, box.top - medium.line / 2, 0, "label")
  end
end

---The legend's entries, in rows. It lies above the plot, where it hides no data.
---@param curves tycho.plot.Curve[]
---@return table[]
function Scene:legend_rows(curves)
  local medium, rows = self.medium, {}
  local room, frame = self.width - 2 * medium.lead, 6 * medium.space
  local most = math.min(MAX_LEGEND_ROWS, math.max(self.height // (6 * medium.line), 1))
  local spare = medium.measure(("+%d more"):format(#curves))
  for series, curve in ipairs(curves) do
    if curve.name then
      local name = self:fit(curve.name, room / math.min(#curves, 2) - frame)
      local width, row = frame + medium.measure(name), rows[#rows]
      if not row or row.width + width > room - (#rows == most and series < #curves and spare or 0) then
        if #rows == most then
          row.more, row.width = ("+%d more"):format(#curves - series + 1), row.width + spare + 2 * medium.space
          break
        end
        row = { width = -2 * medium.space }
        table.insert(rows, row)
      end
      table.insert(row, { name = name, width = width, series = series })
      row.width = row.width + width
    end
  end
  return rows
end

---@param rows table[]
---@param chart tycho.plot.Chart
---@param middle number
---@param top number
function Scene:legend(rows, chart, middle, top)
  local medium = self.medium
  for number, row in ipairs(rows) do
    local x = down(math.max(math.min(middle - row.width / 2, self.width - medium.lead - row.width), 0), medium.cell.x)
    local y = top + (number - 0.5) * medium.line
    for _, entry in ipairs(row) do
      table.insert(self, {
        kind = "key", x = x, y = y, width = 3 * medium.space, series = entry.series, bars = chart.bars,
        color = chart.curves[entry.series].color,
      })
      self:text(entry.name, x + 4 * medium.space, y, 0)
      x = x + entry.width
    end
    self:text(row.more, x, y, 0, "note")
  end
end

---@param medium tycho.plot.Medium
---@param series integer
---@return tycho.plot.Scene
local function new_scene(medium, series)
  return setmetatable({ medium = medium, width = medium.width, height = medium.height, series = series }, Scene)
end

local layout = {}

---@param chart tycho.plot.Chart
---@param options table
---@param medium tycho.plot.Medium
---@return tycho.plot.Scene
function layout.chart(chart, options, medium)
  local scene, cell = new_scene(medium, #chart.curves), medium.cell
  local left, top, bottom = scene:margins(options, chart.note)
  local legend = scene:legend_rows(chart.curves)
  local box = { top = up(top + #legend * medium.line + (legend[1] and medium.lead / 2 or 0), cell.y) }
  bottom = bottom + medium.tick.y + medium.line
  box.bottom = math.max(down(scene.height - bottom, cell.y), box.top + up(2 * medium.line, cell.y))
  scene.height = math.max(scene.height, math.floor(box.bottom + bottom))
  local y = scene:y_ticks(chart.y, box.bottom - box.top)
  box.left = up(left + scene:widest(y) + medium.space / 2 + medium.tick.x, cell.x)
  box.right = math.max(down(scene.width - medium.lead - medium.space, cell.x), box.left + cell.x)

  scene:axes { box = box, x = scene:x_ticks(chart.x, box.right - box.left), y = y, grid = true }
  local order = {} -- a long series would bury a short one
  for series = 1, #chart.curves do order[series] = series end
  table.sort(order, function(a, b)
    local longer = #chart.curves[a].y - #chart.curves[b].y
    return longer > 0 or longer == 0 and a < b
  end)
  for _, series in ipairs(order) do
    local curve = chart.curves[series]
    local shape = { kind = chart.bars and "bars" or "curve", color = curve.color, series = series, box = box }
    if chart.bars then
      shape.edges = (box.left + curve.x * (box.right - box.left)):tolist()
      shape.tops = (box.bottom - curve.y * (box.bottom - box.top)):tolist()
    else
      shape.paths = trace(curve.x, curve.y, box)
    end
    table.insert(scene, shape)
  end
  scene:captions(options, chart.note, box)
  local ylabel_row = options.ylabel and not medium.turns and medium.line or 0
  scene:legend(legend, chart, (box.left + box.right) / 2, top - ylabel_row - medium.lead / 4)
  return scene
end

---The grid that shows the most pictures, and those the largest.
---@param gallery tycho.plot.Gallery
---@param medium tycho.plot.Medium
---@param width number
---@param height number
---@return { count: integer, columns: integer, width: integer, height: integer, across: integer, down: integer }
local function best_grid(gallery, medium, width, height)
  local first, cell = gallery.pictures[1], medium.cell
  local wide, high = math.max(first.columns, first.rows / MAX_ASPECT), math.max(first.rows, first.columns / MAX_ASPECT)
  local gap_x = up(medium.space / 2, cell.x)
  local gap_y = gallery.captions and up(medium.line + medium.lead / 2, cell.y) or up(medium.space / 2, cell.y)
  if gallery.captions then height = height - gap_y end
  local count, columns, longer = #gallery.pictures + 1, 1, math.max(wide, high)
  local zoom
  repeat
    count, zoom = count - 1, -math.huge
    for tried = math.min(gallery.columns or 1, count), math.min(gallery.columns or count, count) do
      local fits = math.min(down((width + gap_x) / tried - gap_x, cell.x) / wide,
        down((height + gap_y) / math.ceil(count / tried) - gap_y, cell.y) / high)
      if fits > zoom then zoom, columns = fits, tried end
    end
  until count == 1 or zoom * longer >= math.min(longer, 12) * medium.pixel and zoom * longer >= medium.line
  zoom = math.min(zoom, math.max(medium.enlarged / longer, medium.pixel))
  -- In a coarse medium, pixels of unequal sizes would show.
  if zoom >= medium.pixel and medium.pixel > 1 then zoom = down(zoom, medium.pixel) end
  local grid = { count = count, columns = columns }
  grid.width = math.max(down(wide * zoom + 1e-6, cell.x), cell.x)
  grid.height = math.max(down(high * zoom + 1e-6, medium.pixel), cell.y)
  grid.across, grid.down = grid.width + gap_x, up(grid.height, cell.y) + gap_y
  return grid
end

---A scene that is no larger than its pictures need.
---@param gallery tycho.plot.Gallery
---@param options table
---@param medium tycho.plot.Medium
---@return tycho.plot.Scene
function layout.gallery(gallery, options, medium)
  local scene, cell, first = new_scene(medium, 0), medium.cell, gallery.pictures[1]
  local framed = gallery.total == 1 and not gallery.captions
  local left, top, bottom = scene:margins(options, gallery.note or gallery.total > 1 and "" or nil)
  local beside = medium.tick.x + medium.space / 2
  if framed then left = left + medium.measure(tostring(first.rows)) + beside end
  local under = framed and medium.tick.y + medium.line or 0
  local overhang = framed and medium.measure(tostring(first.columns)) / 2 or 0 -- of the last label
  local ramp_gap = up(math.max(2 * medium.space, overhang + medium.space), cell.x)
  local ramp_width = up(2 * medium.space, cell.x)
  local right = medium.lead + medium.space
  if gallery.scale then right = right + ramp_gap + ramp_width + beside + scene:widest(gallery.scale:ticks(9)) end
  local box = { left = up(left, cell.x), top = up(top, cell.y) }
  local grid = best_grid(gallery, medium, scene.width - box.left - right, scene.height - top - bottom - under)
  local rows = math.ceil(grid.count / grid.columns)
  box.right = box.left + (grid.columns - 1) * grid.across + grid.width
  box.bottom = box.top + (rows - 1) * grid.down + up(grid.height, cell.y)
  local ramp_bottom = math.max(box.bottom, gallery.scale and box.top + up(5 * medium.line, cell.y) or 0)

  local notes = { gallery.note }
  if grid.count < gallery.total then table.insert(notes, ("the first %d of %d"):format(grid.count, gallery.total)) end
  local note = notes[1] and table.concat(notes, "; ")
  local wanted = math.max(medium.measure(options.title or "", "title"), medium.measure(note or ""),
    medium.measure(options.xlabel or "", "label")) + 2 * medium.lead
  scene.width = math.min(scene.width, up(math.max(box.right + right, wanted), cell.x))
  under = gallery.captions and medium.line + medium.lead / 4 or under
  scene.height = up(math.max(box.bottom + under, ramp_bottom) + select(3, scene:margins(options, note)), cell.y)

  for i = 1, grid.count do
    local x, y = box.left + (i - 1) % grid.columns * grid.across, box.top + (i - 1) // grid.columns * grid.down
    local tile = { left = x, top = y, right = x + grid.width, bottom = y + grid.height }
    table.insert(scene, { kind = "picture", picture = gallery.pictures[i], box = tile })
    scene:text(gallery.captions and scene:fit(gallery.captions[i], grid.width), x + grid.width / 2,
      up(tile.bottom, cell.y) + medium.line / 2, 0.5)
  end
  if framed then
    local x = Axis.new(0.5, first.columns + 0.5, { whole = true })
    local y = Axis.new(0.5, first.rows + 0.5, { whole = true, reversed = true })
    scene:axes { box = box, x = scene:x_ticks(x, grid.width), y = scene:y_ticks(y, grid.height) }
  end
  if gallery.scale then
    local x = box.right + ramp_gap
    local ramp = { left = x, top = box.top, right = x + ramp_width, bottom = ramp_bottom }
    table.insert(scene, { kind = "picture", picture = gallery.ramp, box = ramp })
    scene:axes { box = ramp, x = {}, y = scene:y_ticks(gallery.scale, ramp.bottom - ramp.top), side = "right" }
  end
  scene:captions(options, note, box)
  return scene
end

return layout
