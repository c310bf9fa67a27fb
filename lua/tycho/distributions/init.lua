-- tycho.distributions. Each file loads when its name is first read.
local namespace = require "tycho.namespace"

return namespace("tycho.distributions", {}, {
  Bernoulli = "tycho.distributions.bernoulli",
  Categorical = "tycho.distributions.categorical",
  Distribution = "tycho.distributions.distribution",
  MultivariateNormal = "tycho.distributions.multivariate_normal",
  Normal = "tycho.distributions.normal",
  Uniform = "tycho.distributions.uniform",
  kl_divergence = "tycho.distributions.kl",
})
