/* The sums of patches of one dtype: a template for cpu/each_dtype.h, which fold_patches.c instantiates. */
#if FLOATING

static void TYPED(fold)(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const ty_folding *job = context;
  const ty_slide y = job->y, x = job->x;
  const int64_t pixels = y.inputs * x.inputs, patches = y.outputs * x.outputs;
  const ELEMENT *values = (const ELEMENT *)job->patches + begin * y.taps * x.taps * patches;
  for (int64_t plane = begin; plane < end; plane++) {
    ELEMENT *restrict image = (ELEMENT *)job->images + plane * pixels;
    memset(image, 0, pixels * sizeof *image);
    for (int64_t row_tap = 0; row_tap < y.taps; row_tap++) {
      const span rows = span_of(&y, row_tap);
      for (int64_t tap = 0; tap < x.taps; tap++, values += patches) {
        const span columns = span_of(&x, tap);
        for (int64_t i = rows.begin; i < rows.end; i++) {
          const int64_t first = (rows.origin + i * y.stride) * x.inputs + columns.origin;
          const ELEMENT *row = values + i * x.outputs;
          if (x.stride == 1)
            for (int64_t j = columns.begin; j < columns.end; j++) image[first + j] += row[j];
          else
            for (int64_t j = columns.begin; j < columns.end; j++) image[first + j * x.stride] += row[j];
        }
      }
    }
  }
}

#endif
