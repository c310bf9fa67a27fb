-- The figures of plot.line and plot.histogram.
local tycho = require "tycho"
local errors = require "tycho.errors"
local Axis = require "tycho.plot.axis"
local colors = require "tycho.plot.colors"
local series = require "tycho.plot.series"
local text = require "tycho.plot.text"

local MAX_BINS = 10000
local MAX_WHOLE_BINS = 100

---@class tycho.plot.Curve
---@field name string?
---@field color integer
---@field x tycho.Tensor shares of the axis; for bars, of the bins' edges
---@field y tycho.Tensor shares of the axis, or NaN

---@class tycho.plot.Chart
---@field x tycho.plot.Axis
---@field y tycho.plot.Axis
---@field curves tycho.plot.Curve[]
---@field bars boolean?
---@field note string?

local charts = {}

---@param fname string
---@param name string
---@param scale string?
---@return boolean
local function is_log(fname, name, scale)
  if scale and scale ~= "linear" and scale ~= "log" then
    errors.raise("%s: '%s': expected \"linear\" or \"log\", got \"%s\"", fname, name, text.clean(scale))
  end
  return scale == "log"
end

---@param fname string
---@param name string
---@param limits any[]?
---@param log boolean
---@return number[]?
local function checked_limits(fname, name, limits, log)
  if not limits then return nil end
  local low, high = limits[1], limits[2]
  if #limits ~= 2 or type(low) ~= "number" or type(high) ~= "number" or not (low < high) then
    errors.raise("%s: '%s': expected { low, high }, two numbers in rising order", fname, name)
  elseif log and low <= 0 and (low > -math.huge or high <= 0) then
    errors.raise("%s: '%s': expected positive limits on a log scale, got { %g, %g }", fname, name, low, high)
  end
  return limits
end

---@param values tycho.Tensor
---@param log boolean
---@return tycho.Tensor mask
local function drawable(values, log) return log and values:isfinite() & values:gt(0) or values:isfinite() end

---What a reader must know in order not to be misled by the picture.
---@param shown integer
---@param total integer
---@param log boolean
---@return string?
local function note(shown, total, log)
  if total == 0 then return "no data" end
  if shown == total then return nil end
  return ("not shown: %d of %d (%s)"):format(total - shown, total, log and "NaN, inf or not above 0" or "NaN or inf")
end

