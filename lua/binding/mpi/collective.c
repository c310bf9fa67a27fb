#include "collective.h"

#include <math.h>
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum { PIECE_BYTES = 64 << 20 }; /* MPI counts in int, and takes a buffer as large as a reduction's data */

static char failure[3 * TY_MPI_TEXT + MPI_MAX_ERROR_STRING];

/* Held while a collective runs, except between its looks at a request. */
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

void ty_mpi_suspend(void) { pthread_mutex_lock(&turn); }

const char *ty_mpi_failure(void) { return failure; }

bool ty_mpi_succeeded(int code) {
  if (code == MPI_SUCCESS) return true;
  char text[MPI_MAX_ERROR_STRING] = "";
  int length = 0;
  (void)MPI_Error_string(code, text, &length);
  (void)snprintf(failure, sizeof failure, "MPI failed: %s", text);
  return false;
}

/* MPI's own waits spin. This one yields, and after `patience` seconds sleeps between its looks. */
static bool finish(int code, MPI_Request *request, double patience) {
  double start = MPI_Wtime();
  for (int done = 0; code == MPI_SUCCESS && (code = MPI_Test(request, &done, MPI_STATUS_IGNORE), !done);) {
    bool patient = MPI_Wtime() - start < patience;
    pthread_mutex_unlock(&turn);
    if (patient)
      sched_yield();
    else
      nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
    pthread_mutex_lock(&turn);
  }
  return ty_mpi_succeeded(code);
}

static const double FOREVER = 1e30;

static bool fetch_text(char *out, const ty_mpi_job *job, int rank) {
  memcpy(out, job->text, TY_MPI_TEXT);
  return ty_mpi_succeeded(MPI_Bcast(out, TY_MPI_TEXT, MPI_CHAR, rank, MPI_COMM_WORLD));
}

/* Says what rank 0 does, and the first rank that differs from it. */
static bool describe_disagreement(const ty_mpi_job *job, int rank, int size) {
  char first[TY_MPI_TEXT], other[TY_MPI_TEXT];
  if (!fetch_text(first, job, 0)) return false;
  int differing = strcmp(first, job->text) != 0 ? rank : size - 1;
  if (ty_mpi_succeeded(MPI_Allreduce(MPI_IN_PLACE, &differing, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD)) &&
      fetch_text(other, job, differing))
    (void)snprintf(failure, sizeof failure, "the ranks disagree: rank 0 %s, but rank %d %s", first, differing, other);
  return false;
}

static bool agree(const ty_mpi_job *job, int rank, int size, double patience) {
  uint64_t hash = 0;
  for (const char *at = job->text; *at; at++) {
    hash = (hash + (uint8_t)*at) * UINT64_C(0x9E3779B97F4A7C15);
    hash ^= hash >> 32;
  }
  uint64_t bits[] = {hash, ~hash}; /* all are equal if no bit is both set somewhere and clear somewhere */
  MPI_Request request = MPI_REQUEST_NULL;
  if (!finish(MPI_Iallreduce(MPI_IN_PLACE, bits, 2, MPI_UINT64_T, MPI_BOR, MPI_COMM_WORLD, &request), &request,
              patience))
    return false;
  return !(bits[0] & bits[1]) || describe_disagreement(job, rank, size);
}

/* With a NaN, MPI's own minimum and maximum give each rank another result, and some MPIs compare bytes as signed. */
#define KEEP(type)                                                                                                     \
  for (int i = 0; i < *count; i++) {                                                                                   \
    type given = ((const type *)in)[i], *kept = (type *)inout + i;                                                     \
    if (beats(given, *kept, greatest)) *kept = given;                                                                  \
  }

static bool beats(double given, double kept, bool greatest) {
  if (given == kept) return !signbit(given) == greatest;
  return isnan(given) || (greatest ? given > kept : given < kept);
}

static void keep_extremes(const void *in, void *inout, const int *count, MPI_Datatype type, bool greatest) {
  if (type == MPI_FLOAT) KEEP(float)
  if (type == MPI_DOUBLE) KEEP(double)
  if (type == MPI_UINT8_T) KEEP(uint8_t)
}

static void keep_least(void *in, void *inout, int *count, MPI_Datatype *type) {
  keep_extremes(in, inout, count, *type, false);
}

