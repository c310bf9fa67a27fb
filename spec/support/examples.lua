-- Runs the examples of the manual and of the help, with `tycho`, `nn` and `F` defined as in the REPL.
local lfs = require "lfs"
local system = require "spec.support.system"
local tycho = require "tycho"

local examples = {}

---A value as an example writes it after `-->`: a tensor as its elements, and a fraction to 4 digits.
local function show(value)
  if tycho.is_tensor(value) then return show(value:tolist()) end
  if type(value) == "number" then
    return value ~= value and "nan" or ("%" .. (math.tointeger(value) and "d" or ".4g")):format(value)
  end
  if type(value) ~= "table" or getmetatable(value) then return tostring(value) end
  local parts = {}
  for i, element in ipairs(value) do parts[i] = show(element) end
  return "{" .. table.concat(parts, ", ") .. "}"
end

local function expect(wanted, ...)
  local got = table.pack(...)
  for i = 1, got.n do got[i] = show(got[i]) end
  got = table.concat(got, ", ")
  if got ~= wanted then error(("expected %s, got %s"):format(wanted, got), 2) end
end

---The globals of an example. Its `print` writes nothing, and returns its arguments for a `-->` to check.
local function new_environment()
  local function print(...)
    for i = 1, select("#", ...) do tostring((select(i, ...))) end
    return ...
  end
  return setmetatable({ tycho = tycho, nn = tycho.nn, F = tycho.nn.functional, print = print, _expect = expect },
    { __index = _G })
end

---Runs Lua source. It raises for a warning, and unless each `CALL --> VALUES` gives those values.
function examples.run(code, name)
  assert(load(code, "=" .. name))
  if code:find "init_process_group" and not tycho.distributed.is_available() then return end -- MPI is optional
  local checked = code:gsub("[^\n]+", function(line)
    local call, wanted = line:match "^(.-) +%-%-> (.*)$"
    return call and ("_expect(%q, %s)"):format(wanted, call)
  end)
  local warning
  tycho.set_warning_handler(function(message) warning = warning or message end)
  local _ <close> = setmetatable({}, { __close = function() tycho.set_warning_handler(nil) end })
  assert(load(checked, "=" .. name, "t", new_environment()))()
  assert(not warning, warning)
end

---Calls `fn` in a new folder, in which `samples` leads to the project's.
function examples.in_folder(fn)
  local root, folder = lfs.currentdir(), system.make_folder()
  assert(lfs.link(root .. "/samples", folder .. "/samples", true))
  local _ <close> = setmetatable({}, {
    __close = function()
      assert(lfs.chdir(root))
      system.remove(folder)
    end,
  })
  assert(lfs.chdir(folder))
  fn()
end

---The Markdown files of the project: those at its root, and all in docs/.
function examples.pages()
  local pages = {}
  for path in system.run("ls *.md; find docs -name '*.md' | sort").out:gmatch "[^\n]+" do table.insert(pages, path) end
  return pages
end

---Runs those Lua blocks of a page that need a GPU, or the others. Fashion-MNIST is cut short for them.
function examples.run_page(path, on_gpu)
  local text, datasets = system.read(path), tycho.datasets
  local whole = datasets.fashion_mnist
  local _ <close> = setmetatable({}, { __close = function() datasets.fashion_mnist = whole end })
  function datasets.fashion_mnist()
    local images, labels = whole { train = false }
    return images:narrow(1, 1, 256), labels:narrow(1, 1, 256)
  end
  examples.in_folder(function()
    for start, code in text:gmatch "```lua()\n(.-)```" do
      local needs_gpu = (code:find '"cuda[":]' or code:find ":cuda%(") and not code:find "is_available"
      -- Empty lines in front give errors the page's line numbers.
      if (needs_gpu or false) == on_gpu then examples.run(text:sub(1, start):gsub("[^\n]", "") .. code, path) end
    end
  end)
end

return examples
