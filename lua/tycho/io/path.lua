local errors = require "tycho.errors"

---Raises unless an argument is a string that can name a file.
---@param fname string
---@param position integer
---@param name string
---@param path any
return function(fname, position, name, path)
  if type(path) ~= "string" then errors.argument(fname, position, name, "string", path) end
  if path == "" or path:find("\0", 1, true) then
    errors.raise("%s: argument %d '%s': expected a path, got %q", fname, position, name, path)
  end
end
