-- The tycho command: its options are those of the standalone Lua interpreter.
local protected = require "tycho.cli.protected"

local USAGE = [=[
usage: tycho [options] [script [args]]
       tycho info

With no script, -e or -v, it starts the REPL, in which tycho, nn and F are defined.

  -e CODE        run CODE
  -i             start the REPL after the script
  -l [NAME=]MOD  require MOD into the global NAME, or MOD
  -W             turn Lua's warnings on
  -v, --version  show the version
  -h, --help     show this text
  --             stop reading options
  -              run standard input as the script
  info           show the version, instruction set, BLAS, threads and GPUs
]=]

---@param message string
---@return false
local function complain(message)
  io.stdout:flush()
  io.stderr:write("tycho: ", message, "\n")
  return false
end

---@param chunk function?
---@param problem string? why there is no chunk
---@param ... string the chunk's arguments
---@return boolean ok
local function run(chunk, problem, ...)
  if not chunk then return complain(problem --[[@as string]]) end
  local ok, report = protected.call(chunk, ...)
  return ok or complain(report)
end

---@param source string
---@return boolean ok
local function run_code(source)
  local chunk, problem = load(source, "=(command line)")
  return run(chunk, problem and require("tycho.cli.hints").syntax(problem, source))
end

---@param path string? nil for standard input
---@return boolean ok
local function run_script(path)
  local chunk, problem = loadfile(path)
  local file <close> = problem and path and problem:find ":%d+: " and io.open(path) or nil
  if problem and file then problem = require("tycho.cli.hints").syntax(problem, file:read "a" or "") end
  return run(chunk, problem, table.unpack(arg))
end

---Makes Ctrl-C in the REPL reach the coroutines that are made from now on.
local function watch_coroutines()
  require "tycho"
  local core = require "tycho.core"
  for _, name in ipairs { "create", "wrap" } do rawset(coroutine, name, core.watching(coroutine[name])) end
end

---What the options do, in the order in which they were given.
---@type table<string, fun(value: string): boolean>
local actions = {
  e = run_code,
  l = function(value)
    local name, module = value:match "^(.-)=(.*)$"
    return run(function() _G[name or value] = require(module or value) end)
  end,
  W = function() return run(warn, nil, "@on") end,
  v = function() return run(function() print(require("tycho.cli.info").version()) end) end,
}

---@class tycho.cli.Options
---@field steps [string, string][] an action's letter and its value
---@field script integer? where the script's name stands among the words
---@field stdin boolean? the script is standard input
---@field interactive boolean?
---@field has_work boolean? an option stands in for the REPL
---@field help boolean?

---@param words string[]
---@return tycho.cli.Options? options
---@return string? problem
local function parse(words)
  local options, at = { steps = {} }, 1
  while words[at] and words[at]:find "^%-." and words[at] ~= "--" do
    local word = words[at]
    local letter, value = word:match "^%-([el])(.*)$"
    if value == "" then
      at = at + 1
      value = words[at]
      if not value then return nil, ("'%s' needs an argument"):format(word) end
    elseif word == "-v" or word == "--version" then
      letter = "v"
    elseif word == "-W" then
      letter = "W"
    elseif word == "-i" then
      options.interactive = true
    elseif word == "-h" or word == "--help" then
      options.help = true
    elseif not letter then
      return nil, ("unknown option '%s'"):format(word)
    end
    if letter then table.insert(options.steps, { letter, value }) end
    options.has_work = options.has_work or letter == "e" or letter == "v"
    at = at + 1
  end
  options.stdin = words[at] == "-"
  if words[at] == "--" then at = at + 1 end
  options.script = words[at] and at
  return options
end

---@param words string[] the command's arguments, with its own name at 0
---@return boolean ok
return function(words)
  if words[1] == "info" then
    if words[2] then return complain "info takes no arguments; run a script of that name as ./info" end
    return run(function() io.write(require("tycho.cli.info").report()) end)
  end
  local options, problem = parse(words)
  if not options then return complain(problem .. "\n" .. USAGE:sub(1, -2)) end
  if options.help then return io.write(USAGE) ~= nil end

  _G.arg = table.move(words, 0, #words, -(options.script or 0), {})
  local interactive = options.interactive or not (options.script or options.has_work)
  if interactive and not run(watch_coroutines) then return false end
  for _, step in ipairs(options.steps) do
    if not actions[step[1]](step[2]) then return false end
  end
  if options.script and not run_script(not options.stdin and words[options.script] or nil) then return false end
  return not interactive or run(function() require "tycho.cli.repl"() end)
end
