-- tycho.utils.data
local datasets = require "tycho.utils.data.datasets"
local namespace = require "tycho.namespace"
local samplers = require "tycho.utils.data.samplers"

return namespace("tycho.utils.data", {
  BatchSampler = samplers.BatchSampler,
  ConcatDataset = datasets.ConcatDataset,
  DataLoader = require "tycho.utils.data.loader",
  RandomSampler = samplers.RandomSampler,
  Subset = datasets.Subset,
  TensorDataset = datasets.TensorDataset,
  WeightedRandomSampler = samplers.WeightedRandomSampler,
  default_collate = require "tycho.utils.data.collate",
  random_split = datasets.random_split,
}, { DistributedSampler = "tycho.distributed.sampler" })
