-- The first rows of a CSV file, from which its layout is told.
local core = require "tycho.core"
local file = require "tycho.io.file"

---A sequence of cells. Empty rows are left out.
---@class tycho.io.csv.Row
---@field [integer] string
---@field line integer
---@field next_line integer
---@field used integer the position of the last cell that is not empty
---@field kinds string a letter a cell: "n" for a number, "t" for text, "?" for a missing value, "_" if it is empty

local rows = {}

---@param input tycho.io.Input
---@param plan tycho.io.csv.Plan
---@param separator string instead of the plan's
---@return tycho.io.csv.Row[] sample
---@return string? cause why the text after them cannot be cut into rows
function rows.sample(input, plan, separator)
  return file.check(core.csv_sample(input, setmetatable({ separator = separator }, { __index = plan })))
end

---How many cells are of the kinds that a pattern, such as "[nt]", matches.
---@param row tycho.io.csv.Row
---@param kinds string
---@return integer
function rows.count(row, kinds) return select(2, row.kinds:gsub(kinds, "")) end

---The commonest number of cells, `least` or more, among the rows that hold a number. Of two, the later.
---@param sample tycho.io.csv.Row[]
---@param least integer
---@return integer? width
function rows.usual_width(sample, least)
  local counts, usual = {}, nil
  for _, row in ipairs(sample) do
    if #row >= least and row.kinds:find "n" then
      counts[#row] = (counts[#row] or 0) + 1
      if not usual or counts[#row] >= counts[usual] then usual = #row end
    end
  end
  return usual
end

---A cell in UTF-8.
---@param cell string
---@return string
function rows.text(cell) return utf8.len(cell) and cell or core.from_windows_1252(cell) or cell end

---@param separator string
---@return string
function rows.show_separator(separator) return separator == "\t" and "tab" or ("'%s'"):format(separator) end

---The names that a header gives to `width` columns.
---@param row tycho.io.csv.Row
---@param width integer
---@return string[]
function rows.names(row, width)
  local names = {}
  for i = 1, width do names[i] = rows.text(row[i] or ""):gsub('""', '"') end
  names[1] = names[1]:match "^# +(%S.*)$" or names[1] -- as numpy.savetxt writes it
  return names
end

return rows
