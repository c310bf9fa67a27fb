local tycho = require "tycho"
local plots = require "spec.support.plots"
local refuses = require "spec.support.refuses"

local draw, texts = plots.draw, plots.texts
local SMALL = { width = 240 }

describe("plot.image", function()
  it("puts the first row at the top, and the ends of the colour map at the extremes", function()
    local pixels = draw("png", "image", { { -2, 5 }, { tycho.nan, 5 } }, SMALL)
    local function middle(...) return table.unpack(plots.where(pixels, ...):nonzero():double():median(1):tolist()) end
    local low_y, low_x = middle(0x44, 0x01, 0x54)
    local high_y, high_x = middle(0xFD, 0xE7, 0x25)
    local nan_y, nan_x = middle(0xC8, 0xC8, 0xC8)
    assert.is_true(low_x + 30 < high_x and low_y + 15 < high_y and low_y + 30 < nan_y)
    assert.near(low_x, nan_x, 3)
  end)

  it("shows a scale, positions from 1, and how many values are not finite", function()
    local svg = draw("svg", "image", { { 0, math.huge, 2 } }, { vmax = 4 })
    assert.equal("1|2|3|1|0|1|2|3|4|NaN or inf: 1 of 3", texts(svg))
  end)

  it("takes colours as bytes or floats, with the channels first or last", function()
    local bytes = tycho.tensor({ 200, 100, 50 }, { dtype = tycho.uint8 }):view(3, 1, 1):expand(3, 5, 5)
    local expected = draw("png", "image", bytes, SMALL)
    assert.is_true(plots.where(expected, 200, 100, 50):sum():item() > 100 * 100)
    for _, form in ipairs {
      (bytes / 255):requires_grad_(), bytes:permute(2, 3, 1), bytes:unsqueeze(1), { bytes },
      tycho.cat { bytes, bytes:new_full({ 1, 5, 5 }, 255) },
    } do
      assert.is_true(expected:equal(draw("png", "image", form, SMALL)))
    end
    assert.matches("colours span %-50 to 100", texts(draw("svg", "image", bytes:float() - 100, SMALL)))
  end)

  it("draws a batch as a grid with captions", function()
    local batch = tycho.arange(4.0):view(4, 1, 1, 1):expand(4, 3, 2, 2) / 3
    local out = draw("txt", "image", batch, { labels = { "a", "b", "c", 4 }, columns = 2, width = 12, height = 8 })
    assert.matches("^ +░░[^\n]*\n.* a +b\n▓▓[^\n]* ██.* c +4\n$", out)
  end)

  it("counts the images that do not fit", function()
    assert.matches("the first %d+ of 500", draw("txt", "image", tycho.ones(500, 1, 28, 28)))
  end)

  it("names what it rejects", function()
    for _, bad in ipairs { tycho.ones(3), tycho.ones(0, 2), tycho.ones(2, 2, 2, 2), {} } do
      refuses("plot.image: argument 1 'image': expected the shape", tycho.plot.image, bad)
    end
    refuses("plot.image: argument 1 'image'", tycho.plot.image, { { 1, 2 }, { 3 } })
    refuses("expected one of coolwarm, gray, magma, viridis", tycho.plot.image, { { 1 } }, { cmap = "jet" })
    refuses("'vmin' below 'vmax'", tycho.plot.image, { { 1 } }, { vmin = 1, vmax = 1 })
    refuses("'columns': expected 1 or more", tycho.plot.image, { { 1 } }, { columns = 0 })
  end)
end)
