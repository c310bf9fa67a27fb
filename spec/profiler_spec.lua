local system = require "spec.support.system"
local tycho = require "tycho"
local profile, record_function = tycho.profiler.profile, tycho.profiler.record_function

---The cells of each line of a report's table, by "name pass".
local function rows_of(report, options)
  local rows = {}
  for line in report:table(options):gmatch "[^\n]+" do
    local cells = {}
    for cell in (line .. "  "):gmatch "(%S.-)  +" do cells[#cells + 1] = cell end
    rows[#rows + 1], rows[cells[1] .. " " .. tostring(cells[2])] = cells, cells
  end
  return rows
end

local CALLS, SELF_MEMORY, TOTAL_MEMORY = 3, 7, 8

describe("profile", function()
  it("counts calls and memory by op, forward and backward, and returns the results", function()
    local x = tycho.ones(256, { requires_grad = true })
    local report, result = profile(function(k)
      x:exp():exp():sum():backward()
      return k
    end, 5)
    local rows = rows_of(report)
    assert.equal(5, result)
    assert.same({ "2", "2.0 KiB" }, { rows["exp forward"][CALLS], rows["exp forward"][SELF_MEMORY] })
    local step = rows["ExpBackward backward"]
    assert.same({ "2", "0 B", "2.0 KiB" }, { step[CALLS], step[SELF_MEMORY], step[TOTAL_MEMORY] })
    assert.equal("2", rows["mul backward"][CALLS])
    assert.is_nil(rows["mul forward"])
    assert.equal("1", rows["AccumulateGrad backward"][CALLS])
  end)

  it("shows regions, by function or by guard, and sorts by a column", function()
    local report = profile(function()
      local _ <close> = record_function "outer"
      assert.equal(2, record_function("inner", function(n)
        local start = tycho.clock()
        repeat until tycho.clock() > start + 0.02
        return record_function("inner", tycho.ones, n):numel()
      end, 2))
    end)
    local rows = rows_of(report, { sort_by = "cpu_time_total", row_limit = 2 })
    assert.same({ 4, "outer", "inner" }, { #rows, rows[2][1], rows[3][1] })
    assert.same({ "2", "8 B" }, { rows[3][CALLS], rows[3][TOTAL_MEMORY] })
    assert.matches("^In all", rows[4][1])
    assert.error_matches(function() report:table { sort_by = "cuont" } end, "did you mean 'count'")
    assert.error_matches(function() record_function("name", nil) end, "argument 2 'fn': expected function")
  end)

  it("nests, ends on an error, and takes guards that outlive it or come before it", function()
    local inner, late
    local early = record_function "early"
    local outer = profile(function()
      local _ <close> = early
      late = record_function "late"
      tycho.ones(1)
      inner = profile(tycho.zeros, 1)
      assert.error_matches(function() profile(error, "stop") end, "stop")
    end)
    assert.equal(2, #rows_of(profile(function() local _ <close> = late end)))
    assert.same({ 3, 5 }, { #rows_of(inner), #rows_of(outer) })
  end)

  it("lets its function yield", function()
    local run = coroutine.wrap(function() return profile(function() tycho.ones(coroutine.yield()) end) end)
    run()
    assert.equal("1", rows_of((run(2)))["ones forward"][CALLS])
  end)

  it("exports valid JSON whatever a name holds", function()
    local report, path = profile(record_function, 'a"\\\n\0é\255', tycho.ones, 4), os.tmpname()
    report:export_chrome_trace(path)
    local text = system.read(path)
    os.remove(path)
    assert.matches('{"name":"a\\"\\\\\\n\\u0000é\u{FFFD}","cat":"region","ph":"X",', text, 1, true)
    assert.matches('{"name":"ones","cat":"op","ph":"X",.*"ts":[%d.]+,"dur":[%d.]+,"args":{"bytes":16}}\n]}', text)
    assert.error_matches(function() report:export_chrome_trace(path .. "/none/trace.json") end, "cannot write")
  end)

  it("replaces a trace as a whole, so that a reader of the old one is not disturbed", function()
    local path = system.write(os.tmpname(), "old")
    local reader <close> = assert(io.open(path))
    profile(tycho.ones, 1):export_chrome_trace { path = path }
    assert.same({ "old", "ones" }, { reader:read "a", tycho.io.read_json(path).traceEvents[1].name })
    os.remove(path)
  end)
end)
