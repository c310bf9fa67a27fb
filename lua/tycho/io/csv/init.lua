-- read_csv. The first rows tell the layout; then one pass of the engine counts the rows, and another converts them.
local tycho = require "tycho"
local core = require "tycho.core"
local errors = require "tycho.errors"
local signature = require "tycho.signature"
local file = require "tycho.io.file"
local columns = require "tycho.io.csv.columns"
local find_header = require "tycho.io.csv.header"
local find_separator = require "tycho.io.csv.separator"
local rows = require "tycho.io.csv.rows"

local MISSING = { "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None" }
local TOTALS = { total = true, totals = true, ["grand total"] = true, sum = true, summe = true, gesamt = true }
local SHOWN_BYTES = 60

---@class tycho.io.csv.Options
---@field columns (string|integer)[]?
---@field dtype any
---@field sep string?
---@field decimal string?
---@field header boolean?
---@field skip integer|integer[]|nil
---@field missing string[]?

---What the engine needs to know of a file, and what messages say of it.
---@class tycho.io.csv.Plan
---@field separator string?
---@field doubt string? why the separator may be wrong
---@field first_line integer
---@field skipped integer[] other lines, in order
---@field width integer
---@field columns integer[]
---@field missing string[]
---@field decimal string?
---@field top integer? the line of the header, or else of the first row
---@field names string[]? of all the columns

---A cell that a pass reports.
---@class tycho.io.csv.Cell
---@field line integer
---@field column integer
---@field text string

---@param plan tycho.io.csv.Plan
---@param cell tycho.io.csv.Cell
---@return string
local function describe(plan, cell)
  local name = plan.names and plan.names[cell.column] or ""
  local text = cell.text
  if #text > SHOWN_BYTES then text = text:sub(1, SHOWN_BYTES):gsub("[\128-\255]+$", "") .. "..." end
  return ("line %d, column %d%s: '%s'"):format(cell.line, cell.column, name ~= "" and (" (%s)"):format(name) or "",
    rows.text(text))
end

---Refuses the file for what ended a pass, if anything did.
---@param plan tycho.io.csv.Plan
---@param report table<string, tycho.io.csv.Cell>
---@param dtype any
local function check_report(plan, report, dtype)
  local ragged = report.ragged
  if ragged then
    file.refuse("line %d: expected %d cells, as line %d has with the separator %s, got %d; mend the line, or leave "
      .. "it out with skip = { %d }, or pass sep", ragged.line, plan.width, plan.top,
      rows.show_separator(plan.separator), ragged.column, ragged.line)
  end
  local cell = report.text
  if cell then
    file.refuse("%s is not a number; choose other columns, or leave the line out with skip = { %d }, or list the text "
      .. "in missing", describe(plan, cell), cell.line)
  end
  for finding, cause in pairs {
    empty = "is a missing value, which %s cannot hold; pass a float dtype",
    fraction = "is not a whole number, which %s needs; pass a float dtype",
    range = "does not fit in %s; pass another dtype",
  } do
    if report[finding] then file.refuse("%s %s", describe(plan, report[finding]), cause:format(dtype)) end
  end
end

---The decimal mark. A column that is not read can show that the mark in 1,234 is that one, but not that it is not.
---@param plan tycho.io.csv.Plan
---@param seen table<string, tycho.io.csv.Cell>
---@return string
local function find_decimal(plan, seen)
  if seen.point or seen.comma then return seen.point and "." or "," end
  local unsure = seen.either_comma or seen.either_point
  if not unsure then return "." end
  if seen.either_comma then
    if seen.other_comma and not seen.other_point and not seen.either_point then return "," end
  elseif not seen.other_comma and (seen.other_point or plan.separator ~= ";") then
    return "." -- semicolons come from the countries that write a thousand as 1.000
  end
  return file.refuse([[%s may have three decimals or a thousands separator; pass decimal = "." or decimal = ","]],
    describe(plan, unsure))
end

