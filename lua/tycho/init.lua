-- Tycho: a tensor engine for Lua. This file gathers the public names; the larger parts load on first use.
local core = require "tycho.core"

-- Errors start with the nearest line outside this folder.
core.set_root(debug.getinfo(1, "S").source:match "^(.*)init%.lua$" or debug.getinfo(1, "S").source)

local builtin = require "tycho.ops"
local create = require "tycho.tensor.create"
local dtypes = require "tycho.tensor.dtypes"
local errors = require "tycho.errors"
local modes = require "tycho.modes"
local namespace = require "tycho.namespace"
local signature = require "tycho.signature"
require "tycho.tensor"

---Every built-in op, every dtype, and the names below.
---@class tycho
---@field [string] any
local tycho = builtin.exposed["function"]

local basics = {
  _VERSION = "Tycho " .. core.version,
  pi = math.pi,
  inf = math.huge,
  nan = math.abs(0 / 0),

  tensor = create.tensor,
  as_tensor = create.as_tensor,
  frombuffer = create.frombuffer,
  is_tensor = core.is_tensor,
  is_floating_point = core.members.is_floating_point,
  numel = core.members.numel,
  detach_ = core.members.detach_,

  no_grad = modes.no_grad,
  enable_grad = modes.enable_grad,
  inference_mode = modes.inference_mode,
  set_grad_enabled = modes.set_grad_enabled,
  is_grad_enabled = modes.is_grad_enabled,

  clock = core.clock,
  get_num_threads = core.get_num_threads,
  memory_allocated = core.memory_allocated,
}

for _, names in ipairs { basics, dtypes, (require "tycho.random") } do
  for name, value in pairs(names) do tycho[name] = value end
end

local read_handler = signature("set_warning_handler", "fn?: function")

---Sends warnings to `fn` instead of standard error; `nil` or `false` restores that.
---@param fn fun(message: string)|false|nil
function tycho.set_warning_handler(fn) errors.set_warning_handler(read_handler(fn)) end

local read_threads = signature("set_num_threads", "threads: integer")

---Sets how many threads an op may use, for the whole process.
---@param threads integer
function tycho.set_num_threads(threads) core.set_num_threads(read_threads(threads)) end

---The dtype of a Lua float, and of factories that are given none.
---@return tycho.dtype
function tycho.get_default_dtype() return core.default_dtype() end

local read_dtype = signature("set_default_dtype", "dtype: dtype")

---@param dtype tycho.dtype a floating-point one
function tycho.set_default_dtype(dtype)
  if not read_dtype(dtype).is_floating_point then
    errors.raise("set_default_dtype: argument 1 'dtype': expected a floating-point dtype, got %s", dtype)
  end
  core.default_dtype(dtype)
end

local read_dtypes = signature("promote_types", "type1: dtype, type2: dtype")

---The smallest dtype that holds both.
---@param ... any two dtypes
---@return tycho.dtype
function tycho.promote_types(...) return core.result_dtype(read_dtypes(...)) end

local read_operands = signature("result_type", "tensor: Tensor|number|boolean, other: Tensor|number|boolean")

---The dtype of an elementwise result.
---@param ... any two tensors or numbers
---@return tycho.dtype
function tycho.result_type(...) return core.result_dtype(read_operands(...)) end

return namespace("tycho", tycho, {
  amp = "tycho.amp",
  autocast = function() return require("tycho.amp.autocast").autocast end,
  get_autocast_dtype = function() return require("tycho.amp.autocast").get_autocast_dtype end,
  is_autocast_enabled = function() return require("tycho.amp.autocast").is_autocast_enabled end,
  autograd = "tycho.autograd",
  block_diag = function() return require("tycho.tensor.several").block_diag end,
  broadcast_shapes = function() return require("tycho.tensor.several").broadcast_shapes end,
  broadcast_tensors = function() return require("tycho.tensor.several").broadcast_tensors end,
  cuda = "tycho.cuda",
  datasets = "tycho.datasets",
  distributed = "tycho.distributed",
  distributions = "tycho.distributions",
  einsum = function() return require("tycho.linalg.einsum").einsum end,
  finfo = function() return require("tycho.tensor.limits").finfo end,
  func = "tycho.func",
  fuse = "tycho.fuse",
  iinfo = function() return require("tycho.tensor.limits").iinfo end,
  io = "tycho.io",
  library = "tycho.library",
  linalg = "tycho.linalg",
  load = "tycho.io.load",
  meshgrid = function() return require("tycho.tensor.several").meshgrid end,
  newaxis = function() return require("tycho.tensor.indexing").newaxis end,
  nn = "tycho.nn",
  ops = "tycho.library.namespaces",
  optim = "tycho.optim",
  plot = "tycho.plot",
  profiler = "tycho.profiler",
  progress = "tycho.progress",
  save = "tycho.io.save",
  set_printoptions = function() return require("tycho.tensor.format").set_printoptions end,
  tensordot = function() return require("tycho.linalg.products").tensordot end,
  testing = "tycho.testing",
  utils = "tycho.utils",
  vmap = "tycho.func.vmap",
}, builtin)
