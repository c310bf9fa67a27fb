return [==[
# Layers
> local x = tycho.tensor { -1.0, 0.0, 2.0 }
> local signals = tycho.randn(8, 3, 20)
> local images = tycho.randn(8, 3, 12, 12)
> local steps = tycho.randn(10, 8, 16)
> local logits = tycho.tensor { { 2.0, 0.0, 0.0 }, { 0.0, 0.0, 2.0 } }
@ nn.
## With weights
Linear
  `input:matmul(weight.T) + bias` over the last dim. `weight` is outputs × inputs.
  > nn.Linear(16, 4)(steps):size() --> {10, 8, 4}
Embedding
  A table of vectors, looked up by positions from 1: add 1 to a tokeniser's ids. The row `padding_idx` starts at zero
  and gets no gradient.
  > nn.Embedding(100, 16)(tycho.tensor { 1, 100, 7 }):size() --> {3, 16}
Conv1d
  A convolution over N×C×L. `padding` may be "same" or "valid", and its mode "zeros", "reflect", "replicate" or
  "circular".
  > nn.Conv1d(3, 5, 3)(signals):size() --> {8, 5, 18}
Conv2d
  A convolution over N×C×H×W. Each size is one integer or two. `padding` may be "same" or "valid", and its mode "zeros",
  "reflect", "replicate" or "circular".
  > nn.Conv2d(3, 5, 3, { padding = 1 })(images):size() --> {8, 5, 12, 12}
ConvTranspose2d
  The transpose of a convolution, which a stride makes enlarge the image. A second argument of the call may give the
  size of the output.
  > nn.ConvTranspose2d(3, 5, 2, { stride = 2 })(images):size() --> {8, 5, 24, 24}
## Activations
ReLU
  The greater of the input and 0.
  > nn.ReLU()(x) --> {0, 0, 2}
LeakyReLU
  The input, times `negative_slope` where it is negative.
  > nn.LeakyReLU(0.1)(x) --> {-0.1, 0, 2}
PReLU
  A leaky ReLU that learns its slope: one, or one for each channel.
  > nn.PReLU()(x) --> {-0.25, 0, 2}
ELU
  The input where it is positive, and elsewhere `alpha * (exp(input) - 1)`.
  > nn.ELU()(x) --> {-0.6321, 0, 2}
GELU
  The input times its normal distribution function. `approximate = "tanh"` gives GPT-2's form.
  > nn.GELU()(x) --> {-0.1587, 0, 1.954}
SiLU
  `input * sigmoid(input)`.
  > nn.SiLU()(x) --> {-0.2689, 0, 1.762}
Mish
  `input * tanh(softplus(input))`.
  > nn.Mish()(x) --> {-0.3034, 0, 1.944}
Sigmoid
  1 / (1 + exp(-input)).
  > nn.Sigmoid()(x) --> {0.2689, 0.5, 0.8808}
Tanh
  The hyperbolic tangent.
  > nn.Tanh()(x) --> {-0.7616, 0, 0.964}
Softplus
  `log(1 + exp(beta * input)) / beta`, a smooth ReLU.
  > nn.Softplus()(x) --> {0.3133, 0.6931, 2.127}
Softmax
  Turns logits into probabilities along a dim, which counts from 1 and must be given.
  > nn.Softmax(2)(logits):sum(2) --> {1, 1}
LogSoftmax
  Turns logits into log-probabilities along a dim, which counts from 1 and must be given.
  > nn.LogSoftmax(2)(logits):exp():sum(2) --> {1, 1}
Dropout
  In training mode, zeroes each element with the probability `p`, and divides the others by 1 - p.
  > nn.Dropout(0.5):eval()(x) --> {-1, 0, 2}
Dropout2d
  As `Dropout`, for whole channels of N×C×H×W.
  > nn.Dropout2d(0.5)(images):size() --> {8, 3, 12, 12}
## Shapes and sizes
Identity (...: any)
  Returns what it is called with.
  > nn.Identity()(x) --> {-1, 0, 2}
Flatten
  Joins a range of dims into one: by default all but the batch's, which is dim 1.
  > nn.Flatten()(images):size() --> {8, 432}
Unflatten
  Splits a dim, counted from 1, into several.
  > nn.Unflatten(3, { 4, 5 })(signals):size() --> {8, 3, 4, 5}
Upsample
  Resizes to a size or by a factor, as `F.interpolate` does.
  > nn.Upsample({ scale_factor = 2 })(images):size() --> {8, 3, 24, 24}
ZeroPad2d
  Adds zeros around an image: one count, or `{ left, right, top, bottom }`.
  > nn.ZeroPad2d(1)(images):size() --> {8, 3, 14, 14}
PixelShuffle
  Moves channels into space: C r² × H × W becomes C × H r × W r.
  > nn.PixelShuffle(2)(tycho.ones(1, 8, 3, 3)):size() --> {1, 2, 6, 6}
PixelUnshuffle
  The inverse of `PixelShuffle`.
  > nn.PixelUnshuffle(2)(images):size() --> {8, 12, 6, 6}
## Pooling
MaxPool1d
  The greatest element of each window of N×C×L, and if asked for its position, from 1. The stride is the window's size
  by default.
  > nn.MaxPool1d(2)(signals):size() --> {8, 3, 10}
MaxPool2d
  The greatest element of each window of N×C×H×W, and if asked for its position, from 1. The stride is the window's
  size by default.
  > nn.MaxPool2d(2)(images):size() --> {8, 3, 6, 6}
AvgPool1d
  The mean of each window of N×C×L.
  > nn.AvgPool1d(4)(signals):size() --> {8, 3, 5}
AvgPool2d
  The mean of each window of N×C×H×W.
  > nn.AvgPool2d(3)(images):size() --> {8, 3, 4, 4}
AdaptiveAvgPool1d
  Means over windows that are chosen to give this length.
  > nn.AdaptiveAvgPool1d(7)(signals):size() --> {8, 3, 7}
AdaptiveAvgPool2d
  Means over windows that are chosen to give this height and width.
  > nn.AdaptiveAvgPool2d(1)(images):size() --> {8, 3, 1, 1}
## Norms
LayerNorm
  Gives the last dims the mean 0 and the variance 1, then a learnt scale and shift.
  > nn.LayerNorm(2)(tycho.tensor { 1.0, 3.0 }) --> {-1, 1}
RMSNorm
  Divides the last dims by their root mean square, then gives them a learnt scale.
  > nn.RMSNorm(2)(tycho.tensor { 1.0, 3.0 }) --> {0.4472, 1.342}
GroupNorm
  Standardises each group of channels in each sample, then gives each channel a learnt scale and shift.
  > nn.GroupNorm(1, 3)(images):size() --> {8, 3, 12, 12}
BatchNorm1d
  Standardises each channel of N×C or N×C×L: in training mode by the batch's statistics, and otherwise by their running
  average. With `momentum = false` all batches count alike in that.
  > nn.BatchNorm1d(3)(signals):size() --> {8, 3, 20}
BatchNorm2d
  As `BatchNorm1d`, for N×C×H×W.
  > nn.BatchNorm2d(3)(images):size() --> {8, 3, 12, 12}
InstanceNorm2d
  Standardises each channel of each image alone.
  > nn.InstanceNorm2d(3)(images):size() --> {8, 3, 12, 12}
## Attention
MultiheadAttention
  Attention with several heads over L×N×E, or with `batch_first` N×L×E.
  > local y = nn.MultiheadAttention(16, 4)(steps, steps, steps)
  > y:size() --> {10, 8, 16}
MultiheadAttention.forward -> Tensor, Tensor
  Returns the output and, unless `need_weights` is false, the weights. A bool mask is true where a key is hidden; a
  floating-point one is added to the scores. `is_causal` only describes `attn_mask`, which must be given too.
  > local later = tycho.ones(10, 10):triu(1):bool()
  > local y, weights = nn.MultiheadAttention(16, 4)(steps, steps, steps, { attn_mask = later })
  > print(y.shape, weights.shape) --> {10, 8, 16}, {8, 10, 10}
TransformerEncoderLayer
  Self-attention and a feed-forward network, each with a residual connection and a layer norm after it, or with
  `norm_first` before. The defaults are a width of 2048, a dropout of 0.1 and "relu".
  > nn.TransformerEncoderLayer(16, 4, 32)(steps):size() --> {10, 8, 16}
TransformerDecoderLayer
  As `TransformerEncoderLayer`, with attention to a memory between its two parts.
  > nn.TransformerDecoderLayer(16, 4, 32)(steps, tycho.randn(5, 8, 16)):size() --> {10, 8, 16}
TransformerEncoder
  `num_layers` copies of an encoder layer, one after another, and then `norm`.
  > nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 4, 32), 2)(steps):size() --> {10, 8, 16}
