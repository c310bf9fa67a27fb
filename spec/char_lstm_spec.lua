local system = require "spec.support.system"

describe("samples/char_lstm.lua", function()
  local folder

  setup(function() folder = system.make_folder() end)

  teardown(function() system.remove(folder) end)

  local function run(text, options)
    local path = text and system.write(folder .. "/text.txt", text) or folder .. "/missing.txt"
    return system.run(("tycho samples/char_lstm.lua %s %s"):format(system.quote(path), options))
  end

  it("learns a pattern that takes memory, in whole UTF-8 characters", function()
    local result = run(("béaac"):rep(20),
      "--steps 60 --length 8 --batch-size 8 --hidden 16 --lr 0.05 --characters 10 --temperature 0.1 --device cpu")
    assert.same({ 0, "" }, { result.status, result.err })
    assert.matches("^step 60: loss 0%.%d+\nbéaacbéaac\n$", result.out)
  end)

  it("names what is wrong with its file", function()
    assert.matches("at least 2 characters, got 1", run("a", "").err)
    assert.matches("missing.txt", run(nil, "").err)
  end)
end)
