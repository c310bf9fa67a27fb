return [==[
# Several processes
## The job
> local dist = tycho.distributed
distributed
  Training over the processes that `mpirun` starts. Their ranks count from 0.
  > print(tycho.distributed.is_available())
@ distributed.
is_available -> boolean
  Whether Tycho was built with MPI.
  > print(dist.is_available())
init_process_group
  Joins the job that the launcher started, or makes a job of one. The tensors' devices choose between MPI and NCCL,
  whatever `backend` says.
  > dist.init_process_group()
is_initialized -> boolean
  Whether this process has joined its job.
  > print(dist.is_initialized())
destroy_process_group
  Leaves the job, as the end of the process does.
  > dist.init_process_group()
  > dist.destroy_process_group()
get_rank get_node_local_rank -> integer
  The number of this process, from 0: in the job, or among those on its machine.
  > dist.init_process_group()
  > print(dist.get_rank(), dist.get_node_local_rank())
get_world_size -> integer
  How many processes the job has.
  > dist.init_process_group()
  > print(dist.get_world_size())
## Collectives
all_reduce (tensor: Tensor, op?: string)
  Replaces a tensor by its sum over the ranks, or by its "avg", "product", "min" or "max".
  > dist.init_process_group()
  > dist.all_reduce(tycho.ones(2), { op = "avg" })
broadcast (tensor: Tensor, src: integer)
  Gives a tensor the values that it has on the rank `src`.
  > dist.init_process_group()
  > dist.broadcast(tycho.ones(2), 0)
all_gather (tensor_list: list, tensor: Tensor)
  Copies the tensor of rank n into entry n + 1 of the list, on every rank.
  > dist.init_process_group()
  > dist.all_gather(tycho.empty(dist.get_world_size(), 2):unbind(), tycho.ones(2))
barrier
  Returns once every rank has called it.
  > dist.init_process_group()
  > dist.barrier()
## Training
@
nn.parallel
  Modules that run over several processes.
  > print(nn.parallel.DistributedDataParallel)
nn.parallel.DistributedDataParallel
  Runs `module`, which starts with rank 0's values. When a backward pass ends, its parameters' `grad` is the average
  over the ranks. Unused parameters are always allowed.
  > dist.init_process_group()
  > nn.parallel.DistributedDataParallel(nn.Linear(2, 1))(tycho.ones(2)):backward()
nn.parallel.DistributedDataParallel.no_sync (self, fn?: function, ...: any) -> any
  The gradients of the forwards in `fn(...)`, or until the guard closes, add up on each rank. The next step averages
  them.
  > dist.init_process_group()
  > local model = nn.parallel.DistributedDataParallel(nn.Linear(2, 1))
  > model:no_sync(function() model(tycho.ones(2)):backward() end)
utils.data.DistributedSampler
  One rank's share of a data set's positions. A few are repeated, or with `drop_last` dropped, to make the shares equal.
  > print(#tycho.utils.data.DistributedSampler(tycho.zeros(7), 2, 0)) --> 4
utils.data.DistributedSampler.set_epoch
  Chooses the order of the next passes. Every rank gives the same number.
  > tycho.utils.data.DistributedSampler(tycho.zeros(7), 2, 0):set_epoch(2)
]==]
