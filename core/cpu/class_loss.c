/* The negative log-likelihood of class labels, and its gradient. Both touch one score for each label. */
#include "cpu/reduce.h"

#include "tensor/iterator.h"

enum { LABEL, SCORES };

/* Checks the labels, and gives the number that the sum of the losses is divided by. */
static ty_status find_divisor(double *out, const ty_class_loss *job) {
  int64_t classes = job->scores.shape[job->class_axis], counted = 0, offset = 0;
  for (int64_t i = 0; i < job->count; i++) {
    if (job->labels[i] == job->ignored) continue;
    if (!ty_position_offset(&offset, job->labels[i], classes, false))
      return ty_fail_position("class", job->labels[i], classes);
    counted++;
  }
  *out = job->reduction == TY_LOSS_MEAN ? (double)counted : 1;
  return TY_OK;
}

/* Walks the labels beside the scores of their first class. */
static void walk_labels(ty_iterator *it, const ty_class_loss *job) {
  int64_t shape[TY_MAX_DIMS], stride[TY_MAX_DIMS];
  const ty_array *scores = &job->scores;
  for (int axis = 0; axis < scores->ndim; axis++) shape[axis] = axis == job->class_axis ? 1 : scores->shape[axis];
  ty_contiguous_strides(stride, scores->ndim, shape);
  ty_array arrays[] = {{(void *)job->labels, TY_INT64, scores->ndim, job->count, shape, stride},
                       {scores->data, scores->dtype, scores->ndim, job->count, shape, scores->stride}};
  ty_iterator_init(it, arrays, 2, TY_ROW_MAJOR);
}

static char *score_of(const ty_class_loss *job, char *first_class, int64_t label) {
  int64_t offset = 0;
  (void)ty_position_offset(&offset, label, job->scores.shape[job->class_axis], false);
  return first_class + offset * job->scores.stride[job->class_axis] * ty_dtype_size(job->scores.dtype);
}

static double load(const void *element, ty_dtype dtype) {
  return dtype == TY_FLOAT32 ? *(const float *)element : ty_element_load(element, dtype).real;
}

static void store(void *element, ty_dtype dtype, double value) {
  if (dtype == TY_FLOAT32)
    *(float *)element = (float)value;
  else
    ty_element_store(element, dtype, ty_float(value));
}

static ty_status visit(const ty_class_loss *job, bool backward) {
  double divisor = 1, total = 0;
  TY_TRY(find_divisor(&divisor, job));
  ty_dtype dtype = job->scores.dtype;
  char *loss = job->loss;
  int loss_step = job->reduction == TY_LOSS_NONE ? ty_dtype_size(dtype) : 0;
  ty_iterator it;
  walk_labels(&it, job);
  ty_rows row;
  for (ty_rows_start(&row, &it, 0, job->count); row.n; ty_rows_next(&row, &it))
    for (int64_t i = 0; i < row.n; i++, loss += loss_step) {
      int64_t label = ((const int64_t *)row.data[LABEL])[i];
      char *score = label == job->ignored ? NULL : score_of(job, row.data[SCORES] + i * it.step[0][SCORES], label);
      if (backward) {
        if (score) store(score, dtype, -load(loss, dtype) / divisor);
        continue;
      }
      double value = score ? -load(score, dtype) : 0;
      if (loss_step) store(loss, dtype, value);
      total += value;
    }
  if (!backward && !loss_step) store(loss, dtype, total / divisor);
  return TY_OK;
}

ty_status ty_cpu_nll_loss(const ty_class_loss *loss) { return visit(loss, false); }

ty_status ty_cpu_nll_loss_backward(const ty_class_loss *loss) { return visit(loss, true); }
