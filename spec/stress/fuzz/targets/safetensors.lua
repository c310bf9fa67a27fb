-- An input is a file. So that lengths need not be guessed, one that starts with "{" is a header, a NUL and the data;
-- with "[", a tree; and with "=", lines to save as keys and values.
local tycho = require "tycho"
local kit = require "spec.stress.fuzz.kit"

local AROUND_TREE = '{"__metadata__":{"tycho.version":"1","tycho.tree":"%s"},'
  .. '"t":{"dtype":"U8","shape":[],"data_offsets":[0,1]}}'

local function file_of(bytes)
  if bytes:find "^%[" then return ("<s8 B"):pack(AROUND_TREE:format((bytes:gsub('[\\"]', "\\%0"))), 1) end
  local header, data = bytes:match "^({[^\0]*)\0?(.*)"
  return header and ("<s8"):pack(header) .. data or bytes
end

return {
  words = kit.words([=["dtype": "shape": "data_offsets": "__metadata__": "tycho.version": "tycho.tree": "F32" "BOOL"
    "BF16" "U16" [] {} [0,0] null true false -0.0 \u0000 \ud800 \" ["table", ["tensor","t"] ["bytes","00ff"] ~2
    ["float","7ff8000000000001"] __metadata__ %00]=] .. kit.LIMITS, "PK\3\4", "version "),

  seeds = function()
    local seeds = { "=a\na.b\n__metadata__\n\xff\n%ff\n", '["table",1,["table","é",-2.5],"t",["tensor","t"]]' }
    for _, value in ipairs { {}, kit.tensors(), { w = tycho.ones(2), b = tycho.zeros(0) },
      { epoch = 3, lr = 0.1, nan = 0 / 0, ["\xff"] = "\0", on = true, state = { { mean = tycho.zeros(2) } } } } do
      local file = kit.written(tycho.save, value)
      local header, data_at = ("<s8"):unpack(file)
      table.move({ file, header .. "\0" .. file:sub(data_at) }, 1, 2, #seeds + 1, seeds)
    end
    return seeds
  end,

  run = function(bytes)
    if bytes:find "^=" then
      local tensors = kit.named_by_lines(bytes:sub(2))
      local value = #bytes % 2 == 0 and tensors or { tensors, bytes, a = tensors }
      return kit.round_trip(value, tycho.save, tycho.load)
    end
    local ok, value = kit.read(file_of(bytes), tycho.load)
    if ok then kit.round_trip(value, tycho.save, tycho.load) end
  end,
}