TransformerDecoder
  `num_layers` copies of a decoder layer, one after another, and then `norm`.
  > nn.TransformerDecoder(nn.TransformerDecoderLayer(16, 4, 32), 2)(steps, steps):size() --> {10, 8, 16}
## Recurrent layers
RNN
  A plain recurrent network, with "tanh" or "relu", over L×N×E, or with `batch_first` N×L×E. Returns every step's output
  and each layer's last state, which a second argument may start from.
  > local y, h = nn.RNN(16, 32)(steps)
  > print(y.shape, h.shape) --> {10, 8, 32}, {1, 8, 32}
GRU
  As `RNN`, with gated recurrent units.
  > local y, h = nn.GRU(16, 32, { bidirectional = true })(steps)
  > print(y.shape, h.shape) --> {10, 8, 64}, {2, 8, 32}
LSTM
  As `RNN`, with long short-term memory. Its state is the sequence `{ h, c }`.
  > local y, state = nn.LSTM(16, 32, 2)(steps)
  > print(y.shape, state[2].shape) --> {10, 8, 32}, {2, 8, 32}
RNNCell
  One step of an `RNN`: from an input and a state, by default zeros, to the next state.
  > nn.RNNCell(16, 32)(steps[1]):size() --> {8, 32}
GRUCell
  One step of a `GRU`.
  > nn.GRUCell(16, 32)(steps[1]):size() --> {8, 32}
