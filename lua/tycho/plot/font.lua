-- A small font of strokes, so that a PNG file needs no font from the system and is the same everywhere.
local text = require "tycho.plot.text"

local EM, SPACING, CAPITAL, SMALL = 20, 3.8, 13.5, 9.75 -- in the units of the glyphs, whose baseline is at 0

-- A line for each glyph: the character, its width, and its strokes, between bars. A stroke joins its points, and
-- rounds the corner at one that starts with "~". Capitals are 14 high, and small letters 10.
local GLYPHS = [==[
! 1 .5,14 .5,4.5|.5,.7 .5,0
" 3 0,14 0,10|3,14 3,10
# 10 4,14 2,0|8,14 6,0|.5,9.5 10,9.5|0,4.5 9.5,4.5
$ 8 7.5,12 ~6,13 4,13 ~.3,13 .3,10 ~.3,8 4,7 ~8,6 8,4 ~8,1 4,1 ~2,1 0,2|4,15.5 4,-2
% 14 12,14 2,0|0,11 ~0,14 2.3,14 ~4.6,14 4.6,11 ~4.6,8 2.3,8 ~0,8 0,11|9.4,3 ~9.4,6 11.7,6 ~14,6 14,3
  ~14,0 11.7,0 ~9.4,0 9.4,3
& 11 11,0 3,9 ~2,10 2,11.5 ~2,14 4.7,14 ~7.4,14 7.4,11.5 ~7.4,9.7 4,7.8 ~0,6 0,3.5 ~0,0 4,0 ~9,0 10,6.5
' 1 .5,14 .5,10
( 3 3,15 ~0,11 0,6 ~0,1 3,-3
) 3 0,15 ~3,11 3,6 ~3,1 0,-3
* 7 3.5,14 3.5,7|.3,12.3 6.7,8.7|.3,8.7 6.7,12.3
+ 10 0,6 10,6|5,11 5,1
, 1.5 1.3,1 1.2,0 0,-2.5
- 5 0,5.5 5,5.5
. 1 .3,0 .3,.7 .8,.7 .8,0 .3,0
/ 5 5,14.5 0,-1.5
0 8 0,7 ~0,14 4,14 ~8,14 8,7 ~8,0 4,0 ~0,0 0,7
1 8 1,12 4.4,14 4.4,0|1,0 7.8,0
2 8 .2,12.6 ~2,14 4,14 ~7.6,14 7.6,10.4 ~7.6,8.2 5,5.6 0,0 8,0
3 8 .4,13 ~2,14 4,14 ~7.6,14 7.6,10.8 ~7.6,7.6 3,7.6 ~8,7.6 8,3.9 ~8,0 3.6,0 ~1.6,0 0,1
4 8 6.2,0 6.2,14 -.3,4 8.6,4
5 8 7.2,14 1,14 .7,8 ~2.2,8.8 3.7,8.8 ~8,8.8 8,4.4 ~8,0 3.5,0 ~1.6,0 0,1
6 8 7.2,13.4 ~6,14 4.8,14 ~0,14 0,6 ~0,0 4.1,0 ~8,0 8,4.4 ~8,8.8 4.2,8.8 ~1,8.8 0,5.5
7 8 0,14 8,14 2.8,0
8 8 4,7.6 ~.4,7.6 .4,10.8 ~.4,14 4,14 ~7.6,14 7.6,10.8 ~7.6,7.6 4,7.6 ~0,7.6 0,3.8 ~0,0 4,0 ~8,0 8,3.8 ~8,7.6 4,7.6
9 8 .8,.6 ~2,0 3.2,0 ~8,0 8,8 ~8,14 3.9,14 ~0,14 0,9.6 ~0,5.2 3.8,5.2 ~7,5.2 8,8.5
: 1 .5,0 .5,1|.5,8.5 .5,9.5
; 1.5 1.3,1 1.2,0 0,-2.5|1.2,8.5 1.2,9.5
< 10 10,10.5 0,6 10,1.5
= 10 0,8 10,8|0,4 10,4
> 10 0,10.5 10,6 0,1.5
? 7 0,12.8 ~1.5,14 3.5,14 ~7,14 7,11 ~7,9.5 5,8 ~3.3,6.6 3.3,4.5|3.3,.7 3.3,0
@ 15 10.5,6 ~10.5,9.5 7.5,9.5 ~4.5,9.5 4.5,6 ~4.5,2.5 7.5,2.5 ~10.5,2.5 10.5,6|10.5,9.5 10.5,2.5 ~15,2.5 15,7
  ~15,13.5 7.5,13.5 ~0,13.5 0,5.5 ~0,-2.5 7.5,-2.5 11,-1.8
A 11 0,0 5.5,14 11,0|1.8,4.4 9.2,4.4
B 9 0,7.5 4.5,7.5 ~8.4,7.5 8.4,10.8 ~8.4,14 4.5,14 0,14 0,0 4.8,0 ~9,0 9,3.8 ~9,7.5 4.5,7.5
C 10.5 10.5,12.4 ~8.8,14 6.3,14 ~0,14 0,7 ~0,0 6.3,0 ~8.8,0 10.5,1.6
D 10.5 0,0 0,14 3.5,14 ~10.5,14 10.5,7 ~10.5,0 3.5,0 0,0
E 8.5 8.3,14 0,14 0,0 8.5,0|0,7.4 7.8,7.4
F 7.5 7.7,14 0,14 0,0|0,7.4 7,7.4
G 11 10.6,12.5 ~8.8,14 6.4,14 ~0,14 0,7 ~0,0 6.4,0 ~9,0 11,1.3 11,6.5 6.8,6.5
H 10 0,0 0,14|10,0 10,14|0,7.4 10,7.4
I 1 .5,0 .5,14
J 5.5 5.5,14 5.5,3.5 ~5.5,0 2.4,0 ~1,0 0,.8
K 9 0,0 0,14|8.6,14 .5,7.2 9,0
L 7.5 0,14 0,0 8,0
M 12 0,0 0,14 6,3 12,14 12,0
N 10 0,0 0,14 10,0 10,14
O 12 0,7 ~0,14 6,14 ~12,14 12,7 ~12,0 6,0 ~0,0 0,7
P 8.5 0,0 0,14 4.3,14 ~8.5,14 8.5,10 ~8.5,6 4.3,6 0,6
Q 12 0,7 ~0,14 6,14 ~12,14 12,7 ~12,0 6,0 ~0,0 0,7|7.5,1.5 11,-2.3
R 9 0,0 0,14 4.3,14 ~8.4,14 8.4,10.3 ~8.4,6.6 4.3,6.6 0,6.6|4.6,6.6 9,0
S 9 8.3,13 ~6.5,14 4.5,14 ~.2,14 .2,10.6 ~.2,8.2 4.5,7.3 ~9,6.3 9,3.6 ~9,0 4.3,0 ~2,0 0,1.2
T 10 -.3,14 10.3,14|5,14 5,0
U 10 0,14 0,5 ~0,0 5,0 ~10,0 10,5 10,14
V 11 0,14 5.5,0 11,14
W 16 0,14 3.8,0 8,14 12.2,0 16,14
X 10 0,0 10,14|0,14 10,0
Y 10 0,14 5,6.6 10,14|5,6.6 5,0
Z 10 .2,14 10,14 0,0 10,0
[ 3 3,15 0,15 0,-3 3,-3
\ 5 0,14.5 5,-1.5
] 3 0,15 3,15 3,-3 0,-3
^ 8 0,9 4,14 8,9
_ 7 -1,-3 8,-3
` 3 0,15 2.5,12
a 7.5 .8,9.2 ~2.2,10 3.8,10 ~7.5,10 7.5,6.2 7.5,0|7.5,5.8 4,5.8 ~0,5.8 0,2.8 ~0,0 3,0 ~6.4,0 7.5,3.4
b 8 0,14.6 0,0|0,5 ~0,10 4.2,10 ~8,10 8,5 ~8,0 4.2,0 ~0,0 0,5
c 7 7,9.2 ~6,10 4.5,10 ~0,10 0,5 ~0,0 4.5,0 ~6,0 7,.8
d 8 8,14.6 8,0|8,5 ~8,10 3.8,10 ~0,10 0,5 ~0,0 3.8,0 ~8,0 8,5
e 8 0,5.4 8.2,5.4 ~8.2,10 4.3,10 ~0,10 0,5 ~0,0 4.6,0 ~6.3,0 7.7,.8
f 4.5 5.3,14.6 4.3,14.6 ~1.6,14.6 1.6,11.6 1.6,0|-.4,10 4.8,10
g 8 8,10 8,.4 ~8,-4 3.8,-4 ~2.3,-4 1,-3.3|8,5 ~8,10 3.8,10 ~0,10 0,5 ~0,.2 3.8,.2 ~8,.2 8,5
h 7.6 0,14.6 0,0|0,6 ~.6,10 4.3,10 ~7.6,10 7.6,6.2 7.6,0
i 1 .5,0 .5,10|.5,13.6 .5,14.4
j 1.5 1,10 1,-1.2 ~1,-4 -1.2,-4|1,13.6 1,14.4
k 7 0,14.6 0,0|6.7,10 .4,5.3 7,0
l 1 .5,0 .5,14.6
m 13.6 0,0 0,10|0,6 ~.5,10 3.9,10 ~6.8,10 6.8,6.2 6.8,0|6.8,6 ~7.3,10 10.7,10 ~13.6,10 13.6,6.2 13.6,0
n 7.6 0,10 0,0|0,6 ~.6,10 4.3,10 ~7.6,10 7.6,6.2 7.6,0
o 8.4 0,5 ~0,10 4.2,10 ~8.4,10 8.4,5 ~8.4,0 4.2,0 ~0,0 0,5
p 8 0,10 0,-4|0,5 ~0,10 4.2,10 ~8,10 8,5 ~8,0 4.2,0 ~0,0 0,5
q 8 8,10 8,-4|8,5 ~8,10 3.8,10 ~0,10 0,5 ~0,0 3.8,0 ~8,0 8,5
r 4.4 0,10 0,0|0,5.6 ~.6,10 5,10
s 7 6.5,9.3 ~5,10 3.4,10 ~.1,10 .1,7.5 ~.1,5.8 3.5,5.1 ~7,4.4 7,2.6 ~7,0 3.3,0 ~1.6,0 0,.8
t 4.8 1.5,13 1.5,2.7 ~1.5,0 4,0 5,0|-.4,10 5,10
u 7.6 7.6,10 7.6,0|7.6,4 ~7,0 3.3,0 ~0,0 0,3.8 0,10
v 8 0,10 4,0 8,10
w 12.4 0,10 3,0 6.2,10 9.4,0 12.4,10
x 8 0,0 8,10|0,10 8,0
y 8 0,10 4.1,0|8,10 3.3,-1.9 ~2.5,-4 .6,-4
z 7 .2,10 7,10 0,0 7.2,0
{ 5 5,15 ~2.5,15 2.5,12.5 2.5,8.5 ~2.5,6 0,6 ~2.5,6 2.5,3.5 2.5,-.5 ~2.5,-3 5,-3
| 2 1,15 1,-4
} 5 0,15 ~2.5,15 2.5,12.5 2.5,8.5 ~2.5,6 5,6 ~2.5,6 2.5,3.5 2.5,-.5 ~2.5,-3 0,-3
~ 10 0,5.3 ~2,8 5,6 ~8,4 10,6.7
… 11 .5,0 .5,.7|5.5,0 5.5,.7|10.5,0 10.5,.7
× 8 0,2 8,10|0,10 8,2
± 10 0,8 10,8|5,12 5,4|0,0 10,0
· 1 .5,6 .5,7
° 4 0,12 ~0,14 2,14 ~4,14 4,12 ~4,10 2,10 ~0,10 0,12
² 4.5 0,13.4 ~4.5,15.6 4,11.6 0,7 4.5,7
–−— 9 0,5.5 9,5.5
→ 12 0,6 12,6|8.5,9.5 12,6 8.5,2.5
ı 1 .5,0 .5,10
α 10 9.5,10 ~7.5,0 3.6,0 ~0,0 0,5 ~0,10 3.8,10 ~7,10 8,4 ~8.5,0 10,0
βß 8 0,-4 0,10.5 ~0,14.6 3.6,14.6 ~7,14.6 7,11.4 ~7,8.2 3,8.2 ~8,8.2 8,4 ~8,0 3.8,0 ~1.5,0 0,1.5
γ 8 0,10 4,0 8,10|4,0 4,-4
δ 8 7,14.4 ~1,15 1,12.4 ~1,10.6 4,9.6 ~8,8.4 8,4.6 ~8,0 4,0 ~0,0 0,4.6 ~0,9 4,9.6
ε 7 6.6,9.4 ~.4,11 .4,7.6 ~.4,5.3 4.6,5.3 ~0,5.3 0,2.7 ~0,-1 7,.6
η 7.6 0,10 0,0|0,6 ~.6,10 4.3,10 ~7.6,10 7.6,6.2 7.6,-4
θ 8 0,7.3 ~0,14.6 4,14.6 ~8,14.6 8,7.3 ~8,0 4,0 ~0,0 0,7.3 8,7.3
λ 8 1,14.6 ~2.8,14.6 3.4,12.6 8,0|4.3,10 0,0
μµ 8 7.6,10 7.6,0|7.6,4 ~7,0 3.5,0 ~0,0 0,3.8|0,10 0,-4
π 9 0,10 9,10|2,10 2,0|7,10 7,1.5 ~7,0 9,0
σ 9.5 9.8,10 4.2,10 ~0,10 0,5 ~0,0 4.2,0 ~8.4,0 8.4,5 ~8.4,9 5,10
τ 8 0,10 8,10|4,10 4,2 ~4,0 6.5,0
Δ 11 0,0 5.5,14 11,0 0,0
]==]

-- An accent over a small letter whose middle is at 0, the letters that carry it, and what they are without it.
local ACCENTED = {
  { "-1,12.3 1.6,15", "áéíóúýćńśźÁÉÍÓÚ", "aeıouycnszAEIOU" },
  { "1,12.3 -1.6,15", "àèìòùÀÈ", "aeıouAE" },
  { "-2.4,12.5 0,15 2.4,12.5", "âêîôûÂÊ", "aeıouAE" },
  { "-2.4,15 0,12.5 2.4,15", "čěřšžČŠŽ", "cerszCSZ" },
  { "-2,13.3 -2,14|2,13.3 2,14", "äëïöüÄÖÜ", "aeıouAOU" },
  { "-3,13 ~-1.5,15 0,13.7 ~1.5,12.4 3,14.4", "ãñõÑ", "anoN" },
  { "0,12.3 ~-3,13.8 0,15.3 ~3,13.8 0,12.3", "åÅ", "aA" },
  { ".5,0 ~3,-3.5 -1,-3.6", "ç", "c" },
}

---@alias tycho.plot.Glyph { width: number, [integer]: tycho.plot.Path }

---Adds strokes to a glyph, moved right and up.
---@param glyph tycho.plot.Glyph
---@param strokes string
---@param right number
---@param lift number
---@return tycho.plot.Glyph
local function draw(glyph, strokes, right, lift)
  for stroke in strokes:gmatch "[^|]+" do
    local path, corner_x, corner_y = {}, nil, nil
    for rounded, across, high in stroke:gmatch "(~?)([-.%d]+),([-.%d]+)" do
      local x, y, from_x, from_y = tonumber(across) + right, tonumber(high) + lift, path[#path - 1], path[#path]
      for step = corner_x and 1 or 6, rounded == "" and 6 or 0 do -- an arc of a conic, or only its end
        local t = step / 6
        local a, b, c = (1 - t) ^ 2, 1.6 * t * (1 - t), t ^ 2
        path[#path + 1] = step < 6 and (a * from_x + b * corner_x + c * x) / (a + b + c) or x
        path[#path + 1] = step < 6 and (a * from_y + b * corner_y + c * y) / (a + b + c) or y
      end
      corner_x, corner_y = rounded ~= "" and x or nil, y
    end
    table.insert(glyph, path)
  end
  return glyph
end

local glyphs = nil ---@type table<integer, tycho.plot.Glyph>?

---@return table<integer, tycho.plot.Glyph>
local function read_glyphs()
  local read = { [32] = { width = 2.4 } }
  for characters, width, strokes in GLYPHS:gsub("\n  ", " "):gmatch "([^ \n]+) ([.%d]+) ([^\n]+)" do
    for _, code in utf8.codes(characters) do read[code] = draw({ width = width + 0.0 }, strokes, 0, 0) end
  end
  for _, family in ipairs(ACCENTED) do
    local bases = { utf8.codepoint(family[3], 1, -1) }
    for i, code in ipairs { utf8.codepoint(family[2], 1, -1) } do
      local base = read[bases[i]]
      local copy = table.move(base, 1, #base, 1, { width = base.width })
      read[code] = draw(copy, family[1], base.width / 2, bases[i] < ("a"):byte() and 3.7 or 0)
    end
  end
  return read
end

---A character that the font lacks is a box, as wide as other fonts make it.
---@param code integer
---@return tycho.plot.Glyph
local function glyph_of(code)
  glyphs = glyphs or read_glyphs()
  if glyphs[code] then return glyphs[code] end
  local width = ({ [0] = -SPACING, 9, 16 })[text.columns(utf8.char(code))]
  return { width = width, width > 0 and { 0, 0, 0, 14, width, 14, width, 0, 0, 0 } or nil }
end

local font = {}

---@param clean string
---@return number width for a size of 1
function font.width(clean)
  local width = 0
  for _, code in utf8.codes(clean) do width = width + glyph_of(code).width + SPACING end
  return width / EM
end

---The paths of a text, with y upwards from the baseline. Letters are whole pixels high, which keeps them sharp.
---@param clean string
---@param size number in pixels
---@return tycho.plot.Path[]
function font.strokes(clean, size)
  local scale, paths, left = size / EM, {}, SPACING / 2
  local small, capital = math.floor(SMALL * scale + 0.5), math.floor(CAPITAL * scale + 0.5)
  for _, code in utf8.codes(clean) do
    local glyph = glyph_of(code)
    for _, stroke in ipairs(glyph) do
      local path = {}
      for i = 1, #stroke, 2 do
        local y = stroke[i + 1]
        path[i] = (left + stroke[i]) * scale
        path[i + 1] = y <= 10 and y / 10 * small or small + (y - 10) / 4 * (capital - small)
      end
      table.insert(paths, path)
    end
    left = left + glyph.width + SPACING
  end
  return paths
end

return font
