-- Odd tensors, each made from an ordinary one. Every one has storage of just its size, so ASan sees any overrun.
local tycho = require "tycho"

local random = math.random
local function any(list) return list[random(#list)] end

local tensors = {}

local FLOATS = { tycho.float32, tycho.float32, tycho.float64, tycho.float16, tycho.bfloat16 }
tensors.DTYPES = { tycho.int64, tycho.int32, tycho.int16, tycho.int8, tycho.uint8, tycho.bool, table.unpack(FLOATS) }

local MOST_ELEMENTS = 1 << 17

---Work in proportion to the elements of a larger one is no hang.
function tensors.is_small(x) return x:numel() <= MOST_ELEMENTS end

local function sizes_of(x) return { table.unpack(x.shape) } end

---The values of `x`, repeated or cut short to fill a shape.
local function refit(x, shape)
  local count = 1
  for _, size in ipairs(shape) do count = count * size end
  if count == 0 or x:numel() == 0 then return x:new_ones(count <= MOST_ELEMENTS and shape or {}) end
  if count > MOST_ELEMENTS then return x end
  local rows = x:reshape(1, -1):expand(count // x:numel() + 1, -1)
  return rows:reshape(-1):narrow(1, 1, count):view(shape):clone()
end

local function with_size(x, size)
  local shape = sizes_of(x)
  shape[random(math.max(#shape, 1))] = size
  return refit(x, shape)
end

local ODD_FLOATS = { 0 / 0, math.huge, -math.huge, 0.0, -0.0, -1.0, 1.0, 6e4, 1e30, -1e30, 1e-40, 2.0 ^ 63, 1e300 }
local ODD_INTEGERS = { 0, -1, 1, 2, 4, -100, 127, 1 << 31, -(1 << 31), 1 << 32 | 1, math.maxinteger, math.mininteger }

local function odd_element(x)
  if x:is_floating_point() then return tycho.tensor(any(ODD_FLOATS), { dtype = tycho.float64 }):to(x.dtype) end
  return tycho.tensor(any(ODD_INTEGERS)):to(x.dtype)
end

-- These keep the shape and the dtype, and so keep a call valid.
local LAYOUTS = {
  function(x) return x.T:contiguous().T end,
  function(x) return x:movedim(random(x.ndim), -1):contiguous():movedim(-1, 1):reshape(x.shape) end,
  function(x) return tycho.stack({ x, x }, -1):select(-1, 2) end,
  function(x) return tycho.cat({ x, x }, -1):narrow(-1, x:size(-1) + 1, x:size(-1)) end,
  function(x) return x:narrow(random(x.ndim), 1, 1):clone():expand(x.shape) end,
  function(x)
    local strides, span = {}, 1
    for dim, size in ipairs(x.shape) do
      strides[dim] = random(0, 3)
      span = span + (size - 1) * strides[dim]
    end
    return refit(x, { span }):as_strided(x.shape, strides)
  end,
  function(x) -- its storage has moved
    local base = x:clone()
    local view = base:view(x.shape)
    base:resize_(x:numel() + 200)
    return view
  end,
  function(x) return tycho.inference_mode(x.clone, x) end,
  function(x) return x:clone():fill_(odd_element(x)) end,
  function(x)
    local copy = x:reshape(-1):clone()
    copy[random(#copy)] = odd_element(x)
    return copy:view(x.shape)
  end,
}

local SHAPES = {
  function(x) return x:to(any(tensors.DTYPES)) end,
  function(x) return x:to(any(tensors.DTYPES)) end,
  function(x) return with_size(x, 0) end,
  function(x) return with_size(x, random(5)) end,
  function(x) return x:unsqueeze(random(x.ndim + 1)) end,
  function(x) return x:select(random(x.ndim), 1):clone() end,
  function(x) return refit(x, {}) end,
  function(x)
    local shape = sizes_of(x)
    while #shape < 16 do table.insert(shape, any { 1, #shape + 1 }, 1) end
    return x:reshape(shape)
  end,
  function(x) -- no elements, beside a size that nothing could loop over
    local shape = x.ndim < 2 and { 1, 1 } or sizes_of(x)
    local empty = random(#shape)
    shape[(empty + random(#shape - 1) - 1) % #shape + 1], shape[empty] = any { 1 << 31, 1 << 40, 1 << 55 }, 0
    return x:new_ones(shape)
  end,
}

local function changed(x, changes)
  local ok, result = pcall(any(changes), x:detach())
  return ok and result or x:detach()
end

---A tensor with the same values: a leaf that requires grad, or a result of one, or neither.
function tensors.with_history(x)
  local choice = random(4)
  if choice == 1 or not x:is_floating_point() or x:is_inference() then return x end
  x = x:detach():requires_grad_()
  return choice > 2 and x:is_contiguous() and x:clone() or x
end

function tensors.relaid(x) return tensors.with_history(changed(x, LAYOUTS)) end

function tensors.odd(x) return tensors.with_history(changed(x, random(3) == 1 and LAYOUTS or SHAPES)) end

function tensors.new()
  local shape = {}
  for dim = 1, random(0, 4) do shape[dim] = random(3) end
  return tensors.with_history(tycho.rand(shape))
end

function tensors.positions() return tycho.randint(1, 3, any { {}, { 1 }, { 2 }, { 3 }, { 2, 2 } }) end

local SIZES = { 0, 0, 0, 1, 1, 1, 4, 5, 7, 8, 9, 16, 17, 31, 33, 64, 67, 130 }

---Makes a function that copies the arguments of one call alike: to the same dtype, and with one size in place of
---another. The call then often stays valid, and reaches the kernels for other dtypes, empty tensors and long rows.
function tensors.copier()
  local dtype = random(3) > 1 and any(random(5) == 1 and tensors.DTYPES or FLOATS)
  local sizes, relays, follows = {}, random(3) == 1, random(2) == 1
  for _ = 1, random(0, 2) do sizes[random(5)] = any(SIZES) end
  return function(x)
    if math.type(x) then return follows and x > 1 and sizes[x] or x end
    local shape, resized = sizes_of(x), false
    for dim, size in ipairs(shape) do shape[dim], resized = sizes[size] or size, resized or sizes[size] end
    x = resized and refit(x:detach(), shape) or x:detach():clone()
    if dtype and x:is_floating_point() then x = x:to(dtype) end
    return relays and tensors.relaid(x) or tensors.with_history(x)
  end
end

return tensors
