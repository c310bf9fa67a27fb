-- Files, folders and child processes, as far as the samples need them.
local raise = require("lib.command").raise

local files = {}

---Runs a program. Each word reaches it as it is, whatever characters it holds.
---@param ... string the program and its arguments
---@return integer status 127 if there is no such program
---@return string output of both streams, without the last line break
function files.execute(...)
  local words = {}
  for i, word in ipairs { ... } do words[i] = "'" .. word:gsub("'", [['\'']]) .. "'" end
  local pipe = assert(io.popen(table.concat(words, " ") .. " 2>&1"))
  local output = pipe:read "a"
  local _, how, code = pipe:close()
  return how == "signal" and 128 + code or code --[[@as integer]], (output:gsub("%s+$", ""))
end

---@param path string
---@return boolean
function files.exists(path)
  local file <close> = io.open(path, "rb")
  return file ~= nil
end

---@param path string
---@return string
function files.read(path)
  local file <close>, problem = io.open(path, "rb")
  if not file then raise("cannot read %s", problem) end
  ---@cast file file*
  local bytes, reason = file:read "a"
  return bytes or raise("cannot read %s: %s", path, reason)
end

---Makes a folder and those above it, unless they exist.
---@param path string
function files.make_folder(path)
  local status, output = files.execute("mkdir", "-p", "--", path)
  if status ~= 0 then raise("cannot make the folder '%s': %s", path, output) end
end

---Makes the file at `path` appear whole or not at all, also if several processes make it at once.
---@param path string
---@param write fun(partial: string) fills the file at the path that it is given, or raises
function files.create(path, write)
  local partial = ("%s.%x.partial"):format(path, math.random(0))
  local _ <close> = setmetatable({}, { __close = function() os.remove(partial) end })
  write(partial)
  local moved, reason = os.rename(partial, path)
  if not moved then raise("cannot write '%s': %s", path, reason) end
end

---@param source string
---@param target string
function files.copy(source, target)
  files.create(target, function(partial)
    local status, output = files.execute("cp", "--", source, partial)
    if status ~= 0 then raise("cannot write '%s': %s", target, output) end
  end)
end

return files
