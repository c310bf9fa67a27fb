-- What the launcher runs: main.lua LUA_FOLDER MODULE_FOLDER COMMAND [ARGS]
local lua_folder, module_folder = ...

-- The command always uses the Tycho that it was installed with.
package.path = ("%s/?.lua;%s/?/init.lua;%s"):format(lua_folder, lua_folder, package.path)
package.cpath = ("%s/?.so;%s"):format(module_folder, package.cpath)

-- MPICH's launcher overlooks the status of a rank that has not joined its job, and the others would wait for it for
-- ever, so that rank ends by a signal. This is finalized after all that the script makes, such as its open files.
local ending = setmetatable({}, {
  __gc = function(self)
    if not self.by_signal then return end
    io.stdout:flush()
    os.execute "sleep 0.2; kill $PPID" -- the launcher drops the output that it has not passed on yet
  end,
})

if not require "tycho.cli" { [0] = arg[3], select(4, ...) } then
  local group, ranks = package.loaded["tycho.distributed.group"], tonumber(os.getenv "PMI_SIZE" or 1) or 1
  ending.by_signal = os.getenv "PMI_FD" and ranks > 1 and not (group and group.joined)
  os.exit(1, true)
end
