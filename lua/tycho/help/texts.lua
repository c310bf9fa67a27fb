-- Reads the descriptions in topics/, which serve `?name`, the reference pages and the definitions for editors.
--
--     # Title of the page
--     ## Title of a section
--     @ nn.                                     goes before each name from here on; "tycho." is always left out
--     > local x = tycho.ones(2)                 joins each example below it that uses x without making it
--     name other.* (a: Tensor) -> Tensor        one text for several names; * stands for any one word
--       What it does.
--       > x:sum() --> 2                         a line of the example; a spec checks what follows the arrow
--     field: integer
--
-- Parameters are written only where help/signatures.lua cannot find them, and results only for what is no op or class.

local TOPICS = {
  "tensors", "shapes", "elementwise", "statistics", "linalg", "autograd", "library", "modules", "layers", "functional",
  "optim", "data", "distributions", "plots", "process", "distributed",
}

---@class tycho.help.Text
---@field names string[]
---@field parameters string?
---@field results string?
---@field type string? of a field or a constant
---@field description string
---@field example string

---@class tycho.help.Page
---@field name string
---@field title string
---@field sections { title: string, texts: tycho.help.Text[] }[]

---@param line string
---@param prefix string
---@return tycho.help.Text
local function read_heading(line, prefix)
  local names, rest = line:match "^([%w_.* ]+)(.*)$"
  local text = {
    names = {},
    parameters = rest:match "^%b()" and rest:match "^%b()":sub(2, -2),
    results = rest:match "%-> (.*)$",
    type = rest:match "^: (.*)$",
    description = "",
    example = "",
  }
  for name in names:gmatch "%S+" do table.insert(text.names, prefix .. name) end
  return text
end

---Puts the shared lines that an example needs before it.
---@param example string
---@param shared string[]
---@return string
local function completed(example, shared)
  for i = #shared, 1, -1 do
    local variable = "%f[%w_.:]" .. shared[i]:match "^local ([%w_]+)" .. "%f[^%w_]"
    local code = example:gsub('%b""', "")
    local is_made = code:find("local [%w_, ]*" .. variable) or code:find("for [%w_, ]*" .. variable .. "[%w_, ]* in ")
      or code:find("function%([%w_, ]*" .. variable)
    local is_used = code:gsub("[{,] [%w_]+ = ", " "):find(variable) -- not as a key
    if is_used and not is_made then example = shared[i] .. "\n" .. example end
  end
  return example
end

---@param name string
---@return tycho.help.Page
local function read_page(name)
  local page, prefix, shared = { name = name, sections = {} }, "", {}
  local source = require("tycho.help.topics." .. name):gsub("\n    +", " ") -- a heading's further lines
  for heading, body in source:gsub("\n(%S)", "\n\0%1"):gmatch "([^\n%z]+)([^%z]*)" do
    local mark, rest = heading:match "^([#@>]*) ?(.*)$"
    if mark == "#" then
      page.title = rest
    elseif mark == "##" then
      table.insert(page.sections, { title = rest, texts = {} })
    elseif mark == "@" then
      prefix = rest
    elseif mark == ">" then
      table.insert(shared, rest)
    else
      local text, sentences, code = read_heading(heading, prefix), {}, {}
      for line in body:gmatch "\n  ([^\n]+)" do
        if line:find "^> " then table.insert(code, line:sub(3)) else table.insert(sentences, line) end
      end
      text.description, text.example = table.concat(sentences, " "), completed(table.concat(code, "\n"), shared)
      table.insert(page.sections[#page.sections].texts, text)
    end
  end
  return page
end

local texts = {
  ---@type tycho.help.Page[]
  pages = {},
  ---@type tycho.help.Text[]
  all = {},
}

for i, name in ipairs(TOPICS) do
  texts.pages[i] = read_page(name)
  for _, section in ipairs(texts.pages[i].sections) do
    table.move(section.texts, 1, #section.texts, #texts.all + 1, texts.all)
  end
end

return texts
