-- The job that this process belongs to, and collectives on contiguous vectors that nobody else touches meanwhile.
local core = require "tycho.core"
local errors = require "tycho.errors"
local ops = require("tycho.ops").ops

local dtypes = core.dtypes

-- Each launcher says in one of these how many ranks it has started.
local LAUNCHED = { "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS" }

local group = {
  ---@type { rank: integer, size: integer, local_rank: integer }?
  joined = nil,
}

---@param name string
---@return tycho.Op
local function mpi(name) return core.find_op("distributed::_" .. name) end

---@return boolean
---@return string? missing
function group.is_available()
  if not package.searchpath("tycho.mpi", package.cpath) then
    return false, "Tycho was built without MPI: install one with its headers (on Debian, mpich and libmpich-dev), and "
      .. "build Tycho again"
  end
  local ok, problem = pcall(require, "tycho.mpi")
  return ok, not ok and "the MPI that Tycho was built with cannot be loaded: " .. tostring(problem) or nil
end

function group.join()
  local available, missing = group.is_available()
  if not available then errors.raise("init_process_group: %s", missing) end
  local rank, size, local_rank, neighbours = mpi "join" ()
  for _, variable in ipairs(size == 1 and LAUNCHED or {}) do
    local launched = math.tointeger(tonumber(os.getenv(variable) or 1)) or 1
    if launched > 1 then
      errors.raise("init_process_group: the launcher started %d ranks (%s), but each finds itself alone: use the "
        .. "launcher of the MPI that Tycho was built with (%s), or with Slurm its --mpi option", launched, variable,
        mpi "library" ():gsub("%s+", " "))
    end
    if os.getenv(variable) then break end -- mpirun may itself run in a step of Slurm's
  end
  core.share_threads(neighbours)
  group.joined = { rank = rank, size = size, local_rank = local_rank }
end

---@param name string the caller, for the message
---@return { rank: integer, size: integer, local_rank: integer }
function group.job(name)
  if not group.joined then errors.raise("%s: call tycho.distributed.init_process_group() first", name) end
  return group.joined
end

---Calls an op of the transport. Its message is about the job, so it is raised without the op's private name.
---@param name string
---@param ... any
local function transport(name, ...)
  local ok, message = pcall(mpi(name) --[[@as function]], ...)
  if not ok then error(type(message) == "string" and message:gsub("distributed::_%w+: ", "", 1) or message, 0) end
end

---Returns once every rank has come with the same text, and raises if any has another.
---@param text string what this rank does, as in "calls barrier"
function group.agree(text) transport("run", ops.empty(0), "agree", 0, text, false) end

---@param holds any
---@return boolean everywhere
local function on_all_ranks(holds)
  local flag = ops.full({ 1 }, holds and 1 or 0)
  transport("run", flag, "min", 0, "starts NCCL", false)
  return flag:item() == 1
end

---The device whose tensors NCCL carries: nil until one has come, and false if NCCL cannot be used.
---@type (string|false)?
local nccl_device

---@param device string
---@return integer
local function gpu_of(device) return math.tointeger(device:match "%d+") or 0 end

---@param device string
---@return boolean joined
local function join_nccl(device)
  local job, gpu = group.job "NCCL", gpu_of(device)
  local id = job.size > 1 and core.nccl_prepare(gpu, job.rank == 0)
  if not on_all_ranks(id) then return false end
  local shared = core.from_bytes(id, dtypes.uint8)
  transport("run", shared, "broadcast", 0, "starts NCCL", false)
  local ok, problem = pcall(core.nccl_join, gpu, shared:tobytes(), job.rank, job.size)
  if on_all_ranks(ok) then return true end
  if job.rank == 0 then
    errors.warn("tensors on GPUs go through the host, since NCCL does not start, as when ranks share a GPU: %s",
      problem or "it fails on another rank")
  end
  return false
end

---What is under way: the vectors that NCCL has, and for others on a GPU, their copies on the host.
---@type table<tycho.Tensor, tycho.Tensor|false>
local travelling = {}

---Ends the collectives that were started in the background.
function group.wait()
  local arrived = travelling
  travelling = {}
  if nccl_device then core.nccl_wait(gpu_of(nccl_device)) end
  transport "wait"
  for data, copy in pairs(arrived) do
    if copy then data:copy_(copy) end
  end
end

---The dtype in which the transports can reduce values of `dtype`.
---@param dtype tycho.dtype
---@return tycho.dtype
function group.reduced_dtype(dtype)
  if dtype == dtypes.float16 or dtype == dtypes.bfloat16 then return dtypes.float32 end
  return (dtype == dtypes.bool or dtype == dtypes.int16) and dtypes.int32 or dtype
end

---Runs a collective in place. In the `background`, `data` is ready after the next `wait`.
---@param kind "sum"|"product"|"min"|"max"|"broadcast"|"gather"
---@param data tycho.Tensor a vector
---@param text string as for `agree`; it must tell the dtype and the size
---@param options { root: integer?, background: boolean? }?
function group.run(kind, data, text, options)
  local root, background, device = options and options.root or 0, options and options.background or false, data.device
  if device ~= "cpu" then text = text .. " on a GPU" end
  if device ~= "cpu" and nccl_device == nil then
    group.agree(text)
    nccl_device = join_nccl(device) and device
  end
  if device == nccl_device then
    group.agree(text .. " through NCCL")
    travelling[data] = false
    core.nccl_start(gpu_of(device), data, kind, root)
  else
    local copy = data:cpu()
    transport("run", copy, kind, root, text, background)
    travelling[data] = copy ~= data and copy or nil
  end
  if not background then group.wait() end
end

return group
