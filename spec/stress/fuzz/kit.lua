-- What the targets share. A target has `seeds()`, `words` for mutations, and `run(bytes)`, which raises at a finding.
local tycho = require "tycho"
local core = require "tycho.core"
local system = require "spec.support.system"

local kit = {}

local FOLDER = assert(os.getenv "TYCHO_FUZZ_FOLDER", "TYCHO_FUZZ_FOLDER must name a folder for scratch files")
kit.INPUT, kit.OUTPUT = FOLDER .. "/input", FOLDER .. "/output"

tycho.set_num_threads(1)
tycho.set_warning_handler(function() end)

local FOREIGN = { "attempt to ", "bad argument #", ".lua:", "stack overflow", "not enough memory", "out of memory" }

local function judge(bytes, ok, ...)
  if ok then return true, ... end
  local message = ...
  local cause = type(message) == "string" and message:match "^[^\n]-/fuzz/[%w/]+%.lua:%d+: (.+)"
  if not cause then error("an error that does not blame the caller: " .. tostring(message), 0) end
  for _, words in ipairs(FOREIGN) do
    if cause:find(words, 1, true) and not bytes:find(words, 1, true) then error("a foreign error: " .. message, 0) end
  end
  return false, cause
end

---As `pcall(fn, ...)`, but raises unless an error is a refusal in Tycho's own words, which may quote `bytes`.
function kit.try(bytes, fn, ...) return judge(bytes, pcall(fn, ...)) end

---Gives a file of these bytes to a reader, as `try` does.
function kit.read(bytes, reader, ...) return kit.try(bytes, reader, system.write(kit.INPUT, bytes), ...) end

---The file that a writer makes of a value.
function kit.written(writer, value, ...)
  writer(value, kit.OUTPUT, ...)
  return system.read(kit.OUTPUT)
end

local function is_same(a, b)
  if tycho.is_tensor(a) and tycho.is_tensor(b) then
    return a.dtype == b.dtype and a.shape == b.shape and a:tobytes() == b:tobytes()
  elseif math.type(a) == "float" and math.type(b) == "float" then
    return ("d"):pack(a) == ("d"):pack(b)
  elseif type(a) ~= "table" or type(b) ~= "table" then
    return a == b and math.type(a) == math.type(b)
  end
  for key in pairs(b) do
    if a[key] == nil then return false end
  end
  for key, value in pairs(a) do
    if not is_same(value, b[key]) then return false end
  end
  return true
end

---Raises the `finding` unless two tensors, plain values, or tables of them have the same bits.
function kit.expect_same(finding, a, b)
  if not is_same(a, b) then error(finding, 0) end
end

---Raises unless a value comes back as it was written.
function kit.round_trip(value, writer, reader, ...)
  writer(value, kit.OUTPUT, ...)
  kit.expect_same("a value did not survive writing and reading", value, reader(kit.OUTPUT))
end

function kit.gzip(bytes)
  local output <close> = assert(core.open_output(kit.OUTPUT))
  assert(output:write "\x1f\x8b\8\0\0\0\0\0\0\3" and output:begin_member(true) and output:write(bytes))
  assert(output:end_member() and output:write(("<I4 I4"):pack(output:crc(), #bytes)) and output:commit())
  return system.read(kit.OUTPUT)
end

---A small tensor of each dtype, in various shapes.
function kit.tensors()
  local shapes, tensors = { { 2, 3 }, {}, { 0, 2 }, { 3 }, { 1, 2, 1 } }, {}
  for name in ("bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64"):gmatch "%S+" do
    local ones = tycho.ones(shapes[#tensors % #shapes + 1])
    tensors[#tensors + 1] = ones:flatten():cumsum(1):view(ones.shape):to(tycho[name])
  end
  return tensors
end

---A tensor for each line of the text, with that line as its name.
function kit.named_by_lines(text)
  local tensors = {}
  for line in text:gmatch "([^\n]*)\n" do tensors[line] = tycho.tensor { #line } end
  return tensors
end

---The words of a text, and then the others.
function kit.words(text, ...)
  local words = { ... }
  for word in text:gmatch "%S+" do words[#words + 1] = word end
  return words
end

kit.LIMITS = " 16 17 256 2147483648 4294967296 4611686018427387904 9223372036854775807 9223372036854775808 1e400 "

return kit
