-- Remarks on an entry that is good Lua, but is likely not to do what someone from Python means by it.
local core = require "tycho.core"
local lexer = require "tycho.cli.lexer"
local lookup = require "tycho.cli.repl.lookup"

local CONSTANTS = { True = "true", False = "false", None = "nil, or false where PyTorch takes None" }

---The token at which the path that starts at `first` ends.
---@param tokens tycho.cli.Token[]
---@param first integer
---@return integer
local function path_end(tokens, first)
  local after = tokens[first + 1] and tokens[first + 1].text
  if after == "." or after == ":" then return path_end(tokens, first + 2) end
  return after == "[" and path_end(tokens, first + 3) or first
end

---Whether the `==` or `~=` at `at` has a tensor on one side, and on the other no nil and not the same tensor.
---@param session tycho.cli.Session
---@param tokens tycho.cli.Token[]
---@param at integer
---@return boolean
local function compares_tensor(session, tokens, at)
  local left, right = lookup.path(session, tokens, at - 1), lookup.path(session, tokens, path_end(tokens, at + 1))
  local first = at - 1
  while first > 2 and (tokens[first].text == "]" or tokens[first - 1].text == ".") do
    first = first - (tokens[first].text == "]" and 3 or 2)
  end
  if first > 1 and tokens[first - 1].text == "#" then return false end
  return (core.is_tensor(left) or core.is_tensor(right)) and not rawequal(left, right) and tokens[at + 1].text ~= "nil"
end

---@param session tycho.cli.Session
---@param source string that compiles
---@param entry tycho.cli.Entry
---@return string?
return function(session, source, entry)
  if entry.closed then
    return ("'%s' is closed when its entry ends: put it in a `do ... end` block with the code that needs it")
      :format(entry.closed)
  end
  local tokens = lexer.tokens(source)
  for at, token in ipairs(tokens) do
    local assigned = tokens[at + 1] and tokens[at + 1].text == "="
    if CONSTANTS[token.text] and lexer.is_variable(tokens, at) and not assigned and session:get(token.text) == nil then
      return ("%s is an undefined variable, so it is nil: write %s"):format(token.text, CONSTANTS[token.text])
    end
    if (token.text == "==" or token.text == "~=") and compares_tensor(session, tokens, at) then
      return token.text .. " asks whether two values are the same tensor: x:eq(y) and x:ne(y) give a mask, "
        .. "and x:equal(y) a boolean"
    end
  end
end
