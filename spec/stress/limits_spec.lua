local samples = require "spec.support.samples"
local system = require "spec.support.system"
local core = require "tycho.core"
local tycho = require "tycho"

describe("each limit", function()
  it("has a quick, clear refusal under a cap on memory #c", function()
    assert.same({ out = "", err = "", status = 0 }, system.run "lua5.4 spec/stress/limits.lua")
  end)
end)

-- The system gives memory only to the pages that are touched, so these tensors cost little.
describe("beyond 2^31 elements of storage", function()
  local FAR = 1 << 31
  local storage

  setup(function() storage = tycho.empty(FAR + (1 << 16), { dtype = tycho.float16 }) end)
  teardown(function() storage = nil end)

  it("positions reach their elements", function()
    local places = tycho.tensor { FAR + 2, 1, FAR }
    storage[places] = tycho.tensor({ 1, 2, 3 }, { dtype = tycho.float16 })
    storage:index_add_(1, places, storage:take(places)):scatter_add_(1, places, storage:gather(1, places))
    assert.same({ 4, 8, 12 }, { storage[FAR + 2]:item(), storage[1]:item(), storage[FAR - #storage - 1]:item() })
    assert.same({ 4, 8, 12 }, storage:index_select(1, places):tolist())
    assert.equal(4, storage:view(-1, 1 << 16)[{ -1, 2 }]:item())
  end)

  ---A copy of `x` whose last slice starts beyond FAR.
  local function spread(x)
    local strides = { table.unpack(x:stride()) }
    strides[1] = FAR // (#x - 1) + 1
    return storage:as_strided(x.shape, strides):copy_(x)
  end

  it("every op gives what it gives on a contiguous tensor", function()
    local by_name, compared = samples.load(), 0
    for _, name in ipairs(samples.names()) do
      local is_of_storage = name:find "strided" or name:find "empty" or name:find "resize"
      for _, call in ipairs(is_of_storage and {} or samples.calls_of(by_name, name)) do
        local function run(lay_out)
          local args, is_laid = { [call.args.n + 1] = call.keywords }, false
          for i = 1, call.args.n do
            local x = call.args[i]
            if tycho.is_tensor(x) then x = x:detach():to(x:is_floating_point() and tycho.float16 or x.dtype):clone() end
            if not is_laid and tycho.is_tensor(x) and x:is_floating_point() and x.ndim > 0 and #x > 1 then
              x, is_laid = lay_out(x:contiguous()), true
            end
            args[i] = x
          end
          tycho.manual_seed(1)
          return is_laid and core.find_op("tycho::" .. name)(table.unpack(args, 1, call.args.n + 1))
        end
        local takes_float16, expected = pcall(run, tycho.clone)
        if takes_float16 and tycho.is_tensor(expected) and not name:find "^view" then
          local ok, message = pcall(tycho.testing.assert_close, run(spread), expected, { equal_nan = true })
          assert(ok, name .. ": " .. tostring(message))
          compared = compared + 1
        end
      end
    end
    assert.is_true(compared > 400, compared)
  end)
end)