LSTMCell
  One step of an `LSTM`. It takes its state as `{ h, c }`, and returns h and c.
  > local cell = nn.LSTMCell(16, 32)
  > local h, c = cell(steps[1])
  > h, c = cell(steps[2], { h, c })
## Losses
CrossEntropyLoss
  The loss of logits, with the classes along dim 2, against labels from 1 or against probabilities.
  > nn.CrossEntropyLoss()(logits, tycho.tensor { 1, 3 }) --> 0.2395
NLLLoss
  The loss of log-probabilities against labels from 1.
  > nn.NLLLoss()(logits:log_softmax(2), tycho.tensor { 1, 3 }) --> 0.2395
BCELoss
  The loss of probabilities against targets from 0 to 1.
  > nn.BCELoss()(tycho.tensor { 0.5 }, tycho.tensor { 1.0 }) --> 0.6931
BCEWithLogitsLoss
  The same from logits, which is more accurate.
  > nn.BCEWithLogitsLoss()(tycho.tensor { 0.0 }, tycho.tensor { 1.0 }) --> 0.6931
KLDivLoss
  `F.kl_div` of log-probabilities and a target. The reduction "batchmean" gives the divergence of a row.
  > nn.KLDivLoss({ reduction = "batchmean" })(logits:log_softmax(2), tycho.eye(2, 3)) --> 1.24
MSELoss
  The squared differences, by default their mean.
  > nn.MSELoss()(x, tycho.zeros(3)) --> 1.667
L1Loss
  The absolute differences, by default their mean.
  > nn.L1Loss()(x, tycho.zeros(3)) --> 1
SmoothL1Loss
  A loss that is quadratic for differences below `beta`, and has the slope 1 beyond.
  > nn.SmoothL1Loss({ reduction = "sum" })(x, tycho.zeros(3)) --> 2
HuberLoss
  A loss that is quadratic for differences below `delta`, and has the slope `delta` beyond.
  > nn.HuberLoss("sum", 2)(x, tycho.zeros(3)) --> 2.5
]==]
