local system = require "spec.support.system"

local quote = system.quote

local SCRIPT = [[
  local tycho = require "tycho"
  tycho.save({ tycho.nn.functional.linear(tycho.ones(4, 3), tycho.ones(2, 3)) }, "result")
  print(tycho.load("result")[1].shape == { 4, 2 })
]]

describe("an installed Tycho", function()
  local folder
  before_each(function() folder = system.make_folder() end)
  after_each(function() system.remove(folder) end)

  -- Runs in the folder, with nothing that points to the checkout.
  local function succeeds(command)
    local result = system.run(("unset LUA_PATH_5_4 LUA_CPATH_5_4; cd %s && %s"):format(quote(folder), command))
    assert(result.status == 0, result.out .. result.err)
    return result.out
  end

  local function works_in(tree)
    system.write(folder .. "/script.lua", SCRIPT)
    assert.equal("true\n", succeeds(tree .. "/bin/tycho script.lua"))
    local paths = "LUA_PATH='T/share/lua/5.4/?.lua;T/share/lua/5.4/?/init.lua' LUA_CPATH='T/lib/lua/5.4/?.so'"
    assert.equal("true\n", succeeds(paths:gsub("T/", tree .. "/") .. " lua5.4 script.lua"))
    local header = ("%s/%s/share/lua/5.4/tycho/include/tycho.h"):format(folder, tree)
    assert.equal(system.read "core/include/tycho.h", system.read(header))
  end

  it("works from cmake --install, wherever the tree is moved", function()
    succeeds [[cmake --install "${TYCHO_BUILD:-$OLDPWD/build}" --prefix "$PWD/tree" && mv tree moved]]
    works_in "moved"
  end)

  -- It compiles everything again, so only `./dev rock` runs it; without optimisation, that is quick.
  it("works from luarocks make, once the checkout is gone #rock", function()
    succeeds [[mkdir checkout && (cd "$OLDPWD" && tar -c CMakeLists.txt core lua rocks rockspecs) | tar -x -C checkout]]
    succeeds [[cd checkout && CMAKE_BUILD_TYPE=None luarocks --lua-version 5.4 make --tree ../tree]]
    succeeds "rm -r checkout"
    works_in "tree"

    succeeds [[cp -r "$OLDPWD/samples/extension" extension && cd extension &&
      luarocks --lua-version 5.4 make --tree ../tree TYCHO_INCDIR=../tree/share/lua/5.4/tycho/include]]
    assert.equal("8.0\n", succeeds [[tree/bin/tycho -l tycho -l cube -e 'print(cube(tycho.tensor(2.0)):item())']])
  end)
end)
