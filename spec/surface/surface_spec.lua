local system = require "spec.support.system"

---The lines of `text` that `other` lacks.
local function only_in(text, other)
  local known, lines = {}, {}
  for line in other:gmatch "[^\n]+" do known[line] = true end
  for line in text:gmatch "[^\n]+" do lines[#lines + 1] = not known[line] and line or nil end
  return table.concat(lines, "\n")
end

describe("spec/surface/public.txt", function()
  local listed, real

  -- In a process of its own, where no other spec has declared an op.
  setup(function()
    local result = system.run "tycho spec/surface/list.lua"
    assert.same({ 0, "" }, { result.status, result.err })
    listed, real = system.read "spec/surface/public.txt", result.out
  end)

  it("lists nothing that has gone or changed", function() assert.equal("", only_in(listed, real)) end)

  it("lists everything that is public", function() assert.equal("", only_in(real, listed)) end)

  it("has the order of the header's enums and function table", function()
    assert.equal(assert(listed:match "\n# tycho%.h.*"), real:match "\n# tycho%.h.*")
  end)
end)
