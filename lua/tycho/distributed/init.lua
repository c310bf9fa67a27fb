-- tycho.distributed. Ranks count from 0, as MPI's do.
local core = require "tycho.core"
local declare = require "tycho.library.declare"
local errors = require "tycho.errors"
local group = require "tycho.distributed.group"
local namespace = require "tycho.namespace"
local signature = require "tycho.signature"

local REDUCTIONS = { sum = "sum", avg = "sum", product = "product", min = "min", max = "max" }

local distributed = {}

---A collective is an op with no derivative, so a gradient that reaches one is an error, and transforms see its write.
---@param schema string
---@param kernel function
---@return tycho.Op
local function collective(schema, kernel)
  return declare.op("distributed::" .. schema, { forward = kernel }, declare.place_of(kernel, ""), {})
end

---@param tensor tycho.Tensor
---@return string
local function described(tensor) return ("%s %s"):format(tostring(tensor.dtype):match "%w+$", tensor.shape) end

---Runs a collective on the elements of `tensor`, as `dtype`, and leaves the result in it.
---@param tensor tycho.Tensor
---@param dtype tycho.dtype
---@param run fun(data: tycho.Tensor)
local function in_place(tensor, dtype, run)
  local packed = tensor:to(dtype):contiguous()
  run(packed:view(-1))
  if packed ~= tensor then tensor:copy_(packed) end
end

local all_reduce = collective("all_reduce(Tensor(a!) tensor, str op='sum') -> ()", function(tensor, op)
  local size = group.job "all_reduce".size
  if not REDUCTIONS[op] then
    errors.raise([['op': expected "sum", "avg", "product", "min" or "max", got "%s"]], op)
  elseif op == "avg" and not tensor:is_floating_point() then
    errors.raise("an average needs a floating-point dtype, got %s", tensor.dtype)
  end
  in_place(tensor, group.reduced_dtype(tensor.dtype), function(data)
    group.run(REDUCTIONS[op], data, ("calls all_reduce (%s) of %s"):format(op, described(tensor)))
    if op == "avg" then data:div_(size) end
  end)
end)

local broadcast = collective("broadcast(Tensor(a!) tensor, int src) -> ()", function(tensor, src)
  local size = group.job "broadcast".size
  if src < 0 or src >= size then errors.raise("'src': expected a rank from 0 to %d, got %d", size - 1, src) end
  in_place(tensor, tensor.dtype, function(data)
    group.run("broadcast", data, ("calls broadcast from rank %d of %s"):format(src, described(tensor)), { root = src })
  end)
end)

local all_gather = collective("all_gather(Tensor(a!)[] tensor_list, Tensor tensor) -> ()", function(list, tensor)
  local job = group.job "all_gather"
  if #list ~= job.size then errors.raise("'tensor_list': expected %d tensors, one a rank, got %d", job.size, #list) end
  for position, entry in ipairs(list) do
    if entry.shape ~= tensor.shape or entry.dtype ~= tensor.dtype then
      errors.raise("'tensor_list': expected %s %s like the tensor, got %s %s at entry %d", tensor.dtype, tensor.shape,
        entry.dtype, entry.shape, position)
    end
  end
  local all = tensor:new_empty { job.size, tensor:numel() }
  all[job.rank + 1] = tensor:reshape(-1)
  group.run("gather", all:view(-1), "calls all_gather of " .. described(tensor))
  for position, entry in ipairs(list) do entry:copy_(all[position]:view(tensor.shape)) end
end)

distributed.all_reduce = core.op_function(all_reduce)
distributed.broadcast = core.op_function(broadcast)
distributed.all_gather = core.op_function(all_gather)

---Whether this build has MPI.
---@return boolean
function distributed.is_available() return (group.is_available()) end

---@return boolean
function distributed.is_initialized() return group.joined ~= nil end

local read_backend = signature("init_process_group", "backend?: string")

---Joins the job that the launcher started, or makes a job of one, unless it has done so. The tensors' devices choose
---between MPI and NCCL, so PyTorch's names for a back end all mean the same.
---@param ... any backend
function distributed.init_process_group(...)
  local backend = read_backend(...)
  if backend and backend ~= "mpi" and backend ~= "nccl" and backend ~= "gloo" then
    errors.raise([[init_process_group: argument 1 'backend': expected "mpi", "nccl" or "gloo", got "%s"]], backend)
  end
  if not group.joined then group.join() end
end

---Leaves the job. The end of the process does so too.
function distributed.destroy_process_group()
  group.job "destroy_process_group"
  group.wait()
  group.joined = nil
end

---@return integer
function distributed.get_rank() return group.job "get_rank".rank end

---@return integer
function distributed.get_world_size() return group.job "get_world_size".size end

---The number of this rank among those on its machine.
---@return integer
function distributed.get_node_local_rank() return group.job "get_node_local_rank".local_rank end

---Returns once every rank has called it.
function distributed.barrier()
  group.job "barrier"
  group.agree "calls barrier"
end

return namespace("tycho.distributed", distributed)
