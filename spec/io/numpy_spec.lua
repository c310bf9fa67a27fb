local tycho = require "tycho"
local refuses = require "spec.support.refuses"
local system = require "spec.support.system"

local formats = tycho.io

local function npy(descr, shape, data, order, version)
  local text = ("{'descr': %s, 'fortran_order': %s, 'shape': %s, }\n"):format(descr, order or "False", shape)
  return "\x93NUMPY" .. (version and "<BB s4" or "<BB s2"):pack(version or 1, 0, text) .. data
end

describe("NumPy's files:", function()
  local folder, path
  before_each(function()
    folder = system.make_folder()
    path = folder .. "/arrays"
  end)
  after_each(function() system.remove(folder) end)

  local function read(bytes) return formats.read_npy(system.write(path, bytes)) end
  local function read_archive(bytes) return formats.read_npz(system.write(path, bytes)) end

  local function one_of_each()
    local tensors = { scalar = tycho.tensor(2.5), empty = tycho.zeros(0, 3), ["ü/é"] = tycho.ones(1):expand(4) }
    for name in ("bool uint8 int8 int16 int32 int64 float16 float32 float64"):gmatch "%S+" do
      tensors[name] = tycho.arange(6):view(2, 3):to(tycho[name]).T
    end
    return tensors
  end

  local function assert_same(expected, got)
    assert.is_true(got.dtype == expected.dtype and got.shape == expected.shape and got:equal(expected))
  end

  it("read_npy reads both byte orders, both element orders and every version", function()
    for _, order in ipairs { "<", ">" } do
      local data = (order .. "i2 i2 i2 i2 i2 i2"):pack(1, 2, 3, 4, 5, -600)
      local descr = "'" .. order .. "i2'"
      assert.same({ { 1, 2, 3 }, { 4, 5, -600 } }, read(npy(descr, "(2, 3)", data, "False", 2)):tolist())
      assert.same({ { 1, 3, 5 }, { 2, 4, -600 } }, read(npy(descr, "(2L, 3L)", data, "True", 3)):tolist())
    end
    assert.equal(0.1, read(npy("'>f8'", "()", (">d"):pack(0.1))):item())
    assert.equal("\0\1", read(npy("'|b1'", "(2,)", "\0\7")):tobytes())
  end)

  it("read_npy widens unsigned integers, and loses none", function()
    assert_same(tycho.tensor({ 65535, 2 }, { dtype = tycho.int32 }), read(npy("'>u2'", "(2,)", "\255\255\0\2")))
    assert_same(tycho.tensor { 1, 0xFFFFFFFF }, read(npy("'<u4'", "(2,)", "\1\0\0\0\255\255\255\255")))
    assert.equal(math.maxinteger, read(npy("'<u8'", "()", ("<i8"):pack(math.maxinteger))):item())
    refuses("18446744073709551615 does not fit in int64", read, npy("'<u8'", "()", ("\255"):rep(8)))
  end)

  it("read_npy names the file and what is wrong with it", function()
    for bytes, cause in pairs {
      [npy("'|O'", "(1,)", "cos\nsystem\n")] = "Python objects",
      [npy("'<c8'", "()", "12345678")] = "complex numbers",
      [npy("[('a', '<i4')]", "()", "1234")] = "records",
      [npy("'<i4'", "(2,)", "1234")] = "truncated: expected 8 bytes for the shape {2} of '<i4', got 4",
      [npy("'<i4'", "()", "12345")] = "goes on after its elements",
      [npy("'<i4'", "(4611686018427387904, 4)", "")] = "truncated",
      [npy("'<i4'", "(-1,)", "")] = "no valid 'shape'",
      [npy("'<i4'", "(1 1,)", "")] = "no valid 'shape'",
      [npy("'|u1'", "(" .. ("1,"):rep(17) .. ")", "1")] = "at most 16 dims, got 17",
      [npy("'|u1'", "(), 'shape': (1,)", "1")] = "it holds more than",
      [npy("'|u1'", "()", "1", "False", 4)] = "got 4.0",
      ["\x93NUMPY\2\0\255\255\255\255"] = "at most 1 MB",
      ["PK\3\4..."] = "read_npz",
    } do
      refuses(cause, read, bytes)
      refuses("read_npy: cannot read '" .. path .. "'", read, bytes)
    end
    local whole = npy("'<i2'", "(2,)", "1234")
    for length = 0, #whole - 1 do refuses("truncated", read, whole:sub(1, length)) end
  end)

  it("write_npy writes the bytes that NumPy does, and takes the path on either side", function()
    formats.write_npy(path, tycho.tensor({ 1.5, -2.0 }, { dtype = tycho.bfloat16, requires_grad = true }))
    local header = "{'descr': '<f4', 'fortran_order': False, 'shape': (2,), }"
    assert.equal("\x93NUMPY\1\0v\0" .. header .. (" "):rep(117 - #header) .. "\n" .. ("<ff"):pack(1.5, -2),
      system.read(path))
    for _, tensor in pairs(one_of_each()) do
      formats.write_npy(tensor, path)
      assert_same(tensor, formats.read_npy(path))
    end
  end)

  it("write_npz and read_npz keep every tensor, compressed or not", function()
    local tensors = one_of_each()
    tensors.long = tycho.randint(0, 100, { 100000 })
    for _, compressed in ipairs { false, true } do
      formats.write_npz(tensors, path, { compressed = compressed })
      assert.equal(compressed, #system.read(path) < 400000)
      local got = formats.read_npz(path)
      for name, tensor in pairs(tensors) do assert_same(tensor, got[name]) end
    end
    formats.write_npz({ tycho.tensor(7) }, path)
    assert.equal(7, formats.read_npz(path).arr_0:item())
    formats.write_npz({}, path)
    assert.same({}, formats.read_npz(path))
    refuses("expected a Tensor for 'a', got number", formats.write_npz, { a = 1 }, path)
  end)

  it("read_npz reads NumPy's compressed archive with zip64 records", function()
    local arrays = formats.read_npz "spec/fixtures/zip64.npz"
    assert.same({ { { 0, 1, 2 }, { 3, 4, 5 } }, { 0.5 } }, { arrays.counts:tolist(), arrays.half:tolist() })
  end)

  it("read_npz refuses every cut, and every changed byte that would change a tensor", function()
    local tensor = tycho.arange(4)
    for _, compressed in ipairs { false, true } do
      formats.write_npz({ x = tensor, y = tensor }, path, { compressed = compressed })
      local whole = system.read(path)
      for at = 1, #whole do
        if at % 8 == 0 then refuses("truncated", read_archive, whole:sub(1, at - 1)) end
        local changed = whole:sub(1, at - 1) .. string.char(whole:byte(at) ~ 0x80) .. whole:sub(at + 1)
        local ok, result = pcall(read_archive, changed)
        if not ok then assert.matches("read_npz: cannot read '.*arrays'", result) end
        for name in (ok and "xy" or ""):gmatch "." do assert_same(tensor, result[name]) end
      end
    end
  end)

  it("a message shows the control bytes that it quotes, and its cause after a long name", function()
    refuses("got the dtype '\\0\\27[2J': an unknown one", read, npy("'\0\27[2J'", "()", ""))
    formats.write_npz({ [("é"):rep(5000)] = tycho.ones(1) }, path)
    local _, message = pcall(read_archive, (system.read(path):gsub("NUMPY", "NUMPI")))
    assert.matches("éé%.%.%.éé.*%.npy': expected an npy file", message)
    assert.is_number(utf8.len(message))
  end)
end)
