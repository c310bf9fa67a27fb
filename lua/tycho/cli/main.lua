-- What the launcher runs: main.lua LUA_FOLDER MODULE_FOLDER COMMAND [ARGS]
local lua_folder, module_folder = ...

-- The command always uses the Tycho that it was installed with.
package.path = ("%s/?.lua;%s/?/init.lua;%s"):format(lua_folder, lua_folder, package.path)
package.cpath = ("%s/?.so;%s"):format(module_folder, package.cpath)

if not require "tycho.cli" { [0] = arg[3], select(4, ...) } then os.exit(1, true) end
