-- What Tab does at the prompt.
local errors = require "tycho.errors"
local lexer = require "tycho.cli.lexer"
local lookup = require "tycho.cli.repl.lookup"

local MAX_ROWS = 40

---The names that can come after the token at `at`, as keys.
---@param session tycho.cli.Session
---@param tokens tycho.cli.Token[]
---@param at integer
---@return table<any, any>
local function candidates(session, tokens, at)
  local separator = tokens[at] and tokens[at].text
  if separator == "%" and at == 1 then return { time = true } end
  if separator ~= "." and separator ~= ":" then
    local names = lookup.keys(_G)
    for name in pairs(session.locals) do names[name] = true end
    for name in pairs(lexer.KEYWORDS) do names[name] = true end
    return names
  end
  local owner = lookup.path(session, tokens, at - 1)
  local names = lookup.keys(owner)
  for name in pairs(names) do
    if lexer.KEYWORDS[name] or separator == ":" and not errors.is_callable(lookup.get(owner, name)) then
      names[name] = nil
    end
  end
  return names
end

---The names in columns, read downwards.
---@param names string[]
---@param width integer
---@return string
local function listing(names, width)
  local cell = 0
  for _, name in ipairs(names) do cell = math.max(cell, #name + 2) end
  local columns = math.max(1, (width + 1) // cell)
  local count = math.min(#names, columns * MAX_ROWS)
  local rows, lines = (count + columns - 1) // columns, {}
  for row = 1, rows do
    local cells = {}
    for at = row, count, rows do table.insert(cells, names[at] .. (" "):rep(cell - #names[at])) end
    lines[row] = table.concat(cells):match "^(.-) *$"
  end
  if count < #names then table.insert(lines, ("... and %d more"):format(#names - count)) end
  return table.concat(lines, "\n")
end

---@param session tycho.cli.Session
---@param text string all that is before the cursor
---@param width integer of the terminal
---@return string? inserted
---@return string? shown the choices, when they have no more in common
return function(session, text, width)
  local tokens, open = lexer.tokens(text)
  if open or not text:find "[%w_.:%%]$" then return "\t" end
  local last = tokens[#tokens]
  local prefix = last.kind == "symbol" and "" or table.remove(tokens).text
  local matches = {}
  for name in pairs(candidates(session, tokens, #tokens)) do
    local fits = type(name) == "string" and name:sub(1, #prefix) == prefix and name:find "^[A-Za-z_][%w_]*$"
    if fits and (prefix ~= "" or name:sub(1, 1) ~= "_") then table.insert(matches, name) end
  end
  if #matches == 0 then return nil end
  table.sort(matches)
  local first, final, common = matches[1], matches[#matches], #prefix
  while common < #first and first:byte(common + 1) == final:byte(common + 1) do common = common + 1 end
  if common > #prefix or #matches == 1 then return first:sub(#prefix + 1, common) end
  return nil, listing(matches, width)
end
