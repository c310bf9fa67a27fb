local tycho = require "tycho"
local system = require "spec.support.system"

local run = system.run

---What the lines print, when none of them fails.
local function printed(input)
  local result = run("tycho", input)
  assert.same({ "", 0 }, { result.err, result.status })
  return result.out
end

describe("the REPL with piped input", function()
  it("has tycho, nn and F, and prints what piped expressions give, with no prompts", function()
    local result = run("tycho", "x = tycho.ones(3)\nx:sum():item(), nil\nnn == tycho.nn, F == nn.functional\nx\n")
    assert.same({ out = ("3.0\tnil\ntrue\ttrue\n%s\n"):format(tycho.ones(3)), err = "", status = 0 }, result)
  end)

  it("continues unfinished statements, expressions and strings", function()
    local input = "for i = 1, 2 do\nprint(i)\nend\n1 +\n2\n#[[a\nb]]\nmath.max(1,\n5)\ny =\n4\ny"
    assert.same({ out = "1\n2\n3\n3\n5\n4\n", err = "", status = 0 }, run("tycho", input))
  end)

  it("goes on after an error, with its variables", function()
    local result = run("tycho", "x = 5\nerror 'one'\nx = = 2\nsetmetatable({}, { __tostring = error })\nx\nif x then\n")
    assert.equal("5\n", result.out)
    assert.matches("^stdin:1: one\n.*unexpected symbol.*'end' expected near <eof>\n$", result.err)
  end)

  it("follows a script under -i, and leaves the script's names alone", function()
    assert.equal("1\ttable\n", run("tycho -i -e 'F = 1'", "F, type(nn)\n").out)
  end)

  it("finds the local variables of any statement", function()
    assert.equal("1\t2\t3\tnil\t4\t5\t6\tnil\tnil\n", printed [==[
      local a, b <const> = 1, 2 local c = #"end;" - 1 -- local d = 0
      local e <const> do local hidden = 1 end
      local f = (function() local inner = 4 return inner end)() repeat local r until true local g = 5;
      for _ = 1, 1 do while false do end end ::here:: local h = #[[
local]] + 1
      a, b, c, e, f, g, h, hidden, inner]==])
  end)

  it("lets closures keep a variable that a later one hides", function()
    assert.equal("1\t2\tnil\n", printed "local x = 1\nfunction old() return x end\nlocal x = x + 1\nold(), x, _G.x\n")
  end)

  it("keeps more variables than one function can have", function()
    local lines = {}
    for i = 1, 300 do lines[i] = ("local v%d = %d"):format(i, i) end
    assert.equal("301\n", printed(table.concat(lines, "\n") .. "\nv1 + v300"))
  end)

  it("keeps what was declared before an error, and nothing after it", function()
    assert.equal("1\tnil\n", run("tycho", "local a = 1 error 'x' local b = 2\na, b").out)
  end)

  it("closes a <close> variable with its entry, and says so", function()
    local result = run("tycho", "local _ <close> = tycho.no_grad()\ntycho.is_grad_enabled()\n")
    assert.equal("true\n", result.out)
    assert.matches("closed when its entry ends", result.err)
  end)

  it("refuses a stray end and an unfinished string at once", function()
    local result = run("tycho", "end\n'abc\n1\n")
    assert.equal("1\n", result.out)
    assert.matches("near 'end'\n.*unfinished string", result.err)
  end)

  it("shows a last expression, unless a semicolon follows", function()
    assert.equal("2\n7\n", printed "x = 1; x + 1 -- two\n\n-- nothing\nx + 5;\n_ + 1\n")
  end)

  it("lays tables out", function()
    assert.equal('{ 1, "a\\n", [0] = true, b = { c = {} }, ["end"] = 2 }\n{\n  '
      .. "w = tensor(..., dtype=float32, shape={2, 2}),\n  x = tensor({1, 2}, dtype=int64, shape={2}),\n}\n", printed [[
      { 1, "a\n", b = { c = {} }, [0] = true, ["end"] = 2 }
      { w = tycho.ones(2, 2), x = tycho.tensor { 1, 2 } }]])
  end)

  it("survives an assignment to one of Lua's own globals", function()
    assert.equal("train\t1\t{ 2.0 }\n", printed [[
      type, table = 'train', 0 function load() end
      table = table + 1
      type, table, tycho.tensor { 2.0 }:tolist()]])
  end)

  it("leaves at exit", function() assert.equal("1\n", printed "1\nexit()\n2\n") end)

  it("loads no line editor, and neither does a script", function()
    assert.equal("nil\n", printed "package.loaded['tycho.editor']")
    assert.equal("nil\n", run([[tycho -l tycho -e "print(package.loaded['tycho.editor'])"]]).out)
  end)
end)
