/* Coordinates round at each step to the dtype of the sums, as PyTorch's do. */
#include "cpu/taps.h"

#include "base/blocks.h"
#include "base/pool.h"

#include <math.h>
#include <string.h>

enum { GRAIN = 1 << 12 }; /* weights that are worth a thread */

static const int radii[] = {[TY_FILTER_TRIANGLE] = 1, [TY_FILTER_CUBIC] = 2, [TY_FILTER_LANCZOS] = 3};

static inline double rounded(const ty_resampling *job, double x) {
  return job->filter <= TY_FILTER_NEAREST_EXACT || job->dtype == TY_FLOAT32 ? (float)x : x;
}

/* Where new element `j` lies, if old ones lie at whole numbers. */
static inline double point_of(const ty_resampling *job, double step, int64_t j) {
  double half = job->align_corners ? 0 : 0.5;
  return rounded(job, rounded(job, rounded(job, (double)j + half) * step) - half);
}

/* The whole part of `x`, brought to lie from 0 to `most`. */
static inline int64_t clamped(double x, int64_t most) { return x >= (double)most ? most : x > 0 ? (int64_t)x : 0; }

/* The free parameter of Keys's cubic is OpenCV's, or Pillow's when antialiasing. */
static inline double filtered(ty_filter filter, bool antialias, double x) {
  if (x >= radii[filter]) return 0;
  if (filter == TY_FILTER_TRIANGLE) return 1 - x;
  double a = antialias ? -0.5 : -0.75, angle = x * M_PI;
  if (filter == TY_FILTER_CUBIC) return x < 1 ? (x * (a + 2) - (a + 3)) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * a;
  return x == 0 ? 1 : sin(angle) * sin(angle / 3) * 3 / (angle * angle);
}

/* What the weights of all the windows share. */
typedef struct {
  const ty_resampling *job;
  ty_window *windows;
  double step, stretch, reach;
  int64_t most;   /* taps in a window */
  double unit;    /* a weight is a whole number of its reciprocals, unless it is 0 */
  double largest; /* of the weights so far, if they are for pixels */
} weighing;

static inline double settled(weighing *self, double weight) {
  if (self->job->dtype != TY_UINT8) return weight;
  self->largest = TY_MAX(self->largest, weight);
  return self->unit > 0 ? rint(weight * self->unit) / self->unit : weight;
}

/* The taps around a point. Those beyond an end repeat the element there. */
static inline void point_window(ty_window *window, weighing *self, double point, ty_filter filter) {
  const int64_t radius = radii[filter], last = self->job->from - 1;
  if (radius == 1) point = TY_MAX(point, 0);
  int64_t start = clamped(point + 1, last + 1 + radius) - radius, first = TY_MIN(TY_MAX(start, 0), last), count = 0;
  for (int64_t at = start; at < start + 2 * radius; at++) {
    double weight = settled(self, filtered(filter, false, fabs((double)at - point)));
    if (count > 0 && (at <= 0 || at > last))
      window->weights[count - 1] += weight;
    else
      window->weights[count++] = weight;
  }
  window->first = first;
  window->count = count;
}

/* The taps of a filter that widens with the step. It is cut at the ends, and scaled to sum to 1. */
static void wide_window(ty_window *window, weighing *self, double centre) {
  const ty_resampling *job = self->job;
  window->first = clamped(rounded(job, rounded(job, centre - self->reach) + 0.5), job->from - 1);
  int64_t last = clamped(rounded(job, rounded(job, centre + self->reach) - 0.5), job->from - 1);
  window->count = TY_MIN(TY_MAX(last - window->first + 1, 1), self->most);
  double total = 0, *weights = window->weights;
  for (int64_t k = 0; k < window->count; k++)
    total += weights[k] = filtered(job->filter, true, fabs((double)(window->first + k) - centre + 0.5) / self->stretch);
  for (int64_t k = 0; k < window->count; k++) weights[k] = settled(self, weights[k] / total);
}

