-- A busted helper. At the end of a run it writes how many specs passed and failed to the file $TYCHO_TOTALS.
local busted = require "busted"
local counts = require "busted.outputHandlers.base"()

counts:subscribe { language = "en" }

busted.subscribe({ "exit" }, function()
  local file <close> = assert(io.open(assert(os.getenv "TYCHO_TOTALS"), "w"))
  file:write(counts.successesCount, " ", counts.failuresCount + counts.errorsCount, "\n")
  return nil, true
end)
