local bands = require "spec.support.bands"
local tycho = require "tycho"
local system = require "spec.support.system"

local SAMPLE = system.run("pwd").out:gsub("\n$", "") .. "/samples/fashion_mnist.lua"

describe("samples/fashion_mnist.lua", function()
  local folder

  setup(function() folder = bands() end)

  teardown(function() system.remove(folder) end)

  local function run(options)
    return system.run(("cd %s && lua5.4 %s %s"):format(system.quote(folder), system.quote(SAMPLE), options))
  end

  it("trains an MLP for 3 epochs, saves it in the current folder, and ends on the accuracy", function()
    local result = run "--data . --batch-size 10"
    assert.same({ 0, "" }, { result.status, result.err })
    assert.matches("epoch 3: [^\n]*\nsaved [^\n]*\ntest accuracy 1%.0000\n$", result.out)
    assert.is_true(tycho.load(folder .. "/fashion_mnist.safetensors")["1.weight"].shape == { 256, 784 })
  end)

  it("trains a CNN for 1 epoch", function()
    local result = run "--model=cnn --data . --batch-size 10 --lr 0.005 --seed 2 --output cnn.safetensors"
    assert.matches("^epoch 1: [^\n]*\nsaved cnn.safetensors\ntest accuracy 1%.0000\n$", result.out)
  end)

  it("explains itself", function()
    local result = run "--help"
    assert.equal(0, result.status)
    assert.matches("--epochs", result.out, 1, true)
  end)

  it("refuses bad options", function()
    for options, message in pairs {
      ["--epoch 1"] = "unknown option '--epoch'",
      ["--epochs"] = "--epochs needs a positive integer",
      ["--batch-size 1.5"] = "--batch-size needs a positive integer, got '1.5'",
      ["--lr -1"] = "--lr needs a positive number",
      ["--model rnn"] = "--model needs mlp or cnn",
      ["--data missing"] = "cannot find 'missing/",
    } do
      local result = run(options)
      assert.are_not.equal(0, result.status)
      assert.matches(message, result.err, 1, true)
    end
  end)
end)
