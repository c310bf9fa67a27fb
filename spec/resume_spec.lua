-- The recipe of docs/training.md, in processes of its own.
local system = require "spec.support.system"

local STEPS, STEPS_OF_EPOCH = 40, 8

-- Runs before the recipe. It prints a dot for each step, and kills the process at the step KILL_AT.
local WATCH = [[
  local F, steps = require("tycho").nn.functional, 0
  local loss = F.mse_loss
  function F.mse_loss(...)
    steps = steps + 1
    if steps == KILL_AT then os.execute "kill -KILL $PPID" end
    io.stdout:write("."):flush()
    return loss(...)
  end]]

describe("a run that is saved, killed and resumed", function()
  it("ends on the same bits as one left alone", function()
    local folder = system.make_folder()
    finally(function() system.remove(folder) end)
    system.write(folder .. "/train.lua", system.read("docs/training.md"):match "## Resuming a run.-```lua\n(.-)```")
    local path = folder .. "/run.safetensors"
    local function run(kill_at)
      -- With a command left to run, the shell that reports the kill is the one whose errors are captured.
      local command = "cd %s && tycho -e KILL_AT=%s -e %s train.lua; exit"
      local result = system.run(command:format(system.quote(folder), kill_at, system.quote(WATCH)))
      return { result.status, #result.out }
    end

    assert.same({ 0, STEPS }, run())
    local alone = system.read(path)
    assert(os.remove(path))
    assert.same({ 128 + 9, 2 * STEPS_OF_EPOCH + 2 }, run(2 * STEPS_OF_EPOCH + 3))
    assert.same({ 128 + 9, STEPS_OF_EPOCH }, run(STEPS_OF_EPOCH + 1))
    assert.same({ 0, STEPS - 3 * STEPS_OF_EPOCH }, run())
    assert.is_true(alone == system.read(path))
  end)
end)
