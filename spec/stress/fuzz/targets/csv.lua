-- An input is three bytes that choose the keywords, and then a file.
local tycho = require "tycho"
local kit = require "spec.stress.fuzz.kit"

local KEYWORDS = {
  { "dtype", tycho.float64, tycho.int64, tycho.uint8, tycho.float16, tycho.bool, tycho.bfloat16, tycho.int8 },
  { "columns", { 1 }, { -1, 2 }, { "a" }, { "B", 1 }, { "größe" } },
  { "sep", ",", ";", " ", "\t", "%", "." },
  { "decimal", ".", "," },
  { "header", true, false },
  { "skip", 0, 1, {}, { 2, 1 }, { 3 } },
  { "missing", {}, { "-", "a" } },
}
local FIRST_READ = 4096 -- bytes; a row that goes on beyond them is cut again

local function options_of(choice)
  local options = {}
  for _, values in ipairs(KEYWORDS) do
    if choice % #values > 0 then options[values[1]] = values[choice % #values + 1] end
    choice = choice // #values
  end
  return options
end

local function outcome(text, options)
  local ok, values, names = kit.read(text, tycho.io.read_csv, options)
  if ok and (values.ndim ~= 2 or names and #names ~= values:size(2)) then error "the names do not fit the columns" end
  return ok and { values = values, names = names }
end

local function plainly_written(values)
  local lines = {}
  for i, row in ipairs((values.dtype == tycho.bool and values:long() or values):tolist()) do
    for j, value in ipairs(row) do row[j] = (math.type(value) == "float" and "%.17g" or "%d"):format(value) end
    lines[i] = table.concat(row, ",")
  end
  return table.concat(lines, "\n")
end

return {
  words = kit.words([[" "" , ; | . # sep= NA nan -inf true Total: 1,234 1.234,5 1'234 1e-3 0,05 2024 0,1,2 (1.5) #DIV/0!
    größe −]] .. kit.LIMITS, ", ", "1 234", "\t", "\r\n", "\n\n", "\u{A0}", "\u{202F}", "\xA0", "\x1A", "\u{FEFF}",
    "\xFF\xFE", "\xFE\xFF", "\xFF\xFE\0\0", "PK\3\4"),

  seeds = function()
    local seeds = { "a,b\n1,2.5\n,-3e2\n", "Title\n\ngröße;b;\n1.234,5;NA;\n7;0,5;\nTotal;1;\n", "1 2\n3  4\n",
      "sep=|\r\na|b\r\n1|\"2\"\r\n", '# a\tb\n"x\n""y"\t1\nz\ttrue\n', 'Weight, kg\n1,5\n""\n2\n', ",0,1\n0,.5,1\n",
      "a,2020,2021\nx,1 000,2\n", "\xFF\xFE" .. ("a,b\n1,2\n"):gsub(".", "%0\0"), kit.gzip "gr\xF6\xDFe\n1\n2\n",
      plainly_written(tycho.linspace(-3, 3, 6):exp():view(2, 3)) }
    for i, text in ipairs(seeds) do seeds[i] = "\0\0\0" .. text end
    return seeds
  end,

  run = function(bytes)
    if #bytes < 3 then return end
    local options, text = options_of(("<I3"):unpack(bytes)), bytes:sub(4)
    local read = outcome(text, options)
    if options.skip == 0 and text:find "^[ -OQ-~][^\0]*$" and #text < FIRST_READ then
      options.skip = 1
      kit.expect_same("a skipped line changed the outcome", read,
        outcome(("x"):rep(FIRST_READ - 1 - #text // 2) .. "\n" .. text, options))
    end
    if read and read.values:numel() > 0 then
      kit.expect_same("the values did not survive writing and reading", { values = read.values },
        outcome(plainly_written(read.values), { dtype = read.values.dtype, sep = ",", decimal = ".", header = false }))
    end
  end,
}
