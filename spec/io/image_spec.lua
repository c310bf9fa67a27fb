local tycho = require "tycho"
local images = require "spec.support.images"
local refuses = require "spec.support.refuses"
local system = require "spec.support.system"

local chunk, png = images.png_chunk, images.png

local function exif(order, orientation)
  return (order == "<" and "II" or "MM")
    .. (order .. "I2 I4 I2 I2 I2 I4 I2 xx I4"):pack(42, 8, 1, 0x112, 3, 1, orientation, 0)
end

describe("images:", function()
  local folder, path
  setup(function()
    folder = system.make_folder()
    path = folder .. "/image"
  end)
  teardown(function() system.remove(folder) end)

  local function read(bytes, ...) return tycho.io.read_image(system.write(path, bytes), ...) end
  local JPEG = system.read "spec/fixtures/red_blue.jpg" -- 16 rows: 16 red columns, then 16 blue ones

  it("read_image gives the file's channels, or those of a mode", function()
    local bytes = png(2, 1, 8, { "\7\200" })
    assert.equal(tycho.uint8, read(bytes).dtype)
    assert.same({ { { 7, 200 } } }, read(bytes):tolist())
    assert.same({ { { 7, 200 } }, { { 7, 200 } }, { { 7, 200 } } }, read(bytes, { mode = "RGB" }):tolist())
    assert.same({ { { 0x12, 0xFF } } }, read(png(2, 1, 16, { "\x12\x34\xFF\xFF" })):tolist())
    refuses("argument 2 'mode': expected UNCHANGED", read, bytes, "CMYK")
    local photo = read(JPEG)
    assert.is_true(photo.shape == { 3, 16, 32 })
    for i, value in ipairs { 255, 0, 0 } do assert.near(value, photo[{ i, 8, 2 }]:item(), 3) end
  end)

  it("read_image turns an image as its EXIF orientation says", function()
    for orientation, expected in ipairs {
      "\1\2\3\4\5\6", "\3\2\1\6\5\4", "\6\5\4\3\2\1", "\4\5\6\1\2\3",
      "\1\4\2\5\3\6", "\4\1\5\2\6\3", "\6\3\5\2\4\1", "\3\6\2\5\1\4",
    } do
      local image = read(png(3, 2, 8, { "\1\2\3", "\4\5\6" }, chunk("eXIf", exif(">", orientation))))
      assert.same({ expected, orientation < 5 and 2 or 3 }, { image:tobytes(), image:size(2) })
    end
    local block = "Exif\0\0" .. exif("<", 6)
    local turned = JPEG:sub(1, 2) .. "\xFF\xE1" .. (">I2"):pack(#block + 2) .. block .. JPEG:sub(3)
    assert.is_true(read(turned):equal(read(JPEG):transpose(2, 3)))
    assert.is_true(read(turned, { apply_exif_orientation = false }):equal(read(JPEG)))
  end)

  it("read_image refuses a file that is cut, damaged, too large or no image", function()
    local bytes = png(3, 2, 8, { "\1\2\3", "\4\5\6" })
    for _, whole in ipairs { bytes, JPEG } do
      for length = 4, #whole - 1, 3 do refuses("truncated", read, whole:sub(1, length)) end
    end
    refuses("fails its checksum", read, (bytes:gsub("\4\5\6", "\4\5\7")))
    refuses("a Huffman table has", read, (JPEG:gsub("(\xFF\xC4...)..", "%1\255\255", 1)))
    refuses("truncated", read, png(10000, 10000, 8, { "" }))
    refuses("expected an image of 1 to 268435456 pixels, got 20000 by 20000", read, png(20000, 20000, 8, { "" }))
    refuses("image': expected a PNG, JPEG, BMP or GIF image", read, "<html>")
  end)

  it("read_image refuses a size that is not that of the data", function()
    local function jpeg(width, height)
      local at = JPEG:find("\xFF\xC0", 1, true) + 5
      return JPEG:sub(1, at - 1) .. (">I2 I2"):pack(height, width) .. JPEG:sub(at + 4)
    end
    local function grey(width, height) return png(width, height, 8, { "\1\2\3", "\4\5\6" }) end
    for _, case in ipairs { { grey, 3, 2, 1 }, { images.bmp, 2, 2, 1 }, { images.gif, 2, 2, 1 }, { jpeg, 32, 16, 16 },
      { images.progressive_jpeg, 48, 16, 8 } } do
      local make, width, height, step = table.unpack(case)
      local shape = read(make(width, height)).shape
      assert.same({ height, width }, { shape[2], shape[3] })
      refuses(("%d by %d pixels, and it holds more"):format(width - step, height), read, make(width - step, height))
      refuses("truncated", read, make(width + step, height))
      refuses("truncated", read, make(width, height + step))
    end
  end)

  it("read_image takes interlaced rows, and the padding that some writers leave", function()
    local passes = { "\1", "\3", "\2", "\4\5\6" }
    assert.same({ { { 1, 2, 3 }, { 4, 5, 6 } } }, read(png(3, 2, 8, passes, "", true)):tolist())
    refuses("it holds more", read, png(3, 1, 8, passes, "", true))
    assert.same({ { { 7, 8 } } }, read(png(2, 1, 8, { "\7\8", "\0\0" })):tolist())
    assert.is_true(read(JPEG:sub(1, -3) .. ("\0"):rep(40) .. JPEG:sub(-2)):equal(read(JPEG)))
    assert.is_true(read(images.bmp(2, 2) .. "a trailer"):equal(read(images.bmp(2, 2))))
  end)

  it("write_png keeps the pixels of any channels and strides", function()
    for channels = 1, 4 do
      local image = tycho.randint(0, 256, { channels, 7, 5 }):to(tycho.uint8):transpose(2, 3)
      tycho.io.write_png(image, path)
      assert.is_true(tycho.io.read_image(path):equal(image))
    end
    tycho.io.write_png(tycho.ones(2, 3, { dtype = tycho.uint8 }), path)
    assert.is_true(tycho.io.read_image(path).shape == { 1, 2, 3 })
    refuses("expected uint8, got tycho.float32", tycho.io.write_png, tycho.ones(3, 2, 2), path)
    refuses("got {8, 8, 3}", tycho.io.write_png, tycho.ones(8, 8, 3, { dtype = tycho.uint8 }), path)
  end)
end)
