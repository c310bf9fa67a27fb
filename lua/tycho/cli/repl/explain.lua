-- What `?topic` shows.
local class = require "tycho.class"
local help = require "tycho.help"
local lexer = require "tycho.cli.lexer"
local lookup = require "tycho.cli.repl.lookup"

---The topic is a variable, a path from one, or a name in the manual, in that order.
---@param session tycho.cli.Session
---@param topic string
---@return string? text
---@return string? problem
return function(session, topic)
  topic = topic:gsub("%(%)$", "")
  local tokens = lexer.tokens(topic)
  local value = lookup.path(session, tokens, #tokens)
  local separator = #tokens > 2 and tokens[#tokens - 1].text
  local owner = (separator == "." or separator == ":") and lookup.path(session, tokens, #tokens - 2)
  -- The manual knows a member by its owner's class, and so can describe a field, or suggest the nearest name.
  local kind = owner and class.describe(owner)
  local name = kind and kind:find "^%u[%w_]*$" and kind .. "." .. tokens[#tokens].text or topic
  local text, problem = help.describe(name)
  local is_variable = #tokens == 1 and value ~= nil
  if text and not is_variable or value == nil then return text, problem end
  if type(value) == "string" then return nil, ("%s is a string"):format(topic) end
  return help.describe(value)
end
