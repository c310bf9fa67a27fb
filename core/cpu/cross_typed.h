/* The cross products of one dtype: a template for cpu/each_dtype.h, which cross.c instantiates. */

static void TYPED(cross)(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const crossing *job = context;
  const int64_t *step = job->it.step[0], out_gap = job->gap[0], a_gap = job->gap[1], b_gap = job->gap[2];
  ty_rows row;
  for (ty_rows_start(&row, &job->it, begin, end); row.n; ty_rows_next(&row, &job->it))
    for (int64_t i = 0; i < row.n; i++) {
      const ELEMENT *a = (const ELEMENT *)(row.data[1] + i * step[1]),
                    *b = (const ELEMENT *)(row.data[2] + i * step[2]);
      const WRAPPING u[] = {LOAD(a[0]), LOAD(a[a_gap]), LOAD(a[2 * a_gap])};
      const WRAPPING v[] = {LOAD(b[0]), LOAD(b[b_gap]), LOAD(b[2 * b_gap])};
      ELEMENT *out = (ELEMENT *)(row.data[0] + i * step[0]);
      out[0] = STORE(u[1] * v[2] - u[2] * v[1]);
      out[out_gap] = STORE(u[2] * v[0] - u[0] * v[2]);
      out[2 * out_gap] = STORE(u[0] * v[1] - u[1] * v[0]);
    }
}
