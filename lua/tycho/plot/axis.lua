-- An axis: its range, where a value lies along it, and round values to mark.
local LARGEST = 1.7976931348623157e308
local NARROWEST = 1e-300 -- below this, steps between ticks lose their digits
local RESOLUTION = 1e-13 -- the least span, relative to the values, whose ticks a float64 can tell apart

---@class tycho.plot.Tick
---@field at number from 0 to 1 along the axis
---@field label string? none for a minor tick
---@field place number? its coordinate, once it is in a scene

---@class tycho.plot.Axis
---@field low number on a log axis, the exponent; so is `high`
---@field high number
---@field log boolean?
---@field whole boolean? only integers are marked
---@field reversed boolean?
local Axis = {}
Axis.__index = Axis

---@class tycho.plot.AxisOptions
---@field log boolean?
---@field whole boolean?
---@field reversed boolean?
---@field margin number? the share of the span that is added at each end
---@field limits number[]? the ends, whatever the data; an infinite one is left to the data

---An axis for values from `low` to `high`, which are nil if there are none.
---@param low number?
---@param high number?
---@param options tycho.plot.AxisOptions
---@return tycho.plot.Axis
function Axis.new(low, high, options)
  local log, limits = options.log, options.limits or { -math.huge, math.huge }
  local function scaled(value) return log and math.log(value, 10) or value + 0.0 end
  local floor = limits[1] > (log and 0 or -math.huge) and scaled(limits[1])
  local ceiling = limits[2] < math.huge and scaled(limits[2])
  low, high = floor or low and scaled(low) or 0.0, ceiling or high and scaled(high) or 1.0
  if low > high then low, high = floor or high, floor or high end
  local size = math.max(math.abs(low), math.abs(high))
  local margin = (high / 2 - low / 2) * (2 * (options.margin or 0))
  if high - low <= math.max((log and math.max(size, 1) or size) * RESOLUTION, NARROWEST) then
    margin = math.max((log or options.whole or size == 0) and 1 or 0, log and 0 or size / 20, NARROWEST)
    if floor and ceiling then floor, ceiling = false, false end
  end
  low, high = floor or math.max(low - margin, -LARGEST), ceiling or math.min(high + margin, LARGEST)
  return setmetatable({ low = low, high = high, log = log, whole = options.whole, reversed = options.reversed }, Axis)
end

---Where a number or a tensor lies: 0 at the low end and 1 at the high one. Halves cannot overflow.
---@generic T
---@param value T
---@return T
function Axis:share(value)
  local scaled = value --[[@as any]]
  if self.log then scaled = type(scaled) == "number" and math.log(scaled, 10) or scaled:log10() end
  local share = (scaled / 2 - self.low / 2) / (self.high / 2 - self.low / 2)
  return self.reversed and 1 - share or share
end

---@param value number
---@param digits integer after the point, at most
---@return string such as "2.5e-7"
local function scientific(value, digits)
  local mantissa, exponent = ("%." .. digits .. "e"):format(value):match "(.*)e(.*)"
  return (mantissa:find "%." and mantissa:gsub("%.?0*$", "") or mantissa) .. "e" .. tonumber(exponent)
end

---Multiples of a round step, which part the range into at most `count` intervals.
---@param low number
---@param high number
---@param count integer
---@param whole boolean?
---@return { value: number, label: string }[]
local function round_values(low, high, count, whole)
  local least = math.min((high / 2 - low / 2) / count * 2, 1e308)
  if whole then least = math.max(least, 1) end
  local exponent = math.floor(math.log(least, 10))
  local leading = least / 10.0 ^ exponent - 1e-9
  local factor = leading <= 1 and 1 or leading <= 2 and 2 or leading <= 2.5 and exponent ~= 0 and 2.5
    or leading <= 5 and 5 or 10
  local step = factor * 10.0 ^ exponent
  local last_digit = exponent + (factor == 10 and 1 or factor == 2.5 and -1 or 0)
  local magnitude = math.floor(math.log(math.max(math.abs(low), math.abs(high)), 10))
  local plain = magnitude >= -4 and (magnitude < 7 or magnitude < 15 and magnitude - last_digit > 3)
  local marks = {}
  for multiple = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) do
    local value = multiple * step
    local label = plain and ("%." .. math.max(-last_digit, 0) .. "f"):format(value)
      or multiple == 0 and "0" or scientific(value, math.max(magnitude - last_digit, 0))
    table.insert(marks, { value = value, label = label })
  end
  return marks
end

---Powers of ten; with 2 and 5 times them if they are few, and the other multiples as minor ticks.
---@param count integer
---@return tycho.plot.Tick[]
function Axis:decades(count)
  local span, ticks = self.high - self.low, {}
  local stride = math.ceil(span / count)
  local unit = stride > 25 and 50 or stride > 3 and 5 or 1
  stride = math.ceil(stride / unit) * unit
  local plain, dense = self.low > -4 and self.high < 6, span < 2.5 and span * 3 <= count + 1
  for exponent = math.floor(self.low / stride) * stride, math.ceil(self.high), stride do
    for factor = 1, stride == 1 and 9 or 1 do
      local at = (exponent + math.log(factor, 10) - self.low) / span
      local label = plain and ("%g"):format(factor * 10.0 ^ exponent) or ("%de%d"):format(factor, exponent)
      local named = factor == 1 or dense and (factor == 2 or factor == 5)
      if at > -1e-9 and at < 1 + 1e-9 then table.insert(ticks, { at = at, label = named and label or nil }) end
    end
  end
  return ticks
end

---@param count integer about how many labels there is room for
---@return tycho.plot.Tick[]
function Axis:ticks(count)
  if self.log and self.high - self.low >= 1 then return self:decades(count) end
  local low, high = self.low, self.high
  if self.log then low, high = math.max(10 ^ low, NARROWEST), math.min(10 ^ high, LARGEST) end
  local ticks = {}
  for _, mark in ipairs(low < high and round_values(low, high, count, self.whole) or {}) do
    table.insert(ticks, { at = self:share(mark.value), label = mark.label })
  end
  return ticks
end

return Axis
