-- A few of the failures that `./dev stress allocations` tries.
local system = require "spec.support.system"

local quote = system.quote

local POINTS, SEED = os.getenv "TYCHO_FAILURE_POINTS", os.getenv "TYCHO_FAILURE_SEED" or "1"

describe("running out of memory #c", function()
  local folder
  setup(function()
    folder = system.make_folder()
    -- The leak check excuses what the dynamic loader allocates, and only tail calls let it see that.
    local result = system.run(("cc -O2 -g -D_GNU_SOURCE -shared -fPIC -I%s %s -o %s/failing.so"):format(
      quote(os.getenv "TYCHO_LUA_INCLUDE" or "/usr/include/lua5.4"), "spec/stress/allocations/failing.c",
      quote(folder)))
    assert(result.status == 0, result.err)
  end)
  teardown(function() system.remove(folder) end)

  for task in ("step large save load formats transforms modes declare ops writes"):gmatch "%a+" do
    it("is an error that leaks nothing and spoils no later run: " .. task, function()
      local points = POINTS or task == "step" and 8 or 3
      -- LD_PRELOAD has no way to quote a space, so it gets the name alone.
      local result = system.run(([[
        folder=%s
        LD_LIBRARY_PATH=$folder${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} LD_PRELOAD=failing.so \
        ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 \
        lua5.4 spec/stress/allocations/sweep.lua %s "$folder" %d %d]]):format(quote(folder), task, points, SEED))
      assert(result.status == 0, result.out .. result.err)
      if POINTS then io.write(result.out) end
    end)
  end
end)
