local system = require "spec.support.system"

describe("the parsers", function()
  it("read or refuse seeded mutations of valid input", function()
    local targets = table.concat(system.list "spec/stress/fuzz/targets", "\n"):gsub("%.lua", "")
    -- In a process of its own, since schemas declare ops. Each write is synced, which is quick only in memory.
    local result = system.run(([[
      export TYCHO_FUZZ_FOLDER="$(mktemp -d -p /dev/shm 2>/dev/null || mktemp -d)"
      trap 'rm -rf -- "$TYCHO_FUZZ_FOLDER"' EXIT
      tycho spec/stress/fuzz/mutate.lua 500 %s]]):format((targets:gsub("\n", " "))))
    assert.same({ out = targets .. "\n", err = "", status = 0 }, result)
  end)
end)
