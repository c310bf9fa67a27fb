local tycho = require "tycho"
local refuses_call = require "spec.support.refuses"
local system = require "spec.support.system"

describe("read_csv", function()
  local folder, path
  setup(function()
    folder = system.make_folder()
    path = folder .. "/table.csv"
  end)
  teardown(function() system.remove(folder) end)

  local warnings
  before_each(function()
    warnings = {}
    tycho.set_warning_handler(function(message) warnings[#warnings + 1] = message end)
  end)
  after_each(function() tycho.set_warning_handler(nil) end)

  ---The rows, with "nan" for NaN, and the names.
  local function read(text, options)
    options = options or {}
    options.dtype = options.dtype or tycho.float64
    local tensor, names = tycho.io.read_csv(system.write(path, text), options)
    local rows = tensor:tolist()
    for _, row in ipairs(rows) do
      for i, value in ipairs(row) do row[i] = value ~= value and "nan" or value end
    end
    return rows, names
  end

  local function gives(rows, names, text, options) assert.same({ rows, names }, { read(text, options) }, text) end
  local function refuses(cause, text, options) refuses_call(cause, read, text, options) end

  local function encode(text, format)
    return (text:gsub(utf8.charpattern, function(character) return format:pack(utf8.codepoint(character)) end))
  end

  local CLEAN = "größe,rooms,price\n72.5,3,215000\n1234.25,,-0.5\n"
  local ROWS, NAMES = { { 72.5, 3, 215000 }, { 1234.25, "nan", -0.5 } }, { "größe", "rooms", "price" }

  it("returns the default dtype and the names", function()
    local tensor, names = tycho.io.read_csv(system.write(path, CLEAN))
    assert.same({ tycho.float32, true, NAMES }, { tensor.dtype, tensor.shape == { 2, 3 }, names })
    assert.is_true(tycho.io.read_csv(system.write(path, "a;b\n")).shape == { 0, 2 })
  end)

  it("reads any encoding and line ending", function()
    for _, text in ipairs {
      CLEAN, CLEAN:sub(1, -2), CLEAN .. "\26", "\u{FEFF}" .. CLEAN, (CLEAN:gsub("öß", "\xF6\xDF")),
      (CLEAN:gsub("\n", "\r\n")), (CLEAN:gsub("\n", "\r")), encode(CLEAN, "<I2"), encode(CLEAN, ">I2"),
      encode("\u{FEFF}" .. CLEAN, "<I2"), encode("\u{FEFF}" .. CLEAN, ">I2"), encode("\u{FEFF}" .. CLEAN, "<I4"),
    } do gives(ROWS, NAMES, text) end
    gives(ROWS, NAMES, system.run("gzip", CLEAN).out)
  end)

  it("reads the table as spreadsheets and people lay it out", function()
    for _, text in ipairs {
      (CLEAN:gsub(",", ";")), (CLEAN:gsub(",", "\t")), (CLEAN:gsub(",", "|")), (CLEAN:gsub(",", " ,\u{A0} ")),
      (CLEAN:gsub("[^,\n]*", '"%0"'):gsub('""$', "")), (CLEAN:gsub("\n", ",,\n")), (CLEAN:gsub("\n", "\n\n,,\n \n")),
      "sep=;\n" .. CLEAN:gsub(",", ";"), "sep=\t\n" .. CLEAN:gsub(",", "\t"), "# " .. CLEAN,
      "Houses\n" .. CLEAN, "Houses,,\n,,\n" .. CLEAN, "Houses, sold, in, 2024\nYear,2024\n" .. CLEAN,
      "# one, two, three\n" .. CLEAN, "Houses, flats, sheds\n\n" .. CLEAN, "Houses, 2024\n" .. CLEAN:gsub(",", ";"),
      "größe;rooms;price\n72,5;3;215.000\n1.234,25;;\u{2212}0,5\n",
      'größe,rooms,price\n"72,5",3,215 000\n"1\u{202F}234,25",NA,"-,5"\n',
      'größe,rooms,price\n+72.5,3.,"215,000"\n1\'234.25,NaN,-5E-1\n',
      "größe  rooms   price\n  72.5  3 2.15e+05\n1234.25 nan -0.5\n",
    } do gives(ROWS, NAMES, text) end
    gives({ { 1.5, 2.5 } }, { "weight, kg", "height, m" }, "weight, kg;height, m\n1,5;2,5\n")
    gives({ { 1 }, { 2 } }, { 'a "b"\nc' }, '"a ""b""\nc",tags\n1,x;7;y\n2,"p,\nq"\n', { columns = { 1 } })
    gives({ { 0, 1.5 } }, { "", "x" }, ",x\n0,1.5\n")
  end)

  it("reads a file without a header", function()
    local body = CLEAN:match "\n(.*)"
    for _, text in ipairs { body, "Houses\n" .. body, "Houses,,\n" .. body, "72,5;3;215000\n1234,25;;-0,5" } do
      gives(ROWS, nil, text)
    end
    gives({ { 0, 1, 2 }, { 3, 4, 5 } }, nil, "0,1,2\n3,4,5\n")
    gives({ { 1, 2 }, { 3, 4 } }, nil, "1 2\n3 4\n")
    gives({ { 5.1 }, { 4.9 } }, nil, "5.1,setosa\n4.9,setosa\n", { columns = { 1 } })
    gives({ { 1, "nan", "nan" }, { 2, 3, 4 } }, nil, "1,,\n2,3,4\n")
  end)

  it("reads a file of one column", function()
    gives({ { 1 }, { "nan" }, { 2.125 } }, { "x" }, 'x\n1\n\n""\n2.125\n')
    gives({ { 1.5 }, { 2 } }, { "x" }, "x\n1,5\n2\n")
    gives({ { 1234 }, { 12345 } }, { "x" }, "x\n1 234\n12 345\n")
    gives({ { 1 }, { 2 } }, { "x y" }, "Report, final\n\nx y\n1\n2\n")
    refuses("line 2: '1,5' may be one number or several cells", "x\n1,5\n2,5\n")
    refuses("line 1: '1 234' may be one number or several cells", "1 234\n2 345\n")
    gives({ { 1.5 } }, { "column 1" }, " column 1 \n 1.5 \n")
    gives({ { 1.5 }, { 2.5 } }, { "x" }, "x\n1,5\n2,5\n", { sep = ";" })
  end)

  it("does not cut a single column at its commas in silence", function()
    for _, text in ipairs { "1,5\n2\n", "1,50\n2,05\n", "-0,5\n", "1 234,5\n", "1,25E-01\n", "1,234.5\n2,000.5\n" } do
      local first = text:match "[^\n]*"
      refuses(("line 1: '%s' may be one number or several cells"):format(first), text)
      refuses(("line 2: '%s' may be one number or several cells"):format(first), "Weight, kg\n" .. text)
    end
    gives({ { 1.5 }, { 2.05 } }, nil, "1,5\n2,05\n", { decimal = "," })
    gives({ { 1, 5 }, { 2, 7 } }, { "a", "b" }, "a,b\n1,5\n2,07\n")
    gives({ { 1, 5 }, { 2, 7 } }, nil, "1,5\n2,07\n", { dtype = tycho.int64 })
    gives({ { 1, 5 }, { 2, 7 } }, nil, "1,5\n2,7\n", { sep = "," })
    gives({ { 5 }, { 7 } }, nil, "1,5\n2,7\n", { columns = { 2 } })
    gives({ { 1, 5, 3 } }, nil, "1,5,3\n")
    gives({ { 1, 5 } }, { "a, b", "c" }, '"a, b",c\n1,05\n')
    assert.same({}, warnings)
    gives({ { 1, 5 }, { 2, 7 } }, nil, "1,5\n2,7\n")
    gives({ { 1, 5 } }, { "Weight", "kg" }, "Weight, kg\n1,5\n")
    assert.matches("is read as 2 columns, but line 1: '1,5' may be one number", warnings[1])
    assert.matches("line 2: '1,5' may be one number", warnings[2])
  end)

  it("tells decimal commas between spaces from commas between cells", function()
    gives({ { 1.5, 2.5 }, { 3.5, 4 } }, nil, "1,5 2,5\n3,5 4,0\n")
    gives({ { 1.5, 200 } }, { "a", "b" }, "a b\n1,5 200\n")
    gives({ { 1, 5, 200 } }, nil, "1, 5, 200\n")
    refuses("line 1: '1,5 200' may be parted by commas or by spaces", "1,5 200\n")
  end)

  it("tells the text above a single column from several names, and from a spoilt number", function()
    gives({ { 1 }, { 2.5 } }, { "Weight, kg" }, "Weight, kg\n1\n2.5\n")
    gives({ { 1.5 }, { 2 } }, { "x" }, "Report; north, 2024\n\nx\n1,5\n2\n")
    gives({ { 1 } }, { "x" }, 'Report\n""\nx\n1\n')
    gives({ { 1 } }, { "x" }, "# Report\n# x\n1\n")
    refuses("line 1 may be a title above the header on line 2", "Report, 2024\nx\n1\n2\n")
    gives({ { 1 }, { 2 } }, { "x" }, "Report, 2024\nx\n1\n2\n", { skip = 1 })
    refuses("line 1: 'Weight; kg' may be one name, or several above empty columns", "Weight; kg\n1;\n2;\n")
    gives({ { 1, "nan" } }, { "a", "b" }, "a;b\n1;\n")
    for _, cell in ipairs { "(1.5)", "12%", "#DIV/0!", "７２．５", "-$5", "\u{2212}5\u{A0}€", "\xA35" } do
      refuses("line 1 may hold the names", cell .. "\n2\n3\n")
    end
  end)

  it('asks whether text above "" in a single column is a title', function()
    local text = 'Report\n""\n1\n2\n'
    refuses("line 1 may be a title above an empty line, or the header above a missing value; pass skip = 2", text)
    refuses("line 3 may be a title above an empty line", 'Report\n\n"North, 2024"\r\n""\r\n1.5', { columns = { 1 } })
    gives({ { 1 }, { 2 } }, nil, text, { skip = 2 })
    for _, options in ipairs { { header = true }, { skip = 0 }, { columns = { "report" } } } do
      gives({ { "nan" }, { 1 }, { 2 } }, { "Report" }, text, options)
    end
    gives({ { "nan" }, { 1 } }, { "x" }, "x\nNA\n1\n")
  end)

  it("picks columns by name, in any letter case, or by position", function()
    gives({ { 215000, 72.5, 3 }, { -0.5, 1234.25, "nan" } }, { "price", "größe", "rooms" }, CLEAN,
      { columns = { -1, "GRÖSSE", 2 } })
    gives({ { 2, 3 } }, { "A", "Floor Area" }, "a,A,Floor Area\n1,2,3", { columns = { "A", "floor_area" } })
    gives({ { 2 } }, { "y" }, "Source,Lab\nx,y\n1,2\n", { columns = { "y" } })
    refuses("did you mean 'price'?", CLEAN, { columns = { "prize" } })
    refuses("the columns 1 and 2 are both named 'a'", "a,a\n1,2", { columns = { "a" } })
    refuses("no header to name a column 'a': line 1 holds data", "1,2", { columns = { "a" } })
    refuses("expected a column from 1 to 3, as line 1 has, got 4", CLEAN, { columns = { 4 } })
    refuses("positions, which start at 1, got 0", CLEAN, { columns = { 0 } })
  end)

  it("asks which mark is the decimal one where no cell tells", function()
    refuses("line 2, column 1 (a): '1,234' may have three decimals or a thousands separator", 'a,b\n"1,234",2\n')
    refuses('pass decimal = "." or decimal = ","', "a;b\n1.234;2\n")
    gives({ { 1234, 2 } }, { "a", "b" }, 'a,b\n"1,234",2\n', { decimal = "." })
    gives({ { 1234, 2 } }, { "a", "b" }, "a;b\n1.234;2\n", { decimal = "," })
    gives({ { 1.234, 2 } }, { "a", "b" }, "a,b\n1.234,2\n")
    gives({ { 1.234 } }, { "a" }, "a;b\n1,234;2,5\n", { columns = { "a" } })
    assert.same({ 1.234, 1 }, read("a;b\n" .. ("1,234;1\n"):rep(3000) .. "0,5;1\n")[1])
    refuses("line 3, column 1 (a): '2,5' is not a number with the decimal mark '.', as in line 2", "a;b\n1.5;1\n2,5;1")
  end)

  it("asks whether a doubtful row is data", function()
    refuses("line 1 may hold the names of the columns or data", "1,oops,3\n4,5,6\n7,8,9\n")
    refuses("line 1 looks parted by commas, and the rows below by tab", "Sales, north\na\t1,25\n", { columns = { 2 } })
    refuses("line 1 may hold the names", "0,1,2\n0.5,0.25,1.5\n")
    local years = "country,2019,2020\nFrance,1,2\n"
    refuses("line 1 may hold the names", years, { columns = { 2 } })
    gives({ { 1 } }, { "2019" }, years, { columns = { 2 }, header = true })
    gives({ { 2019 }, { 1 } }, nil, years, { columns = { 2 }, header = false })
    gives({ { 2 } }, { "2020" }, years, { columns = { "2020" } })
    refuses("line 1 may be a title or a row of empty cells", "pear,\nplum,2\nfig,3\n", { columns = { 2 } })
    gives({ { "nan" }, { 2 } }, nil, "pear,\nplum,2\n", { columns = { 2 }, skip = 0 })
    refuses("line 4, column 1 (a): 'Total' may start a row of totals", "a,b\nx,1\ny,2\nTotal,3\n", { columns = { 2 } })
    gives({ { 1 }, { 3 } }, { "b" }, "a,b\nx,1\nTotal,3\n", { columns = { 2 }, skip = {} })
  end)

  it("leaves out the lines, and takes the missing values, that it is told", function()
    gives({ { 1, 2 } }, { "x", "y" }, '"open\nx,y\nm,kg\n1,2\nThe end\n', { skip = { 5, 1, 3 } })
    gives({ { 1, 2 } }, { "x", "y" }, "Source,Lab\nx,y\n1,2\n", { skip = 1 })
    gives({ { "nan", 2 } }, { "x", "y" }, "x,y\n?,2\n", { missing = { "?" } })
  end)

  it("names the line and the cell that it cannot read", function()
    for _, cell in ipairs { "abc", "0x10", "1e", "1.2.3", "1,23,4", "12 34", "$5", "5%", "--1", ".", "2024-01-05" } do
      refuses(("line 3, column 2 (b): '%s' is not a number"):format(cell), "a;b\n1;2\n3;" .. cell .. "\n5;6\n")
    end
    refuses("line 2, column 1 (a): 'm' is not", "a,b\nm,kg\n1,2\n")
    refuses("line 5, column 2 (b): 'x'", 'a,b\r\n"p\r\nq",1\r\n\r\nr,x\r\n', { columns = { "b" } })
    refuses("line 3: expected 2 cells, as line 1 has with the separator ',', got 1", "a,b\n1,2\n3\n")
    refuses("line 2: expected 2 cells, as line 1 has with the separator ',', got 4", "a,b\n1,5,2,5\n3,5,4,5\n")
    refuses("line 2: expected 2 cells", "a,b\n1\n2\n")
    refuses("line 2: expected 3 cells", "1,2,3\n4,5\n6,7\n")
    refuses("line 3: a quote is not closed", 'a,b\n1,2\n"3,4\n5,6\n')
    refuses("line 2: a quote is not closed before another opens on line 3", 'a,b\n"x,2\n"y,4\n', { columns = { 2 } })
    refuses("table.csv': it is empty", "\n \n")
    refuses("such as an xlsx workbook", "PK\3\4\20\0")
    refuses("truncated", encode("\u{FEFF}" .. CLEAN, "<I2"):sub(1, -2))
  end)

  it("reads integers exactly, or not at all", function()
    local int64 = { dtype = tycho.int64 }
    gives({ { (1 << 53) + 1, math.mininteger, 1500, 3 } }, nil,
      "9007199254740993,-9223372036854775808,1.5e3,3.00", int64)
    gives({ { true, false, true } }, nil, "TRUE,false,1", { dtype = tycho.bool })
    refuses("'9223372036854775808' does not fit in tycho.int64", "9223372036854775808", int64)
    refuses("'1.5' is not a whole number", "1.5", int64)
    refuses("line 2, column 2 (b): '' is a missing value, which tycho.int64 cannot hold", "a,b\n1,\n", int64)
    refuses("'-1' does not fit in tycho.uint8", "-1", { dtype = tycho.uint8 })
    refuses("'2' does not fit in tycho.bool", "2", { dtype = tycho.bool })
  end)

  it("rounds floats as Lua does, and says when that loses a number", function()
    local cells, values = { "4.9e-324", "1.7976931348623157e308", "1e23", "0.1", "0." .. ("3"):rep(400), "-1e-999" }, {}
    for i = 1, 200 do cells[#cells + 1] = ("%." .. i % 20 .. "e"):format(math.sin(i) * 10 ^ (i % 61 - 30)) end
    for i, cell in ipairs(cells) do values[i] = tonumber(cell) end
    assert.same({ values }, (read(table.concat(cells, ","))))
    gives({ { math.huge, -math.huge } }, nil, "inf,-Infinity")
    refuses("'1e39' does not fit in tycho.float32", "1e39", { dtype = tycho.float32 })
    read("16777216\n16777217\n16777219\n", { dtype = tycho.float32 })
    assert.equal(1, #warnings)
    assert.matches("line 2, column 1: '16777217' is rounded in tycho.float32", warnings[1])
  end)

  it("reads rows that straddle its window, and rows longer than it", function()
    local lines, expected = { "n,note" }, {}
    for i = 1, 9000 do
      lines[i + 1], expected[i] = ('%d,"%s"'):format(i, ('é""\r\n'):rep(i == 500 and 30000 or i % 7)), i
    end
    local text = table.concat(lines, "\r\n")
    for _, bytes in ipairs { text, encode(text, "<I2") } do
      local tensor = tycho.io.read_csv(system.write(path, bytes), { columns = { "n" } })
      assert.same(expected, tensor:flatten():tolist())
    end
  end)
end)
