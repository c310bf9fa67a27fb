-- The calls that a function takes, in the types of the Lua language server.
local signatures = require "tycho.help.signatures"

local parameters = {}

local TENSOR = "tycho.Tensor"
local SCHEMA_TYPES = {
  Tensor = TENSOR, IndexTensor = TENSOR, int = "integer", Dim = "integer", Index = "integer", float = "number",
  Number = "number", Scalar = "number|boolean", bool = "boolean", str = "string", Device = "string",
  ScalarType = "tycho.dtype", Generator = "tycho.Generator",
}
local LUA_TYPES = {
  any = "any", boolean = "boolean", integer = "integer", number = "number", string = "string", table = "table",
  list = "table", ["function"] = "function",
}

---A type as a help text or a reader writes it, such as "Tensor[]|list".
---@param text string
---@return string
function parameters.type(text)
  return (text:gsub("%a[%w_.]*", function(word) return LUA_TYPES[word] or ("tycho." .. word) end))
end

---A type of a schema, such as "Tensor(a)[]" or "Dim[1]?".
local function schema_type(text)
  local word, marks = text:gsub("%b()", ""):match "^(%a+)(.*)$"
  local one = SCHEMA_TYPES[word]
  if not marks:find "%[" then return one end
  if marks:find "^%?" then return "(" .. one .. "|false)[]" end
  return (marks:find "%d" and one .. "|" or "") .. one .. "[]"
end

---The parts of a text between the commas that no brackets enclose.
local function split(text)
  local parts = {}
  for part in text:gsub("[[{].-[]}]", function(list) return (list:gsub(",", "\0")) end):gmatch "[^,]+" do
    table.insert(parts, (part:gsub("\0", ","):gsub("^ ", "")))
  end
  return parts
end

---A form of a call is { positional, named, results, spread }, and a parameter { name, type, optional, default }.
local function new_form(text, read)
  local form, only_by_name = { positional = {}, named = {}, results = {} }, false
  for _, part in ipairs(split(text)) do
    if part == "*" then
      only_by_name = true
    else
      local parameter = read(part)
      if not only_by_name then table.insert(form.positional, parameter) end
      if parameter.name ~= "..." then table.insert(form.named, parameter) end
    end
  end
  return form
end

local function schema_form(schema)
  local text, results = schema:match "^[^(]*%((.*)%) %-> (.*)$"
  local form = new_form(text, function(part)
    local kind, name, default = part:match "^(%S+) ([%w_]+)=?(.*)$"
    local may_be_none = kind:find "%?$" ~= nil
    return {
      name = name == "end" and "stop" or name,
      type = schema_type(kind) .. (may_be_none and not kind:find "^bool" and "|false" or ""),
      optional = default ~= "" or may_be_none,
      default = default ~= "" and default ~= "None" and default:gsub("^[TF]%l+$", string.lower) or nil,
    }
  end)
  for i, result in ipairs(split(results:match "^%((.*)%)$" or results)) do
    form.results[i] = schema_type(result:match "^%S+")
  end
  local last = form.positional[#form.positional]
  form.spread = last and not last.optional and last.type:find "integer%[%]$" ~= nil
  if form.results[1] == TENSOR then
    table.insert(form.named, { name = "out", type = form.results[2] and TENSOR .. "[]" or TENSOR })
  end
  if text:find "%*.*Device%?" then table.insert(form.named, { name = "requires_grad", type = "boolean" }) end
  return form
end

local function written_form(text, results)
  local form = new_form(text, function(part)
    local name, mark, kind, default = part:match "^([%w_.]+)(%??):? ?([^ ]*) ?=? ?(.*)$"
    local type = parameters.type(kind == "" and "any" or kind):gsub("function", "function|table") -- such as a module
    return { name = name, type = type, optional = mark == "?", default = default ~= "" and default or nil }
  end)
  for i, result in ipairs(split(results or "")) do form.results[i] = parameters.type(result) end
  return form
end

---The forms of a function or of a class's constructor: one for each overload.
---@param entry tycho.help.Entry
---@return table[]
function parameters.forms(entry)
  if not entry.op then
    local results = entry.kind == "class" and entry.name or not entry.text and "any" or entry.text.results
    return { written_form(entry.parameters or "...", results) }
  end
  local forms = {}
  for i, schema in ipairs((signatures.schemas(entry.op))) do forms[i] = schema_form(schema) end
  return forms
end

return parameters
