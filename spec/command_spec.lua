local tycho = require "tycho"
local system = require "spec.support.system"

local quote, run = system.quote, system.run

local function contains(text, part) assert.matches(part, text, 1, true) end

describe("the tycho command", function()
  local folder
  before_each(function() folder = system.make_folder() end)
  after_each(function() system.remove(folder) end)

  local function in_folder(command, input) return run(("cd %s && %s"):format(quote(folder), command), input) end
  local function script(name, source) system.write(folder .. "/" .. name, source) end

  it("gives a script the arguments and the arg that lua gives it", function()
    script("s.lua", "#!/usr/bin/env tycho\nprint(select('#', ...), ...) for i = -2, #arg do print(i, arg[i]) end")
    local words = [[ -e x=1 s.lua 'a b' '' -i --help]]
    local result = in_folder("tycho" .. words)
    contains(result.out, "4\ta b\t\t-i\t--help\n")
    assert.same(in_folder("lua5.4" .. words), result)
  end)

  it("runs each -e and -l in order, and defines no names for them", function()
    local result = run [[tycho -e 'print(tycho, nn, F)' -l t=tycho -e'print(t.ones(2):sum():item())']]
    assert.same({ out = "nil\tnil\tnil\n2.0\n", err = "", status = 0 }, result)
  end)

  it("runs standard input for -, and a file after --", function()
    assert.equal("-\ta\n", run("tycho - a", "print(arg[0], ...)").out)
    script("-v", "print 'the file'")
    assert.equal("the file\n", in_folder("tycho -- -v").out)
  end)

  it("finds its own modules through a link, with no search path set", function()
    local command = [[ln -s "$(command -v tycho)" link && env -u LUA_PATH_5_4 -u LUA_CPATH_5_4 ./link --version]]
    assert.same({ out = ("%s (Lua 5.4)\n"):format(tycho._VERSION), err = "", status = 0 }, in_folder(command))
  end)

  it("describes the build", function()
    local out = run("TYCHO_ISA=baseline tycho info").out
    contains(out, tycho._VERSION)
    assert.matches("\ninstruction set +baseline\nBLAS +%S[^\n]*\nthreads +%d+\nGPUs +none: %S", out)
  end)

  it("explains itself, and refuses what it does not know", function()
    local help = run "tycho --help"
    assert.equal(0, help.status)
    assert.matches("^usage: tycho", help.out)
    for words, message in pairs {
      ["--frobnicate"] = "tycho: unknown option '--frobnicate'\nusage:",
      ["-e"] = "tycho: '-e' needs an argument\nusage:",
      ["info more"] = "tycho: info takes no arguments",
      ["absent.lua"] = "tycho: cannot open absent.lua",
      ["-e 'x = = 1'"] = "tycho: (command line):1: unexpected symbol",
    } do
      local result = in_folder("tycho " .. words)
      contains(result.err, message)
      assert.same({ "", 1 }, { result.out, result.status })
    end
  end)

  it("shows an error with the user's frames alone, and fails", function()
    script("s.lua", [[
      local tycho = require "tycho"
      local function inner() tycho.load "absent" end
      tycho.no_grad(function() inner() end)]])
    local result = in_folder "tycho s.lua"
    assert.equal(1, result.status)
    assert.matches("^tycho: s.lua:2: load: [^\n]*\nstack traceback:\n\ts.lua:", result.err)
    contains(result.err, "\ts.lua:3: in main chunk\n")
    assert.not_matches("tycho/", result.err)
    assert.not_matches("[C]", result.err, 1, true)
  end)

  it("shows errors that are no strings, and cuts a long traceback short", function()
    contains(run([[tycho -e 'error {}']]).err, "tycho: (error object is a table value)")
    contains(run([[tycho -e 'error(setmetatable({}, { __tostring = function() return "mine" end }))']]).err, ": mine\n")
    local overflow = run [[tycho -e 'local function f() return 1 + f() end f()']]
    contains(overflow.err, "stack overflow")
    assert.matches("\n\t%.%.%.\n$", overflow.err)
    assert.is_true(#overflow.err < 2000)
  end)

  it("passes on a script's exit status, and closes the state after an error", function()
    assert.equal(7, run([[tycho -e 'os.exit(7, true)']]).status)
    local result = run [[tycho -e 'x = setmetatable({}, { __gc = function() print "closed" end }) error "stop"']]
    assert.same({ "closed\n", 1 }, { result.out, result.status })
  end)
end)
