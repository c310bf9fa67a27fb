-- Random programs of views, in-place writes and pure ops, as Lua source. A seed always gives the same program.
local tycho = require "tycho"

local programs = {}

local MAX_ELEMENTS = 48

---A stream of numbers of its own (splitmix64), so that programs do not depend on Lua's generator.
local function dice(seed)
  local state = seed
  return function(low, high)
    state = state + 0x9E3779B97F4A7C15
    local z = (state ~ state >> 30) * 0xBF58476D1CE4E5B9
    z = (z ~ z >> 27) * 0x94D049BB133111EB
    return low + ((z ~ z >> 31) >> 1) % (high - low + 1)
  end
end

local function list(items) return "{ " .. table.concat(items, ", ") .. " }" end

local function shuffled(roll, items)
  for i = #items, 2, -1 do
    local j = roll(1, i)
    items[i], items[j] = items[j], items[i]
  end
  return items
end

local function dims_of(x)
  local dims = {}
  for dim = 1, x.ndim do dims[dim] = dim end
  return dims
end

local function any_dim(roll, x)
  local dim = roll(1, x.ndim)
  return roll(1, 4) == 1 and dim - x.ndim - 1 or dim, x:size(dim)
end

local function factors(roll, count)
  local shape = {}
  for factor = 2, count do
    if count % factor == 0 and #shape < 2 and roll(1, 2) == 1 then
      shape[#shape + 1], count = factor, count // factor
    end
  end
  shape[#shape + 1] = count
  return list(shuffled(roll, shape))
end

-- Each entry below has the fewest dims that it needs, and makes the text that follows the name of the tensor `x`.

local VIEWS = {
  { 0, function(roll, x)
    return (":view(%s)"):format(x:is_contiguous() and factors(roll, x:numel()) or list(x.shape))
  end },
  { 0, function(roll, x) return (":reshape(%s)"):format(factors(roll, x:numel())) end },
  { 0, function(roll, x) return (":unsqueeze(%d)"):format(roll(1, x.ndim + 1)) end },
  { 0, function() return ":squeeze()" end },
  { 0, function(roll, x) return (":expand(%s)"):format(list { roll(1, 2), table.unpack(x.shape) }) end },
  { 1, function(roll, x) return (":transpose(%d, %d)"):format(any_dim(roll, x), (any_dim(roll, x))) end },
  { 2, function(roll, x) return (":permute(%s)"):format(list(shuffled(roll, dims_of(x)))) end },
  { 1, function(roll, x) return ("[%d]"):format(roll(1, x:size(1))) end },
  { 1, function(roll, x)
    local dim, size = any_dim(roll, x)
    return (":select(%d, %d)"):format(dim, -roll(1, size))
  end },
  { 1, function(roll, x)
    local dim, size = any_dim(roll, x)
    local start = roll(1, size)
    return (":narrow(%d, %d, %d)"):format(dim, roll(1, 2) == 1 and start or start - size - 1, roll(1, size - start + 1))
  end },
  { 1, function(roll, x) return ('[{ "...", { %d, -1, %d } }]'):format(roll(1, x:size(-1)), roll(1, 2)) end },
  { 2, function(roll, x)
    local dims = shuffled(roll, dims_of(x))
    return (":diagonal(%d, %d, %d)"):format(roll(1 - x:size(dims[1]), x:size(dims[2]) - 1), dims[1], dims[2])
  end },
  { 1, function(roll, x)
    local dim, size = any_dim(roll, x)
    return (":unfold(%d, %d, %d)"):format(dim, roll(1, size), roll(1, 3))
  end },
  { 1, function(roll, x)
    local dim, size = any_dim(roll, x)
    if roll(1, 2) == 1 then return (":unbind(%d)[%d]"):format(dim, roll(1, size)) end
    local part = roll(1, size)
    return (":split(%d, %d)[%d]"):format(part, dim, roll(1, (size - 1) // part + 1))
  end },
  { 1, function(roll, x)
    local count = x:is_contiguous() and x:numel() or 1
    local stride = roll(1, 3)
    return (":as_strided({ %d }, { %d })"):format(roll(1, (count - 1) // stride + 1), stride)
  end },
}

-- `other()` gives an expression that broadcasts to `x`.

local PURE = {
  { 0, function() return ":clone()" end },
  { 0, function() return ":sin()" end },
  { 0, function() return ":tanh()" end },
  { 0, function() return " * 0.75" end },
  { 0, function(_, _, other) return " + " .. other() end },
  { 0, function(_, _, other) return " * " .. other() end },
  { 1, function(roll, x) return (":sum(%d, true)"):format((any_dim(roll, x))) end },
  { 1, function(roll, x) return (":cumsum(%d)"):format((any_dim(roll, x))) end },
  { 1, function(roll, x) return (":flip(%d)"):format((any_dim(roll, x))) end },
}

local WRITES = {
  { 0, function() return ":zero_()" end },
  { 0, function() return ":fill_(0.5)" end },
  { 0, function() return ":mul_(-1.25)" end },
  { 0, function() return ":add_(0.25)" end },
  { 0, function() return ":sin_()" end },
  { 0, function() return ":tanh_()" end },
  { 0, function(_, _, other) return (":copy_(%s)"):format(other()) end },
  { 0, function(_, _, other) return (":add_(%s)"):format(other()) end },
  { 0, function(_, _, other) return (":sub_(%s, { alpha = 0.5 })"):format(other()) end },
  { 0, function(_, _, other) return (":mul_(%s)"):format(other()) end },
  { 1, function(roll, x)
    local dim, size = any_dim(roll, x)
    return (":index_fill_(%d, tycho.tensor { %d }, 0.125)"):format(dim, roll(1, size))
  end },
  { 1, function(roll, x) return ("[%d] = 0.375"):format(roll(1, x:size(1))) end },
  { 1, function(roll, x) return (":transpose_(%d, %d)"):format(any_dim(roll, x), (any_dim(roll, x))) end,
    restrides = true },
  { 0, function(roll, x) return (":unsqueeze_(%d)"):format(roll(1, x.ndim + 1)) end, restrides = true },
}

local function choose(roll, choices, x)
  while true do
    local choice = choices[roll(1, #choices)]
    if x.ndim >= choice[1] then return choice end
  end
end

local function broadcasts(x, shape)
  for back = 1, x.ndim do
    if x:size(-back) ~= 1 and x:size(-back) ~= shape[-back] then return false end
  end
  return x.ndim <= #shape
end

---Values from -1 to 1.
function programs.values(seed, shape)
  local roll, values = dice(seed), {}
  for i = 1, tycho.empty(shape):numel() do values[i] = roll(-1000, 1000) / 1000 end
  return tycho.tensor(values, { dtype = tycho.float64 }):reshape(shape):clone()
end

---@class spec.Program
---@field source string of a chunk that takes `tycho` and returns the function
---@field run function takes two tensors, which it may write to, and returns several
---@field shapes integer[][] of those two

---The program is run as it is written, to learn its shapes. It ends early at a statement that is refused.
---@param seed integer
---@return spec.Program
function programs.generate(seed)
  local roll, lines, shapes = dice(seed), {}, {}
  local tensors, names = { tycho = tycho }, { "a", "b" }
  for i, name in ipairs(names) do
    shapes[i] = {}
    for dim = 1, roll(i == 1 and 1 or 0, 3) do shapes[i][dim] = roll(1, 3) + (dim == 1 and 1 or 0) end
    tensors[name] = programs.values(0, shapes[i])
  end
  local function pick() return names[math.max(roll(1, #names), roll(1, #names))] end
  for _ = 1, roll(3, 12) do
    local name, kind = pick(), roll(1, 10)
    local x = tensors[name]
    local function other()
      for _ = 1, 4 do
        local candidate = pick()
        if broadcasts(tensors[candidate], x.shape) then return candidate end
      end
      return pick() .. ":mean()"
    end
    local choice = choose(roll, kind <= 4 and VIEWS or kind <= 6 and PURE or WRITES, x)
    local text = name .. choice[2](roll, x, other)
    if kind <= 6 then
      local made = assert(load("return " .. text, "=program", "t", tensors))()
      if made:numel() <= MAX_ELEMENTS and made.ndim <= 4 then
        names[#names + 1] = "v" .. #names - 1
        tensors[names[#names]], lines[#lines + 1] = made, ("  local %s = %s"):format(names[#names], text)
      end
    elseif not (choice.restrides and (rawequal(x, tensors.a) or rawequal(x, tensors.b))) then
      lines[#lines + 1] = "  " .. text
      if not pcall(assert(load(text, "=program", "t", tensors))) then break end
    end
  end
  local source = ("local tycho = ...\nreturn function(a, b)\n%s\n  return %s, %s, %s\nend\n"):format(
    table.concat(lines, "\n"), names[#names], pick(), names[roll(1, #names)])
  return { source = source, run = assert(load(source, "=program", "t", {}))(tycho), shapes = shapes }
end

return programs
