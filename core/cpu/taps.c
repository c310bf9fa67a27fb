/* Coordinates round at each step to the dtype of the sums, as PyTorch's do. */
#include "cpu/taps.h"

#include "base/blocks.h"

#include <math.h>
#include <string.h>

static const int radii[] = {[TY_FILTER_TRIANGLE] = 1, [TY_FILTER_CUBIC] = 2, [TY_FILTER_LANCZOS] = 3};

static inline double rounded(const ty_resampling *job, double x) {
  return job->filter <= TY_FILTER_NEAREST_EXACT || (job->dtype == TY_FLOAT32 && !job->pixels) ? (float)x : x;
}

/* The whole part of `x`, brought to lie from 0 to `most`. */
static inline int64_t clamped(double x, int64_t most) { return x >= (double)most ? most : x > 0 ? (int64_t)x : 0; }

/* The free parameter of Keys's cubic is OpenCV's, or Pillow's when antialiasing. */
static inline double filtered(const ty_resampling *job, double x) {
  if (x >= radii[job->filter]) return 0;
  if (job->filter == TY_FILTER_TRIANGLE) return 1 - x;
  double a = job->antialias ? -0.5 : -0.75, angle = x * M_PI;
  if (job->filter == TY_FILTER_CUBIC)
    return x < 1 ? (x * (a + 2) - (a + 3)) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * a;
  return x == 0 ? 1 : sin(angle) * sin(angle / 3) * 3 / (angle * angle);
}

/* What the weights of all the windows share. */
typedef struct {
  const ty_resampling *job;
  double step, stretch, reach;
  int64_t most;   /* taps in a window */
  double unit;    /* a weight is a whole number of its reciprocals, unless it is 0 */
  double largest; /* of the weights so far */
} weighing;

static inline double settled(weighing *self, double weight) {
  self->largest = TY_MAX(self->largest, weight);
  return self->unit > 0 ? rint(weight * self->unit) / self->unit : weight;
}

/* The taps around a point. Those beyond an end repeat the element there. */
static void point_window(ty_window *window, weighing *self, double point) {
  const ty_resampling *job = self->job;
  int radius = radii[job->filter];
  if (radius == 1) point = TY_MAX(point, 0);
  double start = (double)(clamped(point + 1, job->from + radius) - radius);
  window->first = clamped(start, job->from - 1);
  window->count = 0;
  for (int tap = 0; tap < 2 * radius; tap++) {
    int64_t at = clamped(start + tap, job->from - 1) - window->first;
    double weight = settled(self, filtered(job, fabs(start + tap - point)));
    if (at < window->count)
      window->weights[at] += weight;
    else
      window->weights[window->count++] = weight;
  }
}

/* The taps of a filter that widens with the step. It is cut at the ends, and scaled to sum to 1. */
static void wide_window(ty_window *window, weighing *self, double centre) {
  const ty_resampling *job = self->job;
  window->first = clamped(rounded(job, rounded(job, centre - self->reach) + 0.5), job->from - 1);
  int64_t last = clamped(rounded(job, rounded(job, centre + self->reach) - 0.5), job->from - 1);
  window->count = TY_MIN(TY_MAX(last - window->first + 1, 1), self->most);
  double total = 0, *weights = window->weights;
  for (int64_t k = 0; k < window->count; k++)
    total += weights[k] = filtered(job, fabs((double)(window->first + k) - centre + 0.5) / self->stretch);
  for (int64_t k = 0; k < window->count; k++) weights[k] = settled(self, weights[k] / total);
}

static void weigh(ty_window *windows, weighing *self) {
  const ty_resampling *job = self->job;
  bool nearest = job->filter <= TY_FILTER_NEAREST_EXACT, wide = job->antialias && !nearest;
  bool from_start = nearest ? job->filter == TY_FILTER_NEAREST : job->align_corners && !wide;
  for (int64_t j = 0; j < job->to; j++) {
    ty_window *window = &windows[j];
    window->weights = (double *)(windows + job->to) + j * self->most;
    double point = rounded(job, rounded(job, (double)j + (from_start ? 0 : 0.5)) * self->step);
    if (nearest) {
      *window = (ty_window){clamped(point, job->from - 1), 1, window->weights};
      window->weights[0] = 1;
    } else if (wide) {
      wide_window(window, self, point);
    } else {
      point_window(window, self, from_start ? point : rounded(job, point - 0.5));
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
  weighing self = {job, rounded(job, job->step), TY_MAX(job->step, 1), .most = TY_MAX(2 * radii[job->filter], 1)};
  self.reach = rounded(job, radii[job->filter] * self.stretch);
  if (job->antialias && self.reach > 0) self.most = clamped(ceil(2 * radii[job->filter] * self.stretch), job->from);
  TY_TRY(allocate(out, job->to, self.most));
  weigh(out->windows, &self);
  if (!job->pixels) return TY_OK;
  self.unit = exp2(fmin(floor(log2(32767.5 / self.largest)), 22));
  weigh(out->windows, &self);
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
