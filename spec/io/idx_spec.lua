local tycho = require "tycho"
local system = require "spec.support.system"

local function idx(code, shape, data)
  return string.pack(">xxBB" .. ("I4"):rep(#shape), code, #shape, table.unpack(shape)) .. data
end

local function gzip(bytes) return system.run("gzip", bytes).out end

local folder
before_each(function() folder = system.make_folder() end)
after_each(function() system.remove(folder) end)

describe("read_idx", function()
  local function read(bytes) return tycho.io.read_idx(system.write(folder .. "/data", bytes)) end

  local function refuses(bytes, cause)
    assert.error_matches(function() read(bytes) end, "read_idx: cannot read '.*/data': .*" .. cause)
  end

  it("reads every type of element, plain and compressed", function()
    for _, case in ipairs {
      { 0x08, "uint8", "B", { 0, 1, 255 } },
      { 0x09, "int8", "b", { 0, -128, 127 } },
      { 0x0B, "int16", "i2", { 1, -2, 0x1234 } },
      { 0x0C, "int32", "i4", { 1, -2, 0x12345678 } },
      { 0x0D, "float32", "f", { 1.5, -2.0, 2.0 ^ -20 } },
      { 0x0E, "float64", "d", { 0.1, -2.0, 1e300 } },
    } do
      local code, dtype, format, values = table.unpack(case)
      local bytes = idx(code, { 2, 3 }, string.pack(">" .. format:rep(3), table.unpack(values)):rep(2))
      for _, tensor in ipairs { read(bytes), read(gzip(bytes)) } do
        assert.equal(tycho[dtype], tensor.dtype)
        assert.same({ values, values }, tensor:tolist())
      end
    end
  end)

  it("reads no dims, no elements, and a file that compresses as far as gzip can", function()
    assert.equal(7, read(idx(0x08, {}, "\7")):item())
    assert.is_true(read(idx(0x0D, { 0, 4 }, "")).shape == { 0, 4 })
    assert.equal(1 << 23, #read(gzip(idx(0x08, { 1 << 23 }, ("\0"):rep(1 << 23)))))
  end)

  it("refuses a file that is cut short anywhere", function()
    local bytes = idx(0x0B, { 2, 2 }, "abcdefgh")
    for _, whole in ipairs { bytes, gzip(bytes) } do
      for length = 0, #whole - 1 do refuses(whole:sub(1, length), "truncated") end
    end
  end)

  it("refuses a file that is damaged or of another kind", function()
    local packed = gzip(idx(0x08, { 4 }, "abcd"))
    refuses(packed:sub(1, -9) .. "\0\0\0\0" .. packed:sub(-4), "damaged")
    refuses("<html>Not found</html>", "not an IDX file")
    refuses(idx(0x0A, { 1 }, "a"), "not an IDX file")
    refuses(idx(0x08, { 1 }, "ab"), "goes on after")
    refuses("\0\0\8\17", "at most 16 dims, got 17")
    refuses(gzip(idx(0x08, { 1 << 20, 1 << 20 }, "")), "truncated")
    refuses(idx(0x08, { 0xffffffff, 0xffffffff, 0xffffffff }, ""), "")
  end)
end)

describe("datasets", function()
  local IMAGES, LABELS = "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"
  local images = idx(0x08, { 2, 28, 28 }, "\255\51" .. ("\0"):rep(2 * 784 - 2))

  local function put(name, bytes) system.write(folder .. "/" .. name, bytes) end
  local function read() return tycho.datasets.mnist { train = false, root = folder } end

  it("scales images to 1 and counts labels from 1, from plain or compressed files", function()
    put(IMAGES .. ".gz", gzip(images))
    put(LABELS, idx(0x08, { 2 }, "\0\9"))
    local x, y = read()
    assert.is_true(x.shape == { 2, 1, 28, 28 })
    assert.same({ tycho.float32, tycho.int64 }, { x.dtype, y.dtype })
    assert.equal(1.0, x[{ 1, 1, 1, 1 }]:item())
    assert.near(0.2, x[{ 1, 1, 1, 2 }]:item(), 1e-7)
    assert.same({ 1, 10 }, y:tolist())
  end)

  it("reads Debian's Fashion-MNIST by default", function()
    local x, y = tycho.datasets.fashion_mnist { train = false }
    assert.is_true(x.shape == { 10000, 1, 28, 28 })
    assert.equal(1000 * 55, y:sum():item()) -- a thousand of each class
  end)

  it("says what to install when a file is missing", function()
    assert.error_matches(function() tycho.datasets.fashion_mnist { root = folder } end,
      "^fashion_mnist: cannot find '.*/train%-images.*apt%-get install dataset%-fashion%-mnist")
    assert.error_matches(read, "mnist: cannot find '.*/t10k%-images.*download MNIST")
  end)

  it("says which file is bad", function()
    put(IMAGES .. ".gz", gzip(images):sub(1, -12))
    assert.error_matches(read, "images%-idx3%-ubyte.gz': the file is truncated")
    put(IMAGES, idx(0x08, { 2, 2 }, "abcd"))
    assert.error_matches(read, "images%-idx3%-ubyte': expected images of shape {N, 28, 28}")
    put(IMAGES, images)
    for labels, cause in pairs {
      [idx(0x08, { 3 }, "\0\0\0")] = "expected 2 labels",
      [idx(0x08, { 2 }, "\0\10")] = "expected labels from 0 to 9, got 10",
      [idx(0x09, { 2 }, "\0\0")] = "expected uint8 elements",
    } do
      put(LABELS, labels)
      assert.error_matches(read, "labels%-idx1%-ubyte': " .. cause)
    end
  end)

  it("refuses keywords that it does not know", function()
    assert.error_matches(function() tycho.datasets.mnist { trian = false } end, "did you mean 'train'")
    assert.error_matches(function() tycho.datasets.mnist { train = "no" } end, "'train'.*expected boolean")
    assert.error_matches(function() tycho.datasets.mnist "folder" end, "mnist: argument 1")
  end)
end)
