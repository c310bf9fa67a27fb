return [==[
# Optimisers and mixed precision
> local w = tycho.tensor({ 1.0 }, { requires_grad = true })
> local optimizer = tycho.optim.SGD({ w }, { lr = 0.1 })
> local S = tycho.optim.lr_scheduler
> local scheduler = S.StepLR(optimizer, 1, 0.5)
> local scaler = tycho.amp.GradScaler("cpu")
## Optimisers
optim
  Optimisers. Each takes a sequence of parameters, or of groups such as `{ params = ..., lr = ... }`, and then the
  settings of the groups that have none of their own.
  > tycho.optim.Adam(nn.Linear(2, 3):parameters(), { lr = 1e-3 })
@ optim.
SGD
  Stochastic gradient descent, with or without momentum.
  > local optimizer = tycho.optim.SGD({ w }, { lr = 0.1, momentum = 0.9 })
  > w:square():sum():backward()
  > optimizer:step()
  > print(w) --> {0.8}
Adam
  Steps by the running mean of the gradient over the root of that of its square. Weight decay is added to the gradient.
  > local optimizer = tycho.optim.Adam({ w }, { lr = 0.1 })
  > w:square():sum():backward()
  > optimizer:step()
  > print(w) --> {0.9}
AdamW
  Adam whose weight decay shrinks the parameters directly.
  > tycho.optim.AdamW({ w }, { lr = 3e-4, weight_decay = 0.1 })
Adagrad
  Divides each gradient by the root of the sum of its squares so far.
  > tycho.optim.Adagrad({ w }, { lr = 0.1 })
RMSprop
  Divides each gradient by the root of the running mean of its square, of which each step keeps the share `alpha`.
  > tycho.optim.RMSprop({ w }, { lr = 0.01, momentum = 0.9 })
LBFGS
  A quasi-Newton method for one group of parameters. Its `step` needs a closure, which it calls many times.
  `line_search_fn` may be "strong_wolfe".
  > local optimizer = tycho.optim.LBFGS { w }
  > optimizer:step(function()
  >   optimizer:zero_grad()
  >   local loss = (w - 3):square():sum()
  >   loss:backward()
  >   return loss
  > end)
  > print(w) --> {3}
Optimizer (params: list, defaults?: table)
  The class that optimisers extend. Your own calls its `init`, and defines `step`.
  > local Sign = tycho.optim.Optimizer:extend("Sign")
  > function Sign:init(params, lr) tycho.optim.Optimizer.init(self, params, { lr = lr }) end
  > print(Sign({ w }, 0.1).param_groups[1].lr) --> 0.1
@ optim.Optimizer.
step (self, closure?: function) -> any
  Updates every parameter that has a gradient. A closure computes the loss and its gradients first, and its result is
  returned.
  > w:square():sum():backward()
  > optimizer:step()
  > print(w) --> {0.8}
zero_grad (self, set_to_none?: boolean = true)
  Sets the `grad` of every parameter to nil, or with false to zeros. Without it, gradients add up from step to step.
  > w:sum():backward()
  > optimizer:zero_grad()
  > print(w.grad) --> nil
param_groups: table[]
  The groups, from 1. Each has `params` and its settings, which may be changed.
  > optimizer.param_groups[1].lr = 0.01
defaults: table
  The settings for groups that have none of their own.
  > print(optimizer.defaults.lr) --> 0.1
state: table
  What the optimiser keeps for each parameter, by that tensor; nil until it has any.
  > print(optimizer.state[w]) --> nil
add_param_group (self, param_group: table)
  Adds parameters, with any settings of their own.
  > optimizer:add_param_group { params = nn.Linear(2, 3):parameters(), lr = 0.01 }
  > print(#optimizer.param_groups) --> 2
state_dict -> table
  A copy of the state and the settings, which `tycho.save` can write. Parameters are numbered from 1.
  > print(optimizer:state_dict().param_groups[1].params) --> {1}
load_state_dict
  Takes a copy of what `state_dict` gave, in each parameter's dtype and on its device.
  > optimizer:load_state_dict(optimizer:state_dict())
## Schedulers
@ optim.
lr_scheduler
  Schedules for an optimiser's rates. Making one sets the first rate. Epochs are counts of its steps, so they start
  at 0.
  > tycho.optim.lr_scheduler.ConstantLR(optimizer, 0.5):get_last_lr() --> {0.05}
@ optim.lr_scheduler.
LRScheduler
  The class that schedulers extend. Your own defines `get_lr`, and calls this `init` last.
  > local Inverse = S.LRScheduler:extend("Inverse")
  > function Inverse:get_lr() return { self.base_lrs[1] / (self.last_epoch + 2) } end
  > Inverse(optimizer):get_last_lr() --> {0.05}
LRScheduler.step
  Moves to the next epoch, and gives the optimiser its rates. It belongs after the optimiser's step.
  > optimizer:step()
  > scheduler:step()
  > scheduler:get_last_lr() --> {0.05}
LRScheduler.get_last_lr -> number[]
  The rate that it last gave each group.
  > scheduler:get_last_lr() --> {0.1}
LRScheduler.get_lr -> number[]
  What a subclass defines: the rate of each group at `last_epoch`. To read the rates, call `get_last_lr`.
  > local Fixed = S.LRScheduler:extend("Fixed")
  > function Fixed:get_lr() return { 0.5 } end
  > Fixed(optimizer):get_last_lr() --> {0.5}
LRScheduler.last_epoch: integer
  The count of its steps.
  > print(scheduler.last_epoch) --> 0
LRScheduler.base_lrs: number[]
  The rate that each group started from.
  > print(scheduler.base_lrs) --> {0.1}
LRScheduler.state_dict -> table
  A copy of its fields without the optimiser and without functions, which `tycho.save` can write.
  > print(scheduler:state_dict().gamma) --> 0.5
LRScheduler.load_state_dict
  Takes a copy of what `state_dict` gave. The rates in use belong to the optimiser's state.
  > scheduler:load_state_dict(scheduler:state_dict())
StepLR
  Multiplies the rate by `gamma` every `step_size` epochs.
  > S.StepLR(optimizer, 30, 0.1)
MultiStepLR
  Multiplies the rate by `gamma` at each of some epochs.
  > S.MultiStepLR(optimizer, { 30, 80 }, 0.1)
ExponentialLR
  Multiplies the rate by `gamma` every epoch.
  > S.ExponentialLR(optimizer, 0.95)
ConstantLR
  Multiplies the rate by `factor` for the first `total_iters` epochs.
  > S.ConstantLR(optimizer, 0.5, 4):get_last_lr() --> {0.05}
LinearLR
  Multiplies the rate by a factor that goes evenly from one value to another in `total_iters` epochs: a warm-up.
  > S.LinearLR(optimizer, 0.01, 1, 100):get_last_lr() --> {0.001}
PolynomialLR
  Multiplies the first rate by `(1 - epoch / total_iters) ^ power`.
  > S.PolynomialLR(optimizer, 100, 2)
CosineAnnealingLR
  Lowers the rate to `eta_min` along half a cosine of `T_max` epochs.
  > S.CosineAnnealingLR(optimizer, 100)
CosineAnnealingWarmRestarts
  As `CosineAnnealingLR`, and starts again: first after `T_0` epochs, and then after `T_mult` times as many each time.
  Its `step` takes a fractional epoch.
  > S.CosineAnnealingWarmRestarts(optimizer, 10, 2)
OneCycleLR
  Raises the rate from `max_lr / div_factor` (25) to `max_lr` in the share `pct_start` (0.3) of the steps, then lowers
  it far below its start, and moves the momentum the other way. Step it after each batch.
  > S.OneCycleLR(optimizer, 1.0, { total_steps = 100 }):get_last_lr() --> {0.04}
LambdaLR
  The first rate times `lr_lambda(epoch)`, where the epoch starts at 0. There may be a function for each group.
  > S.LambdaLR(optimizer, function(epoch) return 1 / (epoch + 2) end):get_last_lr() --> {0.05}
MultiplicativeLR
  Multiplies the rate by `lr_lambda(epoch)` every epoch.
  > S.MultiplicativeLR(optimizer, function() return 0.95 end)
ReduceLROnPlateau
  Multiplies the rate by `factor` (0.1) when a metric has not improved for more than `patience` (10) epochs. The mode
  is "min", the default, or "max".
  > S.ReduceLROnPlateau(optimizer, { patience = 3 })
ReduceLROnPlateau.step
  Takes this epoch's metric, and lowers the rates if it has stalled.
  > local plateau = S.ReduceLROnPlateau(optimizer, { patience = 0 })
  > plateau:step(1.0)
  > plateau:step(1.0)
  > plateau:get_last_lr() --> {0.01}
SequentialLR
  Follows one scheduler after another, and changes at the epochs in `milestones`.
  > S.SequentialLR(optimizer, { S.LinearLR(optimizer, 0.1, 1, 5), S.CosineAnnealingLR(optimizer, 95) }, { 5 })
ChainedScheduler
  Steps several schedulers together, so that their factors multiply.
  > S.ChainedScheduler { S.ConstantLR(optimizer, 0.5), S.ExponentialLR(optimizer, 0.9) }
## Mixed precision
@
amp
  Training in 16-bit floats: `autocast` and `GradScaler`.
  > tycho.amp.GradScaler("cpu"):is_enabled() --> true
autocast (device_type: string, ...: any) -> any
  Runs products and convolutions on "cpu" or "cuda" in a 16-bit float. After an optional `{ dtype, enabled }` it takes a
  function and its arguments, and returns its results; without one it returns a guard for a `<close>` variable.
  > print(tycho.autocast("cpu", nn.Linear(2, 3), tycho.ones(2)).dtype) --> tycho.bfloat16
is_autocast_enabled -> boolean
  Whether autocast is on for a type of device, by default "cuda".
  > tycho.autocast("cpu", tycho.is_autocast_enabled, "cpu") --> true
get_autocast_dtype -> dtype
  The 16-bit dtype that autocast uses for a type of device.
  > tycho.get_autocast_dtype "cpu" --> tycho.bfloat16
amp.GradScaler
  Scales the loss, so that small float16 gradients do not become zero, and skips the steps in which one overflows. The
  defaults are "cuda", 65536, 2, 0.5 and 2000. One that is not enabled passes everything through.
  > local scaler = tycho.amp.GradScaler("cpu")
  > scaler:scale(w:square():sum()):backward()
  > scaler:step(optimizer)
  > scaler:update()
  > print(w) --> {0.8}
@ amp.GradScaler.
scale (self, outputs: Tensor|table) -> any
  A tensor, or a table of them, times the scale.
  > scaler:scale(w) --> {65536}
unscale_ (self, optimizer: table)
  Divides an optimiser's gradients by the scale, so that they can be read or clipped. Once an iteration.
  > scaler:scale(w:sum()):backward()
  > scaler:unscale_(optimizer)
  > print(w.grad) --> {1}
step (self, optimizer: table) -> any
  Unscales if need be, and takes the optimiser's step unless a gradient is infinite or NaN.
  > scaler:scale(w:sum() * tycho.inf):backward()
  > scaler:step(optimizer)
  > print(w) --> {1}
update
  Ends an iteration: lowers the scale after a skipped step, and raises it after `growth_interval` good ones. Or sets it.
  > scaler:scale(w:sum() * tycho.inf):backward()
  > scaler:step(optimizer)
  > scaler:update()
  > scaler:get_scale() --> 32768
is_enabled -> boolean
  Whether it scales at all.
  > scaler:is_enabled() --> true
get_scale -> number
  The scale in use.
  > scaler:get_scale() --> 65536
get_growth_factor -> number
  What the scale is multiplied by when it rises.
  > scaler:get_growth_factor() --> 2
get_backoff_factor -> number
  What the scale is multiplied by after an overflow.
  > scaler:get_backoff_factor() --> 0.5
get_growth_interval -> integer
  How many good steps in a row raise the scale.
  > scaler:get_growth_interval() --> 2000
set_growth_factor (self, new_factor: number)
  Sets what the scale is multiplied by when it rises.
  > scaler:set_growth_factor(4)
set_backoff_factor (self, new_factor: number)
  Sets what the scale is multiplied by after an overflow.
  > scaler:set_backoff_factor(0.25)
set_growth_interval (self, new_interval: integer)
  Sets how many good steps in a row raise the scale.
  > scaler:set_growth_interval(100)
state_dict -> table
  The scale and the settings, which `tycho.save` can write.
  > print(scaler:state_dict().scale) --> 65536
load_state_dict
  Goes on from what `state_dict` gave.
  > scaler:load_state_dict(scaler:state_dict())
]==]