---@param input tycho.io.Input
---@param options tycho.io.csv.Options
---@return tycho.io.csv.Plan
local function make_plan(input, options)
  local skip = options.skip or 0
  ---@type tycho.io.csv.Plan
  local plan = { first_line = 1, skipped = {}, width = 0, columns = {}, missing = options.missing or MISSING }
  if type(skip) == "table" then
    table.sort(table.move(skip, 1, #skip, 1, plan.skipped))
  else
    plan.first_line = math.min(skip, math.maxinteger - 1) + 1
  end
  plan.separator, plan.doubt = find_separator(input, plan, options)
  local sample, cause = rows.sample(input, plan, plan.separator)
  if #sample == 0 or cause then file.refuse("%s", cause or "it is empty: there is no header and no row") end

  local top, is_header, width = find_header(sample, options)
  plan.top, plan.width, plan.first_line = top.line, width, is_header and top.next_line or top.line
  plan.names = is_header and rows.names(top, width) or nil
  plan.columns = columns.positions(options.columns, width, plan.names, top.line)
  return plan
end

---@param input tycho.io.Input
---@param options tycho.io.csv.Options
---@param path string
---@return tycho.Tensor
---@return string[]?
local function read_table(input, options, path)
  local plan, dtype = make_plan(input, options), options.dtype or tycho.get_default_dtype()
  local seen, count = file.check(core.csv_survey(input, plan))
  check_report(plan, seen, dtype)
  if count > 1 and not options.skip and TOTALS[seen.last.text:lower():match "^[^:]*"] then
    file.refuse("%s may start a row of totals; pass skip = { %d } to leave it out, or skip = {} to read it",
      describe(plan, seen.last), seen.last.line)
  end
  plan.decimal = options.decimal or find_decimal(plan, seen)

  local report, tensor = file.check(core.csv_convert(input, plan, dtype, count))
  check_report(plan, report, dtype)
  if report.other_mark then
    local witness = not options.decimal and (seen.point or seen.comma)
    file.refuse("%s is not a number with the decimal mark '%s'%s", describe(plan, report.other_mark), plan.decimal,
      witness and (", as in %s; if columns differ, read them one by one"):format(describe(plan, witness)) or "")
  end
  if plan.doubt and not (options.columns and plan.columns[#plan.columns] > 1) then
    errors.warn("read_csv: '%s' is read as %d columns, but %s", path, plan.width, plan.doubt)
  end
  if report.rounded then
    errors.warn("read_csv: '%s': %s is rounded in %s; pass %s to keep such numbers", path,
      file.shown(describe(plan, report.rounded)), dtype, dtype == tycho.float64 and "tycho.int64" or "tycho.float64")
  end

  if not plan.names then return tensor, nil end
  local names = {}
  for i, column in ipairs(plan.columns) do names[i] = plan.names[column] end
  return tensor, names
end

local read_arguments = signature("read_csv", "path: string, *, columns?: list, dtype?: dtype, sep?: string, "
  .. "decimal?: string, header?: boolean, skip?: integer|list, missing?: list")

---@param position integer
---@param name string
---@param expected string
---@param got any
local function bad_argument(position, name, expected, got)
  local shown = type(got) == "string" and ("%q"):format(got) or type(got) == "number" and got or core.type(got)
  errors.raise("read_csv: argument %d '%s': expected %s, got %s", position, name, expected, shown)
end

---A copy of a list, each entry as `convert` gives it; that returns nothing for a bad one.
---@param position integer
---@param name string
---@param expected string
---@param list any[]?
---@param convert fun(entry: any): any
---@return any[]?
local function checked_list(position, name, expected, list, convert)
  local copy = list and {}
  for i, entry in ipairs(list or {}) do copy[i] = convert(entry) or bad_argument(position, name, expected, entry) end
  return copy
end

---@param value any
---@return string|false
local function as_text(value) return type(value) == "string" and value end

---@param value any
---@return integer|false|nil
local function as_position(value) return type(value) == "number" and value ~= 0 and math.tointeger(value) end

---Reads the numbers of a CSV file, as spreadsheets and people save them. What is ambiguous is an error.
---@param ... any path, then the keywords `columns` (names or positions), `dtype`, and to settle what the file leaves
---open `sep`, `decimal`, `header`, `skip` (a count of lines, or a list of them) and `missing` (texts that mean NaN)
---@return tycho.Tensor values a row for each row, and a column for each column that was asked for
---@return string[]? names of those columns; nil if the file has no header
local function read_csv(...)
  local path, wanted, dtype, sep, decimal, header, skip, missing = read_arguments(...)
  file.check_path("read_csv", 1, "path", path)
  wanted = checked_list(2, "columns", "names, or positions, which start at 1", wanted,
    function(entry) return as_text(entry) or as_position(entry) end)
  if wanted and #wanted == 0 then errors.raise "read_csv: argument 2 'columns': expected at least one column" end
  if sep and not sep:find "^[\1-\9\11\12\14-!#-/:-\127]$" then
    bad_argument(4, "sep", "one ASCII character that is no digit, quote or line break", sep)
  end
  if decimal and decimal ~= "." and decimal ~= "," then bad_argument(5, "decimal", [["." or ","]], decimal) end
  if type(skip) == "table" then
    skip = checked_list(7, "skip", "lines, which start at 1", skip,
      function(entry) return as_position(entry) and entry > 0 and as_position(entry) end)
  elseif skip and skip < 0 then
    bad_argument(7, "skip", "a count of lines", skip)
  end
  local options = { columns = wanted, dtype = dtype, sep = sep, decimal = decimal, header = header, skip = skip,
    missing = checked_list(8, "missing", "strings", missing, as_text) }
  return file.read("read_csv", path, function(input) return read_table(input, options, path) end)
end

return read_csv
