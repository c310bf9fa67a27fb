-- Lua source as tokens. It takes any text, since the prompt must also look at what is unfinished or is no Lua.
local lexer = {}

---@class tycho.cli.Token
---@field kind "name"|"keyword"|"number"|"string"|"symbol"
---@field text string
---@field first integer
---@field last integer

---@param words string
---@return table<string, boolean>
local function set_of(words)
  local set = {}
  for word in words:gmatch "%S+" do set[word] = true end
  return set
end

local STARTS_STATEMENT = set_of "break do for function goto if local repeat return while ::"
local ENDS_EXPRESSION = set_of "end false nil true ... ) ] }"
local OPENS, CLOSES = set_of "do for function if repeat while ( [ {", set_of "end until ) ] }"
local PAIRED = set_of "== ~= <= >= << >> // :: .."

lexer.KEYWORDS = set_of [[and break do else elseif end false for function goto if in local nil not or repeat return then
  true until while]]

---Where the long bracket that opens at `at` closes: nil if none opens there, false if it does not close.
---@param source string
---@param at integer
---@return integer|false|nil
local function long_bracket_end(source, at)
  local level = source:match("^%[(=*)%[", at)
  return level and (select(2, source:find("]" .. level .. "]", at, true)) or false)
end

---@param source string
---@param at integer of the opening quote
---@return integer|false
local function quote_end(source, at)
  local stops = "[\\" .. source:sub(at, at) .. "]"
  local stop = source:find(stops, at + 1)
  while stop and source:sub(stop, stop) == "\\" do stop = source:find(stops, stop + 2) end
  return stop or false
end

---@param source string
---@param at integer
---@return string kind
---@return integer|false last false if the source ends first
local function scan(source, at)
  if source:find("^%-%-", at) then
    local last = long_bracket_end(source, at + 2)
    if last == nil then last = source:find("\n", at, true) end
    return "comment", last or false
  end
  local bracket = long_bracket_end(source, at)
  if bracket ~= nil then return "string", bracket end
  if source:find("^['\"]", at) then return "string", quote_end(source, at) end
  local word = source:match("^[A-Za-z_][%w_]*", at)
  if word then return lexer.KEYWORDS[word] and "keyword" or "name", at + #word - 1 end
  local number = source:match("^%.?%d[%w.]*", at) -- the sign of an exponent passes for an operator
  if number then return "number", at + #number - 1 end
  return "symbol", source:find("^%.%.%.", at) and at + 2 or PAIRED[source:sub(at, at + 1)] and at + 1 or at
end

---@param source string
---@return tycho.cli.Token[] tokens without the comments
---@return boolean open the source ends inside a string or a comment
function lexer.tokens(source)
  local tokens, first = {}, source:find "%S"
  while first do
    local kind, last = scan(source, first)
    if not last then return tokens, true end
    if kind ~= "comment" then
      table.insert(tokens, { kind = kind, text = source:sub(first, last), first = first, last = last })
    end
    first = source:find("%S", last + 1)
  end
  return tokens, false
end

---Whether the token at `at` is a variable, rather than a field or anything else.
---@param tokens tycho.cli.Token[]
---@param at integer
---@return boolean
function lexer.is_variable(tokens, at)
  local before = at > 1 and tokens[at - 1].text
  return tokens[at] ~= nil and tokens[at].kind == "name" and before ~= "." and before ~= ":"
end

---In Lua's grammar, only a new statement can put a name or such a keyword right after a whole expression.
---@param tokens tycho.cli.Token[]
---@param at integer
---@return boolean
local function starts_statement(tokens, at)
  local token, before = tokens[at], tokens[at - 1]
  if not before or before.text == ";" or before.text == "::" or token.text == "local" then return true end
  local ended = ENDS_EXPRESSION[before.text] or before.kind ~= "symbol" and before.kind ~= "keyword"
    or before.text == ">" and at > 3 and tokens[at - 3].text == "<" and tokens[at - 2].text:find "^c[ol][no]s[te]$"
  return ended and (token.kind == "name" or STARTS_STATEMENT[token.text]) or false
end

---The tokens of each statement that is in no block.
---@param tokens tycho.cli.Token[]
---@return tycho.cli.Token[][]
function lexer.statements(tokens)
  local statements, open = {}, {}
  for at, token in ipairs(tokens) do
    if #open == 0 and starts_statement(tokens, at) then table.insert(statements, {}) end
    table.insert(statements[#statements], token)
    if token.text == "do" and (open[#open] == "for" or open[#open] == "while") then
      open[#open] = "do"
    elseif OPENS[token.text] then
      table.insert(open, token.text)
    elseif CLOSES[token.text] then
      table.remove(open)
    end
  end
  return statements
end

---Whether the tokens start as an expression can.
---@param tokens tycho.cli.Token[]
---@return boolean
function lexer.may_be_expression(tokens)
  if tokens[1].text == "function" then return not (tokens[2] and tokens[2].kind == "name") end
  return not STARTS_STATEMENT[tokens[1].text]
end

return lexer
