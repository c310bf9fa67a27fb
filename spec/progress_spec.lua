local tycho = require "tycho"
local system = require "spec.support.system"

local function command(source) return "tycho -l tycho -e " .. system.quote(source) end

local function on_terminal(source, columns, locale)
  local result = system.run_on_terminal(("LC_ALL=%s %s"):format(locale or "C", command(source)), nil, columns)
  return result.out, result.status
end

local function drawings(out)
  local list = {}
  for line in out:gmatch "\r([^\r\n]*)" do table.insert(list, line) end
  return list
end

-- Its iterator needs its state and control values, and its closing value says when it is closed.
local LOADER = [[
  local loader = setmetatable({}, { __len = function() return 3 end })
  function loader:iter()
    local function step(last, i) if i < last then return i + 1, nil, "batch" end end
    return step, 3, 0, setmetatable({}, { __close = function() io.write "closed " end })
  end
]]

describe("progress", function()
  it("yields 1 to a count, or a loader's batches, and draws nothing in a pipe", function()
    local result = system.run(command(LOADER .. [[
      for i in tycho.progress(4 / 2, { label = "x" }) do io.write(i, " ") end
      for _ in tycho.progress(0) do io.write "never" end
      for i, _, word in tycho.progress(loader) do io.write(word, i, " ") end]]))
    assert.same({ out = "1 2 batch1 batch2 batch3 closed ", err = "", status = 0 }, result)
  end)

  it("draws on standard error, while the loop yields the same", function()
    local source = LOADER .. "for i, _, word in tycho.progress(loader, { label = 'epoch 1' }) do io.write(word, i) end"
    local out = system.run_on_terminal(("x=$(LC_ALL=C %s); echo \"$x\""):format(command(source))).out
    assert.matches("^\repoch 1 %-+   0%% 0/3\r.*epoch 1 #+ 100%% 3/3, [%d.]+ it/s, in 0:0%d *\n", out)
    assert.matches("\nbatch1batch2batch3closed \n$", out)
  end)

  it("shows the rate and the time left", function()
    local lines = drawings(on_terminal [[
      local now = 0
      rawset(tycho, "clock", function() return now end)
      for _ in tycho.progress(4) do now = now + 1500 end]])
    assert.matches("^#+%-+  25%% 1/4, 1500.0 s/it, 1:15:00 left$", lines[2])
    assert.matches("^#+ 100%% 4/4, 1500.0 s/it, in 1:40:00 *$", lines[#lines])
  end)

  it("redraws about ten times a second", function()
    local lines = drawings(on_terminal [[
      local now = 0
      rawset(tycho, "clock", function() return now end)
      for _ in tycho.progress(2048) do now = now + 1 / 1024 end]])
    assert.equal(21, #lines)
  end)

  it("shows the values that the loop reports, and reads them twice a second", function()
    local lines = drawings(on_terminal([[
      local now, show, reads = 0, {}, 0
      rawset(tycho, "clock", function() return now end)
      show.probe = setmetatable({}, { __tostring = function() reads = reads + 1; return "\27[2J" end })
      for i in tycho.progress(2048, { show = show }) do
        now, show.loss, show.step = now + 1 / 1024, tycho.tensor(1 / i, { requires_grad = true }), i
      end
      io.write("\r", reads)]], 120))
    assert.matches("left, loss 0%.00%d+, probe \u{FFFD}%[2J, step %d+ *$", lines[10])
    assert.matches("in 0:02, loss 0%.0004883, probe .*, step 2048 *$", lines[#lines - 1])
    assert.equal("5", lines[#lines])
  end)

  it("ends its line on a break and on an error", function()
    local out = on_terminal "for i in tycho.progress(9) do if i == 4 then break end end print 'after'"
    assert.matches(" 3/9[^\r\n]*\nafter\n$", out)
    local failed, status = on_terminal "for i in tycho.progress(9) do if i == 2 then error 'stop' end end"
    assert.matches(" 1/9[^\r\n]*\ntycho: [^\n]*stop\n", failed)
    assert.equal(1, status)
  end)

  it("fits any terminal, whatever the label holds", function()
    for _, columns in ipairs { 2, 20, 50, 120 } do
      local out = on_terminal("for _ in tycho.progress(3, { label = ('é\\n%'):rep(20) }) do end", columns, "C.UTF-8")
      assert.equal(1, select(2, out:gsub("\n", "")))
      for _, line in ipairs(drawings(out)) do assert.is_true(utf8.len(line) < columns) end
    end
  end)

  it("names the argument that it rejects", function()
    for _, bad in ipairs { 1.5, "3", {}, tycho.ones(2) } do
      assert.error_matches(function() tycho.progress(bad) end, "progress: argument 1 .*expected a loader or an integer")
    end
    assert.error_matches(function() tycho.progress(-1) end, "0 or more, got %-1")
    assert.error_matches(function() tycho.progress(1, { lable = "x" }) end, "'lable'; did you mean 'label'")
    assert.error_matches(function() tycho.progress(1, { label = {} }) end, "'label'.*expected string")
  end)
end)
