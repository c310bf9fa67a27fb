/* The bisection of one dtype: a template for cpu/each_dtype.h, which search.c instantiates. */

/* `lanes`, a constant, is how many values are bisected together, so that their loads overlap. */
SPECIALISED void TYPED(bisect_some)(int64_t *out, const ELEMENT *sorted, int64_t length, const ELEMENT *values,
                                    bool right, int lanes) {
  int64_t at[LANES] = {0};
  for (int64_t left = length, half = 0; left > 0; left -= half) { /* the answer is `at`, or up to `left` further */
    half = (left + 1) / 2;
    for (int j = 0; j < lanes; j++) {
      WIDE probe = LOAD(sorted[at[j] + half - 1]), value = LOAD(values[j]);
      at[j] += half & -(int64_t)(right ? probe <= value : probe < value);
    }
  }
  for (int j = 0; j < lanes; j++) out[j] = ty_offset_position(IS_NAN(LOAD(values[j])) ? length : at[j]);
}

/* Does the values from `begin` up to `end`, which all belong to one row. */
static void TYPED(bisect)(const ty_search *job, int64_t row, int64_t begin, int64_t end) {
  const ELEMENT *sorted = (const ELEMENT *)job->sorted + row * job->length, *values = job->values;
  for (; job->right && begin + LANES <= end; begin += LANES)
    TYPED(bisect_some)(job->positions + begin, sorted, job->length, values + begin, true, LANES);
  for (; begin + LANES <= end; begin += LANES)
    TYPED(bisect_some)(job->positions + begin, sorted, job->length, values + begin, false, LANES);
  for (; begin < end; begin++)
    TYPED(bisect_some)(job->positions + begin, sorted, job->length, values + begin, job->right, 1);
}
