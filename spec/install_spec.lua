local tycho = require "tycho"
local system = require "spec.support.system"

local quote = system.quote

local VERSION = tycho._VERSION:match "[%d.]+"
local RELEASE = ("tycho-%s-1"):format(VERSION)
local LUAROCKS = "luarocks --lua-version 5.4 "

local SCRIPT = [[
  local tycho = require "tycho"
  tycho.save({ tycho.nn.functional.linear(tycho.ones(4, 3), tycho.ones(2, 3)) }, "result")
  print(tycho.load("result")[1].shape == { 4, 2 })
]]

local folder

-- A command that runs in the folder, with nothing that points to the checkout. Without optimisation, builds are quick.
local function isolated(command)
  return ("unset LUA_PATH_5_4 LUA_CPATH_5_4; export CMAKE_BUILD_TYPE=None; cd %s && %s"):format(quote(folder), command)
end

local function succeeds(command)
  local result = system.run(isolated(command))
  assert(result.status == 0, result.out .. result.err)
  return result.out
end

local function contains(text, part) assert.matches(part, text, 1, true) end

local function works_in(tree)
  system.write(folder .. "/script.lua", SCRIPT)
  assert.equal("true\n", succeeds(tree .. "/bin/tycho script.lua"))
  local paths = "LUA_PATH='T/share/lua/5.4/?.lua;T/share/lua/5.4/?/init.lua' LUA_CPATH='T/lib/lua/5.4/?.so'"
  assert.equal("true\n", succeeds(paths:gsub("T/", tree .. "/") .. " lua5.4 script.lua"))
  local header = ("%s/%s/share/lua/5.4/tycho/include/tycho.h"):format(folder, tree)
  assert.equal(system.read "core/include/tycho.h", system.read(header))
  local types = succeeds(tree .. "/bin/tycho info"):match "editor types in  ([^\n]+)"
  assert.matches("function members.sum(", succeeds("cat " .. quote(types .. "/tycho.lua")), 1, true)
end

describe("the release rockspec", function()
  local function read_rockspec(name)
    local fields = {}
    assert(loadfile(("rocks/%s.rockspec"):format(name), "t", fields))()
    return fields
  end

  it("is the development one, but for its version and source", function()
    local expected = read_rockspec "tycho-dev-1"
    expected.version, expected.source = VERSION .. "-1", { url = ("tycho-%s.tar.gz"):format(VERSION) }
    assert.same(expected, read_rockspec(RELEASE))
  end)
end)

describe("cmake --install", function()
  before_each(function()
    folder = system.make_folder()
    succeeds [[cmake --install "${TYCHO_BUILD:-$OLDPWD/build}" --prefix "$PWD/tree"]]
  end)
  after_each(function() system.remove(folder) end)

  it("makes a tree that works wherever it is moved", function()
    succeeds "mv tree moved"
    works_in "moved"
  end)

  it("installs a command that also finds the modules in lib64", function()
    contains(succeeds "mv tree/lib tree/lib64 && tree/bin/tycho --version", tycho._VERSION)
  end)
end)

