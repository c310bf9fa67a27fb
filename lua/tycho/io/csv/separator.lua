-- Finds what parts the cells of a CSV file.
local file = require "tycho.io.file"
local rows = require "tycho.io.csv.rows"
local single = require "tycho.io.csv.single"

local RIVALS = { "\t", ";", "|" } -- of the comma; of two that fit equally, the earlier is rarer in text
local WHOLE_LINES = "\n"

local OTHER_FORMATS = {
  ["PK\3\4"] = "a zip archive, such as an xlsx workbook",
  ["\xD0\xCF\x11\xE0"] = "an xls workbook",
}

---How well a separator cuts the file into a table.
---@class tycho.io.csv.Fit
---@field separator string
---@field sample tycho.io.csv.Row[]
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
  local fit = { separator = separator, sample = sample, headed = false, digits = 0, uneven = false,
    last = #(sample[#sample] or {}) }
  local several, lone = 0, 0
  for i, row in ipairs(sample) do
    if row.kinds:find "n" then
      if several + lone == 0 then fit.above = sample[i - 1] end
      if #row > 1 then several = several + 1 else lone = lone + 1 end
      fit.uneven = fit.uneven or #row ~= width
      for column in (#row == width and row.kinds or ""):gmatch "()n" do
        fit.digits = fit.digits + math.max(1, select(2, row[column]:gsub("%d", "")))
      end
    end
  end
  fit.headed = fit.above ~= nil and width ~= nil and (#fit.above == width or fit.above.used == width)
  fit.width = (fit.headed or several >= lone) and width or nil
  return fit
end

---@param fit tycho.io.csv.Fit
---@param other tycho.io.csv.Fit
---@return boolean
local function is_better(fit, other)
  if fit.headed ~= other.headed then return fit.headed end
  return fit.digits > other.digits
end

---Whether the rows from the first number on have one width, and no text.
---@param fit tycho.io.csv.Fit
---@return boolean
local function is_all_numbers(fit)
  for _, row in ipairs(fit.sample) do
    if row.kinds:find "t" and not (fit.above and row.line <= fit.above.line) then return false end
  end
  return fit.width ~= nil and not fit.uneven
end

---Spaces part the cells of rows such as `1,5 2,5`, whose commas are then decimal ones.
---@param comma tycho.io.csv.Fit
---@param spaces tycho.io.csv.Fit
---@return string
local function comma_or_spaces(comma, spaces)
  if not is_all_numbers(spaces) then return "," end
  local row = spaces.sample[#spaces.sample]
  local text = table.concat(row, " ")
  if text:find ", " then return "," end
  if spaces.headed or not is_all_numbers(comma) then return " " end
  return file.refuse([[line %d: '%s' may be parted by commas or by spaces; pass sep = "," or sep = " "]], row.line,
    rows.text(text))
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
  if not spaces.uneven and (spaces.headed or not spaces.above) then
    file.refuse("%s", single.two_readings(first_number, ",", " "))
  end
  return ","
end

---@param lines tycho.io.csv.Row[] not cut
---@param fit_of fun(separator: string): tycho.io.csv.Fit
---@param options tycho.io.csv.Options
---@return string separator
---@return string? doubt
local function detect(lines, fit_of, options)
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

  local separator, doubt = single.by_numbers(lines, comma.sample, options)
  if separator then return separator, doubt end
  if comma.width then return comma.headed and "," or comma_or_spaces(comma, fit_of " ") end
  if not rows.usual_width(lines, 1) then -- no line is a number either
    if comma.last > (widest and widest.last or 1) then return "," end
    if widest then return widest.separator end
  end
  return spaces_or_none(fit_of " ", lines)
end

---Returns the separator, and moves the plan past a line that declares one.
---@param input tycho.io.Input
---@param plan tycho.io.csv.Plan
---@param options tycho.io.csv.Options
---@return string separator
---@return string? doubt why the file may hold one column instead
return function(input, plan, options)
  local given = options.sep
  local format = OTHER_FORMATS[file.check(input:read(4))]
  if format then file.refuse("expected text, got %s; save it as CSV", format) end
  local lines = rows.sample(input, plan, WHOLE_LINES)
  if lines[1] and lines[1][1]:find "\0" then file.refuse("expected text, got a NUL byte on line %d", lines[1].line) end

  local declared = lines[1] and lines[1][1]:match "^[Ss][Ee][Pp]=([,;|]?%p?)[,;|]*$"
  if declared then
    plan.first_line = lines[1].next_line
    return given or declared == "" and "\t" or declared:sub(1, 1) -- a tab there was taken for padding
  end
  if given then return given end

  local function cut_at(separator) return (rows.sample(input, plan, separator)) end
  local separator, doubt = detect(lines, function(other) return measure(cut_at(other), other) end, options)
  return single.by_text(lines, cut_at(separator), separator), doubt
end
