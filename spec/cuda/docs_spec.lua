local examples = require "spec.support.examples"
local system = require "spec.support.system"
local texts = require "tycho.help.texts"

describe("the examples for a GPU run in", function()
  for _, path in ipairs(examples.pages()) do
    if system.read(path):find '"cuda' then it(path, function() examples.run_page(path, true) end) end
  end

  it("the help", function()
    for _, text in ipairs(texts.all) do
      if text.example:find "cuda" then examples.run(text.example, text.names[1]) end
    end
  end)
end)
