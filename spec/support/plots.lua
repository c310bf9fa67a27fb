-- Draws plots into files for specs.
local tycho = require "tycho"
local system = require "spec.support.system"

local plots = {}

---What `tycho.plot[kind](data, options)` writes to a file with that extension: its text, or the pixels of a PNG.
function plots.draw(extension, kind, data, options)
  local base = os.tmpname()
  local keywords = { path = base .. "." .. extension }
  local _ <close> = setmetatable({}, { __close = function()
    os.remove(base)
    os.remove(keywords.path)
  end })
  for name, value in pairs(options or {}) do keywords[name] = value end
  tycho.plot[kind](data, keywords)
  return (extension == "png" and tycho.io.read_image or system.read)(keywords.path)
end

---The texts of an SVG file, joined by "|".
function plots.texts(svg)
  local texts = {}
  for text in svg:gmatch "<text[^>]*>([^<]*)</text>" do table.insert(texts, text) end
  return table.concat(texts, "|")
end

---The mask of the pixels that have a colour.
function plots.where(pixels, red, green, blue)
  return pixels:eq(tycho.tensor({ red, green, blue }):view(3, 1, 1)):all(1)
end

return plots
