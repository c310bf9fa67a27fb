local system = require "spec.support.system"

local PROGRAM = [[
local tycho = require "tycho"
tycho.distributed.init_process_group()
load(%q)(tycho, tycho.distributed.get_rank(), require "spec.support.check", %q)]]

---Runs `fn(tycho, rank, check, argument)`, which has no upvalues, on `count` ranks under mpirun. `settings` are
---assignments of environment variables. Returns { out, err, status }.
return function(count, fn, argument, settings)
  local folder = system.make_folder()
  local path = system.write(folder .. "/rank.lua", PROGRAM:format(string.dump(fn), argument))
  local command = "TMPDIR=%s %s timeout 300 mpirun -n %d lua5.4 %s"
  local result = system.run(command:format(system.quote(folder), settings or "", count, system.quote(path)))
  system.remove(folder)
  return result
end
