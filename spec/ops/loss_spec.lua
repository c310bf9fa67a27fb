local naive = require "spec.support.naive"
local tycho = require "tycho"

local F = tycho.nn.functional
local close, raises, gradient, tensor = naive.assert_close, naive.assert_raises, naive.gradient, tycho.tensor
local log, none = math.log, { reduction = "none" }

describe("cross_entropy", function()
  local probabilities = { { 0.5, 0.25, 0.25 }, { 0.1, 0.2, 0.7 } }
  local logits = tensor(probabilities):log() + 3
  local labels, weight = tensor { 1, 3 }, tensor { 2.0, 1.0, 6.0 }

  it("takes classes from 1, in any integer dtype", function()
    close({ -log(0.5), -log(0.7) }, F.cross_entropy(logits, labels, none))
    close({ -log(0.35) }, F.cross_entropy(logits, labels:to(tycho.uint8), { reduction = "sum" }))
    close({ -log(0.35) / 2 }, F.cross_entropy(logits, labels:int()))
    close({ -log(0.7) }, F.cross_entropy(logits[2], labels[2]))
  end)

  it("has the probabilities less the labels as its gradient", function()
    close({ -0.25, 0.125, 0.125, 0.05, 0.1, -0.15 },
      gradient(logits:tolist(), function(x) return F.cross_entropy(x, labels) end))
  end)

  it("divides a weighted mean by the weights of the labels", function()
    close({ -(2 * log(0.5) + 6 * log(0.7)) / 8 }, F.cross_entropy(logits, labels, weight))
  end)

  it("takes the mean of more weights than float16 can count", function()
    local count = 1 << 17
    local x, first = tycho.zeros(count, 2, { dtype = tycho.float16, requires_grad = true }), tycho.ones(count):long()
    for _, options in ipairs { { weight = x:new_ones(2) }, { label_smoothing = 0.5 } } do
      local loss, share = F.cross_entropy(x, first, options), 0.5 - (options.label_smoothing or 0) / 2
      assert.equal(tycho.float16, loss.dtype)
      close({ log(2) }, loss, 1e-3)
      close({ -share, share }, tycho.autograd.grad(loss, x)[1][1]:float() * count, 1e-2)
    end
  end)

  it("gives the weights their gradient", function()
    close({ -log(0.5), 0, -log(0.7) },
      gradient({ 2, 1, 6 }, function(w) return F.cross_entropy(logits, labels, w, { reduction = "sum" }) end))
  end)

  it("leaves out ignored labels", function()
    close({ -log(0.7) }, F.cross_entropy(logits, tensor { -100, 3 }))
    close({ -log(0.5), 0 }, F.cross_entropy(logits, labels, { ignore_index = 3, reduction = "none" }))
    close({ 0 / 0 }, F.cross_entropy(logits, tensor { -100, -100 }))
    close({ 0, 0 }, gradient({ { 1, 2 } }, function(x) return F.cross_entropy(x, tensor { -100 }) end))
  end)

  it("smooths labels into the probabilities that they stand for", function()
    local soft = tensor { { 0.8, 0.1, 0.1 }, { 0.1, 0.1, 0.8 } }
    local expected = { -0.8 * log(0.5) - 0.2 * log(0.25), -0.1 * log(0.02) - 0.8 * log(0.7) }
    close(expected, F.cross_entropy(logits, soft, none))
    close(expected, F.cross_entropy(logits, labels, { label_smoothing = 0.3, reduction = "none" }))
    close({ expected[1] }, F.cross_entropy(logits, tensor { 1, -100 }, { label_smoothing = 0.3 }))
  end)

  it("takes the classes along dim 2 of an image", function()
    local losses = F.cross_entropy(logits:t():view(1, 3, 1, 2), labels:view(1, 1, 2), none)
    assert.is_true(losses.shape == { 1, 1, 2 })
    close({ -log(0.5), -log(0.7) }, losses)
  end)

  it("says what is wrong with the labels", function()
    raises("got class 0, but positions start at 1", function() F.cross_entropy(logits, tensor { 0, 2 }) end)
    raises("class 4 is out of range: expected 1 to 3", function() F.cross_entropy(logits, tensor { 4, 2 }) end)
    raises("class -1 is out of range", function() F.nll_loss(logits, tensor { -1, 2 }) end)
    raises("target:long()", function() F.cross_entropy(logits, tensor { 1.0, 2.0 }) end)
    raises("expected shape {2} for an input of shape {2, 3}, got {1}", function() F.nll_loss(logits, tensor { 1 }) end)
    raises("positions start at 1", function() F.cross_entropy(logits, labels, { ignore_index = 0 }) end)
  end)

  it("refuses a positional argument after the weight", function()
    assert.has_error(function() F.cross_entropy(logits, labels, weight, -100) end)
    raises('expected "none", "mean" or "sum"', function() F.cross_entropy(logits, labels, { reduction = "max" }) end)
  end)
end)

