-- An input is a zip archive, or after "=" the names of arrays to write, one a line.
local tycho = require "tycho"
local kit = require "spec.stress.fuzz.kit"
local system = require "spec.support.system"

---The same archive with the zip64 records that Tycho writes only for a large one.
local function as_zip64(archive)
  local count, bytes, offset = ("<I2 I4 I4"):unpack(archive, -12)
  return archive:sub(1, -23)
    .. ("<c4 i8 I2 I2 i8 i8 i8 i8 i8"):pack("PK\6\6", 44, 45, 45, 0, count, count, bytes, offset)
    .. ("<c4 I4 i8 I4"):pack("PK\6\7", 0, offset + bytes, 1) .. archive:sub(-22)
end

local function have_writable_names(arrays)
  for name in pairs(arrays) do
    if not utf8.len(name) or name:find "\0" then return false end
  end
  return true
end

return {
  words = kit.words("PK\1\2 PK\3\4 PK\5\6 PK\6\6 PK\6\7 .npy / \x93NUMPY \1\0\8\0 \1\0\24\0 \xff\xff\xff\xff",
    ("<i8"):pack(-1), ("<i8"):pack(math.maxinteger), ("<i8"):pack(math.mininteger), ("<i8"):pack(1 << 32)),

  seeds = function()
    local seeds = { "=a\nb/\nc.npy\n\né\n", system.read "spec/fixtures/zip64.npz" }
    for _, arrays in ipairs { {}, { tycho.arange(3) }, { a = tycho.ones(2, 2), b = tycho.tensor(true) } } do
      for _, compressed in ipairs { false, true } do
        local archive = kit.written(tycho.io.write_npz, arrays, { compressed = compressed })
        table.move({ archive, as_zip64(archive) }, 1, 2, #seeds + 1, seeds)
      end
    end
    return seeds
  end,

  run = function(bytes)
    local ok, arrays = true, bytes:find "^=" and kit.named_by_lines(bytes:sub(2))
    if not arrays then ok, arrays = kit.read(bytes, tycho.io.read_npz) end
    if ok and have_writable_names(arrays) then
      kit.round_trip(arrays, tycho.io.write_npz, tycho.io.read_npz, { compressed = #bytes % 4 == 0 })
    end
  end,
}
