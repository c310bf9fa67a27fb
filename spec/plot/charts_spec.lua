local tycho = require "tycho"
local plots = require "spec.support.plots"
local refuses = require "spec.support.refuses"

local plot, draw, texts = tycho.plot, plots.draw, plots.texts
local nan, inf = tycho.nan, math.huge

-- The points of each path of the first series.
local function paths(svg)
  local list = {}
  for path in svg:match('stroke="#1f77b4"[^>]* d="([^"]*)"'):gmatch "M([^Mh]*)" do
    local points = {}
    for x, y in path:gmatch "(%S+) (%S+)" do table.insert(points, { x = tonumber(x), y = tonumber(y) }) end
    table.insert(list, points)
  end
  return list
end

describe("plot.line", function()
  it("draws in braille, with axes and labels", function()
    local options = { title = "flat", xlabel = "step", ylim = { 0, 2 }, xlim = { 1, 2 }, width = 16, height = 7 }
    assert.equal(table.concat({
      "       flat",
      "2 ┤",
      "1 ┤⠤⠤⠤⠤⠤⠤⠤⠤⠤⠤⠤⠤",
      "0 ┤",
      "  └┬─────┬────┬",
      "  1.0   1.5  2.0",
      "       step\n",
    }, "\n"), draw("txt", "line", { 1, 1 }, options))
  end)

  it("puts points where their values say", function()
    local a, b, c = table.unpack(paths(draw("svg", "line", { x = { 0, 1, 4 }, y = { 0, 3, 1 } }))[1])
    assert.near(1 / 4, (b.x - a.x) / (c.x - a.x), 1e-3)
    assert.near(1 / 3, (a.y - c.y) / (a.y - b.y), 1e-3)
    a, b, c = table.unpack(paths(draw("svg", "line", { 1, 10, 1000 }, { yscale = "log" }))[1])
    assert.near(1 / 3, (a.y - b.y) / (a.y - c.y), 1e-3)
  end)

  it("takes the same series in any form", function()
    local expected, y = draw("svg", "line", { 3, 1, 2 }), tycho.tensor({ 3.0, 1.0, 2.0 }, { requires_grad = true })
    for _, form in ipairs {
      y, y:long(), y:half(), y:view(1, 3), y:view(3, 1), y:unbind(), { y }, { x = { 1, 2, 3 }, y = y },
    } do
      assert.equal(expected, draw("svg", "line", form))
    end
    local two = draw("svg", "line", { a = { 1, 2 }, b = { 4, 3 } })
    assert.equal(two, draw("svg", "line", tycho.tensor { { 1, 4 }, { 2, 3 } }, { labels = { "a", "b" } }))
    assert.equal(two, draw("svg", "line", { { 1, 2 }, { 4, 3 } }, { labels = { "a", "b" }, x = { 1, 2 } }))
  end)

  it("marks round values", function()
    assert.equal("1|2|0.0|0.2|0.4|0.6|0.8|1.0", texts(draw("svg", "line", { 0, 1 })))
    assert.equal("1|2|0.001|0.01|0.1|1|10", texts(draw("svg", "line", { 1e-3, 10 }, { yscale = "log" })))
    assert.equal("1|2|0|2e-9|4e-9|6e-9|8e-9|1e-8", texts(draw("svg", "line", { 0, 1e-8 })))
    assert.matches("|%-1e308|.*|1e308", texts(draw("svg", "line", { -1.7e308, 1.7e308 })))
  end)

  it("orders a legend by name, and counts what it has no room for", function()
    local named = {}
    for i = 1, 60 do named["layer" .. i] = { i } end
    assert.matches("|layer9|layer10|.*|%+%d+ more$", texts(draw("svg", "line", named)))
  end)

  it("leaves gaps for what it cannot place, and says so", function()
    local svg = draw("svg", "line", { 1, 2, nan, 3, inf, 0, 4, 5 }, { yscale = "log" })
    local lengths = {}
    for i, path in ipairs(paths(svg)) do lengths[i] = #path end
    assert.same({ 2, 1, 2 }, lengths)
    assert.matches("not shown: 3 of 8", texts(svg))
  end)

  it("cuts lines at the limits", function()
    local svg = draw("svg", "line", { 1, 1e300, 1 }, { ylim = { 0, 2 } })
    assert.equal(2, #paths(svg))
    for _, path in ipairs(paths(svg)) do assert.is_true(path[1].y > 0 and path[2].y > 0) end
  end)

  it("keeps the spikes of a long series in a small file", function()
    local y = tycho.rand(200000)
    y[70001], y[70002] = 100, -100
    local svg, top, bottom = draw("svg", "line", y), inf, 0
    for _, point in ipairs(paths(svg)[1]) do top, bottom = math.min(top, point.y), math.max(bottom, point.y) end
    local ends = paths(draw("svg", "line", { 100, -100 }))[1]
    assert.same({ ends[1].y, ends[2].y }, { top, bottom })
    assert.is_true(#svg < 50000)
    assert.is_true(#draw("svg", "line", { x = tycho.rand(200000), y = y }) < 600000)
  end)

  it("draws the same lines in a PNG file", function()
    local options = { width = 320, height = 200 }
    local pixels = draw("png", "line", { 1, 3, 2 }, options)
    assert.is_true(pixels.shape == { 3, 200, 320 })
    local blue = plots.where(pixels, 0x1F, 0x77, 0xB4)
    for _, point in ipairs(paths(draw("svg", "line", { 1, 3, 2 }, options))[1]) do
      assert.is_true(blue[{ point.y // 1 + 1, point.x // 1 + 1 }]:item())
    end
  end)

  it("names what it rejects", function()
    refuses("plot.line: argument 1 'series': expected Tensor or table, got string", plot.line, "1")
    refuses("expected a number at position 2, got string", plot.line, { 1, "2" })
    refuses("a hole at 2", plot.line, { 1, nil, 3 })
    refuses("positions start at 1", plot.line, { [0] = 1, 2 })
    refuses("as many x as y, got 2 and 3", plot.line, { 1, 2 }, { 1, 2, 3 })
    refuses("series 'a': expected a Tensor or a sequence, got number", plot.line, { a = 1 })
    refuses("plot.image", plot.line, tycho.ones(2, 2, 2))
    refuses("'yscale': expected \"linear\" or \"log\"", plot.line, { 1 }, { yscale = "ln" })
    refuses("'ylim': expected { low, high }", plot.line, { 1 }, { ylim = { 2, nan } })
    refuses("positive limits", plot.line, { 1 }, { ylim = { 0, 1 }, yscale = "log" })
    refuses("'labels': expected 1, got 2", plot.line, { 1 }, { labels = { "a", "b" } })
    refuses("did you mean 'title'", plot.line, { 1, titel = "a" })
  end)
end)

describe("plot.histogram", function()
  -- The heights of the bars that are not empty, as shares of the tallest.
  local function bars(...)
    local heights, tallest = {}, 0
    for top, bottom in draw("svg", "histogram", ...):match('fill="#1f77b4"[^>]*'):gmatch "M%S+ (%d+)H%d+V(%d+)" do
      table.insert(heights, bottom - top)
      tallest = math.max(tallest, bottom - top)
    end
    for i, height in ipairs(heights) do heights[i] = math.floor(height / tallest * 4 + 0.5) / 4 end
    return heights
  end

  it("counts the last edge into the last bin, and every other into the bin after it", function()
    assert.same({ 0.25, 0.5, 1 }, bars({ 0, 1, 1.5, 2, 2.5, 3, 3 }, { bins = 3 }))
    assert.same({ 0.5, 1 }, bars({ -5, 0, 1, 2, 9, nan }, { bins = 2, range = { 0, 2 } }))
    assert.same({ 1, 0.5 }, bars({ 1, 9, 100, -1 }, { bins = 2, xscale = "log" }))
  end)

  it("gives each of a few integers a bin", function()
    assert.same({ 0.25, 1, 0.25 }, bars(tycho.tensor { { 1, 2, 2 }, { 2, 2, 30 } }))
  end)

  it("shows a rare value", function()
    assert.equal(2, #bars(tycho.cat { tycho.zeros(100000), tycho.ones(1) }))
    assert.matches("█ +▁", draw("txt", "histogram", tycho.cat { tycho.zeros(100000), tycho.ones(1) }))
  end)

  it("refuses a bad count of bins", function()
    refuses("argument 2 'bins': expected 1 to 10000, got 0", plot.histogram, { 1 }, 0)
  end)
end)

describe("a chart", function()
  it("has finite coordinates whatever the data", function()
    for _, data in ipairs {
      {}, { 0 }, { 7, 7 }, { nan, inf }, { -1.79e308, 1.79e308 }, { 1.79e308 }, { 5e-324, 1e-323 }, { 1, 1 + 1e-15 },
      { math.maxinteger, math.mininteger }, tycho.ones(0, 3), { a = {}, b = { 1 } },
    } do
      for _, kind in ipairs { "line", "histogram" } do
        for _, scale in ipairs { "linear", "log" } do
          local svg = draw("svg", kind, data, { xscale = scale, yscale = scale }):gsub("not shown[^<]*", "")
          assert.is_nil(svg:find "nan" or svg:find "inf")
          assert.matches("└", draw("txt", kind, data, { xscale = scale, yscale = scale, width = 30, height = 5 }))
        end
      end
    end
  end)
end)
