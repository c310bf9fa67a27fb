local check = require "spec.support.check"
local system = require "spec.support.system"
local tycho = require "tycho"

local quote, raises = system.quote, check.raises

local INCLUDE = os.getenv "TYCHO_INCLUDE" or "core/include"
local LUA_INCLUDE = os.getenv "TYCHO_LUA_INCLUDE" or "/usr/include/lua5.4"

describe("C code #c", function()
  local folder
  setup(function() folder = system.make_folder() end)
  teardown(function() system.remove(folder) end)

  local function compile(source, output, flags, include)
    local path = folder .. "/" .. output
    local result = system.run(("cc -std=c17 -Wall -Werror %s -I%s -I%s %s -o %s %s"):format(
      os.getenv "TYCHO_SANITIZER_FLAGS" or "", quote(include or INCLUDE), quote(LUA_INCLUDE), quote(source),
      quote(path), flags or "-shared -fPIC"))
    assert(result.status == 0, result.err)
    return path
  end

  it("loads by require, even before Tycho, and gets a derivative from Lua", function()
    compile("samples/extension/cube.c", "cube_kernels.so")
    local result = system.run("lua5.4 - " .. quote(folder), [[
      package.cpath, package.path = ... .. "/?.so;" .. package.cpath, "samples/extension/?.lua;" .. package.path
      require "cube_kernels"
      local tycho, cube = require "tycho", require "cube"
      tycho.library.opcheck(cube, { tycho.randn(2, 3, { requires_grad = true }).T })
      print(cube(tycho.full({ 100000 }, 2.0)):sum():item(), select(2, pcall(cube, tycho.arange(3))))
    ]])
    assert.same({ 0, "" }, { result.status, result.err })
    assert.matches("^800000.0\tstdin:5: cube::cube: argument 1 'x': expected float32", result.out)
  end)

  it("loads by path, once, and can call ops and return lists", function()
    local path = compile("spec/fixtures/extension.c", "fixture.so")
    tycho.ops.load_library(path)
    tycho.ops.load_library(path)
    local fixture, x = tycho.ops.fixture, check.leaf { 2 }
    local powers, label = fixture.powers(x, 3)
    assert.same({ 3, "powers" }, { #powers, label })
    check.near({ 12 }, tycho.autograd.grad(powers[3], x)[1])
    raises(function() fixture.forgets(x) end, "fixture::forgets", "result 1 of its kernel")
    raises(function() fixture.miscalls(x) end, "argument 2 'other': expected Tensor")
  end)

  it("is refused, with the cause, if it is missing, no extension or of another ABI", function()
    local load = tycho.ops.load_library
    raises(function() load(folder .. "/absent.so") end, "absent.so", "No such file")
    raises(function() load(system.write(folder .. "/text.so", "text")) end, "cannot load", "text.so")
    raises(function() load(compile(system.write(folder .. "/plain.c", "int plain;"), "plain.so")) end, "TY_EXTENSION")
    local header = system.read(INCLUDE .. "/tycho.h"):gsub("#define TY_ABI_VERSION %d+", "#define TY_ABI_VERSION 99")
    system.write(folder .. "/tycho.h", header)
    raises(function() load(compile("samples/extension/cube.c", "later.so", nil, folder)) end, "ABI version 99.0")
  end)

  it("runs eight Lua states at once, each with its own op of the same name #threads", function()
    local host = compile("samples/host/host.c", "host", "-pthread -llua5.4")
    local result = system.run(quote(host) .. " samples/host/worker.lua")
    assert.same({ 0, "" }, { result.status, result.err }, result.out)
    for k = 1, 8 do assert.matches(("worker %d: %d * %.2f = 24.00\n"):format(k, k, 24 / k), result.out, 1, true) end
  end)
end)
