/* Folds one block of a reduction, and gathers the table of reduce kernels. Only four dtypes have folders, and only for
   adjacent elements: any other block is staged in the cache first, which keeps this file quick to compile. */
#include "cpu/isa.h"
#include "cpu/reduce.h"
#include "cpu/vector/convert.h"
#include "cpu/vector/math.h"
#include "cpu/vector/move.h"
#include "cpu/vector/softmax.h"

enum { GROUP_BYTES = 32 }; /* of running values that advance together, the same for every instruction set */

#define TY_TEMPLATE "cpu/vector/fold_typed.h"
#define TY_TEMPLATE_WIDE
#include "cpu/each_dtype.h"

static void stage(void *out, ty_dtype to, const void *data, ty_dtype from, const ty_staging *shape) {
  int size = ty_dtype_size(from);
  ty_grid source = {(char *)data, shape->step * size, shape->line_step * size};
  if (to == from) {
    TY_ISA(ty_move)((ty_grid){out, size, shape->count * size}, source, size, shape->count, shape->lines);
    return;
  }
  int64_t packed[TY_STAGED_LINE];
  for (int64_t line = 0; line < shape->lines; line++, source.data += source.pitch) {
    if (shape->step != 1) TY_ISA(ty_move)((ty_grid){(char *)packed, size, 0}, source, size, shape->count, 1);
    void *rows[] = {(char *)out + line * shape->count * ty_dtype_size(to),
                    shape->step == 1 ? source.data : (char *)packed};
    TY_ISA(ty_converters)[to][from](rows, shape->count, NULL);
  }
}

static ty_status reduce(const ty_reduction *reduction) {
  static const ty_folder *const folders[TY_DTYPES] = {[TY_BOOL] = folders_uint8,
                                                      [TY_UINT8] = folders_uint8,
                                                      [TY_INT64] = folders_int64,
                                                      [TY_FLOAT32] = folders_float32,
                                                      [TY_FLOAT64] = folders_float64};
  ty_dtype dtype = ty_reduced_dtype(reduction->kind, reduction->input.dtype);
  return ty_cpu_reduce(reduction, &folders[dtype][reduction->kind], stage);
}

const ty_reduce_kernels TY_ISA(ty_cpu_reduce_kernels) = {
    .reduce = reduce,
    .scan = ty_cpu_scan,
    .softmax = TY_ISA(ty_cpu_softmax),
    .nll_loss = ty_cpu_nll_loss,
    .nll_loss_backward = ty_cpu_nll_loss_backward,
};