-- These compile Tycho, so only `./dev rock` runs them: once, and with --all again for each that is tagged rebuild.
describe("luarocks #rock", function()
  local source_rock = ("dist/%s.src.rock"):format(RELEASE)
  local build_log

  local function trains_and_prompts_in(tree)
    works_in(tree)
    local accuracy = succeeds(tree .. "/bin/tycho fashion_mnist.lua --epochs 1 --data data"):match "accuracy (%S+)"
    assert.is_true(tonumber(accuracy) > 0.7)
    local repl = system.run_on_terminal(isolated("HOME=$PWD XDG_STATE_HOME=$PWD " .. tree .. "/bin/tycho"),
      "tycho.ones(6, 7):sum():item()\n")
    assert.equal(0, repl.status)
    assert.matches("Tycho .*> .*42%.0", repl.out)
  end

  -- The working files are committed to a repository of their own, so that what is not yet committed is tried too.
  setup(function()
    folder = system.make_folder()
    succeeds [[mkdir checkout && tar -c -C "$OLDPWD" --exclude=./.git --exclude="./build*" . | tar -x -C checkout]]
    succeeds [[cd checkout && git init -q && git add -A &&
      git -c user.name=Spec -c user.email=spec -c commit.gpgsign=false commit -q -m "The working files"]]
    succeeds [[checkout/dev dist --source && git clone -q --bare checkout tycho.git &&
      mv checkout/build/dist checkout/samples/fashion_mnist.lua checkout/samples/extension . && rm -rf checkout]]
    -- An unoptimised build trains slowly, so the smaller test set stands in for the training set.
    succeeds [[mkdir data && cd data && for file in /usr/share/datasets/fashion-mnist/t10k-*; do
      ln -s "$file" . && ln -s "$file" "train-${file##*/t10k-}"; done]]
    -- A toolkit that is too old shows that CUDA_HOME is read, and gives a build without CUDA on any machine.
    succeeds [[mkdir -p old/include && cd old/include && touch nvrtc.h && echo '#define CUDA_VERSION 11080' >cuda.h]]
    build_log = succeeds("CUDA_HOME=$PWD/old " .. LUAROCKS .. "install --tree source " .. source_rock)
  end)
  teardown(function() system.remove(folder) end)

  it("installs the source rock", function() trains_and_prompts_in "source" end)

  it("takes under 15 MB once it is optimised, as the checkout's build is", function()
    succeeds [[cmake --install "$TYCHO_BUILD" --prefix "$PWD/optimised"]]
    assert.is_true(tonumber(succeeds "du -sk optimised":match "%d+") * 1024 < 15e6)
  end)

  it("hands CUDA_HOME to CMake, and the build says why it has no CUDA", function()
    contains(build_log, ("Building without CUDA: the headers in %s/old/include are older"):format(folder))
    assert.matches("\nGPUs +none: Tycho was built without .* CUDA_HOME", succeeds "source/bin/tycho info")
  end)

  it("packs a binary rock, installs it without a compiler, and removes all of it", function()
    succeeds(LUAROCKS .. "pack --tree source tycho")
    succeeds("CC=false " .. LUAROCKS .. "install --tree binary " .. RELEASE .. ".*.rock")
    trains_and_prompts_in "binary"
    succeeds(LUAROCKS .. "remove --tree binary tycho")
    assert.equal("", succeeds "find binary -path '*tycho*'")
  end)

  it("names a library that is missing", function()
    for _, name in ipairs { "EDIT", "JANSSON", "STB", "ZLIB" } do
      local arguments = ("install --tree none %s %s_DIR=/absent"):format(source_rock, name)
      local result = system.run(isolated(LUAROCKS .. arguments))
      assert.not_equal(0, result.status)
      assert.matches("Could not find header file for " .. name .. "\n.*You may have to install", result.err)
    end
  end)

  it("builds an extension against the installed header", function()
    local include = "../source/share/lua/5.4/tycho/include"
    succeeds("cd extension && " .. LUAROCKS .. "make --tree ../source TYCHO_INCDIR=" .. include)
    assert.equal("8.0\n", succeeds [[source/bin/tycho -l tycho -l cube -e 'print(cube(tycho.tensor(2.0)):item())']])
  end)

  it("installs from a rockspec whose source is a git URL #rebuild", function()
    local rockspec = system.read "rocks/tycho-dev-1.rockspec"
    system.write(folder .. "/tycho-dev-1.rockspec", (rockspec:gsub("file://%.", "file://" .. folder .. "/tycho.git")))
    succeeds(LUAROCKS .. "install --tree git tycho-dev-1.rockspec")
    trains_and_prompts_in "git"
  end)

  it("makes and tests a checkout, which can then go #rebuild", function()
    succeeds("git clone -q tycho.git clone && cd clone && " .. LUAROCKS .. "make --tree ../made")
    contains(succeeds("cd clone && " .. LUAROCKS .. "test spec/command_spec.lua"), " passed, 0 failed")
    succeeds "rm -rf clone"
    trains_and_prompts_in "made"
  end)

  it("installs the binary rock of ./dev dist #rebuild", function()
    succeeds "git clone -q tycho.git release && release/dev dist && rm release/build/dist/*.src.rock"
    succeeds(LUAROCKS .. "install --tree released release/build/dist/*.rock && rm -rf release")
    trains_and_prompts_in "released"
  end)
end)
