-- What a profile found, as a table to read and as a trace for Chrome's and Perfetto's viewers.
local core = require "tycho.core"
local errors = require "tycho.errors"
local file = require "tycho.io.file"
local signature = require "tycho.signature"

---@class tycho.Event
---@field name string
---@field kind "op"|"backward"|"region"
---@field start integer nanoseconds
---@field stop integer
---@field bytes integer of the tensors allocated meanwhile

---The sums over the events of one name, in one of the two passes. "Self" leaves out the events inside them.
---@class tycho.ProfileRow
---@field name string
---@field pass "forward"|"backward"
---@field calls integer
---@field self_time integer
---@field total_time integer
---@field self_memory integer
---@field total_memory integer
---@field open integer

---@class tycho.ProfileReport
local Report = {}

---@class tycho.Profile
---@field whole tycho.Event
---@field events tycho.Event[] in the order in which they began

---@type table<any, tycho.Profile>
local profiles = setmetatable({}, { __mode = "k" })

---@param events tycho.Event[]
---@return tycho.ProfileRow[]
local function rows_of(events)
  local rows, by_name, around = {}, {}, {}
  for _, event in ipairs(events) do
    while #around > 0 and (around[#around].event.stop < event.stop or around[#around].event.stop <= event.start) do
      local row = table.remove(around).row
      row.open = row.open - 1
    end
    local outer, time = around[#around] and around[#around].row, event.stop - event.start
    local pass = event.kind == "backward" and "backward" or outer and outer.pass or "forward"
    local key = pass .. event.kind .. event.name
    local row = by_name[key]
    if not row then
      row = { name = event.name, pass = pass, calls = 0, open = 0 }
      row.self_time, row.total_time, row.self_memory, row.total_memory = 0, 0, 0, 0
      by_name[key], rows[#rows + 1] = row, row
    end
    if row.open == 0 then row.total_time, row.total_memory = row.total_time + time, row.total_memory + event.bytes end
    row.calls, row.open = row.calls + 1, row.open + 1
    row.self_time, row.self_memory = row.self_time + time, row.self_memory + event.bytes
    if outer then outer.self_time, outer.self_memory = outer.self_time - time, outer.self_memory - event.bytes end
    around[#around + 1] = { event = event, row = row }
  end
  return rows
end

---@param amount number
---@param factor integer between two units
---@param units string[]
---@return string
local function scaled(amount, factor, units)
  local unit = 1
  amount = math.max(amount, 0)
  while amount >= factor and unit < #units do amount, unit = amount / factor, unit + 1 end
  return (unit == 1 and "%.0f %s" or "%.1f %s"):format(amount, units[unit])
end

local function time_text(nanoseconds) return scaled(nanoseconds, 1000, { "ns", "us", "ms", "s" }) end
local function bytes_text(bytes) return scaled(bytes, 1024, { "B", "KiB", "MiB", "GiB", "TiB" }) end

---`text` as valid UTF-8.
---@param text string
---@return string
local function repaired(text)
  local parts, at = {}, 1
  while true do
    local valid, bad = utf8.len(text, at)
    parts[#parts + 1] = text:sub(at, valid and -1 or bad - 1)
    if valid then return table.concat(parts, "\u{FFFD}") end
    at = bad + 1
  end
end

---@param lines string[][]
---@return string
local function aligned(lines)
  local widths, texts = {}, {}
  for _, cells in ipairs(lines) do
    for i, cell in ipairs(cells) do widths[i] = math.max(widths[i] or 0, utf8.len(cell) or 0) end
  end
  for n, cells in ipairs(lines) do
    local padded = {}
    for i, cell in ipairs(cells) do
      local gap = (" "):rep(widths[i] - utf8.len(cell))
      padded[i] = i <= 2 and cell .. gap or gap .. cell
    end
    texts[n] = table.concat(padded, "  ")
  end
  return table.concat(texts, "\n")
end

local SORT_KEYS = {
  self_cpu_time_total = "self_time",
  cpu_time_total = "total_time",
  self_cpu_memory_usage = "self_memory",
  cpu_memory_usage = "total_memory",
  count = "calls",
}

---@param name string the method
---@param self any
---@return tycho.Profile
local function profile_of(name, self)
  return profiles[self] or errors.raise("%s: a method is called with ':', not '.'", name)
end

local read_table = signature("table", "self: any, sort_by?: string, row_limit?: integer")

---One line for each op, backward step and region. Keywords: `sort_by`, `row_limit`.
---@param ... any
---@return string
function Report:table(...)
  local profile = profile_of("table", self)
  local _, sort_by, row_limit = read_table(self, ...)
  local field, rows = SORT_KEYS[sort_by or "self_cpu_time_total"], rows_of(profile.events)
  if not field then
    errors.raise("table: 'sort_by': there is no column '%s'%s", sort_by, errors.suggest(sort_by, SORT_KEYS))
  end
  table.sort(rows, function(a, b)
    if a[field] ~= b[field] then return a[field] > b[field] end
    return a.name .. a.pass < b.name .. b.pass
  end)
  local total = profile.whole.stop - profile.whole.start
  local lines = { { "Name", "Pass", "Calls", "Self %", "Self time", "Total time", "Self memory", "Total memory" } }
  for i, row in ipairs(rows) do
    if row_limit and row_limit >= 0 and i > row_limit then break end
    lines[i + 1] = {
      (repaired(row.name):gsub("[\0-\31\127]", " ")), row.pass, tostring(row.calls),
      ("%.1f"):format(100 * math.max(row.self_time, 0) / math.max(total, 1)),
      time_text(row.self_time), time_text(row.total_time), bytes_text(row.self_memory), bytes_text(row.total_memory),
    }
  end
  return ("%s\nIn all: %s, and %s allocated"):format(aligned(lines), time_text(total),
    bytes_text(profile.whole.bytes))
end

---@param nanoseconds integer
---@return string
local function microseconds(nanoseconds) return ("%d.%03d"):format(nanoseconds // 1000, nanoseconds % 1000) end

local read_path = signature("export_chrome_trace", "self: any, path: string")

---Writes the events as JSON in the Trace Event Format. If that fails, an old file stays whole.
---@param ... any the path
function Report:export_chrome_trace(...)
  local profile = profile_of("export_chrome_trace", self)
  local entries, _, path = {}, read_path(self, ...)
  file.check_path("export_chrome_trace", 2, "path", path)
  for i, event in ipairs(profile.events) do
    entries[i] = ('{"name":%s,"cat":"%s","ph":"X","pid":1,"tid":1,"ts":%s,"dur":%s,"args":{"bytes":%d}}'):format(
      core.to_json(repaired(event.name)), event.kind, microseconds(event.start - profile.whole.start),
      microseconds(event.stop - event.start), event.bytes)
  end
  file.write("export_chrome_trace", path, function(output)
    file.check(output:write('{"displayTimeUnit":"ns","traceEvents":[\n' .. table.concat(entries, ",\n") .. "\n]}\n"))
  end)
end

local metatable = {
  __name = "tycho.ProfileReport",
  __metatable = "tycho.ProfileReport",
  __index = Report,
  __tostring = Report.table,
}

---@param events tycho.Event[] the first is the profile itself
---@return tycho.ProfileReport
return function(events)
  local report = setmetatable({}, metatable)
  profiles[report] = { whole = table.remove(events, 1), events = events }
  return report
end
