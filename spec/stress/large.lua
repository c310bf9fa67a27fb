-- Ops on tensors of more than 2^31 elements, each of one byte. It holds several of 2 GB at once.
local tycho = require "tycho"

local ROWS, COLUMNS = 1 << 11, (1 << 20) + 3
local N = ROWS * COLUMNS
local uint8 = { dtype = tycho.uint8 }

-- Zeros but for these, on both sides of 2^31.
local PLACES, VALUES = { 1, (1 << 31) - 1, 1 << 31, (1 << 31) + 2, N }, { 1, 2, 3, 9, 5 }
local places = tycho.tensor(PLACES)
local x = tycho.zeros(N, uint8)
for i, place in ipairs(PLACES) do x[place] = VALUES[i] end
local matrix = x:view(ROWS, COLUMNS)

local function expect(wanted, got)
  if tycho.is_tensor(got) then got = got:tolist() end
  local function show(value) return type(value) == "table" and table.concat(value, " ") or tostring(value) end
  if show(wanted) ~= show(got) then error(("expected %s, got %s"):format(show(wanted), show(got)), 2) end
end

---The elements at PLACES, read one by one.
local function marks(y, shift)
  local found = {}
  for i, place in ipairs(PLACES) do found[i] = y[place + (shift or 0)]:item() end
  return found
end

local function written(write, read)
  local path = os.tmpname()
  local _ <close> = setmetatable({}, { __close = function() os.remove(path) end })
  write(path)
  return read(path)
end

local CASES = {
  { "elementwise", function() expect({ 3, 7, 13, 91, 31 }, marks(x:mul(x):add_(x):add_(1))) end },
  { "broadcast", function()
    local sum = matrix + tycho.arange(ROWS):remainder(3):to(tycho.uint8):unsqueeze(2)
    expect({ 1, 3, 4, 10, 6 }, marks(sum:view(-1)))
  end },
  { "where", function() expect({ 7, 7, 3, 9, 5 }, marks(tycho.where(x:gt(2), x, 7))) end },
  { "sum", function()
    expect({ 20, 19, 5 }, { x:sum():item(), matrix:sum(2)[ROWS]:item(), matrix:sum(1)[-1]:item() })
  end },
  { "count", function() expect({ N - 5, 5 }, { x:eq(0):sum():item(), x:count_nonzero():item() }) end },
  { "max and argmax", function()
    local value, position = x:max(1)
    expect({ 9, PLACES[4], PLACES[4] }, { value:item(), position:item(), x:argmax():item() })
  end },
  { "any, all and equal", function()
    local other = x:clone()
    other[N - 1] = 1
    expect("true false false", ("%s %s %s"):format(x:eq(5):any():item(), x:ne(5):all():item(), x:equal(other)))
  end },
  { "conversion", function() expect(VALUES, marks(x:to(tycho.int8))) end },
  { "transposed copy", function()
    local copy = matrix:t():contiguous()
    expect({ 5, 9 }, { copy[{ -1, -1 }]:item(), copy[{ PLACES[4] - (ROWS - 1) * COLUMNS, ROWS }]:item() })
  end },
  { "flip and roll", function()
    expect(9, x:flip(1)[N + 1 - PLACES[4]])
    expect({ 2, 3, 9, 5 }, x:roll(-1):take(places:narrow(1, 2, 4) - 1))
  end },
  { "cat", function() expect(VALUES, marks(tycho.cat { x:narrow(1, 1, 7), x }, 7)) end },
  { "reading by index", function()
    for _, got in ipairs { x[places], x:index_select(1, places), x:gather(1, places), x:take(places) } do
      expect(VALUES, got)
    end
    expect(5, matrix:index_select(1, tycho.arange(1, ROWS + 1))[{ -1, -1 }])
  end },
  { "writing by index", function()
    local y, values = tycho.zeros(N, uint8), tycho.tensor(VALUES, uint8)
    y[places] = values
    expect({ 3, 6, 9, 27, 15 }, marks(y:index_add_(1, places, values):scatter_add_(1, places, values)))
  end },
  { "masks", function()
    local mask = x:gt(0)
    expect(VALUES, x[mask])
    expect({ 4, 4, 4, 4, 4 }, marks(x:masked_fill(mask, 4)))
  end },
  { "nonzero", function() expect(PLACES, x:nonzero():view(-1)) end },
  { "cumsum", function() expect({ 1, 3, 6, 15, 20 }, marks(x:cumsum(1, uint8))) end },
  { "random", function()
    local y = tycho.zeros(N, uint8):random_(1, 256)
    local head, tail = y:narrow(1, 1, 4096), y:narrow(1, (1 << 31) + 1, 4096)
    assert(y:min():item() == 1 and not head:equal(tail) and math.abs(tail:float():mean():item() - 128) < 8)
  end },
  { "save and load", function()
    expect(VALUES, marks(written(function(path) tycho.save({ x = x }, path) end, tycho.load).x))
  end },
  { "npy", function()
    expect(VALUES, marks(written(function(path) tycho.io.write_npy(x, path) end, tycho.io.read_npy)))
  end },
  { "printing", function() assert(tostring(x):find "5[%]}]") end },
}

local failures = 0
for _, case in ipairs(CASES) do
  if not arg[1] or case[1]:find(arg[1], 1, true) then
    local started = tycho.clock()
    local ok, message = pcall(case[2])
    print(("%s %s, %.1f s %s"):format(ok and "ok   " or "FAIL ", case[1], tycho.clock() - started, message or ""))
    failures = failures + (ok and 0 or 1)
    collectgarbage()
  end
end
os.exit(failures == 0, true)
