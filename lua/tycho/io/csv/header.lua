-- Tells the title, the header and the data of a CSV file apart, by where its first rows hold numbers.
local file = require "tycho.io.file"
local columns = require "tycho.io.csv.columns"
local rows = require "tycho.io.csv.rows"

---@class tycho.io.csv.Table
---@field sample tycho.io.csv.Row[]
---@field numeric table<integer, boolean> the columns that hold mostly numbers, from their first number on
---@field body integer the position of the first row that is plainly data; it may be one past the last
---@field used integer the last column that the data fills

---@param sample tycho.io.csv.Row[]
---@param width integer
---@return table<integer, boolean> numeric
---@return integer count
local function numeric_columns(sample, width)
  local lead, numeric, count = {}, {}, 0
  for _, row in ipairs(sample) do
    for column, kind in row.kinds:sub(1, width):gmatch "()([nt])" do
      if kind == "n" or lead[column] then lead[column] = (lead[column] or 0) + (kind == "n" and 1 or -1) end
    end
  end
  for column, margin in pairs(lead) do
    if margin >= 0 then numeric[column], count = true, count + 1 end
  end
  return numeric, count
end

---@param row tycho.io.csv.Row
---@param numeric table<integer, boolean>
---@param kind string
---@return integer
local function count_in(row, numeric, kind)
  local count = 0
  for column in row.kinds:gmatch("()" .. kind) do count = count + (numeric[column] and 1 or 0) end
  return count
end

---@param sample tycho.io.csv.Row[]
---@return tycho.io.csv.Table
local function profile(sample)
  local width = rows.usual_width(sample, 1) or 0
  local numeric, count = numeric_columns(sample, width)
  local body, used = #sample + 1, 0
  for i, row in ipairs(sample) do
    if i < body and count_in(row, numeric, "t") == 0 and 2 * count_in(row, numeric, "n") > count then body = i end
    if i >= body or row.kinds:find "n" then used = math.max(used, math.min(row.used, width)) end
  end
  if count == 0 then -- any text may then be a name
    for _, row in ipairs(sample) do used = math.max(used, row.used) end
    for column = 1, used do numeric[column] = true end
  end
  return { sample = sample, numeric = numeric, body = body, used = used }
end

---@param cell string?
---@return boolean
local function is_year(cell) return cell ~= nil and (cell:find "^1[89]%d%d$" or cell:find "^2[01]%d%d$") ~= nil end

---Whether the numbers of a row look like names beside those below: years, or 0, 1, 2 as pandas writes them.
---@param row tycho.io.csv.Row
---@param below tycho.io.csv.Row?
---@return boolean
local function has_labels(row, below)
  local count, years, counted, wholes_below = 0, true, true, true
  for column in row.kinds:gmatch "()n" do
    local under = below and below[column]
    years = years and is_year(row[column]) and not is_year(under)
    counted, count = counted and row[column] == tostring(count), count + 1
    wholes_below = wholes_below and not (under and under:find "%d[.,]")
  end
  if not below or count < 2 then return false end
  return years or counted and (row.kinds:find "^_" ~= nil or count > 2 and not wholes_below)
end

---@param found tycho.io.csv.Table
---@param row tycho.io.csv.Row
---@return boolean
local function is_title(found, row) return found.used > 1 and row.kinds:find "^t_*$" ~= nil end

---How much a row is like the header: first by being all names, then by its width, then by its number of names.
---@param found tycho.io.csv.Table
---@param row tycho.io.csv.Row
---@return number? rank nil if it cannot be one
local function rank(found, row)
  if count_in(row, found.numeric, "t") == 0 or is_title(found, row) then return nil end
  local data = found.sample[found.body]
  local fits = not data or #row >= data.used and row.used <= #data
  local filled = rows.count(row, "[^_]") - (row[1]:find "^#" and 0.5 or 0)
  return (row.kinds:find "n" and 0 or 2) + (fits and 1 or 0) + filled / (filled + 1)
end

-- Full-width digits and signs, and other currencies, as in ASCII.
local ASCII = { ["€"] = "$", ["£"] = "$", ["¥"] = "$", ["\u{2212}"] = "-", ["\u{A0}"] = " " }
for code = ("!"):byte(), ("9"):byte() do ASCII[utf8.char(code + 0xFEE0)] = string.char(code) end

