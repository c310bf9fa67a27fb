local Terminal = require "spec.support.terminal"
local system = require "spec.support.system"

local UP, LEFT = "\27[A", "\27[D"
local CTRL_A, CTRL_C, CTRL_D, CTRL_R, CTRL_U = "\1", "\3", "\4", "\18", "\21"

local function contains(text, part) assert.matches(part, text, 1, true) end

describe("the REPL on a terminal", function()
  local home, repl

  local function start(command)
    repl = Terminal.start(home, command or "NO_COLOR=1 tycho")
    return repl:prompt()
  end

  local function leave()
    local running = repl
    repl = nil
    return select(2, running:finish(CTRL_U .. CTRL_D))
  end

  local function enter(keys) return (repl:enter(keys)) end

  before_each(function() home = system.make_folder() end)
  after_each(function()
    local status = repl and leave() or 0
    system.remove(home)
    assert.equal(0, status)
  end)

  it("greets, shows expressions, continues unfinished input and leaves at Ctrl-D", function()
    local greeting, prompt = start()
    assert.matches("^Tycho .*Ctrl%-D", greeting)
    assert.equal("tycho> ", prompt)
    assert.same({ "", "    >> " }, { repl:enter "6 *" })
    assert.same({ "42\n", "tycho> " }, { repl:enter "7" })
    assert.equal("43\n", enter "_ + 1")
  end)

  it("keeps local variables, functions and constants from line to line", function()
    start()
    enter "local count, step <const> = 0, 2"
    enter "local function bump() count = count + step end"
    enter "bump() count = count * 10 bump()"
    assert.equal("22\tnil\n", enter "count, _G.count")
    contains(enter "step = 3", "attempt to assign to const variable 'step'")
  end)

  local BLOCK = "local function twice(x)\r\tlocal\ty = 2 * x\t-- twice\r\r\treturn y\rend\r\rtwice(#'\t' + 20)"

  it("takes a pasted block as one entry", function()
    start()
    assert.equal("42\n", enter("\27[200~" .. BLOCK .. "\r\27[201~"))
    assert.equal("42\n", enter(UP))
  end)

  it("takes a block from a terminal that does not bracket pastes", function()
    start()
    repl:type(BLOCK .. "\r")
    assert.not_matches("stdin", repl:expect "42\r\n")
    repl:prompt()
  end)

  it("takes what was typed before it started, Ctrl-D too", function()
    local result = system.run_on_terminal("TYCHO_HISTORY= TERM=dumb tycho", "6 *\n7\n")
    assert.equal(0, result.status)
    assert.matches("\n42\n", result.out)
    assert.not_matches("\27", result.out)
  end)

  it("edits UTF-8 by characters, with no locale set", function()
    start()
    assert.equal("aé語\t6\n", enter('s = "é語ß\127"' .. LEFT:rep(3) .. "a\5; s, #s"))
  end)

  it("keeps its history between runs, in a private file, with whole entries", function()
    start()
    enter "math.max(#'\\\\n',"
    enter "1) * 100"
    enter "'é' .. 2"
    assert.equal(0, leave())
    assert.equal("600\n", system.run("stat -c %a " .. system.quote(home .. "/.tycho_history")).out)
    start()
    assert.equal("é2\n", enter(UP))
    assert.equal("200\n", enter(UP .. UP))
    assert.equal("400\n", enter(UP .. UP .. CTRL_A .. "2 * ")) -- the second Up stays in the entry
  end)

  it("searches its history, which it keeps from growing for ever", function()
    system.write(home .. "/.tycho_history", ("'filler'\n"):rep(2500) .. "('needle'):upper()\n1\n2\n")
    start()
    assert.equal("NEEDLE\n", enter(CTRL_R .. "need"))
    assert.equal(1001, select(2, system.read(home .. "/.tycho_history"):gsub("\n", "")))
  end)

  it("completes names, fields, methods and ops", function()
    start()
    enter "local tensor_of_mine, model = tycho.ones(2, 3), nn.Sequential(nn.Linear(1, 4))"
    assert.equal("6\n", enter "tensor_of\t:nume\t()")
    assert.equal("false\n", enter "tensor_of_mine.mT.requires_g\t")
    assert.equal("class RMSprop\n", enter "tycho.opti\t.RMS\t")
    assert.equal("4\n", enter "model[1].out_f\t")
    assert.equal("2\n", enter "#model:parameters_by\t()['0.bias'] // 2")
    assert.equal("tycho::add.Scalar\n", enter "tycho.ops.ty\t.add.Sca\t.nam\t")
    enter "s = 'a'"
    assert.equal("A\n", enter "s:upp\t()")
  end)

  it("lists the choices, and after a colon only methods", function()
    start()
    enter "x = tycho.ones(1)"
    repl:type "x:re\t"
    local choices = repl:expect "tycho> x:re"
    assert.matches("reshape_as.*\nrelu ", choices)
    assert.not_matches("requires_grad%s", choices)
  end)

  it("runs none of the user's code to complete", function()
    start()
    enter "calls = 0; function spy() calls = calls + 1 end"
    enter "t = setmetatable({ inside = 1 }, { __index = spy, __pairs = spy, __len = spy, __eq = spy })"
    enter "Net = nn.Module:extend 'Net'; Net.__index = spy; net = Net(); calls = 0"
    for _, keys in ipairs { "t.absent.x\t", "t[1].\t", "spy().\t", "net.absent.\t", "net[1]:\t" } do
      repl:type(keys .. CTRL_U)
    end
    assert.equal("0\t1\n", enter "calls, t.ins\t")
  end)

  it("explains a name, a variable, a method and a field, and suggests the nearest", function()
    local describe = require("tycho.help").describe
    start()
    enter "local x, rectify = tycho.ones(2), F.relu"
    for topic, name in pairs {
      ["?F.relu"] = "F.relu", ["?rectify"] = "F.relu", ["?sum"] = "sum", ["?x:sum"] = "Tensor.sum", ["?x"] = "Tensor",
      ["?x.shape"] = "Tensor.shape", ["nn.Linear?"] = "nn.Linear",
    } do
      assert.equal(assert(describe(name)) .. "\n", enter(topic))
    end
    assert.matches("did you mean '[%w.:]*sum'", enter "?x:smu")
    contains(enter "?", "%time")
  end)

  it("times a line", function()
    start()
    assert.matches("^time: [%d.]+ [mu]?s %(CPU [%d.]+ [mu]?s%)\n3\n$", enter "%time local kept = 1 + 2; kept")
    assert.equal("3\n", enter "kept")
  end)

  it("prints tensors, modules, and cyclic, deep or huge tables briefly", function()
    start()
    assert.equal("tensor({1, 2}, dtype=int64, shape={2})\n", enter "tycho.tensor { 1, 2 }")
    assert.matches("^Sequential%(\n.*Linear%(in_features=1", enter "nn.Sequential(nn.Linear(1, 2))")
    assert.equal("{ self = <cycle> }\n", enter "t = {}; t.self = t; t")
    assert.equal("{ { { { { { {...} } } } } } }\n", enter "t = {}; for _ = 1, 1e5 do t = { t } end t")
    local huge = enter "t = {}; for i = 1, 1e5 do t[i], t['k' .. i] = i, t end t"
    contains(huge, "... 99900 more")
    assert.is_true(#huge < 5000)
  end)

  it("prints in colour, unless NO_COLOR is set", function()
    start "tycho"
    assert.matches("^tensor%({\27%[36m1\27%[0m}", enter "tycho.tensor { 1 }")
    assert.matches("^\27%[31mstdin:1: no", enter "error 'no'")
    leave()
    start()
    assert.not_matches("\27", enter "tycho.tensor { 1 }, { 'a' }" .. enter "error 'no'")
  end)

  it("shows only the user's frames of an error", function()
    start()
    enter "function inner() return (tycho.load 'absent') end"
    local frames = "\tstdin:1: in function 'inner'\n\tstdin:1: in main chunk\n"
    assert.matches("^stdin:1: load: [^\n]*\nstack traceback:\n" .. frames .. "$", enter "inner()")
    assert.matches("^stdin:1: Linear: [^\n]*\n$", enter "nn.Linear()")
  end)

  it("clears the line, and an unfinished entry, at Ctrl-C", function()
    start()
    enter "if false then"
    repl:type "junk"
    repl:expect "junk"
    repl:type(CTRL_C)
    assert.equal("tycho> ", select(2, repl:prompt()))
    assert.equal("2\n", enter "1 + 1")
  end)

  ---Runs code that prints "go", and presses Ctrl-C then.
  local function interrupt(code)
    repl:submit(code)
    repl:expect "go\r\n"
    repl:type(CTRL_C)
    contains(repl:prompt(), "interrupted")
  end

  it("stops a loop at Ctrl-C, whatever catches errors in it, and keeps the variables", function()
    start()
    enter "function spin() print 'go' while true do end end"
    interrupt "local kept = 7; spin()"
    interrupt "while true do pcall(pcall, spin) end"
    interrupt "while true do coroutine.resume(coroutine.create(function() coroutine.wrap(spin)() end)) end"
    interrupt "print 'go' while true do pcall(tycho.load, 'absent') tostring(tycho.ones(2)) end"
    assert.equal("7\n", enter "kept")
  end)

  it("closes variables and restores modes at Ctrl-C", function()
    start()
    enter "x, closing = tycho.ones(2), setmetatable({}, { __close = function() closed = (x + x):sum():item() end })"
    interrupt "tycho.inference_mode(function() local _ <close> = closing print 'go' while true do x:add(1) end end)"
    for _ = 1, 10 do
      interrupt "print 'go' while true do local _ <close> = tycho.no_grad() pcall(tycho.enable_grad, x.neg, x) end"
    end
    assert.equal("4.0\ttrue\tfalse\n", enter "closed, tycho.is_grad_enabled(), (x + 1):is_inference()")
  end)

  it("stops a backward pass at Ctrl-C, which can then be run again", function()
    start()
    enter "x = tycho.ones(1, { requires_grad = true }); y = x; for _ = 1, 2000 do y = -y end"
    enter "hook = y:register_hook(function() hook:remove() print 'go' end)"
    interrupt "while true do y:backward { retain_graph = true } end"
    assert.equal("1.0\ttrue\n", enter "x.grad = nil; y:backward(); x.grad:item(), tycho.is_grad_enabled()")
  end)

  it("follows a script under -i, and can stop its coroutines", function()
    start "NO_COLOR=1 tycho -i -e 'spin = coroutine.wrap(function() print \"go\" while true do end end) n = 5'"
    interrupt "spin()"
    assert.equal("5\n", enter "n")
  end)
end)
