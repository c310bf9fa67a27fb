-- Runs every built-in op on CUDA, so none can have a kernel for the CPU alone.
local core = require "tycho.core"
local samples = require "spec.support.samples"
local support = require "spec.cuda.support"
local tycho = require "tycho"

---The floating-point tensors in a value that require grad.
local function differentiable(value, found)
  if tycho.is_tensor(value) then
    found[#found + 1] = value.requires_grad and value or nil
  elseif type(value) == "table" then
    for i = 1, value.n or #value do differentiable(value[i], found) end
  end
  return found
end

---The results of a call on a device, and the gradients of a sum of them.
local function outcome(op, call, device)
  local args, keywords = support.moved(call.args, device), support.moved(call.keywords, device)
  local leaves = differentiable(args, {})
  if op.schema:find "%(Tensor%(a!%)" and (args[1].requires_grad or op.name:find "resize") then
    args[1] = args[1]:clone()
  end
  if op.schema:find "%*.*Device%? device" then keywords.device = device end
  args[args.n + 1] = keywords
  tycho.manual_seed(1)
  local results = { op(table.unpack(args, 1, args.n + 1)) }
  local total = 0
  for _, result in ipairs(differentiable(results, {})) do total = total + result:sin():sum():to(device) end
  return { results, total ~= 0 and tycho.autograd.grad(total, leaves, { allow_unused = true }) or nil }
end

-- Libraries choose the signs of these ops' vectors, or what is left beside a triangle. linalg_spec.lua checks them.
local OPEN_RESULTS = {
  _gesvd = true, _householder = true, _potrf = true, _qr = true, _syevd = true,
  linalg_eigh = true, linalg_qr = true, linalg_svd = true,
}

describe("on CUDA as on the CPU", function()
  local by_name = samples.load()

  for _, name in ipairs(samples.names()) do
    if name ~= "cpu" and name ~= "to.device" then -- their samples go to the CPU
      it(name, function()
        local op = core.find_op("tycho::" .. name)
        for _, call in ipairs(samples.calls_of(by_name, name)) do
          local expected, actual = outcome(op, call, "cpu"), outcome(op, call, "cuda")
          if not OPEN_RESULTS[name] then support.same(expected, actual) end
        end
      end)
    end
  end
end)
