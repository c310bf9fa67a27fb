-- Compares functions under fuse with eager code, on any device.
local core = require "tycho.core"
local programs = require "spec.support.programs"
local tycho = require "tycho"
local F = tycho.nn.functional

local fusing = {}

---Has the specs of the enclosing block defer even the smallest tensors.
function fusing.at_any_size(before_each, after_each)
  local floor = core.fusion_floor()
  before_each(function() core.fusion_floor(1) end)
  after_each(function() core.fusion_floor(floor) end)
end

---Raises unless two sequences of tensors have the same dtypes, shapes and values.
function fusing.expect_same(expected, actual, tolerance)
  assert(#expected == #actual, "another count of results")
  for i, want in ipairs(expected) do
    local within = want:is_floating_point() and tolerance or 0
    tycho.testing.assert_close(actual[i]:detach(), want:detach(), { rtol = within, atol = within, equal_nan = true })
  end
end

---Runs `try(f)` and `try(fuse(f))`. Both give the same sequence of tensors, or fail with the same words.
function fusing.agree(try, f, tolerance, label)
  local ok, expected = pcall(try, f)
  local fused_ok, actual = pcall(try, tycho.fuse(f))
  local same, problem = pcall(function()
    if ok and fused_ok then return fusing.expect_same(expected, actual, tolerance) end
    assert(tostring(expected):gsub("^.-:%d+: ", "") == tostring(actual):gsub("^.-:%d+: ", ""),
      ("eager: %s\nfused: %s"):format(expected, actual))
  end)
  if not same then error(("%s\n%s"):format(problem, label or ""), 0) end
  return ok
end

---A seeded program of views and writes: its results, what it leaves in its inputs, and two orders of its gradients.
function fusing.check_program(seed, device)
  local program = programs.generate(seed)
  local on_device = { tensor = function(values) return tycho.tensor(values, { device = device }) end }
  local run = assert(load(program.source, "=program", "t", {}))(on_device)
  local function values(salt, shape) return programs.values(seed + salt, shape):to(device) end
  for order = 0, device == "cpu" and 2 or 1 do
    fusing.agree(function(f)
      local inputs = { values(0, program.shapes[1]), values(1, program.shapes[2]) }
      for _, input in ipairs(inputs) do input:requires_grad_(order > 0) end
      local a, b = inputs[1]:clone(), inputs[2]:clone()
      local first, second, third = f(a, b)
      local results = { first, second, third, a, b }
      for step = 1, order do
        local total = (inputs[1] ^ 2):sum() + (inputs[2] ^ 2):sum()
        for i, x in ipairs(results) do total = total + (x * values(i + 1, x.shape)):sum() end
        results = tycho.autograd.grad(total, inputs, { create_graph = step < order })
      end
      return results
    end, run, 1e-12, ("seed %d, order %d\n%s"):format(seed, order, program.source))
  end
end

local DTYPES = { "float32", "float64", "float16", "bfloat16", "int64", "int32", "int8", "uint8", "bool" }

-- Each takes three earlier values.
local STEPS = {
  function(a, b) return a + b end,
  function(a, b) return a * b end,
  function(a, b) return a / b end,
  function(a, b) return a - b end,
  function(a) return a * 0.75 + 1 end,
  function(a) return a * 3 end,
  function(a, b) return a // (b:abs() + 1) end,
  function(a, b) return a % b end,
  function(a) return a:tanh() end,
  function(a) return F.gelu(a) end,
  function(a) return a:clamp(-1, 1) end,
  function(a) return a:clone() end,
  function(a, b) return a:to(b.dtype) end,
  function(a, b) return a:lt(b) end,
  function(a, b) return a:logical_xor(b) end,
  function(a, b, c) return tycho.where(a:gt(0), b, c) end,
  function(a, b, c) return a:addcmul(b, c, { value = 2 }) end,
  function(a, b) return a:maximum(b) end,
  function(a, b) return a:add_(b) end,
  function(a, b) return a:mul_(b) end,
  function(a, b) return a:copy_(b) end,
  function(a, b) return a:masked_fill_(b:gt(0), 1) end,
  function(a) return a[1]:zero_() end,
  function(a) return a:amax(-1, true) end,
  function(a) return a:ne(0):sum(1, true) end,
  function(a) return a:any(1) end,
}

---Seeded steps over operands of any dtype, layout and broadcast shape. They give the same bits, and the same strides.
function fusing.check_steps(seed, device, length)
  fusing.agree(function(f)
    local values = {}
    math.randomseed(seed)
    for i, shape in ipairs { { 5, 9 }, { 5, 9 }, { 9, 5 }, { 5, 18 }, { 9 }, { 5, 1 }, { 1, 5, 9 }, {} } do
      local dtype = tycho[DTYPES[math.random(seed % 2 == 0 and 2 or #DTYPES)]]
      values[i] = (programs.values(seed + i, shape) * 4):to(dtype):to(device)
    end
    values[3], values[4] = values[3].T, values[4][{ {}, { 1, -1, 2 } }]
    f(values)
    local results = {}
    for i = #values, 1, -1 do
      results[#results + 1] = values[i]
      results[#results + 1] = tycho.tensor(values[i]:stride(), { dtype = tycho.int64 })
    end
    return results
  end, function(values)
    local function pick() return values[math.max(math.random(#values), math.random(#values))] end
    for _ = 1, length do
      local ok, made = pcall(STEPS[math.random(#STEPS)], pick(), pick(), pick())
      if ok then values[#values + 1] = made end
    end
    return values[#values], values[#values - 1]
  end, 0, "seed " .. seed)
end

return fusing
