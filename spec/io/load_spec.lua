local tycho = require "tycho"
local system = require "spec.support.system"

local function entry(name, dtype, shape, first, last)
  return ('"%s":{"dtype":"%s","shape":[%s],"data_offsets":[%s,%s]}'):format(name, dtype, shape, first, last)
end

local function file(entries, data)
  return string.pack("<s8", "{" .. table.concat(entries, ",") .. "}") .. (data or "")
end

local function metadata(version, tree)
  return ('"__metadata__":{"tycho.version":"%s","tycho.tree":"%s"}'):format(version, tree:gsub('"', '\\"'))
end

describe("load", function()
  local path
  before_each(function() path = os.tmpname() end)
  after_each(function() os.remove(path) end)

  local function open(bytes, options) return (tycho.load(system.write(path, bytes), options)) end

  local function refuses(bytes, cause)
    local ok, message = pcall(open, bytes)
    assert.is_false(ok)
    assert.matches("^spec/io/load_spec.lua:%d+: load: ", message)
    assert.matches(("cannot read '%s': "):format(path), message, 1, true)
    assert.matches(cause, message, 1, true)
  end

  it("reads another program's file: unaligned, in any order, with metadata of its own", function()
    local loaded = open(file({
      entry("a.b", "F64", "2", 1, 17),
      '"__metadata__":{"format":"pt","note":"\\u0000"}',
      entry("none", "F16", "0,5", 1, 1),
      entry("c", "I8", "", 0, 1),
    }, string.pack("<bdd", -3, 1.5, -2.0)), { device = "cpu" })
    assert.same({ 3.0, -4.0 }, (loaded["a.b"] * 2):tolist())
    assert.equal(-3, loaded.c:item())
    assert.is_true(loaded.none.shape == { 0, 5 })
  end)

  it("reads any nonzero byte of a bool tensor as true", function()
    assert.equal("\0\1\1\1", open(file({ entry("b", "BOOL", "4", 0, 4) }, "\0\1\2\255")).b:tobytes())
  end)

  it("refuses a file that is cut short anywhere", function()
    tycho.save({ x = tycho.ones(3), step = 1 }, path)
    local bytes = system.read(path)
    for length = 0, #bytes - 1 do refuses(bytes:sub(1, length), "truncated") end
  end)

  it("reads or refuses a file with any one byte changed", function()
    tycho.save({ x = { tycho.ones(3), tycho.tensor { true } }, "\0", 1 / 0 }, path)
    local bytes = system.read(path)
    for at = 1, #bytes do
      for byte in ("\0009[\255"):gmatch "." do
        local ok, result = pcall(open, bytes:sub(1, at - 1) .. byte .. bytes:sub(at + 1))
        if not ok then assert.matches("load: cannot read", result) end
      end
    end
  end)

  it("refuses a bad header", function()
    refuses(string.pack("<I8", 100000001) .. "{}", "header of at most 100 MB, got one of 100000001 bytes")
    refuses(("\255"):rep(16), "header of at most 100 MB")
    refuses("PK\3\4\0\0\8\8 and so on", "zip archive")
    refuses(string.pack("<s8", ""), "not valid JSON")
    refuses(string.pack("<s8", ("["):rep(100000)), "not valid JSON")
    refuses(string.pack("<s8", "[]"), "not a JSON object")
    refuses(file({ entry("x", "U8", "1", 0, 1), entry("x", "U8", "1", 1, 2) }, "ab"), "duplicate")
  end)

  it("refuses a tensor that is badly described", function()
    refuses(file { '"x":3' }, "tensor 'x': the header gives no dtype")
    refuses(file({ entry("x", "U16", "1", 0, 2) }, "ab"), "got 'U16'")
    for _, shape in ipairs { "-1", "1.0", '"1"', ("1,"):rep(16) .. "1" } do
      refuses(file({ entry("x", "U8", shape, 0, 1) }, "a"), "tensor 'x': expected a shape of at most 16 sizes")
    end
    refuses(file({ entry("x", "U8", "1", 1, 0) }, "a"), "expected two data_offsets")
    refuses(file({ entry("x", "U8", "1", -1, 0) }, "a"), "expected two data_offsets")
    refuses(file({ entry("x", "F32", "2", 0, 4) }, "abcd"), "span 4 bytes, which does not fit the dtype F32")
    refuses(file { entry("x", "U8", "4294967296,4294967296", 0, 0) }, "tensor 'x'")
    refuses(file { entry("x", "F64", 1 << 61, 0, 0) }, "tensor 'x'")
  end)

  it("refuses tensors that do not cover the data exactly once", function()
    refuses(file({ entry("x", "U8", "2", 0, 2), entry("y", "U8", "2", 1, 3) }, "abc"), "'x' and 'y' overlap")
    refuses(file({ entry("x", "U8", "1", 1, 2) }, "ab"), "gap before the tensor 'x'")
    refuses(file({ entry("x", "U8", "1", 0, 1) }, "ab"), "goes on after its last tensor")
    refuses(file({ entry("x", "U8", 1 << 50, 0, 1 << 50) }, "a"), "truncated")
  end)

  it("says that a newer format needs a newer Tycho, whatever else is new in the file", function()
    refuses(file { entry("x", "F4", "0", 0, 0), metadata("2", "?") }, "a newer Tycho saved it in format version 2")
    refuses(file { metadata("one", '["table"]') }, "no valid 'tycho.version'")
    refuses(file { '"__metadata__":{"tycho.version":"1"}' }, "no valid 'tycho.tree'")
  end)

  it("refuses a damaged tree", function()
    for tree, cause in pairs {
      ["os.exit()"] = "'tycho.tree' is damaged",
      ['["tensor","x"]'] = "expected a table at the top",
      ['["table"]'] = "no place for the tensor 'x'",
      ['["table",1]'] = "well-formed",
      ['["table",1,["code","x"]]'] = "well-formed",
      ['["table",1,["float","00"]]'] = "well-formed",
      ['["table",1,["bytes","0g"]]'] = "hexadecimal",
      ['["table",1,null]'] = "a null",
      ['["table",1.5,1]'] = "a string or an integer as key",
      ['["table",1,false,1,2]'] = "the key 1 stands twice",
      ['["table",1,["tensor","y"]]'] = "the tensor 'y'",
      ['["table",1,["tensor","x"],2,["tensor","x"]]'] = "the tensor 'x' twice",
      [('["table",1,'):rep(1000) .. "1" .. ("]"):rep(1000)] = "nested too deep",
      [('["table",1,'):rep(201) .. '["tensor","x"]' .. ("]"):rep(201)] = "nested more than 200 deep",
    } do
      refuses(file({ metadata("1", tree), entry("x", "U8", "1", 0, 1) }, "a"), cause)
    end
  end)

  it("names a path or a keyword that it cannot use", function()
    assert.error_matches(function() tycho.load "absent" end, "^load: cannot read 'absent': No such")
    assert.error_matches(function() tycho.load "spec" end, "expected a file, got a folder")
    assert.error_matches(function() tycho.load(3) end, "load: argument 1 'path': expected string")
    assert.error_matches(function() open(file {}, { devise = "cpu" }) end, "did you mean 'device'")
    assert.error_matches(function() open(file {}, { device = "gpu" }) end, "gpu")
  end)
end)
