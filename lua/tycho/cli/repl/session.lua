-- Compiles the REPL's entries, so that the `local` variables of each last into the next. An entry becomes a function
-- whose upvalues are joined to the variables that it names, so closures go on sharing them, as within one file.
local hints = require "tycho.cli.hints"
local lexer = require "tycho.cli.lexer"

---@class tycho.cli.Local
---@field read fun(): any its one upvalue is the variable
---@field constant boolean

---@class tycho.cli.Session
---@field locals table<string, tycho.cli.Local>
local Session = {}
Session.__index = Session

---@class tycho.cli.Entry
---@field run function?
---@field problem string? why there is nothing to run
---@field unfinished boolean? more lines may mend the problem
---@field quiet boolean? a semicolon hides the result
---@field closed string? the name of a <close> variable that the last statement makes

local KEEP, PASS = "tycho_repl_keep", "tycho_repl_pass"

-- The globals that Tycho and the REPL cannot do without.
local globals, next, rawequal, rawget, rawset = _G, next, rawequal, rawget, rawset
local ESSENTIAL = {}
for name in ([[assert coroutine debug error getmetatable io ipairs load math next os package pairs pcall rawequal rawget
  rawlen rawset select setmetatable string table tonumber tostring type utf8 xpcall]]):gmatch "%S+" do
  ESSENTIAL[name] = globals[name]
end

---@return tycho.cli.Session
function Session.new() return setmetatable({ locals = {} }, Session) end

---The value of a variable. It runs no code of the user's.
---@param name string
---@return any
function Session:get(name)
  if self.locals[name] then return self.locals[name].read() end
  return rawget(globals, name)
end

---Sets a global, and drops a `local` that would hide it.
---@param name string
---@param value any
function Session:set(name, value)
  self.locals[name] = nil
  rawset(globals, name, value)
end

---After an assignment to an essential global, as in `type = "train"`, moves the value to a `local`, so that both the
---user and the library go on as they expect.
function Session:rescue_globals()
  for name, original in next, ESSENTIAL do
    local value = rawget(globals, name)
    if not rawequal(value, original) then
      self.locals[name] = { constant = false, read = function() return value end }
      rawset(globals, name, original)
    end
  end
end

---@param source string
---@return function?
---@return string?
local function compile(source)
  local chunk, problem = load(source, "=stdin", "t")
  -- A quote that is left open is an error of its own line, which Lua sees only at the line's end.
  if problem and problem:find "unfinished string" then return load(source .. "\n", "=stdin", "t") end
  return chunk, problem
end

---The variables that a statement declares, each with its attribute or "".
---@param statement tycho.cli.Token[]
---@return { name: string, attribute: string }[]
local function declared(statement)
  if statement[1].text ~= "local" then return {} end
  if statement[2].text == "function" then return { { name = statement[3].text, attribute = "" } } end
  local variables, at = {}, 2
  repeat
    local attribute = statement[at + 1] and statement[at + 1].text == "<" and statement[at + 2].text or ""
    table.insert(variables, { name = statement[at].text, attribute = attribute })
    at = at + (attribute == "" and 2 or 5)
  until not statement[at] or statement[at - 1].text ~= ","
  return variables
end

---The source with the calls that keep each variable as soon as it exists, so that a later error does not lose it.
---@param source string
---@param statements tycho.cli.Token[][]
---@param shown boolean the last statement is an expression
---@return string
local function instrument(source, statements, shown)
  local parts, done = {}, 0
  local function insert(after, text)
    table.insert(parts, source:sub(done + 1, after) .. text)
    done = after
  end
  for position, statement in ipairs(statements) do
    local last = statement[#statement]
    for _, variable in ipairs(declared(statement)) do
      insert(last.last, (" %s(%q, %s, function() return %s end);"):format(KEEP, variable.name,
        variable.attribute ~= "", variable.name))
    end
    if shown and position == #statements then
      -- A tail call would take the user's line off the stack, and out of messages.
      insert(statement[1].first - 1, (" return %s("):format(PASS))
      insert(last.text == ";" and last.first - 1 or last.last, ")")
    end
  end
  insert(#source, "")
  return table.concat(parts)
end

---@param body string
---@param tokens tycho.cli.Token[]
---@return function?
---@return string? problem
function Session:link(body, tokens)
  local declarations, named = {}, {}
  for at, token in ipairs(tokens) do
    local variable = lexer.is_variable(tokens, at) and not named[token.text] and self.locals[token.text]
    if variable then
      named[token.text] = variable
      table.insert(declarations, ("local %s %s = ... "):format(token.text, variable.constant and "<const>" or ""))
    end
  end
  local maker, problem = compile(("local %s, %s = ... %s return function(...) %s\nend"):format(KEEP, PASS,
    table.concat(declarations), body))
  if not maker then return nil, problem end

  local function keep(name, constant, read)
    local value = read() -- Lua gives a constant such as 5 no upvalue
    self.locals[name] = { constant = constant, read = constant and function() return value end or read }
  end
  local run = maker(keep, function(...) return ... end)
  for index = 1, debug.getinfo(run, "u").nups do
    local variable = named[debug.getupvalue(run, index)]
    if variable then debug.upvaluejoin(run, index, variable.read, 1) end
  end
  return run
end

---@param problem string?
---@return boolean
local function ends_too_soon(problem) return problem ~= nil and problem:find "<eof>$" ~= nil end

---@param source string
---@param problem string of the source as statements
---@param other string? of the source as ending in an expression
---@return tycho.cli.Entry
local function refusal(source, problem, other)
  local telling = other and not other:find "<eof> expected" and not other:find "near 'return'"
  local last_line = source:match "^.*\n(.*)$" or source
  -- Python's `if x:` would leave Lua waiting for the name of a method.
  local waits_in_vain = problem:find "<name> expected" and last_line:find ":%s*$" and hints.for_line(last_line)
  return {
    problem = hints.syntax(telling and other or problem, source),
    unfinished = (ends_too_soon(problem) or ends_too_soon(other)) and not waits_in_vain,
  }
end

---Compiles statements. If the last of them is an expression, the entry returns its values.
---@param source string
---@return tycho.cli.Entry
function Session:compile(source)
  local tokens = lexer.tokens(source)
  local statements = lexer.statements(tokens)
  local last = statements[#statements]
  local expression, other
  if last and lexer.may_be_expression(last) and last[1].text ~= ";" then
    expression, other = compile(source:sub(1, last[1].first - 1) .. " return " .. source:sub(last[1].first))
  elseif not last then
    expression, other = nil, select(2, compile("return " .. source)) -- a string that is still open is no token
  end
  local problem = not expression and select(2, compile(source))
  if problem then return refusal(source, problem, other) end

  local entry = { quiet = last and last[#last].text == ";" }
  entry.run, entry.problem = self:link(instrument(source, statements, expression ~= nil), tokens)
  for _, variable in ipairs(last and declared(last) or {}) do
    if variable.attribute == "close" then entry.closed = variable.name end
  end
  return entry
end

return Session
