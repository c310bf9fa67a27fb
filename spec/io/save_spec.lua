local nested = require "spec.support.nested"
local tycho = require "tycho"
local system = require "spec.support.system"

local quote = system.quote

-- A value in a form that `assert.same` tells from any other: a float by its bits, a tensor by its bytes.
local function exactly(value)
  if tycho.is_tensor(value) then return ("%s %s %q"):format(value.dtype, value.shape, value:tobytes()) end
  if math.type(value) == "float" then return ("float %q"):format(string.pack(">d", value)) end
  if type(value) ~= "table" then return value end
  local result = {}
  for key, entry in pairs(value) do result[key] = exactly(entry) end
  return result
end

describe("save", function()
  local folder, path
  before_each(function()
    folder = system.make_folder()
    path = folder .. "/file.safetensors"
  end)
  after_each(function() system.remove(folder) end)

  local function round_trip(value)
    tycho.save(value, path)
    local loaded = tycho.load(path)
    assert.same(exactly(value), exactly(loaded))
    return loaded
  end

  local function refuses(value, message)
    assert.error_matches(function() tycho.save(value, path) end, message, 1, true)
    assert.same({}, system.list(folder))
  end

  -- Runs a script in a child process, where `path` is the file.
  local function child(source, setup)
    local script = ("local tycho, path = require 'tycho', %q %s"):format(path, source)
    return system.run(("%s; lua5.4 -e %s; exit"):format(setup or ":", quote(script)))
  end

  it("writes a flat table as a plain file, aligned and with the widest elements first", function()
    tycho.save({ a = tycho.tensor({ 1, 2, 3 }, { dtype = tycho.uint8 }), ["b.0"] = tycho.tensor { { 1.5 } } }, path)
    local header = '{"b.0":{"dtype":"F32","shape":[1,1],"data_offsets":[0,4]},'
      .. '"a":{"dtype":"U8","shape":[3],"data_offsets":[4,7]}}'
    assert.equal(string.pack("<s8fBBB", header .. (" "):rep(-#header % 8), 1.5, 1, 2, 3), system.read(path))
  end)

  it("keeps every dtype, and empty, 0-dim, 16-dim and large tensors", function()
    local value = {
      empty = tycho.zeros(2, 0, 3),
      scalar = tycho.tensor(0 / 0),
      deep = tycho.ones { 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 3 },
      large = tycho.arange(300001),
    }
    for name in ("float32 float64 float16 bfloat16 int64 int32 int16 int8 uint8 bool"):gmatch "%S+" do
      value[name] = tycho.tensor({ 0, 1, 100 }):to(tycho[name])
    end
    round_trip(value)
    round_trip {}
  end)

  it("saves views by value and tied tensors twice, without their history", function()
    local x = tycho.tensor({ { 1.0, 2.0 }, { 3.0, 4.0 } }, { requires_grad = true })
    local loaded = round_trip { x = x, tied = x, turned = x:t(), row = x[2], wide = x[1]:expand(3, 2) }
    assert.same({ { 1, 3 }, { 2, 4 } }, loaded.turned:tolist())
    assert.is_false(loaded.x.requires_grad)
    loaded.x:zero_()
    assert.same({ { 1, 2 }, { 3, 4 } }, loaded.tied:tolist())
  end)

  it("brings back tables, numbers, strings and booleans exactly", function()
    local shared = { 1, {} }
    local payload_nan = string.unpack(">d", "\xff\xf8\0\0\0\0\x12\x34")
    round_trip {
      integers = { 0, -1, math.maxinteger, math.mininteger, (1 << 53) + 1 },
      floats = { 1.0, -0.0, 0.1, 1e-8, 2.0 ^ 63, 1e300, 5e-324, math.huge, -math.huge, 0 / 0, payload_nan },
      strings = { "", "tensor", 'q"\\\n\1', "é€😀", "a\0b", "\255\254", "\xed\xa0\x80", "1" },
      lookalike = { "tensor", "name" },
      keys = { [0] = true, [-5] = false, [math.maxinteger] = 1, ["0"] = 2, [""] = 3, ["\0\200"] = 4 },
      twice = { shared, shared },
      state = { { step = 3, mean = tycho.ones(2) }, [4] = { mean = tycho.zeros(1) } },
      deep = nested(199),
    }
    tycho.save({ shape = tycho.zeros(2, 3).shape }, path)
    assert.same({ shape = { 2, 3 } }, tycho.load(path))
  end)

  it("keeps apart tensors whose names would clash or cannot be names", function()
    local function t(n) return tycho.tensor(n) end
    round_trip { a = { b = t(1) }, ["a.b"] = t(2), ["a.b~2"] = t(3), [1] = t(4), ["1"] = t(5) }
    for _, key in ipairs { 1, "__metadata__", "\255", "a\0b", "" } do round_trip { [key] = t(1), ["%ff"] = t(2) } end
  end)

  it("gives the place of what it cannot save", function()
    refuses({ state = { { hook = print } } }, "state[1].hook is a function")
    refuses({ ["a b"] = io.stdout }, '["a b"] is a userdata')
    refuses({ x = { [1.5] = 1 } }, "x has a key that is a float")
    refuses({ [tycho.ones(1)] = 1 }, "the table has a key that is a Tensor")
    refuses({ model = setmetatable({}, {}) }, "model has a metatable")
    refuses({ deep = nested(200) }, "nested more than 200 deep under deep")
    local cycle = { inner = {} }
    cycle.inner.back = cycle
    refuses({ outer = cycle }, "outer.inner.back makes a cycle: it is outer again")
    refuses(tycho.ones(1), "argument 1 'table': expected table, such as { name = tensor }, got Tensor")
  end)

  it("refuses a header of more than 100 MB", function()
    local value = { ("x"):rep(1000 * 1000) }
    for _ = 1, 60 do value = { value, value } end
    refuses(value, "100 MB")
    refuses({ ("\1"):rep(15 * 1000 * 1000) }, "100 MB") -- each is written as an escape in an escape
  end)

  it("names a path that it cannot write", function()
    assert.error_matches(function() tycho.save({}, folder .. "/no/file") end,
      "^save: cannot write '.*/no/file': No such file or directory")
    assert.error_matches(function() tycho.save({}, folder) end, "Is a directory")
    assert.error_matches(function() tycho.save({}, path .. "\0.txt") end, "argument 2 'path': expected a path")
    assert.error_matches(function() tycho.save {} end, "argument 2 'path': expected string, got nil")
    assert.same({}, system.list(folder))
  end)

  it("leaves the old file whole, and nothing else, when the disk takes no more", function()
    tycho.save({ old = 1 }, path)
    local result = child("print(pcall(tycho.save, { x = tycho.ones(100000) }, path))", "trap '' XFSZ; ulimit -f 16")
    assert.matches("^false.*file.safetensors': File too large", result.out)
    assert.same({ old = 1 }, tycho.load(path))
    assert.same({ "file.safetensors" }, system.list(folder))
  end)

  it("leaves the old file whole when the process is killed in mid-write", function()
    tycho.save({ old = 1 }, path)
    local result = child("tycho.save({ x = tycho.ones(100000) }, path)", "ulimit -c 0; ulimit -f 16")
    assert.is_true(result.status > 128)
    assert.same({ old = 1 }, tycho.load(path))
  end)

  it("writes through links and into pipes, and keeps permissions", function()
    local function shell(command) return system.run(("cd %s && %s"):format(quote(folder), command)).out end
    shell "ln -s target file.safetensors"
    child("tycho.save({ 1 }, path)", "umask 027")
    assert.equal("640\n", shell "stat -c %a target && chmod 604 target")
    tycho.save({ 2 }, path)
    assert.equal("target\n604\n", shell "readlink file.safetensors && stat -c %a target")
    assert.same({ 2 }, tycho.load(folder .. "/target"))
    local piped = shell [[mkfifo pipe && { lua5.4 -e 'require("tycho").save({ 2 }, "pipe")' & cat pipe; wait; }]]
    assert.equal(system.read(path), piped)
  end)

  it("takes a name of the greatest length", function()
    path = folder .. "/" .. ("n"):rep(255)
    round_trip { 1 }
  end)

  it("reads and writes format version 1 as it was released", function()
    local fixture = "spec/fixtures/version1.safetensors"
    local value = {
      model = { ["0.weight"] = tycho.tensor { { 1.5, -2.0 }, { 0.25, 8.0 } }, mask = tycho.tensor { true, false } },
      state = { { step = 3, mean = tycho.tensor({ 1.0, -0.5 }, { dtype = tycho.bfloat16 }) }, [-2] = {} },
      ["model.mask"] = tycho.tensor(7),
      ["\255"] = tycho.zeros(0, 2),
      lr = 0.001,
      scale = 2.0,
      best = -math.huge,
      name = "naïve",
      seed = "\0\1\254",
      done = false,
    }
    assert.same(exactly(value), exactly(tycho.load(fixture)))
    tycho.save(value, path)
    assert.equal(system.read(fixture), system.read(path))
  end)
end)
