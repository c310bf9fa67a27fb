-- tycho.plot: pictures of numbers, in the terminal or in a file.
local core = require "tycho.core"
local errors = require "tycho.errors"
local namespace = require "tycho.namespace"
local signature = require "tycho.signature"
local file = require "tycho.io.file"
local charts = require "tycho.plot.charts"
local graph = require "tycho.plot.graph"
local images = require "tycho.plot.images"
local layout = require "tycho.plot.layout"
local paper = require "tycho.plot.paper"
local terminal = require "tycho.plot.terminal"
local text = require "tycho.plot.text"

local PENS = { svg = "tycho.plot.svg", png = "tycho.plot.png" }
local SHARED = "path?: string, title?: string|number, xlabel?: string|number, ylabel?: string|number, "
  .. "labels?: list|Tensor, width?: integer, height?: integer"
local SCALES = "xscale?: string, yscale?: string"

local plot = {}

---Makes the reader of a function's arguments, which returns them by name.
---@param fname string
---@param parameters string
---@return fun(...: any): table
local function reader(fname, parameters)
  parameters = parameters .. ", " .. SHARED
  local read, first = signature(fname, parameters), parameters:match "%w+"

  ---A table that comes alone may be all keywords, or data with keywords beside it.
  local function read_alone(alone)
    if alone[first] ~= nil then return table.pack(read(nil, alone)) end
    local data, keywords = {}, {}
    for key, value in pairs(alone) do
      local is_keyword = type(key) == "string" and (alone[1] ~= nil or type(value) == "string")
      if is_keyword then keywords[key] = value else data[key] = value end
    end
    return table.pack(read(data, keywords))
  end

  return function(...)
    local alone = select("#", ...) == 1 and type((...)) == "table" and not getmetatable((...))
    local values, options, position = alone and read_alone(...) or table.pack(read(...)), {}, 0
    for name in parameters:gmatch "(%w+)%??:" do
      position = position + 1
      options[name] = values[position]
      if name == "path" and options.path then file.check_path(fname, position, name, options.path) end
    end
    for _, name in ipairs { "title", "xlabel", "ylabel" } do
      options[name] = options[name] and text.clean(tostring(options[name]))
    end
    return options
  end
end

---@param path string
---@return string
local function extension(path) return (path:match "%.(%w+)$" or ""):lower() end

---@return tycho.plot.Depth
local function color_depth()
  if (os.getenv "NO_COLOR" or "") ~= "" or os.getenv "TERM" == "dumb" then return "none" end
  local kind = os.getenv "COLORTERM"
  return (kind == "truecolor" or kind == "24bit") and "full" or "256"
end

---@param fname string
---@param options table
---@param tall boolean whether the figure does better with more height
---@return tycho.plot.Medium
local function choose_medium(fname, options, tall)
  local format = options.path and extension(options.path)
  local function size(name, usual, least, most, unit)
    local value = options[name]
    if value and (value < least or value > most) then
      errors.raise("%s: '%s': expected %d to %d %s, got %d", fname, name, least, most, unit, value)
    end
    return value or math.max(usual, least)
  end
  if PENS[format] then
    local width = size("width", 900, 160, 8192, "pixels")
    local height = size("height", tall and width * 4 // 5 or width * 5 // 8, 120, 8192, "pixels")
    return paper(width, height, require(PENS[format]), options.title)
  elseif format and format ~= "txt" then
    errors.raise("%s: 'path': expected a name that ends in .png, .svg or .txt, got '%s'", fname, options.path)
  end
  local columns = not format and core.terminal_width(io.stdout)
  local rows = math.min((columns and core.terminal_height() or math.huge) - 2, tall and 48 or 20)
  local width = size("width", math.min(columns or 80, 120), 10, 1000, "columns")
  return terminal(width, size("height", rows, 5, 1000, "rows"), columns and color_depth() or "none",
    (options.width or options.height) ~= nil)
end

---@param fname string
---@param path string
---@param bytes string
local function save(fname, path, bytes)
  file.write(fname, path, function(output) file.check(output:write(bytes)) end)
end

---Makes a public function that draws a figure.
---@param fname string
---@param parameters string
---@param describe fun(options: table): table
---@param arrange fun(figure: table, options: table, medium: tycho.plot.Medium): tycho.plot.Scene
---@return fun(...: any)
local function drawer(fname, parameters, describe, arrange)
  local read = reader(fname, parameters)
  return function(...)
    local options = read(...)
    local medium = choose_medium(fname, options, arrange == layout.gallery)
    local bytes = medium.draw(arrange(describe(options), options, medium))
    if options.path then save(fname, options.path, bytes) else io.stdout:write(bytes):flush() end
  end
end

---Draws one series or several as lines: `line(y)`, `line(x, y)`, `line { train = a, test = b }`.
plot.line = drawer("plot.line",
  "series: Tensor|table, y?: Tensor|table, *, x?: Tensor|table, xlim?: list, ylim?: list, " .. SCALES,
  charts.line, layout.chart)

---Draws how the values of one series or several are distributed.
plot.histogram = drawer("plot.histogram", "series: Tensor|table, bins?: integer, *, range?: list, " .. SCALES,
  charts.histogram, layout.chart)

---Draws a matrix with a colour map, a colour image, or a batch of either as a grid.
plot.image = drawer("plot.image",
  "image: Tensor|table, *, cmap?: string, vmin?: number, vmax?: number, columns?: integer", images, layout.gallery)

local read_graph = signature("plot.graph", "tensor: Tensor|list, params?: table, *, path?: string, title?: string")

---The graph that a backward pass from a tensor would follow, in Graphviz's language.
---@param ... any a tensor or several; `params`, a module or tensors by name; `path`, to write it there too; `title`
---@return string
function plot.graph(...)
  local tensor, params, path, title = read_graph(...)
  if path then
    file.check_path("plot.graph", 3, "path", path)
    if extension(path) ~= "dot" and extension(path) ~= "gv" then
      errors.raise("plot.graph: 'path': expected a name that ends in .dot or .gv, got '%s'; Graphviz's dot makes a "
        .. "picture of such a file", path)
    end
  end
  local source = graph(tensor, params, title)
  if path then save("plot.graph", path, source) end
  return source
end

return namespace("tycho.plot", plot)
