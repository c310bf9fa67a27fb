-- usage, in the project's root: report.lua FOLDER
-- Prints the share of lines that ran in the build FOLDER, and fails if it is small. The rest go to its missed.txt.
local lfs = require "lfs"
local path = require "pl.path"
local system = require "spec.support.system"

local LEAST_PERCENT, WORST_FILES = 90, 15
local folder = path.abspath(arg[1])

---By file and line: whether it ran. A line without code has no entry.
---@type table<string, table<integer, boolean>>
local files = {}

local function output_of(command)
  local result = system.run(command)
  assert(result.status == 0, result.err)
  return result.out
end

---A line that is compiled many times, for each dtype or instruction set, has run if any of its copies has.
local function read_c()
  local lines
  local listing = output_of(("cd %s && find CMakeFiles -name '*.gcno' -exec gcov --stdout {} +"):format(
    system.quote(folder)))
  for count, number, text in listing:gmatch " *([^:\n]+): *(%d+):([^\n]*)" do
    local source = number == "0" and text:match "^Source:(.*)"
    if source then
      local name = path.relpath(path.abspath(source, folder), lfs.currentdir())
      lines = (name:find "^core/" or name:find "^lua/") and (files[name] or {}) or nil
      files[name] = lines
    elseif lines and count ~= "-" then
      lines[tonumber(number)] = lines[tonumber(number)] or count:find "^%d" ~= nil
    end
  end
end

---The compiler's listing tells which lines hold code. No hook sees VARARGPREP; a lone `end` or `})` is no statement.
local function read_lua(name)
  local counts = ("%s/lines/%s"):format(folder, name:gsub("^lua/", ""):gsub("/", "+"))
  local ran, texts, lines = path.exists(counts) and system.read(counts) or "", {}, {}
  for text in io.lines(name) do table.insert(texts, text) end
  for digits, instruction in output_of("luac5.4 -l -p " .. system.quote(name)):gmatch "\n\t%d+\t%[(%d+)%]\t(%u+)" do
    local number = tonumber(digits)
    if instruction ~= "VARARGPREP" and texts[number]:gsub("end", "", 1):find "[^%s,)}]" then
      lines[number] = ran:byte(number + 1) == 1
    end
  end
  files[name] = lines
end

read_c()
for name in output_of("find lua -name '*.lua'"):gmatch "[^\n]+" do read_lua(name) end

---Adds up the files by what `group` makes of their names. Returns { name, lines, missed } for each, sorted by name.
local function tally(group)
  local by_name, sums = {}, {}
  for file, lines in pairs(files) do
    local name = group(file)
    if not by_name[name] then
      by_name[name] = { name = name, lines = 0, missed = 0 }
      table.insert(sums, by_name[name])
    end
    local sum = by_name[name]
    for _, ran in pairs(lines) do sum.lines, sum.missed = sum.lines + 1, sum.missed + (ran and 0 or 1) end
  end
  table.sort(sums, function(a, b) return a.name < b.name end)
  return sums
end

local function percent(sum) return 100 * (1 - sum.missed / sum.lines) end

local function show(title, sums)
  print(("\n%-44s %6s %6s %6s"):format(title, "lines", "missed", "ran"))
  for _, sum in ipairs(sums) do
    print(("%-44s %6d %6d %5.1f%%"):format(sum.name, sum.lines, sum.missed, percent(sum)))
  end
end

local by_file, missed = tally(tostring), {}
for _, file in ipairs(by_file) do
  local number = 0
  for text in io.lines(file.name) do
    number = number + 1
    if files[file.name][number] == false then table.insert(missed, ("%s:%d:%s\n"):format(file.name, number, text)) end
  end
end
system.write(folder .. "/missed.txt", table.concat(missed))

table.sort(by_file, function(a, b) return a.missed > b.missed or a.missed == b.missed and a.name < b.name end)
show("Folder", tally(function(file) return file:match "^(lua/tycho/[^/]+)/" or file:match "^([^/]+/[^/]+)/"
  or path.dirname(file) end))
show("Files that miss the most", table.move(by_file, 1, WORST_FILES, 1, {}))
local totals = tally(function(file) return file:match "^[^/]+" end)
show("In all", totals)
print(("\nThe lines that did not run are in %s/missed.txt"):format(folder))

for _, total in ipairs(totals) do
  if percent(total) < LEAST_PERCENT then
    print(("%s must reach %d%%"):format(total.name, LEAST_PERCENT))
    os.exit(1)
  end
end
