local support = require "spec.cuda.support"
local tycho = require "tycho"
local D = tycho.distributions

local function covariance(x) return x.mT:matmul(x) + tycho.eye(3, { device = x.device }) end

-- Each makes a distribution from a 3 by 3 tensor. Numbers among the parameters must follow it to its device.
local FAMILIES = {
  Normal = function(x) return D.Normal(x, 2) end,
  Uniform = function(x) return D.Uniform(-9, x) end,
  Bernoulli = function(x) return D.Bernoulli { logits = x } end,
  Categorical = function(x) return D.Categorical { probs = x:exp() } end,
  ["MultivariateNormal by covariance"] = function(x) return D.MultivariateNormal(x, covariance(x)) end,
  ["MultivariateNormal by precision"] = function(x)
    return D.MultivariateNormal(x, { precision_matrix = covariance(x) })
  end,
}

describe("distributions on CUDA", function()
  for name, make in pairs(FAMILIES) do
    it("agree with the CPU for " .. name, function()
      tycho.manual_seed(2)
      support.agree(support.with_gradients(function(x)
        local p = make(x)
        local sample = p:sample { 2 }
        local results = { p:log_prob(sample), sample, p:entropy(), p.mean, p.mode, p.variance }
        table.insert(results, D.kl_divergence(p, make(x:abs() + 1)))
        table.insert(results, p:expand { 2, table.unpack(p.batch_shape) }:sample())
        table.insert(results, p.has_rsample and p:rsample() or p:enumerate_support())
        return table.unpack(results)
      end), tycho.randn(3, 3, { requires_grad = true }))
    end)
  end

  it("take a prior made of numbers", function()
    support.agree(function(x) return D.kl_divergence(D.Normal(x, 2), D.Normal(0, 1)), D.Normal(0, 1):log_prob(x) end,
      tycho.randn(3, 3))
  end)

  it("check their parameters", function()
    assert.error_matches(function() D.Normal(0, tycho.tensor({ 1, -2.5 }):cuda()) end, "scale.*%-2%.5")
  end)
end)
