-- Well-known datasets, from files that are on this machine.
local tycho = require "tycho"
local core = require "tycho.core"
local errors = require "tycho.errors"
local namespace = require "tycho.namespace"
local signature = require "tycho.signature"
local files = require "tycho.io.file"

local SIDE, CLASSES = 28, 10
local NO_SUCH_FILE = 2 -- ENOENT

---@class tycho.datasets.Source
---@field name string
---@field root string
---@field remedy string what to do about a missing file

---@param path string
---@return boolean
local function exists(path)
  local file <close>, _, code = io.open(path, "rb")
  return file ~= nil or code ~= NO_SUCH_FILE
end

---@param source tycho.datasets.Source
---@param stem string the path without .gz
---@return tycho.Tensor bytes
---@return string path
local function read_bytes(source, stem)
  local path = exists(stem) and stem or stem .. ".gz"
  if not exists(path) then
    errors.raise("%s: cannot find '%s', with or without .gz; %s", source.name, stem, source.remedy)
  end
  return files.read(source.name, path, function(input)
    local tensor = files.check(core.read_idx(input))
    if tensor.dtype ~= tycho.uint8 then files.refuse("expected uint8 elements, got %s", tensor.dtype) end
    return tensor, path
  end)
end

---@param source tycho.datasets.Source
---@param ... any
---@return tycho.Tensor images
---@return tycho.Tensor labels
local function read_images_and_labels(source, ...)
  local name = source.name
  local train, root = signature(name, "train?: boolean, root?: string")(...)
  root = root or source.root
  files.check_path(name, 2, "root", root)
  local prefix = root:gsub("/$", "") .. (train == false and "/t10k" or "/train")

  local images, images_path = read_bytes(source, prefix .. "-images-idx3-ubyte")
  if images.ndim ~= 3 or images:size(2) ~= SIDE or images:size(3) ~= SIDE then
    errors.raise("%s: '%s': expected images of shape {N, %d, %d}, got %s", name, images_path, SIDE, SIDE, images.shape)
  end
  local labels, labels_path = read_bytes(source, prefix .. "-labels-idx1-ubyte")
  if labels.ndim ~= 1 or #labels ~= #images then
    errors.raise("%s: '%s': expected %d labels, one for each image, got the shape %s", name, labels_path, #images,
      labels.shape)
  end
  local highest = #labels > 0 and labels:max():item() or 0
  if highest >= CLASSES then
    errors.raise("%s: '%s': expected labels from 0 to %d, got %d", name, labels_path, CLASSES - 1, highest)
  end
  return images:unsqueeze(2):to(tycho.float32):div_(255), labels:to(tycho.int64):add_(1)
end

local datasets = {}

---Zalando's Fashion-MNIST: 60,000 pictures of clothes to train on, and 10,000 to test on.
---@param ... any the keywords `train` (false for the test set) and `root` (the folder of the four IDX files)
---@return tycho.Tensor images N×1×28×28, from 0 to 1
---@return tycho.Tensor labels from 1 to 10
function datasets.fashion_mnist(...)
  return read_images_and_labels({
    name = "fashion_mnist",
    root = "/usr/share/datasets/fashion-mnist",
    remedy = "install it with 'apt-get install dataset-fashion-mnist', or pass the folder of its four files as root",
  }, ...)
end

---MNIST: 60,000 handwritten digits to train on, and 10,000 to test on.
---@param ... any the keywords `train` (false for the test set) and `root` (the folder of the four IDX files)
---@return tycho.Tensor images N×1×28×28, from 0 to 1
---@return tycho.Tensor labels from 1 to 10: the digit plus 1
function datasets.mnist(...)
  return read_images_and_labels({
    name = "mnist",
    root = "/usr/share/datasets/mnist",
    remedy = "download MNIST's four IDX files, and pass their folder as root",
  }, ...)
end

return namespace("tycho.datasets", datasets)
