local examples = require "spec.support.examples"
local lfs = require "lfs"
local system = require "spec.support.system"

local pages = examples.pages()

describe("the examples run in", function()
  for _, path in ipairs(pages) do
    -- help_spec runs those of the reference.
    if not path:find "^docs/reference/" then it(path, function() examples.run_page(path, false) end) end
  end
end)

describe("the manual", function()
  local function has_heading(path, anchor)
    for heading in ("\n" .. system.read(path)):gmatch "\n#+ ([^\n]+)" do
      if heading:lower():gsub("[^%w _-]", ""):gsub(" ", "-") == anchor then return true end
    end
  end

  it("has links that lead somewhere", function()
    for _, path in ipairs(pages) do
      local prose = system.read(path):gsub("```.-```", ""):gsub("`[^`\n]*`", "")
      for target, anchor in prose:gmatch "%]%(([^):#]*)#?([^):]*)%)" do
        target = target == "" and path or (path:match ".*/" or "") .. target
        assert(lfs.attributes(target), ("%s: there is no %s"):format(path, target))
        assert(anchor == "" or has_heading(target, anchor), ("%s: %s has no #%s"):format(path, target, anchor))
      end
    end
  end)

  it("has every page in its index", function()
    local index = system.read "docs/README.md"
    for _, name in ipairs(system.list "docs") do
      local is_page = name:find "%.md$" and name ~= "README.md"
      assert(not is_page or index:find("](" .. name .. ")", 1, true), "docs/README.md has no row for " .. name)
    end
  end)
end)
