-- An input is a file. The decoder is stb; what is ours are the checks around it.
local tycho = require "tycho"
local images = require "spec.support.images"
local kit = require "spec.stress.fuzz.kit"
local system = require "spec.support.system"

return {
  words = { "\xFF\xC2", "\xFF\xC4", "\xFF\xD0", "\xFF\xDA", "\xFF\0", "\xFF\xE1\0\32Exif\0\0MM", "!\xF9\4" },

  seeds = function()
    return { system.read "spec/fixtures/red_blue.jpg", images.progressive_jpeg(48, 16), images.bmp(2, 2),
      images.gif(2, 2), kit.written(tycho.io.write_png, tycho.ones(3, 2, 2, { dtype = tycho.uint8 })) }
  end,

  run = function(bytes)
    if bytes:find "^GIF8...[^\0]" or bytes:find "^GIF8.....[^\0]" then return end -- a huge empty screen is legal
    local ok, image = kit.read(bytes, tycho.io.read_image)
    if ok then kit.round_trip(image, tycho.io.write_png, tycho.io.read_image) end
  end,
}
