local system = require "spec.support.system"

---Runs `fn(api, argument)`, which has no upvalues, in a process of its own, since a fault ends a context for good.
---`settings` are assignments of environment variables. Returns { out, err, status }.
return function(fn, argument, settings)
  local code = ('load(%q)(require "spec.cuda.sim.api", %q)'):format(string.dump(fn), argument)
  return system.run(("ulimit -c 0; TYCHO_SIM_RECORDS= %s lua5.4 -; exit $?"):format(settings or ""), code)
end
