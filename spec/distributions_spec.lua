local check = require "spec.support.check"
local refuses = require "spec.support.refuses"
local tycho = require "tycho"

local D, F = tycho.distributions, tycho.nn.functional
local double, leaf, near = check.double, check.leaf, check.near
local log, pi = math.log, math.pi

local COUNT = 20000
local COVARIANCE = { { 4, 2 }, { 2, 10 } } -- its factor is {{2, 0}, {1, 3}}

describe("distributions", function()
  before_each(function() tycho.manual_seed(3) end)

  it("Normal has its density, its quantiles and gradients through its samples", function()
    local loc, scale = leaf(1), leaf(2)
    local normal = D.Normal(loc, scale)
    near(-0.5 - log(2 * math.sqrt(2 * pi)), normal:log_prob(double(3)))
    near(0.841344746068543, normal:cdf(double(3)))
    near(3, normal:icdf(double(0.841344746068543)))
    near(log(2 * pi * math.exp(1) * 4) / 2, normal:entropy())
    assert.is_false(normal:sample().requires_grad)
    local value = normal:rsample()
    value:backward()
    near(1, loc.grad)
    near((value:item() - 1) / 2, scale.grad)
    assert.equal("Normal(loc: 1, scale: 2)", tostring(normal))
  end)

  it("Uniform is flat between its ends", function()
    local uniform = D.Uniform(double(1), 5, { validate_args = false })
    assert.same({ -math.huge, -log(4), -math.huge }, uniform:log_prob(double { 0, 1, 5 }):tolist())
    near({ 0, 0.25, 1 }, uniform:cdf(double { 0, 2, 9 }))
    near(2, uniform:icdf(double(0.25)))
  end)

  it("Bernoulli goes between probabilities and logits, infinite ones too", function()
    near(log(3), D.Bernoulli(double(0.75)).logits)
    local coin = D.Bernoulli { logits = double { log(3), math.huge, -math.huge } }
    near({ 0.75, 1, 0 }, coin.probs)
    near({ log(0.25), 0, 0 }, coin:log_prob(tycho.tensor { 0, 1, 0 }))
    near({ -0.75 * log(0.75) - 0.25 * log(0.25), 0, 0 }, coin:entropy())
    assert.same({ { 0 }, { 1 } }, coin:enumerate_support(false):tolist())
  end)

  it("Categorical counts its values from 1", function()
    local die = D.Categorical(double { { 1, 0, 3 }, { 0, 2, 0 } })
    near({ { 0.25, 0, 0.75 }, { 0, 1, 0 } }, die.probs)
    assert.same({ 3, 2 }, die.mode:tolist())
    assert.same({ { 1, 1 }, { 2, 2 }, { 3, 3 } }, die:enumerate_support():tolist())
    near({ { 0.25, 0 }, { 0, 1 }, { 0.75, 0 } }, die:log_prob(die:enumerate_support(false)):exp())
    near({ { 0.25, 0, 0.75 }, { 0, 1, 0 } }, F.one_hot(die:sample { COUNT }, 3):double():mean(1), 0.02)
    refuses("log_prob: argument 2 'value': expected positions, from 1 to the number of categories, got 0",
      die.log_prob, die, tycho.tensor { 1, 0 })
  end)

  it("Categorical has finite gradients beside masked logits", function()
    local logits = leaf { 0, -math.huge, log(3) }
    local masked = D.Categorical { logits = logits }
    local loss = masked:entropy() + D.kl_divergence(masked, D.Categorical(double { 1, 1, 1 }))
    near(log(3), loss)
    near({ 0, 0, 0 }, tycho.autograd.grad(loss, logits)[1])
  end)

  it("MultivariateNormal is the same by each of its three matrices", function()
    for name, matrix in pairs {
      covariance_matrix = double(COVARIANCE),
      precision_matrix = double { { 10, -2 }, { -2, 4 } } / 36,
      scale_tril = double { { 2, 0 }, { 1, 3 } },
    } do
      local normal = D.MultivariateNormal(double { 1, 0 }, { [name] = matrix })
      near(COVARIANCE, normal.covariance_matrix)
      near({ { 10, -2 }, { -2, 4 } }, normal.precision_matrix * 36)
      near({ { 2, 0 }, { 1, 3 } }, normal.scale_tril)
      near({ -log(12 * pi), -1 - log(12 * pi) }, normal:log_prob(double { { 1, 0 }, { 3, 4 } }))
      near(1 + log(12 * pi), normal:entropy())
      near(COVARIANCE, tycho.cov(normal:sample({ COUNT }).T), 0.05)
    end
  end)

  local function one_of_each()
    return {
      D.Normal(double { 1, 2 }, 2), D.Uniform(-1, double { 1, 2 }), D.Bernoulli(double { 0.2, 0.6 }),
      D.Categorical { logits = double { { 0, 1, 2 }, { 0, 0, 3 } } },
      D.MultivariateNormal(double { { 1, 0 }, { 0, 2 } }, double(COVARIANCE)),
    }
  end

  it("draw samples that have their moments and their entropy", function()
    for _, distribution in ipairs(one_of_each()) do
      local samples = distribution:sample { COUNT }
      near(distribution:entropy():tolist(), -distribution:log_prob(samples):mean(1), 0.02)
      if not distribution:is_a(D.Categorical) then
        near(distribution.mean:tolist(), samples:mean(1), 0.06)
        near(distribution.stddev:tolist(), samples:std(1), 0.02)
      end
    end
  end)

  it("expand to a larger batch, and take any shape of samples", function()
    for _, distribution in ipairs(one_of_each()) do
      local larger = distribution:expand { 3, 2 }
      assert.equal(larger.batch_shape, { 3, 2 })
      assert.equal(distribution.batch_shape, { 2 })
      near(distribution:entropy():expand(3, 2):tolist(), larger:entropy())
      assert.equal(larger:log_prob(larger:sample { 4, 1 }).shape, { 4, 1, 3, 2 })
      assert.equal(larger:log_prob(larger:sample { 0 }).shape, { 0, 3, 2 })
      refuses("expected a shape that {2} broadcasts to, got {3}", distribution.expand, distribution, { 3 })
    end
  end)

  it("have divergences that samples confirm", function()
    local others = {
      D.Normal(double(0), 3), D.Uniform(double(-2), 2), D.Bernoulli { logits = double(1) },
      D.Categorical(double { 1, 2, 3 }), D.MultivariateNormal(double { 0, 1 }, 5 * double { { 2, 0 }, { 0, 1 } }),
    }
    local function confirm(p, q)
      local samples = p:sample { COUNT }
      near((p:log_prob(samples) - q:log_prob(samples)):mean(1):tolist(), D.kl_divergence(p, q), 0.02)
    end
    for i, p in ipairs(one_of_each()) do confirm(p, others[i]) end
    confirm(others[2], others[1])
    assert.equal(math.huge, D.kl_divergence(others[1], others[2]):item())
    assert.same({ 0, math.huge }, D.kl_divergence(D.Bernoulli(double { 0, 0.5 }), D.Bernoulli(double(0))):tolist())
    refuses("there is no formula for Normal and Bernoulli", D.kl_divergence, others[1], others[3])
    refuses("argument 2 'q': expected a Distribution, got Tensor", D.kl_divergence, others[1], double(1))
  end)

  it("check their values under vmap too", function()
    local log_prob = tycho.func.vmap(function(scale) return D.Normal(0, scale):log_prob(double(0)) end)
    near({ 0, -log(2) }, log_prob(double { 1, 2 }) + log(2 * pi) / 2)
    refuses("Normal: 'scale': expected values above 0 in every example", log_prob, double { 1, -2 })
  end)

  it("check their parameters and values, unless told not to", function()
    refuses("Normal: 'scale': expected values above 0, got -2", D.Normal, 0, double { 1, -2 })
    refuses("Uniform: 'low': expected values below 'high', got 1", D.Uniform, 1, 1)
    refuses("expected exactly one of 'probs' and 'logits', got none", D.Bernoulli)
    refuses("Categorical: 'probs': expected finite values of at least 0", D.Categorical, double { -1, -1 })
    refuses("expected symmetric matrices", D.MultivariateNormal, double { 0, 0 }, double { { 1, 1 }, { 0, 1 } })
    refuses("is not positive-definite", D.MultivariateNormal, double { 0 }, double { { -1 } })
    local coin = D.Bernoulli(0.5)
    refuses("log_prob: argument 2 'value': expected 0 or 1, got 0.5", coin.log_prob, coin, double(0.5))
    refuses("rsample: Bernoulli does not have this method", coin.rsample, coin)
    refuses("a method is called with ':'", coin.sample, { 2 })
    refuses("Bernoulli has no 'prob'; did you mean 'probs'?", function() return coin.prob end)

    D.Normal(0, -1, { validate_args = false })
    D.Distribution.set_default_validate_args(false)
    finally(function() D.Distribution.set_default_validate_args(true) end)
    D.Normal(0, -1)
    refuses("expected values above 0", D.Normal, 0, -1, true)
  end)
end)

describe("gumbel_softmax", function()
  it("picks each position with its probability", function()
    tycho.manual_seed(3)
    local picks = F.gumbel_softmax(double({ 0.1, 0.6, 0.3, 0 }):log():expand(COUNT, 4), { hard = true })
    assert.is_true((picks:eq(0) | picks:eq(1)):all():item())
    near({ 0.1, 0.6, 0.3, 0 }, picks:mean(1), 0.02)
  end)

  it("has the gradient of the soft sample when it is hard", function()
    local logits, found = leaf { { 1, 2 }, { 0, 3 } }, {}
    for i, hard in ipairs { false, true } do
      tycho.manual_seed(3)
      found[i] = tycho.autograd.grad(F.gumbel_softmax(logits, 2, hard, { dim = 1 })[{ 1, 1 }], logits)[1]
    end
    near(found[1]:tolist(), found[2])
    assert.same({ true, false }, found[2]:ne(0):any(1):tolist())
  end)
end)
