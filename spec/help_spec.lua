local catalog = require "tycho.help.catalog"
local examples = require "spec.support.examples"
local help = require "tycho.help"
local system = require "spec.support.system"
local texts = require "tycho.help.texts"
local tycho = require "tycho"

local nn = tycho.nn

---Fails with what `complaint` says of each entry.
local function each_entry(complaint)
  local complaints = {}
  for _, entry in ipairs(catalog.entries) do
    local text = complaint(entry)
    if text then table.insert(complaints, entry.name .. ": " .. text) end
  end
  assert(not complaints[1], "in lua/tycho/help/topics\n" .. table.concat(complaints, "\n"))
end

describe("every public name", function()
  it("has a description and an example", function()
    each_entry(function(entry)
      local description, example = catalog.words(entry)
      return not (description and description:find "%.$" and example ~= "") and "it needs a text"
    end)
    assert.is_true(#catalog.entries > 1000)
  end)

  it("has parameters with types", function()
    each_entry(function(entry)
      local parameters = ", " .. (entry.parameters or ""):gsub("^self%f[,\0],? ?", ""):gsub("%b{}", "") .. ","
      local is_unknown = entry.kind == "function" and not entry.op and not entry.parameters
      return (is_unknown or parameters:find ", [%w_.]+,") and "its heading needs (name: type, ...)"
    end)
  end)

  it("has an example that runs, and gives what it says", function()
    local done = {}
    examples.in_folder(function()
      each_entry(function(entry)
        local _, example = catalog.words(entry)
        if not example or done[example] then return end
        done[example] = true
        if entry.in_place and not example:find(":" .. entry.key, 1, true) then return "the example lacks the method" end
        return select(2, pcall(examples.run, example, "example"))
      end)
    end)
    assert.error_matches(function() examples.run("tycho.ones(2) --> {1, 2}", "x") end, "expected {1, 2}, got {1, 1}")
  end)
end)

describe("every text", function()
  it("is about a name that exists, and is its only one", function()
    local used = {}
    each_entry(function(entry)
      used[entry.text or ""] = true
      if entry.value ~= nil or entry.kind == "type" then return end
      -- No table lists the members of an instance, so the example has to show that this one is there.
      local owner = catalog.by_name[entry.owner]
      local is_shown = entry.text.example:find("[.:]" .. entry.key .. "%f[^%w_]")
      return not (is_shown and owner and owner.kind ~= "namespace") and "there is no such name"
    end)
    for _, text in ipairs(texts.all) do assert(used[text], text.names[1] .. ": nothing has this text") end
  end)
end)

describe("describe", function()
  local function has(subject, ...)
    local text = assert(help.describe(subject))
    for _, part in ipairs { ... } do assert.matches(part, text, 1, true) end
  end

  it("gives an op's names, schemas, description and example", function()
    has("tycho.sum", "tycho.sum, Tensor:sum\n", "sum(Tensor self, Dim[1]? dim=None", "counted from 1", "m:sum() --> 21",
      "local m = ")
    has("add", "add(Tensor self, Tensor other", "add.Scalar(")
    has("F.relu", "relu(Tensor self, bool inplace=False)")
    has("Tensor:mul_", "mul_(Tensor(a!) self", "`mul` in place", "x:mul_(p)")
  end)

  it("gives a function's parameters as its reader checks them, with their defaults", function()
    has("nn.Linear", "a kind of nn.Module", "Linear(in_features: integer, out_features: integer, bias?: boolean = true")
    has("Adam", "lr?: number = 0.001", "betas?: list = { 0.9, 0.999 }")
    has("optim.Adam.step", "tycho.optim.Adam:step", "step(closure?: function)", "Updates every parameter")
    has("tycho.io.read_npy", "read_npy(path: string) -> Tensor")
  end)

  it("takes any spelling of a name, or its value", function()
    for name, others in pairs {
      ["tycho.sum"] = { "sum", " sum ", "tycho::sum", "tycho.ops.tycho.sum", tycho.sum, tycho.ops.tycho.sum },
      ["tycho.nn.functional.gelu"] = { "F.gelu", "gelu", nn.functional.gelu },
      ["nn.Linear"] = { "Linear", "nn.Linear.init", nn.Linear, nn.Linear(1, 1) },
      ["nn.Module.parameters"] = { "nn.Linear:parameters", "Module.parameters", nn.Module.parameters },
      ["Tensor.view"] = { "view", "Tensor:view", tycho.ones(1).view },
      ["Tensor"] = { tycho.ones(1) },
      ["tycho.float32"] = { tycho.float },
      ["F"] = { nn.functional },
      ["tycho"] = { "", tycho },
    } do
      for _, other in ipairs(others) do assert.equal(assert(help.describe(name)), help.describe(other)) end
    end
  end)

  it("lists the members of a namespace", function() has(tycho.linalg, "Members:", "solve, solve_triangular") end)

  it("says where a script's op, class or function was defined", function()
    local op = tycho.library.op "help_spec::f(Tensor x, int n=2) -> Tensor" { composite = function(x) return x end }
    local Block = nn.Module:extend "Block"
    function Block:init(width) self.width = width end
    for _, subject in ipairs { op, "help_spec::f", "tycho.ops.help_spec.f" } do
      has(subject, "help_spec::f(Tensor x, int n=2) -> Tensor", "defined at spec/help_spec.lua:")
    end
    has(Block(1), "Block, a kind of nn.Module", "Block(width), defined at spec/help_spec.lua:")
    has(has, "function(subject, ...)", "defined at spec/help_spec.lua:")
    has(print, "A function in C.")
  end)

  it("suggests the nearest name", function()
    for name, nearest in pairs {
      summ = "tycho.sum", ["F.rellu"] = "F.relu", ["nn.Lienar"] = "nn.Linear", ["nn.sum"] = "tycho.sum",
      ["tycho::summ"] = "tycho::sum",
    } do
      local text, message = help.describe(name)
      assert.is_nil(text)
      assert.matches(("'%s'; did you mean '%s'?"):format(name, nearest), message, 1, true)
    end
    assert.same({ nil, "there is no help for a value of type number" }, { help.describe(0 / 0) })
    assert.same({ nil, "there is no help for a value of type nil" }, { help.describe(nil) })
  end)

  it("is not loaded by require", function()
    assert.equal("nil\n", system.run([[tycho -l tycho -e 'print(package.loaded["tycho.help.texts"])']]).out)
  end)
end)

describe("the reference", function()
  it("is what ./dev docs writes", function()
    local pages = require "tools.reference"
    for path, text in pairs(pages) do assert(system.read(path) == text, path .. " is out of date: run ./dev docs") end
    for _, name in ipairs(system.list "docs/reference") do assert(pages["docs/reference/" .. name], name) end
  end)
end)

describe("the definitions for editors", function()
  local files = require "tools.definitions"

  it("are Lua, small enough for the language server, and use only types that they define", function()
    local defined, all = {}, ""
    for name, text in pairs(files) do
      assert(load(text, "=" .. name))
      assert(#text < 500000, name .. " is too large")
      all = all .. text
    end
    for name in all:gmatch "\n%-%-%-@class ([%w_.]+)" do defined[name] = true end
    for line in all:gmatch "\n%-%-%-@[^\n]*" do
      for name in line:gmatch "tycho%.[%w_.]+" do assert(defined[name], line) end
    end
  end)

  it("give an op's types, keywords and description", function()
    assert.matches("---The sum over some dims[^@]*@param dim%? integer|integer%[%]|false\n"
      .. "---@param keepdim%? boolean default: false\n[^\n]*\n---@return tycho.Tensor\n", files["tensor.lua"])
    assert.matches("---@class tycho.sum.Keywords\n---@field dim? ", files["tycho.lua"], 1, true)
    assert.matches("---@overload fun(...: integer|tycho.zeros.Keywords): tycho.Tensor", files["tycho.lua"], 1, true)
    assert.matches("---@type tycho.nn.Linear.Class\nmembers.Linear", files["nn.lua"], 1, true)
  end)
end)
