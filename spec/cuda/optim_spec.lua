local refuses = require "spec.support.refuses"
local tycho = require "tycho"
local nn, F, optim = tycho.nn, tycho.nn.functional, tycho.optim
local bfloat16, float16, float32 = tycho.bfloat16, tycho.float16, tycho.float32

describe("autocast on CUDA", function()
  it("has lists of its own, and leaves the CPU's tensors alone", function()
    local wide, here = tycho.full({ 2, 2 }, 0.5, { device = "cuda" }), tycho.ones(2, 2)
    local low = wide:half()
    local _ <close> = tycho.autocast(wide.device)
    assert.same({ float16, float32 }, { F.prelu(wide, wide[1]).dtype, here:mm(here).dtype })
    assert.equal(bfloat16, tycho.autocast("cuda", bfloat16, F.prelu, wide, wide[1]).dtype)
    assert.same({ float32, float32, float16 }, { low:softmax(1).dtype, (low ^ 2).dtype, low:tanh().dtype })
    assert.equal(4 * 60000, (low * 120000):sum():item())
    assert.equal(float32, low:index_put({ tycho.tensor({ 1 }):cuda() }, wide[1]).dtype)
    refuses("binary_cross_entropy: it is unsafe under autocast", F.binary_cross_entropy, wide, wide)
  end)
end)

describe("training on CUDA", function()
  ---Three steps towards weights of 0.
  local function train(model, optimizer)
    for _ = 1, 3 do
      optimizer:step(function()
        optimizer:zero_grad()
        local loss = model.weight:cosh():sum()
        loss:backward()
        nn.utils.clip_grad_norm_(model:parameters(), 1)
        return loss
      end)
    end
  end

  it("goes on with an optimiser from before the move, or with a state from the CPU", function()
    for _, name in ipairs { "Adam", "Adagrad", "RMSprop" } do
      local stays = nn.LayerNorm(3)
      local moves, first = stays:clone(), optim[name](stays:parameters(), 0.05)
      local second = optim[name](moves:parameters(), 0.05)
      train(stays, first)
      train(moves, second)
      local loads = stays:clone():cuda()
      local third = optim[name](loads:parameters())
      third:load_state_dict(first:state_dict())
      train(stays, first)
      train(moves:cuda(), second)
      train(loads, third)
      assert.equal("cuda:0", moves.weight.device)
      assert.is_true(stays.weight:allclose(moves.weight:cpu()) and stays.weight:allclose(loads.weight:cpu()), name)
    end
  end)

  it("skips a step that overflows", function()
    local w = tycho.ones(2, { device = "cuda", requires_grad = true })
    local optimizer, scaler = optim.SGD({ w }, 0.25), tycho.amp.GradScaler()
    for _, slope in ipairs { 1e38, 1 } do
      optimizer:zero_grad()
      scaler:scale((w * slope):sum()):backward()
      scaler:step(optimizer)
      scaler:update()
    end
    assert.same({ { 0.75, 0.75 }, 32768 }, { w:tolist(), scaler:get_scale() })
  end)
end)
