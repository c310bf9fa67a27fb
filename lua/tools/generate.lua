-- `tycho generate.lua WHAT FOLDER` writes the files that the module tools.WHAT returns into a folder that exists.
local what, folder = ...

for path, text in pairs((require("tools." .. what))) do
  local file = assert(io.open(folder .. "/" .. path, "w"))
  assert(file:write(text))
  assert(file:close())
end
