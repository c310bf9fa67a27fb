-- An input is a file. A plain one that is read must be what its tensor is written as, and read the same compressed.
local tycho = require "tycho"
local kit = require "spec.stress.fuzz.kit"

local CODES = { [tycho.uint8] = 8, [tycho.int8] = 9, [tycho.int16] = 11, [tycho.int32] = 12, [tycho.float32] = 13,
  [tycho.float64] = 14 }

local function file_of(tensor)
  return (">I3 B" .. ("I4"):rep(tensor.ndim)):pack(CODES[tensor.dtype], tensor.ndim, table.unpack(tensor.shape))
    .. tensor:tobytes():gsub(("."):rep(tensor:element_size()), string.reverse)
end

return {
  words = { "\x1f\x8b\8\0", "\0\0\0\0", "\0\0\0\1", "\x7f\xff\xff\xff", "\xff\xff\xff\xff", "\0\0\8\16", "\0\0\14\0" },

  seeds = function()
    local seeds = {}
    for _, tensor in ipairs(kit.tensors()) do
      local file = CODES[tensor.dtype] and file_of(tensor)
      if file then
        table.move({ file, kit.gzip(file), kit.gzip(file:sub(1, 5)) .. kit.gzip(file:sub(6)) }, 1, 3, #seeds + 1, seeds)
      end
    end
    return seeds
  end,

  run = function(bytes)
    local ok, tensor = kit.read(bytes, tycho.io.read_idx)
    if bytes:find "^\x1f\x8b" then return end
    if ok then kit.expect_same("the tensor is not that of the file", bytes, file_of(tensor)) end
    local also_ok, inflated = kit.read(kit.gzip(bytes), tycho.io.read_idx)
    kit.expect_same("compression changed the outcome", ok and tensor, also_ok and inflated)
  end,
}
