#include "cpu/vector/pad.h"

#include "base/pool.h"
#include "cpu/vector/move.h"

enum { BAND = 4096, GRAIN = 32768 }; /* elements */

/* What is left, from a place on, of the stretch that holds it. */
static ty_stretch rest_from(const ty_stretch *stretch, int64_t place) {
  for (; place >= stretch->count; stretch++) place -= stretch->count;
  return (ty_stretch){stretch->count - place, stretch->first + place * stretch->step, stretch->step, stretch->blank};
}

static void pad_rows(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const ty_padding *job = context;
  int size = ty_dtype_size(job->dtype);
  int64_t pitch = job->padded[2] * size, band = BAND / job->padded[2] + 1;
  int64_t plane = begin / job->padded[1], item = plane / job->padded[0];
  int64_t depth = plane % job->padded[0], line = begin % job->padded[1];
  for (int64_t row = begin, count = 0; row < end; row += count) {
    ty_stretch deep = rest_from(job->stretches[0], depth), down = rest_from(job->stretches[1], line);
    count = TY_MIN(TY_MIN(down.count, end - row), band);
    ty_grid to = {(char *)job->result + row * pitch, size, pitch};
    for (const ty_stretch *along = job->stretches[2]; along < job->stretches[2] + TY_STRETCHES; along++) {
      if (along->count == 0) continue;
      ty_grid from = {(char *)&job->constant};
      if (!deep.blank && !down.blank && !along->blank) {
        int64_t first = ((item * job->size[0] + deep.first) * job->size[1] + down.first) * job->size[2] + along->first;
        from = (ty_grid){(char *)job->input + first * size, along->step * size, down.step * job->size[2] * size};
      }
      TY_ISA(ty_move)(to, from, size, along->count, count);
      to.data += along->count * size;
    }
    line += count;
    if (line < job->padded[1]) continue;
    line = 0;
    if (++depth < job->padded[0]) continue;
    depth = 0;
    item++;
  }
}

ty_status TY_ISA(ty_pad)(const ty_padding *job) {
  ty_parallel_for(job->outer * job->padded[0] * job->padded[1], GRAIN / job->padded[2] + 1, pad_rows, (void *)job);
  return TY_OK;
}
