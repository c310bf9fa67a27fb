-- The pages of the reference, from the texts that `?name` shows.
local catalog = require "tycho.help.catalog"
local layout = require "tycho.help.layout"
local texts = require "tycho.help.texts"

local WIDTH = 120
local NOTICE = "<!-- `./dev docs` writes this page from lua/tycho/help/topics. -->"

local INTRODUCTION = [[
Every public name, with the text that `?name` shows in the REPL. In the examples `tycho`, `nn` and `F` are defined as
they are there, and `-->` gives a result: a tensor as its elements, to 4 digits.

| In a signature | Meaning |
| --- | --- |
| `Tensor self, bool keepdim=False` | An op's [schema](custom-ops.md#declaring-an-op). Write `nil` for `None`. |
| `self` | The first argument, or what stands before `:`. |
| `Dim`, `Index`, `IndexTensor` | Positions, which count from 1. |
| `int[]`, `int[2]` | A sequence; one that may also be a single integer. Sizes that come last may be spread. |
| `Tensor(a)`, `Tensor(a!)` | The result may be a view of that argument; it is written to. |
| `path: string, mode?: string` | The parameters of what is no op. `?` marks an optional one; `list` is a sequence. |
| `*` | What follows goes only by name, in the last table. The others may go there too, and so may an op's `out`. |
]]

---The entries that each text describes, without those that only inherit it.
local described = {}
for _, entry in ipairs(catalog.entries) do
  local owner = catalog.by_name[entry.owner] or {}
  local inherited = catalog.member(owner.parent, entry.key)
  local is_shared = owner.kind == "class" and (entry.key == "is_a" or entry.key == "extend")
    and catalog.by_value[entry.value] ~= entry and entry.text == catalog.by_value[entry.value].text
  if entry.text and not is_shared and not (inherited and inherited.text == entry.text) then
    described[entry.text] = described[entry.text] or {}
    table.insert(described[entry.text], entry.name == entry.text.names[1] and 1 or #described[entry.text] + 1, entry)
  end
end

local function code(language, text) return ("```%s\n%s\n```"):format(language, text) end

---A heading for a text: the name of its first entry, or only the key if many classes share it.
local function heading(text)
  local first = described[text][1]
  return first.name == text.names[1] and catalog.spelling(first) or ":" .. first.key
end

local function section_of(text)
  local entries, others, in_place, lines = described[text], {}, {}, {}
  local is_common = heading(text):find "^:"
  for _, entry in ipairs(entries) do
    local spelling = catalog.spelling(entry)
    local word = "`" .. (is_common and spelling:match "([^.]*):" or spelling) .. "`"
    if spelling ~= heading(text) then table.insert(entry.in_place and in_place or others, word) end
  end
  for i, line in ipairs(catalog.signatures(entries[1])) do lines[i] = layout.signature(line, "", WIDTH) end
  local sentences = { text.description }
  sentences[#sentences + 1] = others[1] and (is_common and "Of " or "Also ") .. table.concat(others, ", ") .. "."
  sentences[#sentences + 1] = in_place[1] and "In place: " .. table.concat(in_place, ", ") .. "."
  local parts = { "### `" .. heading(text) .. "`" }
  parts[#parts + 1] = lines[1] and code("text", table.concat(lines, "\n"))
  parts[#parts + 1] = layout.paragraph(table.concat(sentences, " "), "", WIDTH)
  parts[#parts + 1] = code("lua", text.example)
  return table.concat(parts, "\n\n")
end

local files, index = {}, { NOTICE, "# Reference", INTRODUCTION:sub(1, -2) }
for _, page in ipairs(texts.pages) do
  local parts, rows = { NOTICE, "# " .. page.title }, { "| Section | Names |", "| --- | --- |" }
  for _, section in ipairs(page.sections) do
    local names = {}
    table.insert(parts, "## " .. section.title)
    for i, text in ipairs(section.texts) do
      assert(described[text], text.names[1] .. ": there is no such name, or it has two texts")
      table.insert(parts, section_of(text))
      names[i] = "`" .. described[text][1].key .. "`"
    end
    local anchor = section.title:lower():gsub("[^%w -]", ""):gsub(" ", "-")
    table.insert(rows, ("| [%s](reference/%s.md#%s) | %s |"):format(section.title, page.name, anchor,
      table.concat(names, ", ")))
  end
  files[("docs/reference/%s.md"):format(page.name)] = table.concat(parts, "\n\n") .. "\n"
  table.insert(index, "## " .. page.title .. "\n\n" .. table.concat(rows, "\n"))
end
files["docs/reference.md"] = table.concat(index, "\n\n") .. "\n"

return files
