return [==[
# The process, GPUs and tools
> local x = tycho.ones(64, 64)
> local report = tycho.profiler.profile(tycho.matmul, x, x)
## Settings
tycho
  The module that `require "tycho"` returns. Positions count from 1, and one last table takes arguments by name.
  > tycho.ones(2, 3):sum(2, { keepdim = true }) --> {{3}, {3}}
_VERSION: string
  The name and the number of this release.
  > print(tycho._VERSION)
get_num_threads () -> integer
  How many threads an op may use.
  > print(tycho.get_num_threads())
set_num_threads
  Sets how many threads an op may use, for the whole process.
  > tycho.set_num_threads(tycho.get_num_threads())
set_printoptions
  Sets how tensors print: the digits, how many elements a tensor may have before it is cut down to `edgeitems` at each
  end, and the width of a line. A profile is "default", "short" or "full".
  > tycho.set_printoptions { precision = 2 }
  > print(tycho.rand(3))
  > tycho.set_printoptions { profile = "default" }
set_warning_handler (fn?: function|boolean)
  Sends each warning to `fn(message)` rather than to standard error. nil restores that.
  > tycho.set_warning_handler(error)
  > tycho.set_warning_handler(nil)
clock () -> number
  Seconds on a clock that never goes back. Unlike `os.clock`, it counts waiting, and counts threads once.
  > local start = tycho.clock()
  > x:matmul(x)
  > print(tycho.clock() - start)
memory_allocated () -> integer
  The bytes of the elements of all tensors, with those that are not yet collected.
  > print(tycho.memory_allocated())
## GPUs
cuda
  NVIDIA's GPUs. They are numbered from 0, as the driver has it. Where a function takes a device, it is "cuda",
  "cuda:N" or N.
  > local device = tycho.cuda.is_available() and "cuda" or "cpu"
  > tycho.ones(2, { device = device }):sum() --> 2
@ cuda.
is_available -> boolean
  Whether there is a GPU to use. If not, `tycho info` says why.
  > print(tycho.cuda.is_available())
device_count -> integer
  The number of GPUs.
  > print(tycho.cuda.device_count())
get_device_name -> string
  The name of a GPU.
  > if tycho.cuda.is_available() then print(tycho.cuda.get_device_name(0)) end
get_device_capability -> integer, integer
  The major and the minor number of a GPU's compute capability.
  > if tycho.cuda.is_available() then print(tycho.cuda.get_device_capability(0)) end
get_device_properties -> table
  A GPU's `name`, `major`, `minor`, `multi_processor_count` and `total_memory`.
  > if tycho.cuda.is_available() then print(tycho.cuda.get_device_properties(0).total_memory) end
synchronize
  Waits for the work on a GPU, or on all, and raises if a part of it failed. Call it before reading a clock.
  > tycho.cuda.synchronize()
memory_allocated -> integer
  The bytes that tensors hold on a GPU.
  > print(tycho.cuda.memory_allocated())
max_memory_allocated -> integer
  The most bytes that tensors have held on a GPU at once.
  > print(tycho.cuda.max_memory_allocated())
reset_peak_memory_stats
  Starts `max_memory_allocated` again from what is held now.
  > tycho.cuda.reset_peak_memory_stats()
memory_reserved -> integer
  The bytes that Tycho has from the driver, with those that it keeps for later tensors.
  > print(tycho.cuda.memory_reserved())
empty_cache
  Gives the memory that no reachable tensor needs back to the driver.
  > tycho.cuda.empty_cache()
compile -> Op
  Compiles CUDA C, and returns its `extern "C" __global__` function of that name as an op. That takes tensors for
  pointers, then `{ grid, block, shared }`.
  > if tycho.cuda.is_available() then
  >   local fill = tycho.cuda.compile('extern "C" __global__ void fill(float *p) { p[threadIdx.x] = 7; }', "fill")
  >   fill(tycho.empty(4, { device = "cuda" }), { grid = 1, block = 4 })
  > end
@
## Progress and profiles
progress -> function
  For a `for` loop: yields a loader's batches, or 1 to a count. On a terminal it shows how far the loop is, its rate,
  the time left, and the numbers or one-element tensors that the loop puts in `show`, which it reads twice a second.
  > local live = {}
  > for step in tycho.progress(3, { label = "training", show = live }) do live.loss = x:mul_(step):mean() end
profiler
  Time and memory by op.
  > print(tycho.profiler.profile(tycho.matmul, x, x):table())
profiler.profile (fn: function, ...: any) -> ProfileReport, any
  Runs `fn(...)`, and returns a report on its ops, then its results.
  > local report, total = tycho.profiler.profile(function() return x:sum() end)
  > print(report, total)
profiler.record_function (name: string, fn?: function, ...: any) -> any
  Shows `fn(...)` under a name in any profile that is running, and returns its results. Without `fn` it returns a guard
  for a `<close>` variable.
  > tycho.profiler.record_function("total", tycho.sum, x) --> 4096
ProfileReport: type
  What `profiler.profile` measured. It prints as its table.
  > print(report)
ProfileReport.table (self, sort_by?: string, row_limit?: integer) -> string
  A text with a line for each op, backward step and region. It sorts by "self_cpu_time_total", the default,
  "cpu_time_total", "count", "self_cpu_memory_usage" or "cpu_memory_usage".
  > print(report:table { sort_by = "count", row_limit = 10 })
ProfileReport.export_chrome_trace (self, path: string)
  Writes each event as JSON, for Perfetto or chrome://tracing.
  > report:export_chrome_trace "trace.json"
## Testing
testing
  Assertions for tests.
  > tycho.testing.assert_close(x:sum(), tycho.tensor(4096.0))
testing.assert_close
  Raises unless two tensors, numbers or nested tables of them are within `atol + rtol * abs(expected)` of each other.
  The dtype decides the default tolerances. The error says where they differ most, in positions from 1.
  > tycho.testing.assert_close({ x, 0.3 }, { x:clone(), 0.1 + 0.2 })
]==]
