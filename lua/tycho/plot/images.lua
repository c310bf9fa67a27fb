-- The figure of plot.image.
local tycho = require "tycho"
local core = require "tycho.core"
local errors = require "tycho.errors"
local Axis = require "tycho.plot.axis"
local colors = require "tycho.plot.colors"
local series = require "tycho.plot.series"
local text = require "tycho.plot.text"

local FNAME = "plot.image"
local WHERE = FNAME .. ": argument 1 'image'"
local MAX_TILES = 1024

---@class tycho.plot.Picture
---@field rows integer
---@field columns integer
---@field sample fun(rows: integer, columns: integer, gray?: boolean): string RGB bytes at that size

---@class tycho.plot.Gallery
---@field pictures tycho.plot.Picture[] all of one size
---@field total integer how many were given
---@field captions string[]?
---@field columns integer?
---@field scale tycho.plot.Axis? with `ramp`, for pictures of one channel
---@field ramp tycho.plot.Picture?
---@field note string?

---@param value tycho.Tensor|table
---@return tycho.Tensor
local function as_tensor(value)
  if core.is_tensor(value) then return value:detach() end
  local stacked = core.is_tensor(value[1])
  local ok, result = pcall(stacked and tycho.stack or tycho.tensor, value, stacked and 1 or { dtype = tycho.float64 })
  if not ok then errors.raise("%s: %s", WHERE, tostring(result):gsub("^.-:%d+: ", "")) end
  return (stacked and result.ndim == 3 and result:unsqueeze(2) or result):detach()
end

---@param image tycho.Tensor
---@return tycho.Tensor batch N×C×H×W
local function as_batch(image)
  local function is_channels(size) return size == 1 or size == 3 or size == 4 end
  local batch = image.ndim == 2 and image:unsqueeze(1) or image
  if batch.ndim == 3 then
    local channels_last = not is_channels(#batch) and is_channels(batch:size(3))
    batch = channels_last and batch:permute(3, 1, 2) or batch
    batch = batch:unsqueeze(is_channels(#batch) and 1 or 2)
  end
  if batch.ndim ~= 4 or not is_channels(batch:size(2)) or batch:numel() == 0 then
    errors.raise("%s: expected the shape {H, W}, {C, H, W}, {N, H, W} or {N, C, H, W}, with 1, 3 or 4 channels and at "
      .. "least one pixel, got %s", WHERE, image.shape)
  end
  return batch
end

---Averages where it shrinks, and repeats where it grows.
---@param planes tycho.Tensor C×H×W
---@param rows integer
---@param columns integer
---@return tycho.Tensor
local function resize(planes, rows, columns)
  local shrunk = { math.min(rows, planes:size(2)), math.min(columns, planes:size(3)) }
  planes = tycho.nn.functional.adaptive_avg_pool2d(planes, shrunk)
  for i, size in ipairs { rows, columns } do
    planes = planes:index_select(i + 1, (2 * tycho.arange(size) + 1) * shrunk[i] // (2 * size) + 1)
  end
  return planes
end

---@param shares tycho.Tensor C×H×W, from 0 to 1
---@param lookup fun(gray?: boolean): tycho.Tensor
---@return tycho.plot.Picture
local function picture(shares, lookup)
  local function sample(rows, columns, gray)
    local planes = resize(shares, rows, columns)
    if #planes == 1 then
      local levels = (planes * (colors.LEVELS - 1)):round():nan_to_num(colors.LEVELS):long() + 1
      return lookup(gray):index_select(1, levels:reshape(-1)):tobytes()
    end
    local rgb = planes:narrow(1, 1, 3)
    if #planes == 4 then rgb = rgb * planes[4] + (1 - planes[4]) end
    return (rgb:nan_to_num(0.5) * 255):round():to(tycho.uint8):permute(2, 3, 1):contiguous():tobytes()
  end
  return { rows = shares:size(2), columns = shares:size(3), sample = sample }
end

---The values at the two ends of the colours. Those of RGB are the usual ones, unless the data lies outside them.
---@param values tycho.Tensor
---@param usual number? the usual top
---@param options table
---@return tycho.plot.Axis
---@return string? note
local function color_scale(values, usual, options)
  local limits = { options.vmin or -math.huge, options.vmax or math.huge }
  if not (limits[1] < limits[2]) then
    errors.raise("%s: expected 'vmin' below 'vmax', got %g and %g", FNAME, limits[1], limits[2])
  end
  local finite = values[values:isfinite()]
  local low, high = series.extent { finite }
  local notes = {}
  if usual and low and (low < -usual / 100 or high > usual * 1.01) then
    if not (options.vmin or options.vmax) then notes[1] = ("colours span %.4g to %.4g"):format(low, high) end
  elseif usual then
    low, high = 0, usual
  end
  local total = values:numel()
  if #finite < total then table.insert(notes, ("NaN or inf: %d of %d"):format(total - #finite, total)) end
  return Axis.new(low, high, { limits = limits }), notes[1] and table.concat(notes, "; ")
end

---@param options table the arguments of plot.image
---@return tycho.plot.Gallery
return function(options)
  local cmap = options.cmap or "viridis"
  if not colors.MAPS[cmap] then
    errors.raise("%s: 'cmap': expected one of %s, got \"%s\"", FNAME,
      table.concat(text.sorted_names(colors.MAPS), ", "), text.clean(cmap))
  elseif options.columns and options.columns < 1 then
    errors.raise("%s: 'columns': expected 1 or more, got %d", FNAME, options.columns)
  end
  local batch = as_batch(as_tensor(options.image))
  local values, channels = batch:narrow(1, 1, math.min(#batch, MAX_TILES)):cpu():double(), batch:size(2)
  local usual = channels > 1 and ((batch.dtype.is_floating_point or batch.dtype == tycho.bool) and 1 or 255) or nil
  local scale, note = color_scale(values:narrow(2, 1, math.min(channels, 3)), usual, options)
  local shares = scale:share(values)
  if channels == 4 then shares:select(2, 4):copy_(values:select(2, 4) / usual) end
  shares = shares:clamp_(0, 1):float()

  local table_of_colors = nil
  local function lookup(gray)
    table_of_colors = table_of_colors or colors.lookup(gray and "gray" or cmap)
    return table_of_colors
  end
  local gallery = { pictures = {}, total = #batch, columns = options.columns, note = note }
  for i = 1, #shares do gallery.pictures[i] = picture(shares[i], lookup) end
  gallery.captions = options.labels and series.labels(FNAME, options.labels, #batch)
  if channels == 1 then
    gallery.scale = scale
    gallery.ramp = picture(tycho.linspace(1, 0, colors.LEVELS, { dtype = tycho.float32 }):view(1, -1, 1), lookup)
  end
  return gallery
end
