-- Runs the user's code, and describes an error by its message and the user's own frames.

local MAX_FRAMES = 20

local protected = {
  ---The functions that the REPL has made of entries, which count as main chunks.
  ---@type table<function, boolean>
  entries = setmetatable({}, { __mode = "k" }),
}

-- Every file of Tycho has a source that starts with this.
local own_prefix = debug.getinfo(1, "S").source:match "^(.*)cli/protected%.lua$"

---@param thrown any
---@return string
local function describe(thrown)
  local metatable = debug.getmetatable(thrown)
  if type(thrown) == "string" or type(thrown) == "number" or metatable and rawget(metatable, "__tostring") then
    local ok, text = pcall(tostring, thrown)
    if ok then return require("tycho.cli.hints").runtime(text) end
  end
  return ("(error object is a %s value)"):format(type(thrown))
end

---@param frame debuginfo
---@return string
local function name_of(frame)
  if frame.what == "main" or protected.entries[frame.func] then return "main chunk" end
  if frame.name and frame.name ~= "?" then
    return ("%s '%s'"):format(frame.namewhat == "method" and "method" or "function", frame.name)
  end
  return ("function <%s:%d>"):format(frame.short_src, frame.linedefined)
end

---@param thrown any
---@return string
local function report(thrown)
  local lines, telling = {}, false
  for level = 2, math.maxinteger do
    local frame = debug.getinfo(level, "Slnf")
    if not frame then break end
    if frame.what ~= "C" and frame.source:sub(1, #own_prefix) ~= own_prefix then
      if #lines == MAX_FRAMES then
        table.insert(lines, "...")
        break
      end
      table.insert(lines, ("%s:%d: in %s"):format(frame.short_src, frame.currentline, name_of(frame)))
      telling = telling or not protected.entries[frame.func]
    end
  end
  if not telling then return describe(thrown) end
  return describe(thrown) .. "\nstack traceback:\n\t" .. table.concat(lines, "\n\t")
end

---As `pcall`, but an error comes back as the text to show.
---@param fn function
---@param ... any
---@return boolean ok
---@return any ...
function protected.call(fn, ...) return xpcall(fn, report, ...) end

return protected
