-- Declares F.interpolate. Its work is in tycho.ops.resample, which loads on first use.
local op = require("tycho.ops.builtin").op

local function interpolate(...) return require("tycho.ops.resample")(...) end

local SETTINGS = 'str mode="nearest", bool? align_corners=None, bool? recompute_scale_factor=None, '
  .. "bool antialias=False) -> Tensor"

for _, start in ipairs {
  "interpolate(Tensor input, int[]? size=None, float[]? scale_factor=None, ",
  "interpolate.number(Tensor input, int? size=None, float? scale_factor=None, ",
} do
  op(start .. SETTINGS) { composite = interpolate, expose = "functional" }
end
