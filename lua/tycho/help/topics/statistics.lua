return [==[
# Reductions, order and random numbers
> local m = tycho.tensor { { 1.0, 2.0, 3.0 }, { 4.0, 5.0, 6.0 } }
> local v = tycho.tensor { 30.0, 10.0, 40.0, 20.0 }
> local gaps = tycho.tensor { 1.0, tycho.nan, 3.0 }
> local generator = tycho.Generator()
## Reductions
sum
  The sum over some dims, counted from 1, or over all. With `keepdim` they stay, with the size 1. Integers and
  booleans give int64.
  > m:sum() --> 21
  > m:sum(2, { keepdim = true }) --> {{6}, {15}}
nansum
  As `sum`, with NaN counted as 0.
  > gaps:nansum() --> 4
mean
  The mean over some dims, counted from 1, or over all. It needs a floating-point dtype.
  > m:mean(1) --> {2.5, 3.5, 4.5}
nanmean
  The mean of the elements that are not NaN.
  > gaps:nanmean() --> 2
prod
  The product over one dim, or over all.
  > m:prod(2) --> {6, 120}
logsumexp
  log(sum(exp(self))) over some dims, without overflow.
  > m:logsumexp(2) --> {3.408, 6.408}
max
  The greatest element. With a dim, the greatest along it and their positions, from 1. With a tensor, `maximum`.
  > m:max() --> 6
  > m:max(2) --> {3, 6}, {3, 3}
min
  The least element. With a dim, the least along it and their positions, from 1. With a tensor, `minimum`.
  > m:min(2) --> {1, 4}, {1, 1}
amax
  The greatest elements over some dims, without positions. Ties share the gradient.
  > m:amax(1) --> {4, 5, 6}
amin
  The least elements over some dims, without positions. Ties share the gradient.
  > m:amin(2) --> {1, 4}
aminmax
  The least and the greatest elements, along one dim or of all.
  > v:aminmax() --> 10, 40
argmax
  The position, from 1, of the first greatest element along a dim, or among all in row-major order.
  > v:argmax() --> 3
argmin
  The position, from 1, of the first least element along a dim, or among all in row-major order.
  > v:argmin() --> 2
all
  Whether no element is zero, over some dims or over all. The result is a tensor, which an `if` always takes as true:
  add `:item()`.
  > m:gt(2):all(2) --> {false, true}
any
  Whether some element is not zero, over some dims or over all. The result is a tensor: add `:item()` in an `if`.
  > m:gt(5):any():item() --> true
count_nonzero
  How many elements are not zero, over some dims or over all.
  > m:gt(2):count_nonzero() --> 4
var
  The variance over some dims, or over all. It divides by the count less `correction`, which is 1 by default.
  > m:var(2) --> {1, 1}
std
  The standard deviation: the square root of `var`.
  > m:std(1, { correction = 0 }) --> {1.5, 1.5, 1.5}
var_mean
  The variance and the mean.
  > tycho.var_mean(m, 2) --> {1, 1}, {2, 5}
std_mean
  The standard deviation and the mean.
  > tycho.std_mean(m, 2) --> {1, 1}, {2, 5}
cov
  The covariance matrix of variables that are rows, whose columns are observations. `fweights` counts how often each
  was seen, and `aweights` weighs it.
  > m:cov() --> {{1, 1}, {1, 1}}
softmax
  exp(self), scaled so that it sums to 1 along a dim, which counts from 1 and must be given.
  > m[1]:softmax(-1) --> {0.09003, 0.2447, 0.6652}
log_softmax
  The logarithm of `softmax`, without overflow.
  > m[1]:log_softmax(-1) --> {-2.408, -1.408, -0.4076}
## Norms and distances
norm
  The p-norm, by default 2, over some dims or over all; or the matrix norm "fro" or "nuc".
  > tycho.tensor({ 3.0, 4.0 }):norm() --> 5
cdist
  The p-norm distance from each row of `x1` to each row of `x2`.
  > tycho.cdist(m, m, 1) --> {{0, 9}, {9, 0}}
pairwise_distance
  The p-norm of `x1 - x2 + eps` along the last dim.
  > tycho.pairwise_distance(m[1], m[2]) --> 5.196
cosine_similarity
  The cosine of the angle between vectors along a dim: by default dim 2, so between rows.
  > tycho.cosine_similarity(m, -m) --> {-1, -1}
## Scans
cumsum
  The running sum along a dim.
  > v:cumsum(1) --> {30, 40, 80, 100}
cumprod
  The running product along a dim.
  > m:cumprod(2) --> {{1, 2, 6}, {4, 20, 120}}
cummax
  The greatest element so far along a dim, and its position, from 1.
  > v:cummax(1) --> {30, 30, 40, 40}, {1, 1, 3, 3}
cummin
  The least element so far along a dim, and its position, from 1.
  > v:cummin(1) --> {30, 10, 10, 10}, {1, 2, 2, 2}
logcumsumexp
  log(cumsum(exp(self))), without overflow.
  > m[1]:logcumsumexp(1) --> {1, 2.313, 3.408}
diff
  Each element less the one before it along a dim, `n` times over.
  > v:diff() --> {-20, 30, -20}
## Order
sort
  The elements in order along a dim, and the positions, from 1, that they had. It is stable, and NaN is greatest.
  > v:sort() --> {10, 20, 30, 40}, {2, 4, 1, 3}
argsort
  The positions, from 1, that put the elements in order along a dim.
  > v:argsort { descending = true } --> {3, 1, 4, 2}
topk
  The `k` greatest elements along a dim, or the least, in order, and their positions, from 1.
  > v:topk(2) --> {40, 30}, {3, 1}
kthvalue
  The kth least element along a dim, and its position, from 1.
  > v:kthvalue(2) --> 20, 4
median
  The middle element; of two, the lesser. With a dim, those along it and their positions, from 1.
  > v:median() --> 20
quantile
  The value below which the share `q` of the elements lies. Between two elements, `interpolation` is "linear",
  "lower", "higher", "midpoint" or "nearest".
  > v:quantile(0.5) --> 25
## Searching and counting
nonzero (self: Tensor, *, as_tuple?: boolean = false) -> any
  The positions, from 1, of the elements that are not zero: a row for each, or with `as_tuple` a sequence with a vector
  for each dim.
  > m:gt(4):nonzero() --> {{2, 2}, {2, 3}}
argwhere
  The positions, from 1, of the elements that are not zero, a row for each.
  > v:gt(25):argwhere() --> {{1}, {3}}
unravel_index
  Turns positions in row-major order into a sequence of positions along each dim of a shape. All count from 1.
  > tycho.unravel_index(m:argmax(), m.shape) --> {2, 3}
searchsorted
  The position, from 1, that each value would have if it were put into a sorted sequence: before equal elements, or
  with `right` after them.
  > tycho.searchsorted(m[1], tycho.tensor { 0.5, 2.0, 9.0 }) --> {1, 2, 4}
bucketize
  The bucket, from 1, of each element among sorted boundaries. Bucket 1 ends at the first boundary, which is in it
  unless `right` is true.
  > tycho.bucketize(v, tycho.tensor { 15.0, 35.0 }) --> {2, 1, 3, 2}
isin
  A mask of the elements that occur among the test elements.
  > tycho.isin(v, tycho.tensor { 10.0, 20.0 }) --> {false, true, false, true}
unique -> Tensor, Tensor, Tensor
  The distinct elements, or slices along `dim`, in order. If asked for, the position, from 1, that each element has
  among them follows, and then their counts.
  > tycho.tensor({ 5, 3, 5 }):unique { return_inverse = true, return_counts = true } --> {3, 5}, {2, 1, 2}, {1, 2}
bincount
  How often each position occurs, or the sum of its weights. Values count from 1: element i counts the value i.
  > tycho.tensor({ 1, 3, 3 }):bincount() --> {1, 0, 2}
histc
  The counts in `bins` bins of equal width from `min` to `max`; if both are 0, from the least element to the greatest.
  > m:histc(2) --> {3, 3}
## Random numbers
rand
  Uniform numbers from 0 up to but without 1.
  > tycho.rand(2, 3):lt(1):all() --> true
randn
  Normal numbers with the mean 0 and the variance 1.
  > tycho.randn(2, 3):size() --> {2, 3}
randint
  Uniform integers from `low`, or 0, up to but without `high`. They are values: a random position among n is
  `randint(1, n + 1, size)`.
  > tycho.randint(1, 7, { 10 }):size() --> {10}
rand_like
  As `rand`, with the shape, the dtype and the device of a tensor.
  > tycho.rand_like(m):size() --> {2, 3}
randn_like
  As `randn`, with the shape, the dtype and the device of a tensor.
  > tycho.randn_like(m):size() --> {2, 3}
randint_like
  As `randint`, with the shape, the dtype and the device of a tensor.
  > tycho.randint_like(m, 1, 7):size() --> {2, 3}
randperm
  The positions from 1 to n in a random order.
  > tycho.randperm(3):sort():tolist() --> {1, 2, 3}
normal
  Normal numbers with a mean and a standard deviation, each one number or a tensor.
  > tycho.normal(m, 0.1):size() --> {2, 3}
bernoulli
  1 with the probability that each element gives, or `p`, and otherwise 0.
  > tycho.tensor({ 0.0, 1.0 }):bernoulli() --> {0, 1}
multinomial
  Positions, from 1, drawn from each row in proportion to its weights.
  > tycho.tensor({ 0.0, 0.0, 2.0 }):multinomial(1) --> {3}
Tensor.uniform_
  Fills self with uniform numbers from `from` up to but without `to`.
  > m:uniform_(-1, 1)
Tensor.normal_
  Fills self with normal numbers.
  > m:normal_(0, 0.02)
Tensor.bernoulli_
  Fills self with 1 with the probability `p`, and otherwise with 0.
  > m:bernoulli_(0.5)
Tensor.exponential_
  Fills self with exponential numbers of the rate `lambd`.
  > m:exponential_(2)
Tensor.random_
  Fills self with uniform integers from `from`, or 0, up to but without `to`, or as far as the dtype is exact.
  > m:random_(1, 7)
manual_seed -> Generator
  Starts the default generator, which serves every device, from a seed. The numbers are not PyTorch's.
  > tycho.manual_seed(1)
  > local first = tycho.rand(3)
  > tycho.manual_seed(1)
  > first:equal(tycho.rand(3)) --> true
get_rng_state -> Tensor
  The state of the default generator, as a uint8 tensor.
  > tycho.get_rng_state():size() --> {16}
set_rng_state
  Puts the default generator back to a state from `get_rng_state`.
  > local state = tycho.get_rng_state()
  > local first = tycho.rand(3)
  > tycho.set_rng_state(state)
  > first:equal(tycho.rand(3)) --> true
Generator -> Generator
  A stream of random numbers apart from the default one, for the keyword `generator`.
  > tycho.rand(3, { generator = tycho.Generator():manual_seed(1) })
@ Generator.
manual_seed (self, seed: integer) -> Generator
  Starts the stream from a seed, and returns self.
  > generator:manual_seed(7):initial_seed() --> 7
initial_seed (self) -> integer
  The seed that the stream started from.
  > generator:manual_seed(7):initial_seed() --> 7
get_state (self) -> Tensor
  How far the stream has come, as a uint8 tensor.
  > generator:get_state():size() --> {16}
set_state (self, new_state: Tensor) -> Generator
  Goes on from a state that `get_state` gave, and returns self.
  > generator:set_state(tycho.get_rng_state())
device: string
  The device that it was made for. It serves the others as well.
  > print(generator.device) --> cpu
]==]