---Curves with names and colours, but no points yet.
---@param fname string
---@param list tycho.plot.Series[]
---@param labels any
---@return tycho.plot.Curve[]
local function named_curves(fname, list, labels)
  local names, curves = labels and series.labels(fname, labels, #list) or {}, {}
  for i, one in ipairs(list) do
    curves[i] = { name = names[i] or one.name and text.clean(one.name), color = colors.of_series(i) }
  end
  return curves
end

---@param values tycho.Tensor
---@return boolean
local function is_whole(values) return values:equal(values:floor()) end

---@param options table the arguments of plot.line
---@return tycho.plot.Chart
function charts.line(options)
  local fname = "plot.line"
  local log_x, log_y = is_log(fname, "xscale", options.xscale), is_log(fname, "yscale", options.yscale)
  local xlim = checked_limits(fname, "xlim", options.xlim, log_x)
  local ylim = checked_limits(fname, "ylim", options.ylim, log_y)
  if options.x and options.y then errors.raise("%s: 'x': it is given twice", fname) end
  local first = fname .. ": argument 1 'series'"
  local list = options.y and series.read(fname .. ": argument 2 'y'", options.y) or series.read(first, options.series)
  local shared = options.y and series.vector(first, options.series)
    or options.x and series.vector(fname .. ": 'x'", options.x)
  local masks, xs, ys, shown, total, whole = {}, {}, {}, 0, 0, true
  for i, one in ipairs(list) do
    one.x = one.x or shared or tycho.arange(1, #one.y + 1, { dtype = tycho.float64 })
    if #one.x ~= #one.y then
      errors.raise("%s: expected as many x as y%s, got %d and %d", fname,
        one.name and (" in series '%s'"):format(text.clean(one.name)) or "", #one.x, #one.y)
    end
    local placed = drawable(one.x, log_x)
    masks[i] = placed & drawable(one.y, log_y)
    xs[i], ys[i] = one.x[placed], one.y[masks[i]]
    shown, total, whole = shown + #ys[i], total + #one.y, whole and is_whole(xs[i])
  end
  local low, high = series.extent(xs)
  local x = Axis.new(low, high, { log = log_x, whole = whole and not xlim, margin = 0.02, limits = xlim })
  low, high = series.extent(ys)
  local y = Axis.new(low, high, { log = log_y, margin = 0.05, limits = ylim })
  local curves = named_curves(fname, list, options.labels)
  for i, curve in ipairs(curves) do
    curve.x = x:share(list[i].x --[[@as tycho.Tensor]])
    curve.y = y:share(list[i].y):masked_fill(~masks[i], tycho.nan)
  end
  return { x = x, y = y, curves = curves, note = note(shown, total, log_x or log_y) }
end

---Equal bins on the axis's scale. By default a few integers get a bin each, and more values get more bins.
---@param samples tycho.Tensor[]
---@param log boolean
---@param bins integer?
---@param range number[]?
---@return tycho.Tensor edges
---@return boolean whole whether each bin holds one integer
local function bin_edges(samples, log, bins, range)
  local low, high = series.extent(samples)
  local most, whole = 0, not (log or bins or range) and low ~= nil and high - low < MAX_WHOLE_BINS
  for _, values in ipairs(samples) do most, whole = math.max(most, #values), whole and is_whole(values) end
  if whole and math.abs(low --[[@as number]]) < 1e12 then
    return tycho.arange(low - 0.5, high + 1, { dtype = tycho.float64 }), true
  end
  local span = Axis.new(low, high, { log = log, limits = range })
  bins = bins or math.min(math.ceil(most ^ (1 / 3)) * 2 + 3, 61) -- odd, so that a constant is mid-bin
  local shares = tycho.linspace(0, 1, bins + 1, { dtype = tycho.float64 })
  local half = span.high / 2 - span.low / 2
  local edges = half < 1e307 and span.low + shares * (2 * half) or span.low + shares * half + shares * half
  return log and (10 ^ edges):clamp(4.9e-324, 1.79e308) or edges, false
end

---@param options table the arguments of plot.histogram
---@return tycho.plot.Chart
function charts.histogram(options)
  local fname = "plot.histogram"
  local log_x, log_y = is_log(fname, "xscale", options.xscale), is_log(fname, "yscale", options.yscale)
  local range = checked_limits(fname, "range", options.range, log_x)
  if options.bins and (options.bins < 1 or options.bins > MAX_BINS) then
    errors.raise("%s: argument 2 'bins': expected 1 to %d, got %d", fname, MAX_BINS, options.bins)
  end
  local list = series.read(fname .. ": argument 1 'series'", options.series, true)
  local samples, shown, total = {}, 0, 0
  for i, one in ipairs(list) do
    local values = one.y[drawable(one.y, log_x)]
    shown, total = shown + #values, total + #one.y
    samples[i] = range and values[values:ge(range[1]) & values:le(range[2])] or values
  end
  local edges, whole = bin_edges(samples, log_x, options.bins, range)
  local bins, counts = #edges - 1, {}
  for i, values in ipairs(samples) do
    local positions = tycho.bucketize(values, edges:narrow(1, 2, bins - 1), { right = true })
    counts[i] = positions:bincount { minlength = bins }:double()
  end
  local x = Axis.new(edges[1]:item(), edges[-1]:item(), { log = log_x, whole = whole, margin = 0.02 })
  local tallest = math.max(select(2, series.extent(counts)) or 1, 1)
  local limits = { log_y and 0.6 or 0, math.huge }
  local y = Axis.new(nil, tallest, { log = log_y, whole = true, margin = 0.05, limits = limits })
  local curves = named_curves(fname, list, options.labels)
  for i, curve in ipairs(curves) do curve.x, curve.y = x:share(edges), y:share(counts[i]):clamp(0, 1) end
  return { x = x, y = y, curves = curves, bars = true, note = note(shown, total, log_x) }
end

return charts
