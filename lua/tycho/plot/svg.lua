-- A pen that makes an SVG file.
local core = require "tycho.core"

local DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;" }
local ANCHORS = { [0] = "start", [0.5] = "middle", [1] = "end" }

---@param bytes string
---@return string
local function base64(bytes)
  local pairs_of_digits = setmetatable({}, { __index = function(known, bits)
    known[bits] = string.char(DIGITS:byte((bits >> 6) + 1), DIGITS:byte((bits & 63) + 1))
    return known[bits]
  end })
  local padding = -#bytes % 3
  local encoded = (bytes .. ("\0"):rep(padding)):gsub("...", function(three)
    local bits = string.unpack(">I3", three)
    return pairs_of_digits[bits >> 12] .. pairs_of_digits[bits & 4095]
  end)
  return encoded:sub(1, #encoded - padding) .. ("="):rep(padding)
end

---A coordinate, to a tenth of a pixel, and with a point whatever the locale.
---@param value number
---@return string
local function short(value) return (("%.1f"):format(value):gsub(",", "."):gsub("%.0$", "")) end

---@param clean string
---@return string
local function escape(clean) return (clean:gsub("[&<>]", ENTITIES)) end

---@param width integer
---@param height integer
---@param title string?
---@return tycho.plot.Pen
return function(width, height, title)
  local lines, pen = {}, {}
  local function add(format, ...) table.insert(lines, format:format(...)) end

  add('<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" width="%d" height="%d" '
    .. 'viewBox="0 0 %d %d" font-family="Helvetica, Arial, sans-serif" stroke-linecap="round" stroke-linejoin="round">',
    width, height, width, height)
  if title then add("<title>%s</title>", escape(title)) end
  add('<rect width="%d" height="%d" fill="#fff"/>', width, height)

  function pen.stroke(paths, thickness, color)
    local commands = {}
    for position, path in ipairs(paths) do
      local numbers = {}
      for i, value in ipairs(path) do numbers[i] = short(value) end
      commands[position] = "M" .. table.concat(numbers, " ") .. (#path == 2 and "h0.01" or "")
    end
    if #commands == 0 then return end
    add('<path fill="none" stroke="#%06x" stroke-width="%s" d="%s"/>', color, short(thickness), table.concat(commands))
  end

  function pen.fill(boxes, color, opacity)
    local commands = {}
    for i, box in ipairs(boxes) do
      local left = short(box.left)
      commands[i] = ("M%s %sH%sV%sH%sz"):format(left, short(box.top), short(box.right), short(box.bottom), left)
    end
    if #commands == 0 then return end
    add('<path fill="#%06x" fill-opacity="%s" d="%s"/>', color, short(opacity), table.concat(commands))
  end

  function pen.text(shape, size, color)
    local turn = shape.turned and (' transform="rotate(-90 %s %s)"'):format(short(shape.x), short(shape.y)) or ""
    add('<text x="%s" y="%s" font-size="%s" text-anchor="%s" fill="#%06x"%s>%s</text>', short(shape.x),
      short(shape.y + size * 0.35), short(size), ANCHORS[shape.anchor], color, turn, escape(shape.text))
  end

  -- At the size that it is shown at, because some viewers blur what they enlarge.
  function pen.picture(picture, box)
    local rows, columns = box.bottom - box.top, box.right - box.left
    local canvas = core.new_canvas(columns, rows)
    canvas:paste(0, 0, columns, rows, picture.sample(rows, columns))
    add('<image x="%d" y="%d" width="%d" height="%d" style="image-rendering:pixelated" '
      .. 'xlink:href="data:image/png;base64,%s"/>', box.left, box.top, columns, rows, base64(canvas:png()))
  end

  function pen.finish() return table.concat(lines, "\n") .. "\n</svg>\n" end

  return pen
end
