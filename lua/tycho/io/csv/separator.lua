-- Finds what parts the cells of a CSV file.
local file = require "tycho.io.file"
local rows = require "tycho.io.csv.rows"

local RIVALS = { "\t", ";", "|" } -- of the comma; of two that fit equally, the earlier is rarer in text
local WHOLE_LINES = "\n"

local OTHER_FORMATS = {
  ["PK\3\4"] = "a zip archive, such as an xlsx workbook",
  ["\xD0\xCF\x11\xE0"] = "an xls workbook",
}

---How well a separator cuts the file into a table.
---@class tycho.io.csv.Fit
---@field separator string
---@field above tycho.io.csv.Row? the row above the first number
---@field width integer? the usual one, if most rows of numbers have several cells
---@field headed boolean whether a row of names has that width too
---@field digits integer in the numbers of the rows of that width
---@field uneven boolean whether some row of numbers has another width
---@field last integer the number of cells in the last row

---@param sample tycho.io.csv.Row[]
---@param separator string
---@return tycho.io.csv.Fit
local function measure(sample, separator)
  local width = rows.usual_width(sample, 2)
  local fit = { separator = separator, headed = false, digits = 0, uneven = false, last = #(sample[#sample] or {}) }
  local several, single = 0, 0
  for i, row in ipairs(sample) do
    if row.kinds:find "n" then
      if several + single == 0 then fit.above = sample[i - 1] end
      if #row > 1 then several = several + 1 else single = single + 1 end
      fit.uneven = fit.uneven or #row ~= width
      for column in (#row == width and row.kinds or ""):gmatch "()n" do
        fit.digits = fit.digits + math.max(1, select(2, row[column]:gsub("%d", "")))
      end
    end
  end
  fit.headed = fit.above ~= nil and width ~= nil and (#fit.above == width or fit.above.used == width)
  fit.width = (fit.headed or several >= single) and width or nil
  return fit
end

---@param fit tycho.io.csv.Fit
---@param other tycho.io.csv.Fit
---@return boolean
local function is_better(fit, other)
  if fit.headed ~= other.headed then return fit.headed end
  return fit.digits > other.digits
end

---Whether commas cut numbers in two under a single name.
---@param comma tycho.io.csv.Fit
---@param lines tycho.io.csv.Row[]
---@return tycho.io.csv.Row? line the first that holds a comma
local function cut_number(comma, lines)
  if not comma.above or #comma.above > 1 then return nil end
  local first
  for _, row in ipairs(lines) do
    if row.line > comma.above.line then
      if row.kinds == "t" then return nil end
      first = first or row[1]:find "," and row
    end
  end
  return first
end

---@param line tycho.io.csv.Row
---@param one string the separator under which the line is one number
---@param several string
local function refuse_cut(line, one, several)
  file.refuse("line %d: '%s' may be one number or several cells; pass sep = %q for one column, or else sep = %q",
    line.line, rows.text(line[1]), one, several)
end

---Spaces part the cells if nothing else does, unless they part thousands.
---@param spaces tycho.io.csv.Fit
---@param lines tycho.io.csv.Row[]
---@return string
local function spaces_or_none(spaces, lines)
  if not spaces.width or spaces.last < 2 then return "," end
  local first_number
  for _, row in ipairs(lines) do
    if row.kinds == "t" and first_number then return " " end
    first_number = first_number or row.kinds == "n" and row
  end
  if not first_number then return " " end
  if not spaces.uneven and (spaces.headed or not spaces.above) then refuse_cut(first_number, ",", " ") end
  return ","
end

---@param lines tycho.io.csv.Row[] not cut
---@param fit_of fun(separator: string): tycho.io.csv.Fit
---@return string
local function detect(lines, fit_of)
  local best, widest
  for _, separator in ipairs(RIVALS) do
    local fit = fit_of(separator)
    if fit.width and (not best or is_better(fit, best)) then best = fit end
    if fit.last > (widest and widest.last or 1) then widest = fit end
  end
  local comma = fit_of ","
  if best and not (comma.width and is_better(comma, best)) then return best.separator end
  if best and not best.uneven and best.digits > comma.digits then
    file.refuse("line %d looks parted by commas, and the rows below by %s; pass sep", comma.above.line,
      rows.show_separator(best.separator))
  end

  local cut = cut_number(comma, lines)
  if cut and comma.uneven then return ";" end
  if cut then refuse_cut(cut, ";", ",") end
  if comma.width then return "," end
  if not rows.usual_width(lines, 1) then -- no line is a number either
    if comma.last > (widest and widest.last or 1) then return "," end
    if widest then return widest.separator end
  end
  return spaces_or_none(fit_of " ", lines)
end

---Returns the separator, and moves the plan past a line that declares one.
---@param input tycho.io.Input
---@param plan tycho.io.csv.Plan
---@param given string? by the caller
---@return string
return function(input, plan, given)
  local other = OTHER_FORMATS[file.check(input:read(4))]
  if other then file.refuse("expected text, got %s; save it as CSV", other) end
  local lines = rows.sample(input, plan, WHOLE_LINES)
  if lines[1] and lines[1][1]:find "\0" then file.refuse("expected text, got a NUL byte on line %d", lines[1].line) end

  local declared = lines[1] and lines[1][1]:match "^[Ss][Ee][Pp]=([,;|]?%p?)[,;|]*$"
  if declared then
    plan.first_line = lines[1].next_line
    return given or declared == "" and "\t" or declared:sub(1, 1) -- a tab there was taken for padding
  end
  if given then return given end

  return detect(lines, function(separator) return measure(rows.sample(input, plan, separator), separator) end)
end
