-- A plain read-eval-print loop. Prompts appear only on a terminal, so piped input gives just its results.
local tycho = require "tycho"
local core = require "tycho.core"
local info = require "tycho.cli.info"
local protected = require "tycho.cli.protected"

local on_terminal = core.terminal_width(io.stdin) ~= nil

---@param prompt string
---@return string? line nil at the end of the input
local function read_line(prompt)
  if on_terminal then io.stdout:write(prompt) end
  io.stdout:flush()
  return io.stdin:read "l"
end

---@param problem string
---@return boolean
local function ends_too_soon(problem) return problem:find "<eof>$" ~= nil end

---Reads lines until they make an expression, statements, or an error that no more input can mend.
---@return function? chunk
---@return string? problem with no chunk and no problem, the input has ended
local function read_chunk()
  local source = read_line "> "
  while source do
    local expression, expression_problem = load("return " .. source, "=stdin", "t")
    if expression then return expression end
    local statements, problem = load(source, "=stdin", "t")
    if statements then return statements end
    ---@cast problem string
    ---@cast expression_problem string
    if not ends_too_soon(problem) and not ends_too_soon(expression_problem) then return nil, problem end
    local line = read_line ">> "
    if not line then return nil, ends_too_soon(problem) and problem or expression_problem end
    source = source .. "\n" .. line
  end
end

---@param ... any
local function show(...)
  if select("#", ...) > 0 then print(...) end
end

---@param chunk function
local function evaluate(chunk) show(chunk()) end

return function()
  -- What a script that ran before has put in these names stays.
  for name, value in pairs { tycho = tycho, nn = tycho.nn, F = tycho.nn.functional } do
    if rawget(_G, name) == nil then rawset(_G, name, value) end
  end
  if on_terminal then print(info.version() .. ". tycho, nn and F are defined; Ctrl-D leaves.") end
  while true do
    local chunk, problem = read_chunk()
    if not chunk and not problem then break end
    if chunk then problem = select(2, protected(evaluate, chunk)) end
    if problem then
      io.stdout:flush()
      io.stderr:write(problem, "\n")
    end
  end
  if on_terminal then print() end
end
