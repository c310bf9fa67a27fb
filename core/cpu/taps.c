/* Coordinates round at each step to the dtype of the sums, as PyTorch's do. */
#include "cpu/taps.h"

#include "base/blocks.h"
#include "base/pool.h"

#include <math.h>
#include <string.h>

enum { GRAIN = 1 << 12 }; /* weights that are worth a thread */

static const int radii[] = {[TY_FILTER_TRIANGLE] = 1, [TY_FILTER_CUBIC] = 2, [TY_FILTER_LANCZOS] = 3};

static inline double rounded(const ty_resampling *job, double x) {
  return job->filter <= TY_FILTER_NEAREST_EXACT || (job->dtype == TY_FLOAT32 && !job->pixels) ? (float)x : x;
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
  if (!self->job->pixels) return weight;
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
  bool from_start = nearest ? job->filter == TY_FILTER_NEAREST : job->align_corners && !wide;
  for (int64_t j = begin; j < end; j++) {
    ty_window *window = &windows[j];
    window->weights = (double *)(windows + job->to) + j * self->most;
    double point = rounded(job, rounded(job, (double)j + (from_start ? 0 : 0.5)) * self->step);
    if (nearest) {
      *window = (ty_window){clamped(point, job->from - 1), 1, window->weights};
      window->weights[0] = 1;
    } else if (wide) {
      wide_window(window, self, point);
    } else {
      if (!from_start) point = rounded(job, point - 0.5);
      if (job->filter == TY_FILTER_TRIANGLE) /* compiled apart, as the one that long signals use */
        point_window(window, self, point, TY_FILTER_TRIANGLE);
      else
        point_window(window, self, point, job->filter);
    }
  }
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
  if (job->pixels) {
    weigh(&self, 0, job->to, 0);
    self.unit = exp2(fmin(floor(log2(32767.5 / self.largest)), 22));
    weigh(&self, 0, job->to, 0);
  } else {
    ty_parallel_for(job->to, 1 + GRAIN / self.most, weigh, &self);
  }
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
