-- What SVG and PNG share: sizes in pixels, and the look of each shape.
local colors = require "tycho.plot.colors"
local font = require "tycho.plot.font"

local ROLE_SIZES = { title = 1.3, label = 1.1, note = 0.9 }
local FEW_POINTS = 25 -- up to here, each point of a curve gets a dot

---@class tycho.plot.Pen
---@field stroke fun(paths: tycho.plot.Path[], width: number, color: integer) a path of one point is a dot
---@field fill fun(boxes: tycho.plot.Box[], color: integer, opacity: number)
---@field text fun(shape: table, size: number, color: integer)
---@field picture fun(picture: tycho.plot.Picture, box: tycho.plot.Box)
---@field finish fun(): string the file

---@type table<string, fun(pen: tycho.plot.Pen, shape: table, em: number, scene: tycho.plot.Scene)>
local SHAPES = {}

function SHAPES.text(pen, shape, em)
  pen.text(shape, em * (ROLE_SIZES[shape.role] or 1), shape.role == "note" and colors.FAINT or colors.INK)
end

function SHAPES.picture(pen, shape) pen.picture(shape.picture, shape.box) end

-- Rules are boxes on whole pixels, which stay sharp.
function SHAPES.axes(pen, shape, em)
  local box, thin = shape.box, math.max(math.floor(em / 14 + 0.25), 1)
  local grid, ink = {}, {}
  local function rule(list, left, top, width, height)
    table.insert(list, { left = left, top = top, right = left + width, bottom = top + height })
  end
  local function reach(tick) return math.floor(em * (tick.label and 0.3 or 0.15)) + thin end
  local width, height = box.right - box.left, box.bottom - box.top
  for _, tick in ipairs(shape.x) do
    local x = math.floor(tick.place - (thin - 1) / 2)
    rule(ink, x, box.bottom, thin, reach(tick))
    if tick.label then rule(grid, x, box.top, thin, height) end
  end
  for _, tick in ipairs(shape.y) do
    local y = tick.at < 1e-9 and box.bottom or tick.at > 1 - 1e-9 and box.top - thin
      or math.floor(tick.place - (thin - 1) / 2)
    rule(ink, shape.side and box.right or box.left - reach(tick), y, reach(tick), thin)
    if tick.label then rule(grid, box.left, y, width, thin) end
  end
  for _, x in ipairs { box.left - thin, box.right } do rule(ink, x, box.top - thin, thin, height + 2 * thin) end
  for _, y in ipairs { box.top - thin, box.bottom } do rule(ink, box.left, y, width, thin) end
  if shape.grid then pen.fill(grid, colors.GRID, 1) end
  pen.fill(ink, colors.INK, 1)
end

function SHAPES.curve(pen, shape, em)
  local box, points, dots = shape.box, 0, {}
  for _, path in ipairs(shape.paths) do points = points + #path // 2 end
  for _, path in ipairs(shape.paths) do
    for i = 1, (points <= FEW_POINTS or #path == 2) and #path or 0, 2 do
      local x, y = path[i], path[i + 1]
      local cut = math.min(x - box.left, box.right - x, y - box.top, box.bottom - y) < 1e-3 -- by the frame
      if #path == 2 or not cut then table.insert(dots, { x, y }) end
    end
  end
  pen.stroke(shape.paths, math.max(em / (points > (box.right - box.left) / 2 and 12 or 7.5), 1), shape.color)
  pen.stroke(dots, em * 0.42, shape.color)
end

---@param scene tycho.plot.Scene
---@return number
local function bar_opacity(scene) return scene.series > 1 and 0.55 or 1 end

function SHAPES.bars(pen, shape, _, scene)
  local boxes, bottom = {}, shape.box.bottom
  local gap = shape.edges[2] - shape.edges[1] >= 6 and 1 or 0
  for i, top in ipairs(shape.tops) do
    local left, right = math.floor(shape.edges[i]), math.floor(shape.edges[i + 1]) - gap
    if top < bottom then -- however rare a value is, its bar shows
      top = math.min(math.floor(top + 0.5), bottom - 1)
      local previous = boxes[#boxes]
      if previous and previous.right > left then
        previous.top, previous.right = math.min(previous.top, top), math.max(previous.right, right)
      else
        table.insert(boxes, { left = left, top = top, right = math.max(right, left + 1), bottom = bottom })
      end
    end
  end
  pen.fill(boxes, shape.color, bar_opacity(scene))
end

function SHAPES.key(pen, shape, em, scene)
  local x, y, half = shape.x + em / 4, math.floor(shape.y), math.floor(em * 0.35)
  if shape.bars then
    local swatch = { left = x, top = y - half, right = x + shape.width, bottom = y + half }
    pen.fill({ swatch }, shape.color, bar_opacity(scene))
  else
    pen.stroke({ { x, y + 0.5, x + shape.width, y + 0.5 } }, em / 6, shape.color)
  end
end

---A medium of `width` by `height` pixels, whose text grows with it.
---@param width integer
---@param height integer
---@param new_pen fun(width: integer, height: integer, title: string?): tycho.plot.Pen
---@param title string?
---@return tycho.plot.Medium
return function(width, height, new_pen, title)
  local em = math.max(math.min(math.sqrt(width * height) / 45, math.min(width, height) / 20), 11)
  local function draw(scene)
    local pen = new_pen(scene.width, scene.height, title)
    for _, shape in ipairs(scene) do SHAPES[shape.kind](pen, shape, em, scene) end
    return pen.finish()
  end
  return {
    width = width, height = height, cell = { x = 1, y = 1 }, pixel = 1, enlarged = math.huge, turns = true, draw = draw,
    line = em * 1.35, space = em * 0.55, lead = em * 0.8, tick = { x = em * 0.4, y = em * 0.4 },
    -- With a little to spare, since the viewer of an SVG file chooses the font.
    measure = function(clean, role) return font.width(clean) * em * (ROLE_SIZES[role] or 1) * 1.06 end,
  }
end
