-- What to write instead, for the errors that Lua itself gives to a habit from Python.
local hints = {}

---Patterns for a line whose tokens are parted by spaces and whose strings are empty. The first that fits counts.
local SYNTAX = {
  { "^import ", 'a module is loaded with `local tycho = require "tycho"`; torch.nn is tycho.nn' },
  { "^from .* import ", 'write `local nn = require("tycho").nn`: a module is a table, which `require` returns' },
  { "^with ", "write `tycho.no_grad(function() ... end)`, or `local _ <close> = tycho.no_grad()` in a block" },
  { "^def ", "write `function name(x) ... end`" },
  { "^class ", 'write `Net = nn.Module:extend("Net")`, then `function Net:init()` and `function Net:forward(x)`' },
  { "^for .* in range %(", "write `for i = 1, n do ... end`" },
  { "^for .* :$", "write `for i, value in ipairs(list) do ... end`, or `for x, y in loader:iter() do ... end`" },
  { "^while .* :$", "write `while condition do ... end`" },
  { "^e?l?if .* :$", "write `if condition then ... elseif other then ... else ... end`" },
  { "^else :$", "write `else`, with no colon" },
  { "^#", "a comment starts with --" },
  { " lambda .*:", "write `function(x) return ... end`" },
  { " @ ", "write a:matmul(b) for a @ b" },
  { " %* %* ", "write a ^ b for a ** b" },
  { " ([-+*/]) = ", "write x = x %s y; methods such as x:add_(y) and x:mul_(y) change a tensor in place" },
  { " ! = ", "write a ~= b, or a:ne(b) to compare the values of tensors" },
  { " [.:] repeat ", "repeat is a keyword of Lua: write x:tile(...)" },
  { "[%w_%])] %[ [^%[%](){}]*[:,]", "write x[{ {}, 1 }] for x[:, 0], and x[{ { 1, 3 } }] for x[0:3]" },
  { "[=(,] %[ ", "a list is written with braces, as in { 1, 2, 3 }" },
  { "^%[ ", "a list is written with braces, as in { 1, 2, 3 }" },
  { "[(,] ([%w_]+) = [^{}]*%)", "keywords go in a last table, as in f(x, { %s = ... })" },
  { "[=(,] %( [^()]* ,", "a tuple is written with braces, as in { 2, 3 }" },
  { '" : ', "a table by name is written as { lr = 0.1 }" },
}

---Patterns for a message.
local RUNTIME = {
  { "nil value %(global 'torch'%)", 'the library is `tycho`, from `local tycho = require "tycho"`' },
  { "nil value %(global 'np'%)", "there is no NumPy: use the functions of `tycho`" },
  { "nil value %(global 'plt'%)", "draw with tycho.plot.line, tycho.plot.histogram or tycho.plot.image" },
  { "call a nil value %(global 'help'%)", "at the prompt, write ?name, as in ?F.relu" },
  { "call a nil value %(global 'len'%)", "write #x" },
  { "call a nil value %(global 'range'%)", "write `for i = 1, n do`, or tycho.arange for a tensor" },
  { "call a nil value %(global 'enumerate'%)", "write `for i, value in ipairs(list) do`" },
  { "call a nil value %(global 'str'%)", "write tostring(x)" },
  { "call a nil value %(global 'float'%)", "x:item() gives a tensor's value" },
  { "call a nil value %(global 'isinstance'%)", "write module:is_a(nn.Linear), or tycho.is_tensor(x)" },
  { "call a nil value %(global 'super'%)", "write Parent.init(self, ...); a child of nn.Module needs no such call" },
  { "call a table value %(for iterator", "to loop over a sequence, write `for i, value in ipairs(list) do`" },
  { "'for iterator'.*tycho%.Tensor", "to loop over a tensor, write `for i = 1, #x do`, and read x[i]" },
  { "call a tycho%.Tensor value %(for iterator", "to loop over a tensor, write `for i = 1, #x do`, and read x[i]" },
  { "index a nil value %(field 'grad'%)", "a grad is nil until backward reaches a leaf with requires_grad = true" },
  { "call a tycho%.%w+ value %(method '([%w_]+)'%)", "it is a field: write x.%s, with no call" },
  { "call a tycho%.Shape value %(field '([%w_]+)'%)", "it is a field: write x.%s, with no call" },
  { "index a function value %(field 'size'%)", "write x:size(1), or x.shape[1]" },
  { "number expected, got tycho%.Tensor", "x:item() gives a tensor's value as a number" },
  { "index a boolean value$", "== and ~= compare identity and give one boolean: for a mask write x:eq(y) or x:ne(y)" },
  { "index a nil value %(field 'integer index'%)", "if the position is 0: the first of a sequence is list[1]" },
}

---@param rules [string, string][]
---@param text string
---@return string?
local function first_fit(rules, text)
  for _, rule in ipairs(rules) do
    local captured = text:match(rule[1])
    if captured then return rule[2]:format(captured) end
  end
end

---@param line string that did not compile
---@return string?
function hints.for_line(line)
  local words = {}
  for i, token in ipairs((require("tycho.cli.lexer").tokens(line))) do
    words[i] = token.kind == "string" and '""' or token.text
  end
  return first_fit(SYNTAX, table.concat(words, " "))
end

---@param message string
---@param hint string?
---@return string
local function joined(message, hint) return hint and message .. "\nhint: " .. hint or message end

---A syntax error, with the hint for its line. Lua may notice only at the next line that has any code.
---@param message string
---@param source string
---@return string
function hints.syntax(message, source)
  local left, line, before = tonumber(message:match ":(%d+): ") or 0, "", ""
  for text in source:gmatch "[^\n]*" do
    if left == 0 then break end
    left = left - 1
    if text:find "%S" then line, before = text, line end
  end
  local unnoticed = before:find ":%s*$" or before:find "^%s*#"
  return joined(message, unnoticed and hints.for_line(before) or hints.for_line(line))
end

---An error of running code, with its hint.
---@param message string
---@return string
function hints.runtime(message) return joined(message, first_fit(RUNTIME, message)) end

return hints
