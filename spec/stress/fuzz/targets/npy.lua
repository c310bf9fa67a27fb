-- An input is a file. So that its length need not be guessed, one that starts with "{" is a header and the elements.
local tycho = require "tycho"
local kit = require "spec.stress.fuzz.kit"

return {
  words = kit.words([['descr': 'fortran_order': 'shape': True False () (0,) 1, 2L '<f4' '>f8' '>i2' '<u2' '>u4' '<u8'
    '|b1' '|O' '<c8' '<U3' '<f16' [('a','<f4')] "]] .. kit.LIMITS, "\x93NUMPY\2\0", "PK\3\4"),

  seeds = function()
    local seeds = { "{'descr':'>u2','fortran_order':True,'shape':(2L,3L)}\n123456789012" }
    for _, tensor in ipairs(kit.tensors()) do
      local file = kit.written(tycho.io.write_npy, tensor)
      table.move({ file, (file:sub(11):gsub(" +\n", "\n")) }, 1, 2, #seeds + 1, seeds)
    end
    return seeds
  end,

  run = function(bytes)
    local header, elements = bytes:match "^({[^\n]*\n?)(.*)"
    local ok, tensor = kit.read(header and "\x93NUMPY\1\0" .. ("<s2"):pack(header) .. elements or bytes,
      tycho.io.read_npy)
    if ok then kit.round_trip(tensor, tycho.io.write_npy, tycho.io.read_npy) end
  end,
}
