local tycho = require "tycho"
local core = require "tycho.core"
local errors = require "tycho.errors"
local signature = require "tycho.signature"
local file = require "tycho.io.file"

local CHANNELS = { UNCHANGED = 0, GRAY = 1, GRAY_ALPHA = 2, RGB = 3, RGB_ALPHA = 4, RGBA = 4 }

local image = {}

local read_arguments = signature("read_image", "path: string, mode?: string, apply_exif_orientation?: boolean")

---Reads a PNG, JPEG, BMP or GIF file.
---@param ... any path; `mode`, such as "RGB", for other channels than the file's; `apply_exif_orientation` (true)
---@return tycho.Tensor pixels C×H×W, uint8
function image.read_image(...)
  local path, mode, upright = read_arguments(...)
  file.check_path("read_image", 1, "path", path)
  local channels = CHANNELS[(mode or "UNCHANGED"):upper()]
  if not channels then
    errors.raise("read_image: argument 2 'mode': expected UNCHANGED, GRAY, GRAY_ALPHA, RGB or RGB_ALPHA, got '%s'",
      mode)
  end
  return file.read("read_image", path, function(input)
    return file.check(core.read_image(input, channels, upright ~= false))
  end)
end

local write_arguments = signature("write_png", "input: Tensor, path: string")

---Writes a uint8 tensor, H×W or C×H×W with 1 to 4 channels, as a PNG file. Atomic.
---@param ... any input, path
function image.write_png(...)
  local input, path = write_arguments(file.value_first(...))
  file.check_path("write_png", 2, "path", path)
  if input.dtype ~= tycho.uint8 then
    errors.raise("write_png: argument 1 'input': expected uint8, got %s; for values from 0 to 1, pass "
      .. "(x * 255):round():to(tycho.uint8)", input.dtype)
  end
  local planes = input.ndim == 2 and input:unsqueeze(1) or input
  if planes.ndim ~= 3 or #planes > 4 or planes:numel() == 0 then
    errors.raise("write_png: argument 1 'input': expected the shape {H, W} or {C, H, W}, with 1 to 4 channels and "
      .. "at least one pixel, got %s", input.shape)
  end
  file.write("write_png", path, function(output) file.check(core.write_png(output, planes:cpu():permute(2, 3, 1))) end)
end

return image