describe("regression losses", function()
  local input, target = tensor { 0.0, 1.0, 5.0 }, tensor { 0.5, 1.0, 1.0 }

  it("follow their definitions", function()
    close({ 0.25, 0, 16 }, F.mse_loss(input, target, none))
    close({ 16.25 / 3 }, F.mse_loss(input, target))
    close({ 4.5 }, F.l1_loss(input, target, { reduction = "sum" }))
    close({ 0.0625, 0, 3 }, F.smooth_l1_loss(input, target, { beta = 2, reduction = "none" }))
    close({ 0.5, 0, 4 }, F.smooth_l1_loss(input, target, { beta = 0, reduction = "none" }))
    close({ 0.125, 0, 6 }, F.huber_loss(input, target, "none", 2))
  end)

  it("weigh the elements", function()
    close({ 16.75 / 4 }, F.mse_loss(input, target, { weight = tensor { 3.0, 0.0, 1.0 } }))
  end)

  it("warn when the shapes broadcast", function()
    local warning
    tycho.set_warning_handler(function(message) warning = message end)
    finally(function() tycho.set_warning_handler(nil) end)
    F.mse_loss(input:unsqueeze(2), target)
    assert.matches("taken over shape {3, 3}", warning, 1, true)
  end)
end)

describe("binary cross entropy", function()
  local target = tensor { 1.0, 0.0, 0.25 }

  it("is the same from probabilities and from logits", function()
    local p = tensor { 0.5, 0.2, 0.9 }
    local expected = { -log(0.5), -log(0.8), -0.25 * log(0.9) - 0.75 * log(0.1) }
    close(expected, F.binary_cross_entropy(p, target, none))
    close(expected, F.binary_cross_entropy_with_logits((p / (1 - p)):log(), target, none))
  end)

  it("stays finite, with a gradient, for a prediction that is certain and wrong", function()
    close({ 100 }, F.binary_cross_entropy(tensor { 0.0 }, tensor { 1.0 }))
    close({ -1e12 }, gradient({ 0 }, function(p) return F.binary_cross_entropy(p, tycho.ones_like(p)) end))
  end)

  it("has the gradient 0 for a float16 prediction that is certain and right", function()
    local x = tensor({ 0, 1 }, { dtype = tycho.float16, requires_grad = true })
    close({ 0, 0 }, tycho.autograd.grad(F.binary_cross_entropy(x, x:detach()), x)[1])
  end)

  it("weighs the positive targets", function()
    close({ 3 * log(2), log(2), 1.5 * log(2) },
      F.binary_cross_entropy_with_logits(tycho.zeros(3), target, { pos_weight = tensor(3.0), reduction = "none" }))
  end)

  it("refuses what is no probability, and shapes that differ", function()
    raises("expected probabilities from 0 to 1", function() F.binary_cross_entropy(target + 1, target) end)
    raises("expected the input's shape {3, 1}, got {3}", function()
      F.binary_cross_entropy_with_logits(target:unsqueeze(2), target)
    end)
  end)
end)

describe("kl_div", function()
  it("takes 0 log 0 as 0, and can average over the batch", function()
    local input, target = tensor({ { 0.5, 0.5 }, { 0.25, 0.75 } }):log(), tensor { { 1.0, 0.0 }, { 0.25, 0.75 } }
    close({ log(2) / 2 }, F.kl_div(input, target, { reduction = "batchmean" }))
    close({ 0 }, F.kl_div(input, input, { log_target = true }))
  end)
end)
