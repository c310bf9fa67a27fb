-- A pen that makes a PNG file.
local core = require "tycho.core"
local font = require "tycho.plot.font"

---@param width integer
---@param height integer
---@return tycho.plot.Pen
return function(width, height)
  local canvas, pen = core.new_canvas(width, height), {}

  function pen.stroke(...) canvas:stroke(...) end

  function pen.fill(boxes, color, opacity)
    for _, box in ipairs(boxes) do canvas:fill(box.left, box.top, box.right, box.bottom, color, opacity) end
  end

  function pen.text(shape, size, color)
    local paths = font.strokes(shape.text, size)
    local start = math.floor(-font.width(shape.text) * size * shape.anchor + 0.5) + 0.5
    local baseline = math.floor(size * 0.35) + 0.5
    local x, y = math.floor(shape.x), math.floor(shape.y)
    for _, path in ipairs(paths) do
      for i = 1, #path, 2 do
        local along, below = start + path[i], baseline - path[i + 1]
        path[i], path[i + 1] = x + (shape.turned and below or along), y + (shape.turned and -along or below)
      end
    end
    canvas:stroke(paths, math.max(size / 12, 1.05), color)
  end

  function pen.picture(picture, box)
    local rows, columns = box.bottom - box.top, box.right - box.left
    canvas:paste(box.left, box.top, columns, rows, picture.sample(rows, columns))
  end

  function pen.finish() return canvas:png() end

  return pen
end
