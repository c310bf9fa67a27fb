-- Tells a single column whose numbers or whose name hold commas from the several columns that it looks like.
local file = require "tycho.io.file"
local rows = require "tycho.io.csv.rows"

local single = {}

-- What is usual in one number, and odd in two cells: 1,05 and -0,5 and 1 234,5 and 1,25e3.
local SIGNS_OF_ONE = { ",0%d", "^%-0,", "%d[^%d.,]+%d%d%d,", ",%d%d+[Ee]" }

---A separator that cuts none of the lines.
---@param lines tycho.io.csv.Row[] not cut
---@return string
local function absent_separator(lines)
  for separator in (";\t|"):gmatch "." do
    local found = false
    for _, line in ipairs(lines) do found = found or line[1]:find(separator, 1, true) ~= nil end
    if not found then return separator end
  end
  return "~"
end

---@param line tycho.io.csv.Row
---@param one string the separator under which the line is one number
---@param several string
---@return string
function single.two_readings(line, one, several)
  return ("line %d: '%s' may be one number or several cells; pass sep = %q for one column, or else sep = %q"):format(
    line.line, rows.text(line[1]), one, several)
end

---The lines from the first number on, if each of them is one number or none.
---@param lines tycho.io.csv.Row[]
---@param options tycho.io.csv.Options
---@return tycho.io.csv.Row[]? numbers
---@return tycho.io.csv.Row? above the last text before them
local function column_of(lines, options)
  local only_thousands = options.decimal == "." or options.dtype and not options.dtype.is_floating_point
  local numbers, above = {}, nil
  for _, line in ipairs(lines) do
    if line.kinds == "t" and numbers[1] then return nil end
    if line.kinds == "t" then above = line end
    if line.kinds == "n" then numbers[#numbers + 1] = line end
    if line.kinds == "n" and only_thousands and line[1]:gsub(",%d%d%d%f[%D]", ""):find ",%d" then return nil end
  end
  return numbers[1] and numbers, above
end

---@param numbers tycho.io.csv.Row[]
---@return boolean
local function looks_like_one(numbers)
  for _, line in ipairs(numbers) do
    for _, sign in ipairs(SIGNS_OF_ONE) do
      if line[1]:find(sign) then return true end
    end
  end
  return false
end

---@param numbers tycho.io.csv.Row[]
---@param cells tycho.io.csv.Row[] the lines, cut at commas
---@return tycho.io.csv.Row? cut the first of the numbers that the commas cut
---@return boolean uneven whether they cut the lines into different numbers of cells
local function first_cut(numbers, cells)
  local by_line, cut, uneven = {}, nil, false
  for _, row in ipairs(cells) do by_line[row.line] = row end
  local first = by_line[numbers[1].line]
  if not first then return nil, false end
  for _, line in ipairs(numbers) do cut = cut or by_line[line.line] and by_line[line.line].used > 1 and line or nil end
  for _, row in ipairs(cells) do uneven = uneven or row.line > first.line and #row ~= #first end
  return cut, uneven
end

---Decides between a comma and no separator, where commas may belong to the numbers or to the text above them.
---@param lines tycho.io.csv.Row[] not cut
---@param cells tycho.io.csv.Row[] the same, cut at commas
---@param options tycho.io.csv.Options
---@return string? separator nil if no comma cuts a number
---@return string? doubt why the comma may be the wrong one
function single.by_numbers(lines, cells, options)
  local numbers, above = column_of(lines, options)
  if not numbers then return nil end
  local cut, uneven = first_cut(numbers, cells)
  if not cut then return nil end
  local names
  for _, row in ipairs(cells) do names = above and row.line == above.line and row or names end
  local is_prose = above and names and above[1]:find ", " and not table.concat(names):find ", " -- unless quoted
  if names and names.used > 1 and not is_prose then return "," end
  local none, one_name = absent_separator(lines), names and #names == 1
  if options.decimal == "," or one_name and uneven then return none end
  local doubt = single.two_readings(cut, none, ",")
  if one_name or uneven or looks_like_one(numbers) then file.refuse("%s", doubt) end
  return ",", doubt
end

---The separator for numbers that stand alone on their lines. With a space after it, it is then part of the text above.
---@param lines tycho.io.csv.Row[] not cut
---@param cells tycho.io.csv.Row[] the same, cut at `separator`
---@param separator string
---@return string
function single.by_text(lines, cells, separator)
  local body
  for i, row in ipairs(cells) do
    body = body or row.kinds:find "^n" and i
    if body and row.used > 1 then return separator end
  end
  if not body then return separator end
  for _, line in ipairs(lines) do
    if line.line < cells[body].line and line[1]:find(separator .. " ", 1, true) then
      if #cells[body] == 1 then return absent_separator(lines) end
      local last = cells[body - 1]
      if last and last.line == line.line and last.used > 1 then
        file.refuse("line %d: '%s' may be one name, or several above empty columns; pass columns = { 1 } and "
          .. "sep = %q for one column, or else only that sep", line.line, rows.text(line[1]), separator)
      end
    end
  end
  return separator
end

return single
