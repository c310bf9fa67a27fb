local tycho = require "tycho"
local refuses = require "spec.support.refuses"
local system = require "spec.support.system"

describe("files:", function()
  local folder, path
  before_each(function()
    folder = system.make_folder()
    path = folder .. "/file"
  end)
  after_each(function() system.remove(folder) end)

  for name, value in pairs { write_npy = "x", write_npz = "{ x }", write_png = "x" } do
    it(name .. " leaves the old file whole when the disk takes no more, or the process is killed", function()
      local code = ("local tycho = require 'tycho'; local x = tycho.randint(0, 256, { 300, 300 }):to(tycho.uint8); "
        .. "tycho.io.%s(%s, %q)"):format(name, value, system.write(path, "old"))
      local command = "ulimit -c 0; ulimit -f 16; tycho -e " .. system.quote(code)
      assert.matches(name .. ": cannot write '.*file': File too large", system.run("trap '' XFSZ; " .. command).err)
      assert.same({ "file" }, system.list(folder))
      assert.is_true(system.run(command .. "; exit").status > 128)
      assert.equal("old", system.read(path))
    end)
  end

  it("every reader names a file that is missing or is a folder", function()
    for name in ("read_npy read_npz read_idx read_image read_csv read_json"):gmatch "%S+" do
      refuses(("%s: cannot read '%s': No such file"):format(name, path), tycho.io[name], path)
      refuses("expected a file, got a folder", tycho.io[name], folder)
      refuses("argument 1 'path': expected string, got number", tycho.io[name], 1)
    end
  end)

  it("read_json gives tables, with false for null", function()
    local function read(text) return tycho.io.read_json(system.write(path, text)) end
    assert.same({ a = { 1, false, 2.5 }, ["é"] = { b = "\0" } },
      read '\u{FEFF}{"a":[1,null,2.5],"\\u00e9":{"b":"\\u0000"}}')
    assert.equal(math.maxinteger, read "9223372036854775807")
    local limits = read "[512, 1000000000000000000000000000000]"
    assert.same({ "integer", 1e30 }, { math.type(limits[1]), limits[2] })
    refuses("file': line 2: ", read, '{"a":\n')
    refuses("nested too deep", read, ("["):rep(300) .. ("]"):rep(300))
  end)
end)
