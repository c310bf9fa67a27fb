-- Writes a target's seeds and dictionary for libFuzzer, and returns the function that takes its inputs.
local system = require "spec.support.system"

return function(name)
  local target, folder = require("spec.stress.fuzz.targets." .. name), os.getenv "TYCHO_FUZZ_FOLDER"
  for i, seed in ipairs(target.seeds()) do system.write(("%s/seeds/%d"):format(folder, i), seed) end
  local lines = {}
  for i, word in ipairs(target.words) do
    lines[i] = ('"%s"\n'):format(word:gsub(".", function(byte) return ("\\x%02x"):format(byte:byte()) end))
  end
  system.write(folder .. "/dictionary", table.concat(lines))
  return target.run
end
