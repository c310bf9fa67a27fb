-- Tensors that travel together, as one vector.
local group = require "tycho.distributed.group"
local ops = require("tycho.ops").ops

local buckets = {}

---@class tycho.Bucket
---@field [integer] tycho.Tensor of one dtype and device
---@field sizes integer[] their counts of elements
---@field bytes integer
---@field label string differs between ranks whose tensors do

---@param text string
---@param hash integer
---@return integer
local function hashed(text, hash)
  for position = 1, #text do hash = hash * 1000003 + text:byte(position) end
  return hash
end

---Shares the tensors out, in order. A bucket is closed once it holds `limit` bytes, or `first_limit` for the first.
---@param entries tycho.nn.Entry[]
---@param limit number
---@param first_limit number?
---@return tycho.Bucket[]
function buckets.of(entries, limit, first_limit)
  local all, open, hashes, firsts = {}, {}, {}, {}
  for _, entry in ipairs(entries) do
    local tensor = entry.value
    local kind = tostring(tensor.dtype) .. tensor.device
    if not open[kind] then
      open[kind] = { sizes = {}, bytes = 0 }
      table.insert(all, open[kind])
      firsts[#all] = entry.name
    end
    local bucket = open[kind]
    table.insert(bucket, tensor)
    table.insert(bucket.sizes, tensor:numel())
    bucket.bytes = bucket.bytes + tensor:numel() * tensor:element_size()
    hashes[bucket] = hashed(entry.name .. tostring(tensor.shape), hashes[bucket] or 0)
    if bucket.bytes >= (bucket == all[1] and first_limit or limit) then open[kind] = nil end
  end
  for number, bucket in ipairs(all) do
    bucket.label = ("bucket %d of %d (%d of %s, %d bytes, digest %x of their names and shapes in order, from '%s')")
      :format(number, #all, #bucket, bucket[1].dtype, bucket.bytes, hashes[bucket], firsts[number])
  end
  return all
end

---Gives every rank's tensors the values of rank 0's. Nothing may be recording.
---@param entries tycho.nn.Entry[]
---@param limit number as for `of`
---@param what string for the message, if the ranks' tensors differ
function buckets.broadcast(entries, limit, what)
  for _, bucket in ipairs(buckets.of(entries, limit)) do
    local vectors = {}
    for i, tensor in ipairs(bucket) do vectors[i] = tensor:reshape(-1) end
    local data = ops.cat(vectors)
    group.run("broadcast", data, ("shares %s, %s"):format(what, bucket.label))
    for i, part in ipairs(data:split(bucket.sizes)) do bucket[i]:copy_(part:view(bucket[i].shape)) end
  end
end

return buckets
