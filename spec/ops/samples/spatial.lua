local tycho = require "tycho"

return function(t)
  return {
    ["_pad_borders"] = {
      { t(2, 3, 3), { 1, 2, 0, 1 }, "reflect", 0 },
      { t(2, 3), { 2, 1 }, "circular", 0 },
      { t(2, 1, 2), { 1, 0, 0, 2, 1, 1 }, "replicate", 0 },
      { t(2, 2), { 1, 2, 1, 0 }, "constant", 1.5 },
    },
    ["pad"] = {
      { t(2, 3), { 1, -1, 0, 2 }, value = 3 },
      { t(1, 2, 3), { 2, 1, 1, 0 }, "reflect" },
      { t(1, 3), { 2, -1 }, "replicate" },
      { t(1, 3), { 1, 2 }, "circular" },
    },
    _resample = {
      { t(2, 3), -1, 4, 0.75, "cubic", false, false },
      { t(2, 2), 1, 5, 2.5, "lanczos", false, true, true },
      { t(3), 1, 2, 2 / 3, "nearest-exact", false, false, true },
    },
    _pick_pixels = { { t(2, 5, 4), 2, 2.5, 3, 4 / 3, "nearest-exact" } },
    _resample_pixels = {
      { (t(2, 5):detach() * 200):clamp(0, 255):to(tycho.uint8), 2, 2, 2.5, "triangle", false, true },
    },
    ["interpolate"] = {
      { t(1, 1, 2, 3), { 3, 2 }, mode = "bicubic" },
      { t(1, 1, 5, 3), { 2, 4 }, mode = "bilinear", antialias = true },
      { t(1, 1, 3, 2, 2), { 2, 1, 3 }, mode = "area" },
    },
    ["interpolate.number"] = {
      { t(1, 2, 3), scale_factor = 1.7 },
      { t(1, 2, 3), 4, mode = "linear", align_corners = true },
    },
    ["_unfold_patches"] = { { t(2, 2, 3), 2, padding = { 1, 0 } } },
    _fold = { { t(8, 2), { 3, 2 }, 2, stride = { 1, 3 } } },
    ["fold"] = { { t(1, 4, 4), { 1, 3 }, 2, padding = { 1, 0 } } },
    ["pixel_shuffle"] = { { t(4, 1, 2), 2 } },
    ["pixel_unshuffle"] = { { t(1, 2, 4), 2 } },
    ["prelu"] = { { t(2, 3) - 0.5, t(3) }, { t(4) - 0.5, t(1) } },
    ["_scale_below_zero"] = { { t(2, 3), t(2, 3):detach() - 0.5, t(3) } },
  }
end
