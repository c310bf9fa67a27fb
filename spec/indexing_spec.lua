-- The syntax `x[key]` and `x[key] = value`.
local tycho = require "tycho"
local check = require "spec.support.check"

local tensor, newaxis, raises = tycho.tensor, tycho.newaxis, check.raises

---1, 2, 3 and so on, in this shape.
local function counting(...)
  local x = tycho.empty(...)
  return x:copy_(tycho.arange(1, x:numel() + 1):view(x.shape))
end

local function has(expected, x) assert.same(expected, x:tolist()) end

local function shaped(expected, x) assert.same(expected, { table.unpack(x.shape) }) end

describe("reading with", function()
  describe("an integer", function()
    it("takes a slice of dim 1, from either end", function()
      local x = counting(3, 2)
      has({ 3, 4 }, x[2])
      has({ 5, 6 }, x[-1])
      has({ 1, 2 }, x[-3])
      has({ 3, 4 }, x[4 / 2])
      shaped({}, x[2][1])
      has(4, x[{ 2, -1 }])
      has(6, x[x.shape])
    end)

    it("refuses 0, a fraction, and what is out of range in the dim that the script means", function()
      local x = counting(3, 2)
      raises(function() return x[0] end, check.place(0), "positions start at 1")
      raises(function() return x[{ 1, 0 }] end, check.place(0), "positions start at 1")
      raises(function() return x[1.5] end, "expected an integer", "1.5")
      raises(function() return x[4] end, "index 4 is out of range for dim 1, whose size is 3")
      raises(function() return x[math.mininteger] end, "out of range")
      raises(function() return x[{ 1, newaxis, -3 }] end, "index -3 is out of range for dim 2, whose size is 2")
      raises(function() return x[{ 1, 1, 1 }] end, "too many indices, 3", "{3, 2}")
      raises(function() return x[1][1][1] end, "x:item()")
    end)
  end)

  describe("a range", function()
    it("picks what string.sub does", function()
      local text, bounds = "abcd", { math.mininteger, math.maxinteger }
      for bound = -6, 6 do table.insert(bounds, bound) end
      local x = tensor { text:byte(1, -1) }
      for _, first in ipairs(bounds) do
        for _, last in ipairs(bounds) do
          if first ~= 0 then has({ text:sub(first, last):byte(1, -1) }, x[{ { first, last } }]) end
        end
      end
    end)

    it("takes a step, and tensors as its bounds", function()
      local x = counting(7)
      has({ 2, 5 }, x[{ { 2, -1, 3 } }])
      has({ 1 }, x[{ { 1, -1, math.maxinteger } }])
      has({ 6, 7 }, x[{ { tensor(6), x:argmax() } }])
    end)

    it("keeps its dim", function()
      local x = counting(2, 3, 4)
      shaped({ 1, 3, 0 }, x[{ { 2, 2 }, {}, { 3, 2 } }])
      has({ { 13, 14 }, { 21, 22 } }, x[{ 2, { 1, 3, 2 }, { 1, 2 } }])
    end)

    it("is refused unless it is { first, last [, step] }", function()
      local x = counting(4)
      for text, range in pairs {
        ["needs its last position"] = { 2 },
        ["positions start at 1"] = { 0, 2 },
        ["index: expected a positive step in a range, got 0"] = { 1, 2, 0 },
        ["x:flip"] = { 4, 1, -1 },
        ["use a tensor"] = { 1, 2, 3, 4 },
        ["a range is"] = { 1, 2, step = 2 },
        ["the first of a range, got nil"] = { nil, 2 },
        ["the last of a range, got 2.5"] = { 1, 2.5 },
        ["the last of a range, got Tensor"] = { 1, tensor(2.0) },
        ["the first of a range, got boolean"] = { true, 2 },
      } do
        raises(function() return x[{ range }] end, check.place(0), text)
      end
    end)
  end)

  describe("\"...\" and newaxis", function()
    it("stand for the dims that are left, and for a new one", function()
      local x = counting(2, 3, 4)
      shaped({ 2, 3 }, x[{ "...", 1 }])
      shaped({ 3 }, x[{ 1, "...", 1 }])
      shaped({}, x[{ 1, 1, "...", 1 }])
      shaped({ 2, 3, 4 }, x["..."])
      shaped({ 1, 2, 3, 4 }, x[newaxis])
      shaped({ 2, 1, 4, 1 }, x[{ {}, newaxis, 2, "...", newaxis }])
      shaped({ 1 }, tensor(1)[{ "...", newaxis }])
      raises(function() return x[{ "...", 1, "..." }] end, "only one")
    end)
  end)

  describe("a tensor", function()
    it("picks positions, in the shape that they have", function()
      local x = counting(3, 2)
      has({ { 5, 6 }, { 1, 2 }, { 5, 6 } }, x[tensor { 3, 1, -1 }])
      shaped({ 1, 2, 2 }, x[tensor { { 1, 2 } }])
      shaped({ 0, 2 }, x[tycho.zeros(0):long()])
      has({ { 3, 4 } }, x[tensor { 2, dtype = tycho.uint8 }])
    end)

    it("broadcasts with the others", function()
      local x = counting(3, 2)
      has({ 2, 5 }, x[{ tensor { 1, 3 }, tensor { 2, 1 } }])
      has({ { 2, 1 }, { 6, 5 } }, x[{ tensor { { 1 }, { 3 } }, tensor { 2, 1 } }])
      raises(function() return x[{ tensor { 1, 2 }, tensor { 1, 2, 1 } }] end, "{2} and {3}")
    end)

    it("leaves the picked dim in place between neighbours, and otherwise puts it first", function()
      local x, five = counting(2, 3, 4, 2), tycho.ones(5):long()
      shaped({ 2, 5, 2 }, x[{ {}, five, five }])
      shaped({ 5, 2, 4 }, x[{ {}, five, {}, five }])
      shaped({ 5, 2, 1, 2 }, x[{ {}, five, newaxis, five }])
      shaped({ 3, 5, 2 }, x[{ 1, {}, five }])
    end)

    it("is a mask if it is bool", function()
      local x = counting(2, 3)
      has({ 4, 5, 6 }, x[x:gt(3)])
      has({ { 4, 5, 6 } }, x[tensor { false, true }])
      has({ { 1, 3 }, { 4, 6 } }, x[{ "...", tensor { true, false, true } }])
      has({ 4, 3 }, x[{ tensor { 2, 1 }, tensor { true, false, true } }])
      shaped({ 1, 2, 3 }, x[tensor(true)])
      shaped({ 2, 0, 3 }, x[{ {}, tensor(false) }])
      raises(function() return x[tensor { true }] end, "a mask of shape {2}")
    end)

    it("is refused for 0, for what is out of range, and for floats", function()
      local x = counting(3)
      for text, values in pairs { ["positions start at 1"] = 0, ["out of range"] = 4, ["long()"] = 1.0 } do
        raises(function() return x[tensor(values)] end, check.place(0), text)
        raises(function() return x[tensor { values }] end, check.place(0), text)
      end
    end)
  end)

  it("anything else is an error", function()
    local x = counting(2, 3)
    for text, key in pairs {
      ["x:ne(y)"] = true,
      ["a boolean is no index"] = { 1, false },
      ["entry 1, got nil"] = { nil, 2 },
      ["the name 'dim'"] = { 1, dim = 2 },
      ["got \"..\""] = { "..", 1 },
      ["got function"] = print,
      ["got an object"] = tycho.nn.ReLU(),
      ["newaxis, got an object"] = { 1, setmetatable({}, {}) },
      ["did you mean 'shape'"] = "shap",
    } do
      raises(function() return x[key] end, check.place(0), text)
    end
    raises(function() return x[nil] end, "got nil")
  end)
end)

