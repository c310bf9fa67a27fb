return [==[
# Functions of layers
> local x = tycho.tensor { -1.0, 0.0, 2.0 }
> local signal = tycho.tensor { { { 1.0, 3.0, 2.0, 6.0 } } }
> local image = tycho.arange(1.0, 17.0):view(1, 1, 4, 4)
> local rows = tycho.tensor { { 1.0, 3.0 }, { 5.0, 9.0 } }
> local logits = tycho.tensor { { 2.0, 0.0, 0.0 }, { 0.0, 0.0, 2.0 } }
## Activations
nn.functional
  Layers and losses as functions without state. It is `F` in the REPL and in these examples.
  > tycho.nn.functional.relu(x) --> {0, 0, 2}
@ nn.functional.
relu
  The greater of self and 0.
  > F.relu(x) --> {0, 0, 2}
leaky_relu
  Self, times `negative_slope` where it is negative.
  > F.leaky_relu(x, 0.1) --> {-0.1, 0, 2}
prelu
  As `leaky_relu`, with the slopes in a tensor: one for all, or one for each channel, which is dim 2.
  > F.prelu(x, tycho.tensor { 0.25 }) --> {-0.25, 0, 2}
elu
  Self where it is positive, and elsewhere `alpha * (exp(self) - 1)`.
  > F.elu(x) --> {-0.6321, 0, 2}
gelu
  Self times the normal distribution function of self. `approximate = "tanh"` gives GPT-2's form.
  > F.gelu(x) --> {-0.1587, 0, 1.954}
silu
  `self * sigmoid(self)`.
  > F.silu(x) --> {-0.2689, 0, 1.762}
mish
  `self * tanh(softplus(self))`.
  > F.mish(x) --> {-0.3034, 0, 1.944}
softplus
  `log(1 + exp(beta * self)) / beta`; self, where `beta * self` is above the threshold.
  > F.softplus(x) --> {0.3133, 0.6931, 2.127}
logsigmoid
  log(sigmoid(self)), without overflow.
  > F.logsigmoid(x) --> {-1.313, -0.6931, -0.1269}
hardtanh
  Self, kept between two bounds.
  > F.hardtanh(x) --> {-1, 0, 1}
glu
  The first half of a dim times the sigmoid of its second half.
  > F.glu(tycho.tensor { 4.0, 0.0 }) --> {2}
gumbel_softmax
  A differentiable stand-in for a one-hot sample, sharper as `tau` falls. With `hard` its values are one-hot, and its
  gradient is that of the soft sample.
  > F.gumbel_softmax(logits, { hard = true }):sum(2) --> {1, 1}
dropout
  While training, zeroes each element with the probability `p`, and divides the others by 1 - p.
  > F.dropout(x, 0.5, false) --> {-1, 0, 2}
dropout2d
  As `dropout`, for whole channels of N×C×H×W.
  > F.dropout2d(image, 0.5):size() --> {1, 1, 4, 4}
## Products and look-ups
linear
  `input:matmul(weight.T) + bias`. The weight is outputs × inputs.
  > F.linear(x, tycho.ones(2, 3), tycho.tensor { 0.0, 10.0 }) --> {1, 11}
embedding
  The rows of `weight` at the positions, from 1, in `input`. The row `padding_idx` gets no gradient. With `max_norm`,
  longer rows among those are first scaled down in place.
  > F.embedding(tycho.tensor { 2, 1 }, rows) --> {{5, 9}, {1, 3}}
one_hot
  For each class, from 1, a row of int64 with 1 at that position. By default the greatest class is their number.
  > F.one_hot(tycho.tensor { 1, 3 }) --> {{1, 0, 0}, {0, 0, 1}}
scaled_dot_product_attention
  `softmax(query keyᵀ * scale + mask) value`, over the last two dims. `scale` is 1 / sqrt(width) by default. A bool mask
  is true where a key may be seen, and `is_causal` hides later keys. A query that may see no key gives 0.
  > local q = tycho.randn(8, 4, 10, 16)
  > F.scaled_dot_product_attention(q, q, q, { is_causal = true }):size() --> {8, 4, 10, 16}
## Convolutions and pooling
conv1d
  Slides filters of outputs × (inputs / groups) × width over N×C×L. `padding` may be "same" or "valid".
  > F.conv1d(signal, tycho.ones(1, 1, 2)) --> {{{4, 5, 8}}}
conv2d
  Slides filters of outputs × (inputs / groups) × height × width over N×C×H×W. `padding` may be "same" or "valid".
  > F.conv2d(image, tycho.ones(1, 1, 3, 3)) --> {{{{54, 63}, {90, 99}}}}
conv_transpose2d
  The transpose of `conv2d`, so a stride enlarges the image. Filters are inputs × (outputs / groups) × height × width.
  > F.conv_transpose2d(image, tycho.ones(1, 3, 2, 2), { stride = 2 }):size() --> {1, 3, 8, 8}
max_pool1d (input: Tensor, kernel_size: integer|list, stride?: integer|list, padding?: integer|list = 0,
    dilation?: integer|list = 1, ceil_mode?: boolean = false, return_indices?: boolean = false) -> Tensor, Tensor
  The greatest element of each window of N×C×L, and if asked for its position, from 1. The stride is the window's size
  by default.
  > F.max_pool1d(signal, 2) --> {{{3, 6}}}
max_pool2d (input: Tensor, kernel_size: integer|list, stride?: integer|list, padding?: integer|list = 0,
    dilation?: integer|list = 1, ceil_mode?: boolean = false, return_indices?: boolean = false) -> Tensor, Tensor
  The greatest element of each window of N×C×H×W, and if asked for its position, from 1. The stride is the window's
  size by default.
  > F.max_pool2d(image, 2) --> {{{{6, 8}, {14, 16}}}}
max_pool1d_with_indices
  As `max_pool1d`, always with the positions, from 1.
  > F.max_pool1d_with_indices(signal, 2) --> {{{3, 6}}}, {{{2, 4}}}
max_pool2d_with_indices
  As `max_pool2d`, always with the positions, from 1, in the row-major order of each H×W plane.
  > F.max_pool2d_with_indices(-image, 4) --> {{{{-1}}}}, {{{{1}}}}
avg_pool1d
  The mean of each window of N×C×L. The stride is the window's size by default.
  > F.avg_pool1d(signal, 2) --> {{{2, 4}}}
avg_pool2d
  The mean of each window of N×C×H×W. The stride is the window's size by default.
  > F.avg_pool2d(image, 2) --> {{{{3.5, 5.5}, {11.5, 13.5}}}}
adaptive_avg_pool1d (input: Tensor, output_size: integer|list) -> Tensor
  Means over windows that are chosen to give this length.
  > F.adaptive_avg_pool1d(signal, 1) --> {{{3}}}
adaptive_avg_pool2d (input: Tensor, output_size: integer|list) -> Tensor
  Means over windows that are chosen to give this height and width.
  > F.adaptive_avg_pool2d(image, 1) --> {{{{8.5}}}}
## Resizing
pad
  Adds elements before and after the last dims: `pad` holds two counts for the last, then two for the one before it,
  and so on. The mode is "constant", "reflect", "replicate" or "circular". A negative count cuts.
  > F.pad(signal, { 2, 0 }, "reflect") --> {{{2, 3, 1, 3, 2, 6}}}
interpolate
  Resizes the dims after N×C to a size or by a factor. The mode is "nearest", "nearest-exact", "linear", "bilinear",
  "bicubic", "trilinear", "lanczos" or "area".
  > F.interpolate(image, { scale_factor = 2, mode = "bilinear" }):size() --> {1, 1, 8, 8}
unfold
  Each window of N×C×H×W as a column: N × (C × window) × windows.
  > F.unfold(image, 2, { stride = 2 })[1]:select(2, 1) --> {1, 2, 5, 6}
fold
  Adds the columns of `unfold` back into an image.
  > F.fold(F.unfold(image, 2, { stride = 2 }), 4, 2, { stride = 2 }):equal(image) --> true
pixel_shuffle
  Moves channels into space: C r² × H × W becomes C × H r × W r.
  > F.pixel_shuffle(tycho.ones(1, 8, 3, 3), 2):size() --> {1, 2, 6, 6}
pixel_unshuffle
  The inverse of `pixel_shuffle`.
  > F.pixel_unshuffle(image, 2):size() --> {1, 4, 2, 2}
## Norms
normalize
  Divides by the p-norm along a dim, or by `eps` if that is more. The default is dim 2, so it scales rows.
  > F.normalize(rows, 1) --> {{0.25, 0.75}, {0.3571, 0.6429}}
layer_norm
  Gives the last dims, whose sizes are `normalized_shape`, the mean 0 and the variance 1, then scales and shifts them.
  > F.layer_norm(rows, { 2 }) --> {{-1, 1}, {-1, 1}}
rms_norm
  Divides the last dims by their root mean square, then scales them.
  > F.rms_norm(rows[1], { 2 }) --> {0.4472, 1.342}
group_norm
  Standardises each group of channels in each sample of N×C×..., then scales and shifts each channel.
  > F.group_norm(rows, 1) --> {{-1, 1}, {-1, 1}}
batch_norm
  Standardises each channel of N×C×...: while training by the batch's statistics, which also move the running ones by
  `momentum`, and otherwise by the running ones.
  > F.batch_norm(rows, tycho.zeros(2), tycho.ones(2), { training = true }) --> {{-1, -1}, {1, 1}}
instance_norm
  Standardises each channel of each sample of N×C×... alone.
  > F.instance_norm(rows:unsqueeze(1)) --> {{{-1, 1}, {-1, 1}}}
## Losses
cross_entropy
  The loss of logits, with the classes along dim 2, against integer labels, which count from 1, or against
  probabilities. Labels equal to `ignore_index` are left out. As in all losses, `reduction` is "mean", "sum" or "none".
  > F.cross_entropy(logits, tycho.tensor { 1, 3 }) --> 0.2395
nll_loss
  As `cross_entropy`, from log-probabilities. Labels count from 1.
  > F.nll_loss(logits:log_softmax(2), tycho.tensor { 1, 3 }) --> 0.2395
binary_cross_entropy
  The loss of probabilities against targets from 0 to 1.
  > F.binary_cross_entropy(tycho.tensor { 0.5 }, tycho.tensor { 1.0 }) --> 0.6931
binary_cross_entropy_with_logits
  The same from logits, which is more accurate. `pos_weight` scales the loss of the positive targets.
  > F.binary_cross_entropy_with_logits(tycho.tensor { 0.0 }, tycho.tensor { 1.0 }) --> 0.6931
kl_div
  `target * (log(target) - input)`, where `input` holds log-probabilities. The reduction "batchmean" gives the
  Kullback-Leibler divergence of a row.
  > F.kl_div(tycho.full({ 1, 2 }, 0.5):log(), tycho.tensor { { 1.0, 0.0 } }, { reduction = "batchmean" }) --> 0.6931
mse_loss
  The squared differences, by default their mean.
  > F.mse_loss(x, tycho.zeros(3)) --> 1.667
l1_loss
  The absolute differences, by default their mean.
  > F.l1_loss(x, tycho.zeros(3)) --> 1
smooth_l1_loss
  For a difference d: d² / (2 beta) where it is less than `beta`, and beyond that abs(d) - beta / 2.
  > F.smooth_l1_loss(x, tycho.zeros(3), { reduction = "none" }) --> {0.5, 0, 1.5}
huber_loss
  For a difference d: d² / 2 where it is less than `delta`, and beyond that delta (abs(d) - delta / 2).
  > F.huber_loss(x, tycho.zeros(3), "none", 2) --> {0.5, 0, 2}
]==]
