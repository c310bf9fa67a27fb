-- Dependencies point one way. A file may use its own layer and those before it; it belongs to the layer that has the
-- longest prefix of its name.
local lfs = require "lfs"
local system = require "spec.support.system"

local C_LAYERS = {
  "core/include", "core/base", "core/tensor", "core/dispatch", "core/formulas", "core/ops", "core/transforms",
  "core/autograd", "core/io", "core/cpu", "core/cuda", "core", "lua/binding",
}

-- A namespace may name any module for loading on first use: that is an index, and no dependency.
local LUA_LAYERS = {
  "core editor mpi", "errors", "foreign signature class namespace guard handle io.file", "modes",
  "library.op library.declare library.derivatives ops.builtin autograd.context autograd.tangents", -- declaring an op
  "ops", "random", "autograd", "tensor", "fuse", "profiler", "cuda", "nn", "func", "linalg", "optim", "amp", "library",
  "utils", "distributed", "distributions", "testing", "init", "io", "datasets", "plot", "progress", "help", "cli",
}

local function files_in(folders)
  local result = system.run("find " .. folders .. " -type f")
  assert.matches("\n", result.out)
  return result.out:gmatch "[^\n]+"
end

---Gives a function from a name to the position of its layer.
local function ranking(layers, separator)
  local ranks = {}
  for rank, prefixes in ipairs(layers) do
    for prefix in prefixes:gmatch "%S+" do ranks[prefix] = rank end
  end
  return function(name)
    local prefix = name
    while prefix and not ranks[prefix] do prefix = prefix:match("^(.*)%" .. separator) end
    return ranks[prefix] or error(name .. " is in no layer: add it to the list in this spec", 0)
  end
end

local function exists(path) return lfs.attributes(path, "mode") == "file" and path end

describe("dependencies", function()
  it("point one way in C", function()
    local rank_of, wrong = ranking(C_LAYERS, "/"), {}
    for file in files_in "core lua/binding" do
      local folder = file:match "^.*/"
      assert(not file:find "^core/.*/" or rank_of(file) < rank_of "core", folder .. " is in no layer")
      for name in system.read(file):gmatch '#%s*include%s*["<]([^">]+)' do
        local used = exists(folder .. name) or exists("core/" .. name)
        if name:find "%.%./" or used and rank_of(used) > rank_of(file) then
          table.insert(wrong, file .. " includes " .. name)
        end
      end
    end
    assert.same({}, wrong)
  end)

  it("leave the engine without Lua, printing, jumps and exits", function()
    local barred = [[include *.(lua|lauxlib|lualib|luaconf|setjmp)\.h|\<(printf|puts|perror|_?exit|abort) *\(|]]
      .. [[\<std(out|err)\>]]
    assert.same({ out = "", err = "", status = 1 }, system.run("grep -rnE " .. system.quote(barred) .. " core"))
  end)

  it("point one way in Lua", function()
    local rank_of, wrong = ranking(LUA_LAYERS, "."), {}
    for file in files_in "lua/tycho" do
      local own = rank_of(file:match "^lua/tycho/(.*)%.lua$":gsub("/", "."))
      -- Between single quotes stands text, such as the source that a graph prints.
      local code = system.read(file):gsub("'[^'\n]*'", ""):gsub("%-%-[^\n]*", "")
      for name in code:gmatch [[require%s*%(?"tycho%.?([%w_.]*)"]] do
        if rank_of(name == "" and "init" or name) > own then table.insert(wrong, file .. " requires " .. name) end
      end
    end
    assert.same({}, wrong)
  end)
end)
