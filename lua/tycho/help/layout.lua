-- Breaks text into lines.
local layout = {}

---@param pieces string[] joined by spaces, or by line breaks
---@param first string goes before the first line
---@param indent string goes before the others
---@param width integer
---@return string
local function fill(pieces, first, indent, width)
  local lines = { first .. (pieces[1] or "") }
  for i = 2, #pieces do
    local longer = lines[#lines] .. " " .. pieces[i]
    if utf8.len(longer) <= width then lines[#lines] = longer else table.insert(lines, indent .. pieces[i]) end
  end
  return table.concat(lines, "\n")
end

---@param text string
---@param indent string
---@param width integer
---@return string
function layout.paragraph(text, indent, width)
  local words = {}
  for word in text:gmatch "%S+" do table.insert(words, word) end
  return fill(words, indent, indent, width)
end

---Breaks only between parameters.
---@param text string
---@param indent string
---@param width integer
---@return string
function layout.signature(text, indent, width)
  local parameters = {}
  for parameter in text:gsub(", ([%a*.])", ",\n%1"):gmatch "[^\n]+" do table.insert(parameters, parameter) end
  return fill(parameters, indent, indent .. "    ", width)
end

return layout
