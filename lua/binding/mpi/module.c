/* The module tycho.mpi: an extension whose private ops are the transport of tycho.distributed. It is apart from the
   engine so that Tycho builds and runs without MPI. */
#include "worker.h"

#include <lua.h>
#include <mpi.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* MPI belongs to the process, so one Lua state has it. */
static struct {
  _Atomic(ty_engine *) owner;
  const ty_api *api;
  pid_t process;
  bool threaded; /* a second thread may call MPI */
  int64_t facts[4];
} job;

enum { RANK, SIZE, LOCAL_RANK, NEIGHBOURS }; /* the last: ranks, this one too, that may run on this one's cores */

static ty_status failed(const ty_api *ty) { return ty->fail(TY_ESTATE, "%s", ty_mpi_failure()); }

/* A rank that fails must not wait for the others: it ends them. One that is done first tells them so, since they would
   wait for it for ever in their next collective. */
static void leave(int status, void *unused) {
  (void)unused;
  int finalized = 0;
  if (getpid() != job.process || MPI_Finalized(&finalized) != MPI_SUCCESS || finalized) return;
  (void)fflush(NULL);
  if (status != 0 && job.facts[SIZE] > 1) {
    ty_mpi_suspend();
    usleep(200000); /* a launcher drops the output that it has not passed on yet */
    (void)MPI_Abort(MPI_COMM_WORLD, status);
  }
  (void)ty_worker_wait(NULL);
  while (!ty_mpi_run(&(ty_mpi_job){TY_GROUP_AGREE, .text = "has ended"}, false))
    if (strncmp(ty_mpi_failure(), "MPI", 3) == 0) return;
  (void)MPI_Finalize();
}

#ifdef __GLIBC__
static void leave_at_exit(void) { (void)on_exit(leave, NULL); }
#else
/* Without the status, the others learn of a failure in their next collective. */
static void leave_unaware(void) { leave(0, NULL); }
static void leave_at_exit(void) { (void)atexit(leave_unaware); }
#endif

static bool count_neighbours(MPI_Comm machine, int ranks) {
  job.facts[NEIGHBOURS] = ranks;
#ifdef CPU_COUNT
  cpu_set_t own, *all = malloc(ranks * sizeof own);
  if (sched_getaffinity(0, sizeof own, &own) != 0) memset(&own, 0xFF, sizeof own);
  if (!all) return ty_mpi_succeeded(MPI_ERR_NO_MEM);
  bool known = ty_mpi_succeeded(MPI_Allgather(&own, sizeof own, MPI_BYTE, all, sizeof own, MPI_BYTE, machine));
  for (int i = 0; i < ranks && known; i++) {
    CPU_AND(&all[i], &all[i], &own);
    job.facts[NEIGHBOURS] -= CPU_COUNT(&all[i]) == 0;
  }
  free(all);
  return known;
#else
  return (void)machine, true;
#endif
}

static bool join(void) {
  int running = 0, level = 0, rank = 0, size = 1;
  (void)MPI_Initialized(&running); /* a host that has started MPI also ends it */
  if (!ty_mpi_succeeded(running ? MPI_Query_thread(&level)
                                : MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level)))
    return false;
  job.threaded = level >= (running ? MPI_THREAD_MULTIPLE : MPI_THREAD_SERIALIZED);
  job.process = getpid();
  (void)MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  (void)MPI_Comm_size(MPI_COMM_WORLD, &size);
  job.facts[RANK] = rank;
  job.facts[SIZE] = size;
  if (!running) {
    (void)MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    leave_at_exit();
  }
  MPI_Comm machine = MPI_COMM_NULL;
  if (!ty_mpi_succeeded(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine)))
    return false;
  (void)MPI_Comm_rank(machine, &rank);
  (void)MPI_Comm_size(machine, &size);
  job.facts[LOCAL_RANK] = rank;
  bool counted = count_neighbours(machine, size);
  (void)MPI_Comm_free(&machine);
  return counted;
}

