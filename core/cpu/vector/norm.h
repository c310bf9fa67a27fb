/* What the CPU's kernels of the norms share. */
#ifndef TY_CPU_VECTOR_NORM_H
#define TY_CPU_VECTOR_NORM_H

#include "cpu/isa.h"
#include "cpu/vector/math.h"
#include "ops/norm.h"

enum { NORM_GRAIN = 1 << 14 }; /* elements that are worth a thread */

typedef enum { MOMENTS, FORWARD, BACKWARD } norm_pass;

/* Over a set, with d the distance of an element from the first, so that a large mean cancels before it is squared. */
typedef struct {
  double d, dd, h, hd;
} sums;

TY_INLINE void add_sums(sums *total, sums more, double weight) {
  *total = (sums){total->d + more.d, total->dd + more.dd, total->h + more.h * weight, total->hd + more.hd * weight};
}

typedef struct {
  double origin, offset; /* the mean is their sum */
  double var, r;
  double mean_h, mean_hz;
} statistics;

/* `share` is 1 over the size of a set. */
TY_INLINE statistics statistics_of(const ty_norm *job, double share, double origin, sums total) {
  bool centred = job->kind != TY_NORM_RMS;
  statistics s = {.origin = origin, .offset = centred ? total.d * share : 0, .mean_h = centred ? total.h * share : 0};
  s.var = total.dd * share - s.offset * s.offset;
  if (s.var < 0) s.var = 0;
  s.r = 1 / sqrt(s.var + job->eps);
  s.mean_hz = (total.hd - s.offset * total.h) * s.r * share;
  return s;
}

TY_INLINE bool has_statistics(const ty_norm *job, norm_pass pass) { return pass == FORWARD && job->mean; }

TY_INLINE statistics given_statistics(const ty_norm *job, int64_t set) {
  return (statistics){((const double *)job->mean)[set], .r = 1 / sqrt(((const double *)job->var)[set] + job->eps)};
}

TY_INLINE void store_statistics(const ty_norm *job, int64_t set, const statistics *s) {
  ((double *)job->mean)[set] = s->origin + s->offset;
  ((double *)job->var)[set] = s->var;
}

/* Does a pooled job as a matrix with a row for each outer index, which suits groups that are short in memory. */
ty_status TY_ISA(ty_norm_by_columns)(const ty_norm *job, norm_pass pass);
/* Also does the forward pass of a pooled job that has its statistics, and one channel in each group. */
ty_status TY_ISA(ty_norm_rescale)(const ty_norm *job);

#endif