static void weigh(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  weighing *self = context;
  const ty_resampling own = *self->job, *job = &own;
  ty_window *windows = self->windows;
  bool nearest = job->filter <= TY_FILTER_NEAREST_EXACT, wide = job->antialias && !nearest;
  double half = job->filter == TY_FILTER_NEAREST ? 0 : 0.5;
  for (int64_t j = begin; j < end; j++) {
    ty_window *window = &windows[j];
    window->weights = (double *)(windows + job->to) + j * self->most;
    double centre = rounded(job, rounded(job, (double)j + half) * self->step);
    if (nearest) {
      *window = (ty_window){clamped(centre, job->from - 1), 1, window->weights};
      window->weights[0] = 1;
    } else if (wide) {
      wide_window(window, self, centre);
    } else if (job->filter == TY_FILTER_TRIANGLE) { /* compiled apart, as the most common */
      point_window(window, self, point_of(job, self->step, j), TY_FILTER_TRIANGLE);
    } else {
      point_window(window, self, point_of(job, self->step, j), job->filter);
    }
  }
}

/* The largest weight sets the unit. Taps that repeat an end are rounded before they are added, so the windows of a
   narrow filter are made again. */
static void weigh_pixels(weighing *self) {
  const ty_resampling *job = self->job;
  weigh(self, 0, job->to, 0);
  self->unit = exp2(fmin(floor(log2(32767.5 / self->largest)), 22));
  if (!job->antialias) {
    weigh(self, 0, job->to, 0);
    return;
  }
  for (ty_window *window = self->windows; window < self->windows + job->to; window++)
    for (int64_t k = 0; k < window->count; k++) window->weights[k] = settled(self, window->weights[k]);
}

static ty_status allocate(ty_taps *out, int64_t windows, int64_t most) {
  const int64_t words = sizeof(ty_window) / sizeof(double);
  if (most > INT64_MAX / 16 / windows - words) return ty_fail(TY_ENOMEM, "not enough memory for the weights");
  out->most = most;
  out->bytes = windows * (words + most) * sizeof(double);
  out->windows = ty_block_alloc(out->bytes);
  return out->windows ? TY_OK : TY_ENOMEM;
}

static ty_status forward_taps(ty_taps *out, const ty_resampling *job) {
  weighing self = {job, NULL, rounded(job, job->step), TY_MAX(job->step, 1), .most = TY_MAX(2 * radii[job->filter], 1)};
  self.reach = rounded(job, radii[job->filter] * self.stretch);
  if (job->antialias && self.reach > 0) self.most = clamped(ceil(2 * radii[job->filter] * self.stretch), job->from);
  TY_TRY(allocate(out, job->to, self.most));
  self.windows = out->windows;
  if (job->dtype == TY_UINT8)
    weigh_pixels(&self);
  else
    ty_parallel_for(job->to, 1 + GRAIN / self.most, weigh, &self);
  return TY_OK;
}

/* Neither end of a window ever moves back, so the windows that hold an element are adjacent too. */
static ty_status transpose(ty_taps *out, const ty_taps *taps, const ty_resampling *job) {
  TY_TRY(allocate(out, job->from, job->to * taps->most / job->from + 1));
  ty_window *turned = out->windows;
  memset(turned, 0, job->from * sizeof *turned);
  for (int64_t j = 0; j < job->to; j++)
    for (int64_t k = 0, i = taps->windows[j].first; k < taps->windows[j].count; k++, i++)
      if (turned[i].count++ == 0) turned[i].first = j;
  double *weights = (double *)(turned + job->from);
  for (int64_t i = 0; i < job->from; i++) {
    turned[i].weights = weights;
    weights += turned[i].count;
    turned[i].count = 0;
  }
  for (int64_t j = 0; j < job->to; j++)
    for (int64_t k = 0, i = taps->windows[j].first; k < taps->windows[j].count; k++, i++)
      turned[i].weights[turned[i].count++] = taps->windows[j].weights[k];
  return TY_OK;
}

ty_status ty_taps_new(ty_taps *out, const ty_resampling *job) {
  *out = (ty_taps){0};
  if (!job->transposed) return forward_taps(out, job);
  ty_taps forward = {0};
  ty_status status = forward_taps(&forward, job);
  if (status == TY_OK) status = transpose(out, &forward, job);
  ty_taps_free(&forward);
  return status;
}

void ty_taps_free(ty_taps *self) { ty_block_free(self->windows, self->bytes); }

void ty_taps_points(double *out, const ty_resampling *job, int64_t first, int count) {
  const ty_resampling own = *job;
  double step = rounded(&own, own.step);
  for (int i = 0; i < count; i++) out[i] = point_of(&own, step, first + i);
}
