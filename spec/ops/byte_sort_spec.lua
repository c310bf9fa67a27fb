local tycho = require "tycho"

describe("sort of a long line of bytes", function()
  it("gives the stable order of wider integers on any number of threads", function()
    local threads = tycho.get_num_threads()
    finally(function() tycho.set_num_threads(threads) end)
    local scattered = tycho.arange(300007) * 7919 % 1009
    local strided = scattered:to(tycho.int8):as_strided({ 150003 }, { 2 })
    for _, count in ipairs { 1, 2, 7, 11 } do
      tycho.set_num_threads(count)
      for _, x in ipairs { scattered:to(tycho.uint8), strided, scattered:gt(500) } do
        for _, descending in ipairs { false, true } do
          local options = { stable = true, descending = descending }
          assert.is_true(x:argsort(options):equal(x:int():argsort(options)))
        end
      end
    end
  end)
end)
