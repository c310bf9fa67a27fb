-- The optimisers' updates of one parameter, each in a single pass over memory.
local op = require("tycho.ops.builtin").op

op("_sgd_step(Tensor(a!) param, Tensor grad, Tensor(b!)? momentum_buffer, bool first_step, float lr, float momentum, "
  .. "float dampening, float weight_decay, bool nesterov, bool maximize) -> ()") { backward = false }

op("_adam_step(Tensor(a!) param, Tensor grad, Tensor(b!) exp_avg, Tensor(c!) exp_avg_sq, Tensor(d!)? max_exp_avg_sq, "
  .. "int step, float lr, float beta1, float beta2, float eps, float weight_decay, bool decoupled, bool maximize) -> ()"
) { backward = false }