static void keep_greatest(void *in, void *inout, int *count, MPI_Datatype *type) {
  keep_extremes(in, inout, count, *type, true);
}

static bool reduce_by(const ty_mpi_job *job, int64_t size, MPI_Op op) {
  const MPI_Datatype types[] = {
      [TY_UINT8] = MPI_UINT8_T, [TY_INT8] = MPI_INT8_T,   [TY_INT16] = MPI_INT16_T, [TY_INT32] = MPI_INT32_T,
      [TY_INT64] = MPI_INT64_T, [TY_FLOAT32] = MPI_FLOAT, [TY_FLOAT64] = MPI_DOUBLE};
  MPI_Request request = MPI_REQUEST_NULL;
  for (int64_t done = 0; done < job->count; done += PIECE_BYTES / size) {
    int count = (int)(job->count - done < PIECE_BYTES / size ? job->count - done : PIECE_BYTES / size);
    int code = MPI_Iallreduce(MPI_IN_PLACE, (char *)job->data + done * size, count, types[job->dtype], op,
                              MPI_COMM_WORLD, &request);
    if (!finish(code, &request, FOREVER)) return false;
  }
  return true;
}

static bool reduce(const ty_mpi_job *job, int64_t size) {
  const MPI_Op ops[] = {
      [TY_GROUP_SUM] = MPI_SUM, [TY_GROUP_PRODUCT] = MPI_PROD, [TY_GROUP_MIN] = MPI_MIN, [TY_GROUP_MAX] = MPI_MAX};
  bool compares = job->kind == TY_GROUP_MIN || job->kind == TY_GROUP_MAX;
  if (!compares || (job->dtype != TY_FLOAT32 && job->dtype != TY_FLOAT64 && job->dtype != TY_UINT8))
    return reduce_by(job, size, ops[job->kind]);
  MPI_Op own = MPI_OP_NULL;
  if (!ty_mpi_succeeded(MPI_Op_create(job->kind == TY_GROUP_MIN ? keep_least : keep_greatest, true, &own)))
    return false;
  bool done = reduce_by(job, size, own);
  (void)MPI_Op_free(&own);
  return done;
}

static bool broadcast(char *data, int64_t bytes, int root) {
  MPI_Request request = MPI_REQUEST_NULL;
  for (int64_t done = 0; done < bytes; done += PIECE_BYTES) {
    int count = (int)(bytes - done < PIECE_BYTES ? bytes - done : PIECE_BYTES);
    if (!finish(MPI_Ibcast(data + done, count, MPI_BYTE, root, MPI_COMM_WORLD, &request), &request, FOREVER))
      return false;
  }
  return true;
}

static bool gather(char *data, int64_t bytes, int ranks) {
  int64_t part = bytes / ranks;
  MPI_Request request = MPI_REQUEST_NULL;
  if (bytes <= PIECE_BYTES)
    return finish(MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, data, (int)part, MPI_BYTE, MPI_COMM_WORLD, &request),
                  &request, FOREVER);
  for (int rank = 0; rank < ranks; rank++)
    if (!broadcast(data + rank * part, part, rank)) return false;
  return true;
}

static bool run(const ty_mpi_job *job, bool background) {
  static const int sizes[] = {[TY_BOOL] = 1,  [TY_UINT8] = 1,   [TY_INT8] = 1,     [TY_INT16] = 2,   [TY_INT32] = 4,
                              [TY_INT64] = 8, [TY_FLOAT16] = 2, [TY_BFLOAT16] = 2, [TY_FLOAT32] = 4, [TY_FLOAT64] = 8};
  int rank = 0, ranks = 1;
  (void)MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  (void)MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (!agree(job, rank, ranks, background ? 0 : 0.01)) return false;
  if (job->kind == TY_GROUP_AGREE || job->count == 0) return true;
  if (job->kind == TY_GROUP_BROADCAST) return broadcast(job->data, job->count * sizes[job->dtype], job->root);
  if (job->kind == TY_GROUP_GATHER) return gather(job->data, job->count * sizes[job->dtype], ranks);
  return reduce(job, sizes[job->dtype]);
}

bool ty_mpi_run(const ty_mpi_job *job, bool background) {
  pthread_mutex_lock(&turn);
  bool done = run(job, background);
  pthread_mutex_unlock(&turn);
  return done;
}
