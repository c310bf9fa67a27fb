-- Runs a function in a copy of this process, in a temporary folder, under a cap on memory and on the time of each step.
local lfs = require "lfs"
local system = require "spec.support.system"

local MEMORY = 1 << 29

local folder = system.make_folder()
local built = system.run(("cc -D_GNU_SOURCE -shared -fPIC -I%s spec/stress/isolate.c -o %s/isolate.so"):format(
  system.quote(os.getenv "TYCHO_LUA_INCLUDE" or "/usr/include/lua5.4"), system.quote(folder)))
assert(built.status == 0, built.err)
local isolate = assert(package.loadlib(folder .. "/isolate.so", "luaopen_isolate"))()

local isolated = {
  ---`step(number)` starts the clock again. A step whose number is negative has no limit.
  step = isolate.step,
}

---Returns `how` ("ended", "crashed" or "hung"), the last `step`, the `output`, and the string from `fn` as `result`.
---The child closes its Lua state, so a leak that the sanitizer finds counts as a crash.
function isolated.run(seconds, fn, ...)
  local files, output, result = folder .. "/files", folder .. "/output", system.write(folder .. "/result", "")
  assert(lfs.mkdir(files))
  local child = isolate.start(output, MEMORY)
  if not child then
    assert(lfs.chdir(files))
    local ok, text = xpcall(fn, debug.traceback, ...)
    if ok then system.write(result, text or "") else print(text) end
    if ok then isolate.step(-1) end
    os.exit(ok, ok)
  end
  local how, step = isolate.wait(child, seconds)
  for name in lfs.dir(files) do os.remove(files .. "/" .. name) end
  assert(lfs.rmdir(files))
  return { how = how, step = step, output = system.read(output), result = system.read(result) }
end

---Removes the folder.
function isolated.finish() system.remove(folder) end

return isolated
