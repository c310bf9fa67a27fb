local tycho = require "tycho"

---What a profile of `fn(...)` holds: the events of its Chrome trace, each with `name` and `args.bytes`.
return function(fn, ...)
  local report, path = tycho.profiler.profile(fn, ...), os.tmpname()
  report:export_chrome_trace(path)
  local events = tycho.io.read_json(path).traceEvents
  os.remove(path)
  return events
end
