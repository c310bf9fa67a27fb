local tycho = require "tycho"
local plots = require "spec.support.plots"
local refuses = require "spec.support.refuses"
local system = require "spec.support.system"

local draw = plots.draw

local function command(environment, source)
  return ("env -u NO_COLOR -u COLORTERM TERM=xterm %s tycho -l tycho -e %s"):format(environment, system.quote(source))
end

local function widest(out)
  local most = 0
  for line in out:gsub("\27%[[%d;]*m", ""):gmatch "[^\n]+" do
    most = math.max(most, utf8.len((line:gsub("漢", "xx"))))
  end
  return most
end

describe("a plot without a path", function()
  local SOURCE = "tycho.plot.line { a = { 1, 2 }, b = { 2, 1 }, title = 'two' }"

  it("is plain in a pipe, with marks that tell the series apart", function()
    local out = system.run(command("", SOURCE)).out
    assert.equal(draw("txt", "line", { a = { 1, 2 }, b = { 2, 1 } }, { title = "two" }), out)
    assert.matches("─o─ a  ─x─ b\n.*o.*x", out)
  end)

  it("fits the terminal, in colour unless NO_COLOR is set", function()
    local out = system.run_on_terminal("stty rows 12; " .. command("", SOURCE), nil, 40).out
    assert.matches("\27%[0;38;5;%d+m", out)
    assert.same({ 39, 10 }, { widest(out), select(2, out:gsub("\n", "")) })
    assert.is_nil(system.run_on_terminal(command("NO_COLOR=1", SOURCE)).out:find "\27")
  end)

  it("shows two pixels in a cell", function()
    local source = "tycho.plot.image(tycho.tensor { { { 1, 0 } }, { { 0, 0 } }, { { 0, 1 } } }.mT * 255)"
    local out = system.run_on_terminal(command("COLORTERM=truecolor", source)).out
    assert.matches("38;2;255;0;0;48;2;255;0;0m▀.*38;2;0;0;255", out)
  end)
end)

describe("a title or a label", function()
  local HOSTILE = "</text>&\27]0;x\7\u{9B}\u{202E}\xFF\xED\xA0\x80\n%s"
  local CLEAN = ("</text>&?]0;x??????? %s"):gsub("?", "\u{FFFD}")
  local options = { title = HOSTILE, xlabel = HOSTILE, ylabel = HOSTILE }

  it("stays text", function()
    local out = draw("txt", "line", { [HOSTILE] = { 1 } }, options)
    assert.equal(4, select(2, out:gsub(CLEAN:gsub("%p", "%%%0"), "")))
    local svg = draw("svg", "line", { [HOSTILE] = { 1 } }, options)
    assert.matches("<title>&lt;/text&gt;&amp;\u{FFFD}]0;x", svg, 1, true)
    assert.is_nil(svg:find "[\0-\9\11-\31]" or svg:find "</text>&")
    assert.is_truthy(utf8.len(svg))
  end)

  it("is cut to fit, by the columns that it takes", function()
    local long = ("漢a"):rep(100000)
    local out = draw("txt", "line", { [long] = { 1 } }, { title = long, xlabel = long, ylabel = long, width = 41 })
    assert.is_true(widest(out) <= 41)
    assert.equal(4, select(2, out:gsub("…", "")))
  end)

  it("has a shape of its own in a PNG file for each ASCII character", function()
    local font, seen = require "tycho.plot.font", {}
    for code = 33, 127 do -- the last is one that the font lacks
      local strokes = {}
      for i, path in ipairs(font.strokes(string.char(code), 20)) do strokes[i] = table.concat(path, " ") end
      local shape = table.concat(strokes, "|")
      assert.is_nil(seen[shape])
      seen[shape] = true
    end
    local function ink(title) return draw("png", "line", {}, { title = title, width = 200 }):lt(128):sum():item() end
    assert.is_true(ink "WWW" > ink "W" and ink(HOSTILE) > ink "W")
  end)
end)

describe("a plot's file", function()
  local folder
  before_each(function() folder = system.make_folder() end)
  after_each(function() system.remove(folder) end)

  it("stays as it was if the plot fails", function()
    local path = system.write(folder .. "/a.SVG", "old")
    refuses("expected a number", tycho.plot.line, { 1, true }, { path = path })
    refuses("'width': expected 160 to 8192 pixels, got 80", tycho.plot.line, { 1 }, { path = path, width = 80 })
    refuses("ends in .png, .svg or .txt", tycho.plot.line, { 1 }, { path = folder .. "/a.pdf" })
    refuses("plot.line: cannot write", tycho.plot.line, { 1 }, { path = folder .. "/none/a.png" })
    assert.same({ "old", { "a.SVG" } }, { system.read(path), system.list(folder) })
    tycho.plot.line { series = { 1 }, path = path }
    assert.matches("^<svg ", system.read(path))
  end)

  it("is made by each example of the manual", function()
    local source = {}
    for code in system.read("docs/plots.md"):gmatch "```lua\n(.-)```" do table.insert(source, code) end
    local result = system.run(("cd %s && %s"):format(system.quote(folder), command("", table.concat(source))))
    assert.same({ out = "", err = "", status = 0 }, result)
    assert.same({ "graph.dot", "loss.svg", "waves.png" }, system.list(folder))
  end)
end)
