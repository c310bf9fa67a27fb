-- Finds the columns that a caller asks for.
local errors = require "tycho.errors"
local file = require "tycho.io.file"

local columns = {}

-- The capitals of Latin-1, Greek and Cyrillic lie 32 before their small letters.
local SMALL = { ["ß"] = "ss", ["\u{A0}"] = "" }
for _, range in ipairs { { 0x41, 0x5A }, { 0xC0, 0xD6 }, { 0xD8, 0xDE }, { 0x391, 0x3A9 }, { 0x410, 0x42F } } do
  for code = range[1], range[2] do SMALL[utf8.char(code)] = utf8.char(code + 32) end
end

---A name without its letter case, and without what parts its words.
---@param name string
---@return string
local function folded(name) return (name:gsub("[ \t\r\n_-]", ""):gsub(utf8.charpattern, SMALL)) end

---Makes a function that gives the positions of the columns that have a name: exactly, or else when folded.
---@param names string[]
---@return fun(name: string): integer[]
local function finder(names)
  local exact, loose = {}, {}
  local function add(index, key, position)
    index[key] = index[key] or {}
    table.insert(index[key], position)
  end
  for position, name in ipairs(names) do
    add(exact, name, position)
    add(loose, folded(name), position)
  end
  return function(name) return exact[name] or loose[folded(name)] or {} end
end

---Whether some columns are asked for by name, and `names` has each of those.
---@param wanted (string|integer)[]
---@param names string[]
---@return boolean
function columns.are_named(wanted, names)
  local find
  for _, column in ipairs(wanted) do
    if type(column) == "string" then
      find = find or finder(names)
      if #find(column) == 0 then return false end
    end
  end
  return find ~= nil
end

---@param name string
---@param names string[]
---@param line integer
local function refuse_unknown(name, names, line)
  local known, shown = {}, math.min(#names, 20)
  for i = 1, math.min(#names, 1000) do known[names[i]:sub(1, 100)] = true end
  file.refuse("the header on line %d has no column '%s', only '%s'%s%s", line, name,
    table.concat(names, "', '", 1, shown), shown < #names and " and more" or "", errors.suggest(name, known))
end

---@param wanted (string|integer)[]? all, if nil
---@param width integer
---@param names string[]? none for a file without a header
---@param line integer of the header or the first row
---@return integer[] positions
function columns.positions(wanted, width, names, line)
  local positions, find = {}, wanted and names and finder(names)
  for i = 1, wanted and #wanted or width do
    local column = wanted and wanted[i] or i
    if type(column) ~= "string" then
      if column > width or column < -width then
        file.refuse("expected a column from 1 to %d, as line %d has, got %d", width, line, column)
      end
      positions[i] = column < 0 and width + 1 + column or column
    elseif names and find then
      local matches = find(column)
      if #matches == 0 then refuse_unknown(column, names, line) end
      if #matches > 1 then
        file.refuse("line %d: the columns %d and %d are both named '%s'; ask for one by position", line, matches[1],
          matches[2], column)
      end
      positions[i] = matches[1]
    else
      file.refuse("there is no header to name a column '%s': line %d holds data; ask for it by position", column, line)
    end
  end
  return positions
end

return columns
