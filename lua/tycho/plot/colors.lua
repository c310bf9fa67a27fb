-- Colours, as 0xRRGGBB.
local tycho = require "tycho"

local colors = { INK = 0x262626, FAINT = 0x707070, GRID = 0xE8E8E8, LEVELS = 256 }

-- Tableau's ten colours, which matplotlib has made familiar.
local SERIES = { 0x1F77B4, 0xFF7F0E, 0x2CA02C, 0xD62728, 0x9467BD, 0x8C564B, 0xE377C2, 0x7F7F7F, 0xBCBD22, 0x17BECF }

-- Evenly spaced samples of each map, and then a colour for NaN that is not in it.
colors.MAPS = {
  viridis = {
    0x440154, 0x472D7B, 0x3B528B, 0x2C728E, 0x21918C, 0x28AE80, 0x5EC962, 0xADDC30, 0xFDE725, nan = 0xC8C8C8,
  },
  magma = { 0x000004, 0x1C1044, 0x4F127B, 0x812581, 0xB5367A, 0xE55064, 0xFB8761, 0xFEC287, 0xFCFDBF, nan = 0xC8C8C8 },
  coolwarm = { 0x3B4CC0, 0x8DB0FE, 0xDDDDDD, 0xF49A7B, 0xB40426, nan = 0x303030 },
  gray = { 0x000000, 0xFFFFFF, nan = 0xD62728 },
}

---@param position integer
---@return integer
function colors.of_series(position) return SERIES[(position - 1) % #SERIES + 1] end

---A map as a uint8 tensor with a row of red, green and blue for each level, and one more for NaN.
---@param name string
---@return tycho.Tensor
function colors.lookup(name)
  local map, rows = colors.MAPS[name], {}
  local function mix(a, b, share)
    local function channel(shift) return ((a >> shift & 255) * (1 - share) + (b >> shift & 255) * share + 0.5) // 1 end
    return { channel(16), channel(8), channel(0) }
  end
  for level = 1, colors.LEVELS do
    local at = (level - 1) / (colors.LEVELS - 1) * (#map - 1)
    local below = math.min(math.floor(at), #map - 2)
    rows[level] = mix(map[below + 1], map[below + 2], at - below)
  end
  table.insert(rows, mix(map.nan, map.nan, 0))
  return tycho.tensor(rows, { dtype = tycho.uint8 })
end

return colors
