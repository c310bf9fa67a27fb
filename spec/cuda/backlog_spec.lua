-- Small elementwise ops on float32 wait, and share a launch.
local support = require "spec.cuda.support"
local system = require "spec.support.system"
local tycho = require "tycho"
local F = tycho.nn.functional
local agree = support.agree

local function noise(...) return tycho.randn({ ... }) end

before_each(function() tycho.manual_seed(3) end)

describe("small elementwise ops", function()
  it("see what the ones before them wrote, in any layout", function()
    local function chain(x, row)
      local y = x
      for turn = 1, 23 do
        y = (y:t():tanh() * 0.5 + x:flip(1)):add_(row):lerp(y, 0.25)
        y:narrow(2, turn % 3 + 1, 2):fill_(turn / 8)
      end
      return y
    end
    for _, n in ipairs { 4, 7, 32, 45, 88, 91 } do agree(chain, noise(n, n), noise(n)) end
  end)

  it("take matrices of any width up to the largest job, and beyond", function()
    for _, shape in ipairs { { 1, 8192 }, { 1, 8193 }, { 2048, 3 }, { 2049, 2 }, { 682, 9 }, { 3, 2727 } } do
      agree(tycho.mul, noise(shape[1], shape[2] + 1):narrow(2, 2, shape[2]), noise(shape[1], 1))
    end
  end)

  it("copy bits as they are", function()
    local bytes = ("<I4I4I4"):pack(0x7FA00001, 0x80000000, 1)
    assert.equal(bytes, tycho.frombuffer(bytes, { dtype = tycho.float32 }):cuda():clone():cpu():tobytes())
  end)

  it("keep their place among all other work", function()
    for _, other in ipairs {
      function(x) return x:sum(1) end,
      function(x) return x:matmul(x:t()) end,
      function(x) return tycho.addmm(x:narrow(2, 1, 5) * 2, x[{ {}, { 1, -1, 2 } }], (x * 3):t():narrow(1, 1, 300)) end,
      function(x) return F.linear(x, x * 2, x:select(2, 1) + 1) end,
      function(x) return F.conv1d(x[{ tycho.newaxis, {}, { 2, -1 } }], (x:narrow(2, 1, 3) * 2):unsqueeze(1)) end,
      function(x) return tycho.linalg.inv(x:narrow(2, 1, 5) / 9 + tycho.eye(5):to(x)) end,
      function(x) return (x:cpu() + 1):to(x) end,
      function(x) return x:clone():resize_(6, 600):narrow(1, 1, 5) end,
      function(x) return x:clone():copy_(tycho.ones(5, 600)) end,
    } do
      agree(function(x)
        local result = other(x:mul_(2))
        return x:add_(1), result * 2
      end, noise(5, 600))
    end
  end)

  it("are in the stream before a C extension opens a tensor", function()
    local include, lua_include = os.getenv "TYCHO_INCLUDE", os.getenv "TYCHO_LUA_INCLUDE"
    if not lua_include then return pending "it needs a compiler, and the headers that ./dev finds" end
    local folder, quote = system.make_folder(), system.quote
    finally(function() system.remove(folder) end)
    local compiled = system.run(("cc -shared -fPIC -I%s -I%s spec/fixtures/device_reader.c -ldl -o %s/reader.so")
      :format(quote(include), quote(lua_include), quote(folder)))
    assert(compiled.status == 0, compiled.err)
    tycho.ops.load_library(folder .. "/reader.so")
    local x = tycho.ones(9):cuda()
    assert.equal(3, tycho.ops.reader.first(x:add_(2)))
    assert.equal(5, tycho.ops.reader.first_(x:add_(2)))
  end)

  it("are done before their memory is given back", function()
    local sum = noise(9):cuda():fill_(2) + noise(9):cuda():fill_(3)
    tycho.cuda.empty_cache()
    assert.equal(45, sum:sum():item())
  end)
end)