describe("the result of indexing", function()
  it("is a view, unless a tensor with dims or a mask picks", function()
    local x = counting(2, 3)
    for _, key in ipairs { 1, "...", newaxis, {}, { {}, { 1, 2 } }, tensor(1), { 1, tensor(2) } } do
      assert.equal(x, x[key]._base)
    end
    for _, key in ipairs { tensor { 1 }, tensor(true), x:gt(0), { 1, tensor { 1 } } } do
      x[key]:zero_()
      has({ { 1, 2, 3 }, { 4, 5, 6 } }, x)
    end
  end)

  it("passes gradients to what was picked, once for each time", function()
    local x = check.leaf { { 1, 2, 3 }, { 4, 5, 6 } }
    local loss = x[{ 2, { 2, 3 } }]:sum() + x[{ 1, tensor { 1, 1, 3 } }]:sum()
    loss:backward()
    has({ { 2, 0, 1 }, { 0, 1, 1 } }, x.grad)
  end)
end)

describe("assigning", function()
  it("changes the elements that reading gives, and no others", function()
    local mask = tensor { true, false, true }
    for _, key in ipairs {
      2, "...", newaxis, { -1, 2, 3 }, { {}, { 1, 3, 2 } }, { "...", 2 }, { newaxis, 1, newaxis, { 2, 9 } },
      { { 2, 1 } }, tensor(2), tensor { 2, 1 }, tensor(true), tensor(false), { {}, mask }, { 1, mask, tensor { 4, 1 } },
      { tensor { { 1 }, { 2 } }, {}, tensor { 1, -1 } }, counting(2, 3, 4):gt(20),
    } do
      local x = counting(2, 3, 4)
      local picked, expected = x[key]:clone(), x:view(-1):tolist()
      for _, at in ipairs(picked:view(-1):tolist()) do expected[at] = -at end
      x[key] = -picked
      has(expected, x:view(-1))
      for at, value in ipairs(expected) do expected[at] = math.max(value, 0) end
      x[key] = 0
      has(expected, x:view(-1))
    end
  end)

  it("broadcasts the value, drops its leading dims of size 1 and converts it", function()
    for _, key in ipairs { { {}, { 1, 2 } }, { {}, tensor { 1, 2 } } } do
      local x = tycho.zeros(2, 3):long()
      x[key] = tensor { { { { 7.9, 8.1 } } } }
      has({ { 7, 8, 0 }, { 7, 8, 0 } }, x)
      x[key] = true
      has({ { 1, 1, 0 }, { 1, 1, 0 } }, x)
    end
  end)

  it("reads the old values where the source overlaps", function()
    local x = counting(4)
    x[{ { 2, 4 } }] = x[{ { 1, 3 } }]
    has({ 1, 1, 2, 3 }, x)
    x[tensor { 4, 3, 2, 1 }] = x
    has({ 3, 2, 1, 1 }, x)
    local order = tensor { 2, 3, 1 }
    order[order] = tensor { 7, 8, 9 }
    has({ 9, 7, 8 }, order)
  end)

  it("changes nothing if it is refused", function()
    local x = tensor { 1, 2, 3, dtype = tycho.uint8 }
    for _, case in ipairs {
      { 0, 1, "positions start at 1" },
      { tensor { 1, 4 }, 9, "out of range" },
      { 1, 300, "'value': 300 does not fit in uint8" },
      { tensor { 1 }, 300, "'value': 300 does not fit in uint8" },
      { { { 1, 2 } }, tycho.ones(3), "broadcasts to {2}, got {3}" },
      { x:gt(1), tycho.ones(3), "broadcasts to {2}, got {3}" },
      { 1, { 1 }, "to assign, got table" },
      { 1, nil, "to assign, got nil" },
      { true, 0, "a boolean is no index" },
    } do
      raises(function() x[case[1]] = case[2] end, check.place(0), case[3])
      has({ 1, 2, 3 }, x)
    end
    raises(function() x:expand(2, 3)[{}] = 0 end, "the same memory")
  end)

  it("to a leaf that requires grad needs no_grad", function()
    local x = check.leaf { 1, 2 }
    for _, key in ipairs { 1, {}, tensor { 1 } } do
      raises(function() x[key] = 0 end, check.place(0), "no_grad")
    end
    tycho.no_grad(function() x[1] = 5 end)
    has({ 5, 2 }, x)
  end)

  it("moves the gradient from what was overwritten to the value", function()
    for _, key in ipairs { { { 2, 3 } }, tensor { 2, 3 }, tensor { false, true, true } } do
      local x, value = check.leaf { 1, 2, 3 }, check.leaf(5)
      local y = x * 2
      y[key] = value
      y:sum():backward()
      has({ 2, 0, 0 }, x.grad)
      has(2, value.grad)
    end
  end)
end)
