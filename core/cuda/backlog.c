#include "cuda/backlog.h"

#include "cuda/launch.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_PACKETS = 2 * TY_BACKLOG_THREADS, FARTHEST = 1 << 28 /* bytes that an operand may span along a dim */ };

_Static_assert(TY_FORMULAS <= UINT8_MAX, "a job names its formula in a byte");

static bool is_suitable(const ty_map *job, int count) {
  if (job->arrays[0].numel > MOST_PACKETS * TY_PACKET || job->dtype != TY_FLOAT32 || count > TY_BACKLOG_OPERANDS)
    return false;
  for (int k = 0; k < count; k++)
    if (job->arrays[k].dtype != TY_FLOAT32) return false;
  return !(ty_signatures[job->formula].traits & TEST);
}

/* Returns false unless the arrays are matrices whose offsets fit 32 bits. */
static bool describe(ty_small_job *out, const ty_map *job, int count) {
  ty_iterator it;
  ty_iterator_init(&it, job->arrays, count, TY_ANY_ORDER);
  int64_t width = ty_ceil_div(it.size[0], TY_PACKET), packets = width * it.size[1];
  if (it.ndim > 2 || packets > MOST_PACKETS) return false;
  *out = (ty_small_job){.formula = job->formula,
                        .count = count,
                        .numbers = job->numbers,
                        .packets = (int32_t)packets,
                        .columns = (int32_t)it.size[0],
                        .reciprocal = INT32_MAX / (uint32_t)width + 1};
  for (int k = 0; k < count; k++) {
    const int64_t column = it.step[0][k], row = it.step[1][k], size = sizeof(float);
    if (llabs(column) > FARTHEST || llabs(column) * it.size[0] > FARTHEST || llabs(row) > FARTHEST ||
        llabs(row) * it.size[1] > FARTHEST)
      return false;
    out->operands[k] = (ty_matrix_operand){{(float *)it.data[k]}, (int32_t)(row / size), (int32_t)(column / size)};
    if (job->numbers >> k & 1) memcpy(&out->operands[k].number, it.data[k], size);
    if (column == size && ((uintptr_t)it.data[k] | row) % (size * TY_PACKET) == 0) out->vectors |= 1U << k;
  }
  return true;
}

ty_status ty_cuda_postpone(bool *taken, const ty_map *job) {
  ty_backlog *self = &ty_cuda_queue()->backlog;
  int count = 1 + ty_signatures[job->formula].operands;
  ty_small_job added;
  *taken = is_suitable(job, count) && describe(&added, job, count);
  if (!*taken) return TY_OK;
  if (!self->kernel) TY_TRY(ty_cuda_kernel(&self->kernel, "backlog.cu", "do_jobs", "%s", ""));
  if (self->count == TY_BACKLOG_JOBS) TY_TRY(ty_cuda_flush());
  self->jobs.at[self->count++] = added;
  self->threads = TY_MAX(self->threads, TY_MAX(TY_WARP, ty_power_of_two(added.packets, TY_BACKLOG_THREADS)));
  return TY_OK;
}
