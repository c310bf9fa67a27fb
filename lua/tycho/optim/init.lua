-- tycho.optim
local adam = require "tycho.optim.adam"
local namespace = require "tycho.namespace"

return namespace("tycho.optim", {
  Adam = adam.Adam,
  AdamW = adam.AdamW,
  Optimizer = require "tycho.optim.optimizer",
  SGD = require "tycho.optim.sgd",
}, {
  Adagrad = "tycho.optim.adagrad",
  LBFGS = "tycho.optim.lbfgs",
  RMSprop = "tycho.optim.rmsprop",
  lr_scheduler = "tycho.optim.lr_scheduler",
})
