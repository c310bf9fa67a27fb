local tycho = require "tycho"
local check = require "spec.support.check"
local refuses = require "spec.support.refuses"
local nn = tycho.nn

local function names(module)
  local found = {}
  for name in pairs(module:state_dict()) do found[#found + 1] = name end
  table.sort(found)
  return table.concat(found, " ")
end

describe("the norm layers", function()
  it("hold the state that their settings ask for", function()
    assert.equal("bias num_batches_tracked running_mean running_var weight", names(nn.BatchNorm2d(2)))
    assert.equal("weight", names(nn.BatchNorm1d(2, { track_running_stats = false, bias = false })))
    assert.equal("", names(nn.InstanceNorm2d(2)))
    assert.equal("", names(nn.LayerNorm({ 2, 3 }, { elementwise_affine = false })))
    assert.equal("weight", names(nn.RMSNorm(2)))
    assert.equal("bias weight", names(nn.GroupNorm(1, 2)))
  end)

  it("start with a weight of 1 and a bias of 0", function()
    local x = tycho.tensor { { { 1.0, 7.0 } } }
    for _, norm in ipairs { nn.LayerNorm(2), nn.GroupNorm(1, 1), nn.BatchNorm1d(1), nn.InstanceNorm2d(1) } do
      check.near({ { { -1, 1 } } }, norm(x), 1e-5)
    end
    check.near({ { { 0.2, 1.4 } } }, nn.RMSNorm(2)(x), 1e-5)
  end)

  it("average all batches without a momentum, and use the result in evaluation", function()
    local norm = nn.BatchNorm1d(1, { momentum = false })
    norm(tycho.tensor { { 0.0 }, { 2.0 } })
    norm(tycho.tensor { { 5.0 }, { 13.0 } })
    check.near({ { 4 / math.sqrt(17) } }, norm:eval()(tycho.tensor { { 9.0 } }), 1e-5)
    assert.equal(2, norm.num_batches_tracked:item())
    norm:reset_running_stats()
    assert.same({ 0, 1, 0 }, { norm.running_mean:item(), norm.running_var:item(), norm.num_batches_tracked:item() })
  end)

  it("count a batch once under checkpoint, and not at all if it is refused", function()
    local norm = nn.BatchNorm1d(1)
    tycho.utils.checkpoint.checkpoint(norm, tycho.tensor { { 0.0 }, { 2.0 } }):sum():backward()
    refuses("more than 1 value", norm, tycho.ones(1, 1))
    check.near({ 0.1 }, norm.running_mean, 1e-6)
    assert.equal(1, norm.num_batches_tracked:item())
  end)

  it("refuse bad settings and inputs", function()
    refuses("GroupNorm: argument 1 'num_groups': expected a divisor of the 4 channels, got 3", nn.GroupNorm, 3, 4)
    refuses("LayerNorm: argument 1 'normalized_shape'", nn.LayerNorm, { 2, -1 })
    refuses("'momentum': expected number or false", nn.BatchNorm1d, 2, { momentum = true })
    refuses("BatchNorm2d: argument 1 'input': expected 4 dims, got shape {2, 2}", nn.BatchNorm2d(2), tycho.ones(2, 2))
  end)
end)