static ty_status join_kernel(const ty_kernel_call *call) {
  ty_engine *owner = NULL;
  if (atomic_compare_exchange_strong(&job.owner, &owner, call->engine)) {
    job.api = call->api;
    if (!join()) return failed(call->api);
  } else if (owner != call->engine) {
    return call->api->fail(TY_ESTATE, "another Lua state of this process has joined the job already");
  }
  for (int i = RANK; i <= NEIGHBOURS; i++) call->results[i] = (ty_value){.tag = TY_V_INT, .integer = job.facts[i]};
  return TY_OK;
}

static ty_status library_kernel(const ty_kernel_call *call) {
  char text[MPI_MAX_LIBRARY_VERSION_STRING] = "";
  int length = 0;
  (void)MPI_Get_library_version(text, &length);
  text[strcspn(text, ",\n")] = '\0';
  return call->api->copy(call->results, call->engine,
                         (ty_value){.tag = TY_V_STRING, .count = (int32_t)strlen(text), .string = text});
}

static void release(void *tensor) { job.api->release(tensor); }

/* The child of a fork has the job's connections, but is no rank, and has no worker. */
static ty_status check_member(const ty_kernel_call *call) {
  if (job.owner != call->engine) return call->api->fail(TY_ESTATE, "this Lua state has not joined the job");
  return getpid() == job.process ? TY_OK : call->api->fail(TY_ESTATE, "a forked process has no part in the job");
}

static ty_status wait_kernel(const ty_kernel_call *call) {
  ty_status status = check_member(call);
  if (status != TY_OK) return status;
  return ty_worker_wait(release) ? TY_OK : failed(call->api);
}

static bool is_well_formed(const ty_mpi_job *work, const ty_array *array) {
  bool has_arithmetic = work->dtype != TY_BOOL && work->dtype != TY_FLOAT16 && work->dtype != TY_BFLOAT16;
  return array->ndim == 1 && (array->numel < 2 || array->stride[0] == 1) && work->kind != TY_GROUP_UNKNOWN &&
         (work->kind > TY_GROUP_MAX || has_arithmetic) && work->root >= 0 && work->root < job.facts[SIZE];
}

static ty_status run_kernel(const ty_kernel_call *call) {
  enum { DATA, KIND, ROOT, TEXT, BACKGROUND };
  const ty_api *ty = call->api;
  ty_tensor *data = call->args[DATA].tensor;
  ty_array array;
  ty_status status = check_member(call);
  if (status == TY_OK) status = ty->write(&array, data);
  if (status != TY_OK) return status;
  ty_group_kind kind = ty_group_kind_named(call->args[KIND].string);
  ty_mpi_job work = {kind, (int)call->args[ROOT].integer, array.dtype, array.data, array.numel};
  (void)snprintf(work.text, sizeof work.text, "%s", call->args[TEXT].string);
  if (!is_well_formed(&work, &array)) return ty->fail(TY_EVALUE, "that is no collective");
  if (call->args[BACKGROUND].integer && job.threaded && ty_worker_add(&work, data)) {
    ty->retain(data);
    return TY_OK;
  }
  status = wait_kernel(call);
  return status != TY_OK || ty_mpi_run(&work, false) ? status : failed(ty);
}

static ty_status open_mpi(const ty_api *ty, ty_engine *engine) {
  static const struct {
    const char *name, *signature;
    ty_extension_kernel *kernel;
  } ops[] = {
      {"distributed::_library", "() -> str", library_kernel},
      {"distributed::_join", "() -> (int, int, int, int)", join_kernel},
      {"distributed::_run", "(Tensor(a!) data, str kind, int root, str text, bool background) -> ()", run_kernel},
      {"distributed::_wait", "() -> ()", wait_kernel},
  };
  ty_status status = TY_OK;
  for (size_t i = 0; i < sizeof ops / sizeof *ops && status == TY_OK; i++) {
    char schema[128];
    (void)snprintf(schema, sizeof schema, "%s%s", ops[i].name, ops[i].signature);
    status = ty->define(engine, schema);
    if (status == TY_OK) status = ty->impl(engine, ops[i].name, "CPU", ops[i].kernel, NULL);
  }
  return status;
}

TY_EXTENSION(tycho_mpi, open_mpi)
