-- `tycho tools/generate.lua WHAT FOLDER` writes the files of tools/WHAT.lua into a folder that exists.
local what, folder = ...
package.path = arg[0]:gsub("tools/generate%.lua$", "?.lua;") .. package.path

for path, text in pairs((require("tools." .. what))) do
  local file = assert(io.open(folder .. "/" .. path, "w"))
  assert(file:write(text))
  assert(file:close())
end
