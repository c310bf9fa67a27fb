return [==[
# Distributions
> local D = tycho.distributions
> local normal = D.Normal(tycho.zeros(2), 2.0)
## Families
distributions
  Probability distributions. A sample's shape is the one that was asked for, then the `batch_shape` of the parameters,
  then the `event_shape` of one value.
  > tycho.distributions.Normal(0, 1):sample({ 5 }):size() --> {5}
@ distributions.
Normal
  The normal distribution with the mean `loc` and the standard deviation `scale`.
  > D.Normal(0, 1):log_prob(tycho.tensor(0.0)) --> -0.9189
Uniform
  The uniform distribution from `low` up to but without `high`.
  > print(D.Uniform(0, 4).mean) --> 2
Bernoulli
  1 with a probability, and otherwise 0. It takes `probs` or `logits`.
  > print(D.Bernoulli({ logits = 0.0 }).probs) --> 0.5
Categorical
  A position, from 1, along the last dim of `probs` or `logits`, which it normalises.
  > D.Categorical(tycho.tensor { 0.0, 0.0, 1.0 }):sample() --> 3
MultivariateNormal
  The normal distribution of vectors, from their mean and one of the covariance, its inverse and its Cholesky factor.
  > D.MultivariateNormal(tycho.zeros(2), tycho.eye(2)):sample({ 5 }):size() --> {5, 2}
kl_divergence -> Tensor
  The Kullback-Leibler divergence of p from q: two of one class, or a Normal and a Uniform.
  > D.kl_divergence(D.Normal(1, 1), D.Normal(0, 1)) --> 0.5
## What all have
Distribution
  The class that distributions extend. The parameters of a built-in one are fields of it too.
  > normal:is_a(D.Distribution) --> true
@ distributions.Distribution.
sample -> Tensor
  Draws values, without a gradient.
  > normal:sample({ 5 }):size() --> {5, 2}
rsample (self, sample_shape?: list) -> Tensor
  Draws values that can be differentiated by the parameters, where `has_rsample` is true.
  > print(D.Normal(tycho.zeros(2, { requires_grad = true }), 1):rsample().requires_grad) --> true
log_prob (self, value: Tensor) -> Tensor
  The logarithm of the density, or of the probability, of a value.
  > normal:log_prob(tycho.zeros(2)) --> {-1.612, -1.612}
cdf (self, value: Tensor) -> Tensor
  The probability of a value up to this one. Normal and Uniform have it.
  > normal:cdf(tycho.zeros(2)) --> {0.5, 0.5}
icdf (self, value: Tensor) -> Tensor
  The inverse of `cdf`.
  > normal:icdf(tycho.tensor { 0.5, 0.975 }) --> {0, 3.92}
entropy -> Tensor
  The entropy, in nats.
  > D.Bernoulli(0.5):entropy() --> 0.6931
perplexity -> Tensor
  exp of the entropy.
  > D.Categorical(tycho.ones(4)):perplexity() --> 4
enumerate_support (self, expand?: boolean = true) -> Tensor
  Every value of a discrete distribution, along dim 1.
  > D.Categorical(tycho.ones(3)):enumerate_support() --> {1, 2, 3}
expand (self, batch_shape: list) -> distributions.Distribution
  The same distribution with its parameters broadcast to a batch.
  > print(normal:expand({ 3, 2 }).batch_shape) --> {3, 2}
set_default_validate_args
  Sets whether new distributions check their parameters and values, as they do at first. It is called with a dot.
  > D.Distribution.set_default_validate_args(true)
batch_shape: Shape
  The shape of the batch of distributions.
  > print(normal.batch_shape) --> {2}
event_shape: Shape
  The shape of one value.
  > print(normal.event_shape) --> {}
mean: Tensor
  The mean.
  > print(normal.mean) --> {0, 0}
mode: Tensor
  The likeliest value.
  > print(D.Categorical(tycho.tensor { 0.2, 0.8 }).mode) --> 2
variance: Tensor
  The variance.
  > print(normal.variance) --> {4, 4}
stddev: Tensor
  The standard deviation.
  > print(normal.stddev) --> {2, 2}
has_rsample: boolean
  Whether it has `rsample`.
  > print(normal.has_rsample) --> true
has_enumerate_support: boolean
  Whether it has `enumerate_support`.
  > print(normal.has_enumerate_support) --> false
]==]
