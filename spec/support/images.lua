-- Small image files, made byte by byte. The size that each is given goes only into its header.
local images = {}

local function crc32(bytes)
  local crc = 0xFFFFFFFF
  for i = 1, #bytes do
    crc = crc ~ bytes:byte(i)
    for _ = 1, 8 do crc = crc >> 1 ~ 0xEDB88320 * (crc & 1) end
  end
  return crc ~ 0xFFFFFFFF
end

local function chunk(kind, body) return (">I4"):pack(#body) .. kind .. body .. (">I4"):pack(crc32(kind .. body)) end
images.png_chunk = chunk

---A grey PNG whose rows are stored without compression.
function images.png(width, height, bits, rows, extra, interlaced)
  local data = "\0" .. table.concat(rows, "\0")
  return "\x89PNG\r\n\26\n" .. chunk("IHDR", (">I4 I4 B xxx B"):pack(width, height, bits, interlaced and 1 or 0))
    .. (extra or "") .. chunk("IDAT", "\x78\1\1" .. ("<I2 I2"):pack(#data, #data ~ 0xFFFF) .. data .. "\0\0\0\0")
    .. chunk("IEND", "")
end

---2 by 2 pixels.
function images.bmp(width, height)
  return ("<c2 I4 xxxx I4 I4 i4 i4 I2 I2 I4 c20"):pack("BM", 70, 54, 40, width, height, 1, 24, 0, "")
    .. "abcdef\0\0ghijkl\0\0"
end

---2 by 2 pixels, after a comment. The codes are clear, 1, the pair that is being defined, 0 and the end.
function images.gif(width, height)
  local size = ("<I2 I2"):pack(width, height)
  return "GIF89a" .. size .. "\x80\0\0" .. "\0\0\0\255\255\255" .. "!\xFE\2hi\0" .. ",\0\0\0\0" .. size .. "\0"
    .. "\2" .. ("<s1"):pack(("<I2"):pack(4 | 1 << 3 | 6 << 6 | 0 << 9 | 5 << 12)) .. "\0;"
end

---48 by 16 grey pixels: twelve blocks of one scan, with a restart after eight. A block is the code 0 and seven bits.
function images.progressive_jpeg(width, height)
  local function segment(marker, body) return (">BB I2"):pack(0xFF, marker, #body + 2) .. body end
  return "\xFF\xD8" .. segment(0xDB, "\0" .. ("\1"):rep(64))
    .. segment(0xC2, (">B I2 I2"):pack(8, height, width) .. "\1\1\x11\0") .. segment(0xC4, ("c17 B"):pack("\0\1", 7))
    .. segment(0xDD, "\0\8") .. segment(0xDA, "\1\1\0\0\0\0") .. ("\x40"):rep(8) .. "\xFF\xD0" .. ("\x40"):rep(4)
    .. "\xFF\xD9"
end

return images
