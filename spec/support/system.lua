-- Files and child processes for specs.
local system = {}

---Quotes a word for the shell.
function system.quote(word) return "'" .. word:gsub("'", [['\'']]) .. "'" end

function system.read(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:read "a"
end

function system.write(path, bytes)
  local file <close> = assert(io.open(path, "wb"))
  assert(file:write(bytes))
  return path
end

---Runs a shell command with `input`, or nothing, on its standard input. Returns { out, err, status }.
function system.run(command, input)
  local input_path, error_path = system.write(os.tmpname(), input or ""), os.tmpname()
  local pipe = assert(io.popen(("(%s) <%s 2>%s"):format(command, system.quote(input_path), system.quote(error_path))))
  local out = pipe:read "a"
  local _, how, code = pipe:close()
  local err = system.read(error_path)
  os.remove(input_path)
  os.remove(error_path)
  return { out = out, err = err, status = how == "signal" and 128 + code or code }
end

---The same on a pseudo-terminal of `columns`, or 80. Both streams come back in `out`, with lines that end in "\n".
function system.run_on_terminal(command, input, columns)
  local sized = ("stty cols %d; %s"):format(columns or 80, command)
  local result = system.run("SHELL=/bin/sh script -qec " .. system.quote(sized) .. " /dev/null", input)
  result.out = result.out:gsub("\r\n", "\n")
  return result
end

---A new, empty folder with a space in its name. The caller passes it to `system.remove`.
function system.make_folder()
  return (system.run([[mktemp -d "${TMPDIR:-/tmp}/tycho spec.XXXXXX"]]).out:gsub("\n$", ""))
end

function system.remove(folder) assert(os.execute("rm -rf -- " .. system.quote(folder))) end

---The names in a folder, sorted.
function system.list(folder)
  local names = {}
  for name in system.run("LC_ALL=C ls -A " .. system.quote(folder)).out:gmatch "[^\n]+" do table.insert(names, name) end
  return names
end

---What a script prints in a new process, where `tycho` has just been loaded. It must succeed.
function system.output_of(script)
  local result = system.run("lua5.4 -", 'local tycho = require "tycho"\n' .. script)
  assert(result.status == 0, result.err)
  return result.out
end

return system
