-- Layers that change the spatial sizes of their input.
local F = require "tycho.nn.functional"
local layer = require "tycho.nn.layer"

local layers = {}

for name, setting in pairs {
  PixelShuffle = { "upscale_factor", F.pixel_shuffle },
  PixelUnshuffle = { "downscale_factor", F.pixel_unshuffle },
} do
  local field, shuffle = table.unpack(setting)
  layers[name] = layer.define(name, {
    arguments = field .. ": integer",
    setup = function(self) layer.check_least(name, self, 1, field) end,
    forward = function(self, input) return shuffle(input, self[field]) end,
  })
end

layers.Upsample = layer.define("Upsample", {
  arguments = "size?: integer|list, scale_factor?: number|list, mode?: string, align_corners?: boolean, "
    .. "recompute_scale_factor?: boolean",
  defaults = { mode = "nearest" },
  forward = function(self, input)
    return F.interpolate(input, self.size, self.scale_factor, self.mode, self.align_corners,
      self.recompute_scale_factor)
  end,
})

layers.ZeroPad2d = layer.define("ZeroPad2d", {
  arguments = "padding: integer|list",
  setup = function(self)
    local padding = self.padding
    if type(padding) == "number" then self.padding = { padding, padding, padding, padding } end
  end,
  forward = function(self, input) return F.pad(input, self.padding) end,
})

return layers