---Whether text is a spoilt number, such as (1.5), 12%, -5 € or #DIV/0!.
---@param cell string
---@return boolean
local function is_spoilt(cell)
  cell = rows.text(cell):gsub(utf8.charpattern, ASCII)
  return (cell:find "^%p?%p?%d[%d.,]* ?%p?$" or cell:find "^#[%u/0]+[!?]$") ~= nil
end

---Whether some text above a column of numbers is more than a spoilt one.
---@param found tycho.io.csv.Table
---@param row tycho.io.csv.Row
---@return boolean
local function has_words(found, row)
  for column in row.kinds:gmatch "()t" do
    if found.numeric[column] and not is_spoilt(row[column]) then return true end
  end
  return count_in(row, found.numeric, "t") == 0
end

---Whether what comes before a row is a comment or an empty line.
---@param before tycho.io.csv.Row
---@param row tycho.io.csv.Row
---@return boolean
local function is_set_apart(before, row)
  return row.line > before.next_line or before.used == 0 or before[1]:find "^#" ~= nil
end

---The position of the row that names the columns. Of two alike it is the first, unless that one is set apart.
---@param found tycho.io.csv.Table
---@param wanted (string|integer)[]?
---@return integer? position
---@return boolean? sure
local function best_header(found, wanted)
  local sample, best, highest = found.sample, nil, 0
  for i = 1, math.min(found.body, #sample) do
    local row = sample[i]
    local height = i < found.body and rank(found, row)
    if wanted and not is_title(found, row) and columns.are_named(wanted, rows.names(row, #row)) then return i, true end
    if height and (height > highest or height == highest and is_set_apart(sample[i - 1], row)) then
      best, highest = i, height
    end
  end
  local row = best and sample[best]
  return best, row and (not row.kinds:find "n" and has_words(found, row) or has_labels(row, sample[best + 1]))
end

---The position of the first row below the titles.
---@param found tycho.io.csv.Table
---@return integer
local function past_titles(found)
  for i, row in ipairs(found.sample) do
    if i == #found.sample or not is_title(found, row) then return i end
    if #row >= found.used and not found.numeric[1] then
      file.refuse("line %d may be a title or a row of empty cells; pass skip = %d for a title, or else skip = %d",
        row.line, row.next_line - 1, row.line - 1)
    end
  end
  return 1
end

---@param row tycho.io.csv.Row
local function refuse_unsure(row)
  file.refuse("line %d may hold the names of the columns or data; pass header = true or header = false", row.line)
end

---A title looks like the header of a single column, so what stands between that and the numbers has two readings.
---@param found tycho.io.csv.Table
---@param top integer the position of the header
---@param options tycho.io.csv.Options
local function check_lone_header(found, top, options)
  local row, below, last = found.sample[top], found.sample[top + 1], found.sample[found.body - 1]
  if last and last.line > row.line and last.kinds:find "^t" then
    file.refuse("line %d may be a title above the header on line %d, or the header above text; pass skip = %d for a "
      .. "title, or else skip = { %d }", row.line, last.line, last.line - 1, last.line)
  end
  if below and below.used == 0 and not options.header
    and not columns.are_named(options.columns or {}, rows.names(row, 1)) then
    file.refuse("line %d may be a title above an empty line, or the header above a missing value; pass skip = %d for a "
      .. "title, or else header = true", row.line, below.next_line - 1)
  end
end

---Finds the row at which the table starts.
---@param sample tycho.io.csv.Row[] not empty
---@param options tycho.io.csv.Options
---@return tycho.io.csv.Row top
---@return boolean is_header
---@return integer width
return function(sample, options)
  local found = profile(sample)
  local no_title = math.type(options.skip) == "integer"
  local top, sure
  if options.header ~= false then top, sure = best_header(found, options.columns) end
  if top and no_title and top > 1 then top, sure = 1, not sample[1].kinds:find "n" end
  local is_header = top ~= nil or options.header == true
  top = top or no_title and 1 or past_titles(found)

  local row = sample[top]
  if options.header == nil and (is_header and not sure or not is_header and has_labels(row, sample[top + 1])) then
    refuse_unsure(row)
  end
  if is_header and not no_title and found.used == 1 then check_lone_header(found, top, options) end
  return row, is_header, math.max(1, row.used, math.min(#row, found.used))
end
