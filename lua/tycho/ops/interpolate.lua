-- Declares F.interpolate. Its work is in tycho.ops.resample, which loads on first use.
local builtin = require "tycho.ops.builtin"
local op, ops = builtin.op, builtin.ops

local ALONG = "(Tensor self, Dim dim, int size, float step, str filter, bool align_corners, bool antialias"

-- Gives `dim` a new size, as core/ops/resample.h describes.
op("_resample" .. ALONG .. ", bool transposed=False) -> Tensor") {
  cuda = function(...) return require("tycho.ops.taps").resample(...) end,
  backward = {
    self = function(grad, self_shape, dim, step, filter, align_corners, antialias, transposed)
      return ops._resample(grad, dim, self_shape[dim], step, filter, align_corners, antialias, not transposed)
    end,
  },
  jvp = "linear",
}

-- The same for uint8, in PyTorch's fixed point: weights of 16 bits, and sums that are rounded.
op("_resample_pixels" .. ALONG .. ") -> Tensor") {
  cuda = function(...) return require("tycho.ops.taps").resample_pixels(...) end,
  backward = false,
}

-- `_resample` along the last two dims in one pass, for a nearest filter.
op "_pick_pixels(Tensor self, int height, float row_step, int width, float column_step, str filter) -> Tensor" {
  cuda = function(self, height, row_step, width, column_step, filter)
    local rows = ops._resample(self, -2, height, row_step, filter, false, false)
    return ops._resample(rows, -1, width, column_step, filter, false, false)
  end,
  backward = {
    self = function(grad, self_shape, row_step, column_step, filter)
      local rows = ops._resample(grad, -1, self_shape[-1], column_step, filter, false, false, true)
      return ops._resample(rows, -2, self_shape[-2], row_step, filter, false, false, true)
    end,
  },
  jvp = "linear",
}

local function interpolate(...) return require("tycho.ops.resample")(...) end

local SETTINGS = 'str mode="nearest", bool? align_corners=None, bool? recompute_scale_factor=None, '
  .. "bool antialias=False) -> Tensor"

for _, start in ipairs {
  "interpolate(Tensor input, int[]? size=None, float[]? scale_factor=None, ",
  "interpolate.number(Tensor input, int? size=None, float? scale_factor=None, ",
} do
  op(start .. SETTINGS) { composite = interpolate, expose = "functional" }
end
