-- Makes any string safe to show on one line, and measures it.
local text = {}

local MAX_CHARACTERS = 300
local REPLACEMENT = "\u{FFFD}"

-- Pairs of a first and a last code point.
local UNSAFE = { 0, 0x1F, 0x7F, 0x9F, 0x2028, 0x202E, 0x2066, 0x2069, 0xFFFE, 0xFFFF } -- controls, changes of direction
local ZERO_WIDTH = {
  0x300, 0x36F, 0x483, 0x489, 0x591, 0x5BD, 0x610, 0x61A, 0x64B, 0x65F, 0x1AB0, 0x1AFF, 0x1DC0, 0x1DFF, 0x200B, 0x200F,
  0x2060, 0x2064, 0x20D0, 0x20FF, 0x3099, 0x309A, 0xFE00, 0xFE0F, 0xFE20, 0xFE2F, 0xFEFF, 0xFEFF, 0xE0000, 0xE01EF,
}
local WIDE = {
  0x1100, 0x115F, 0x231A, 0x231B, 0x23E9, 0x23F3, 0x26A1, 0x26A1, 0x2705, 0x2705, 0x2728, 0x2728, 0x274C, 0x274C,
  0x2753, 0x2757, 0x2B50, 0x2B50, 0x2E80, 0xA4CF, 0xAC00, 0xD7A3, 0xF900, 0xFAFF, 0xFE30, 0xFE6F, 0xFF00, 0xFF60,
  0xFFE0, 0xFFE6, 0x1F300, 0x1FAFF, 0x20000, 0x3FFFD,
}

---@param ranges integer[]
---@param code integer
---@return boolean
local function within(ranges, code)
  for i = 1, #ranges, 2 do
    if code <= ranges[i + 1] then return code >= ranges[i] end
  end
  return false
end

---Valid UTF-8 of a bounded length, in which line breaks and tabs are spaces and other controls are U+FFFD.
---@param raw string
---@return string
function text.clean(raw)
  local characters, at = {}, 1
  while at <= #raw and #characters < MAX_CHARACTERS do
    local code = utf8.len(raw, at, at) and utf8.codepoint(raw, at)
    local character = code and utf8.char(code) or REPLACEMENT
    at = at + (code and #character or 1)
    if code and within(UNSAFE, code) then character = character:find "^[\t\n\r]" and " " or REPLACEMENT end
    table.insert(characters, character)
  end
  return table.concat(characters) .. (at <= #raw and "…" or "")
end

---The columns that a clean text takes on a terminal.
---@param clean string
---@return integer
function text.columns(clean)
  local count = 0
  for _, code in utf8.codes(clean) do
    count = count + (within(ZERO_WIDTH, code) and 0 or within(WIDE, code) and 2 or 1)
  end
  return count
end

---A clean text, cut short with `mark` if it is wider than `room`.
---@param clean string
---@param room number
---@param measure fun(clean: string): number
---@param mark string
---@return string
function text.fit(clean, room, measure, mark)
  if measure(clean) <= room then return clean end
  local used = measure(mark)
  if used > room then return "" end
  for at, code in utf8.codes(clean) do
    used = used + measure(utf8.char(code))
    if used > room then return clean:sub(1, at - 1) .. mark end
  end
  return clean
end

---The keys of a table of names, in the order that people expect: "layer2" before "layer10".
---@param named table<string, any>
---@return string[]
function text.sorted_names(named)
  local names, padded = {}, {}
  for name in pairs(named) do
    table.insert(names, name)
    padded[name] = name:gsub("%d+", function(digits) return ("0"):rep(20 - #digits) .. digits end) .. " " .. name
  end
  table.sort(names, function(a, b) return padded[a] < padded[b] end)
  return names
end

return text
