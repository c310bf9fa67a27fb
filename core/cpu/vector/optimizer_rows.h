/* The optimisers' arithmetic in the type T, whose least normal number is LEAST. TYPED(name) names each function. */

/* The moments of a parameter whose gradient stays 0 decay until they are subnormal, where rounding holds them for good
   and many processors take a hundred times as long. So they become 0 there. */
TY_INLINE T TYPED(flushed)(T moment) { return fabs(moment) < LEAST ? 0 : moment; }

TY_INLINE T TYPED(descent)(T grad, T param, T sign, T decay) {
  return decay != 0 ? sign * grad + decay * param : sign * grad;
}

static void TYPED(sgd_row)(void *const *data, int64_t n, const void *context) {
  const ty_sgd *settings = context;
  T *param = data[0];
  const T *grad = data[1];
  const T lr = (T)settings->lr, decay = (T)settings->weight_decay, sign = settings->maximize ? -1 : 1;
  if (settings->momentum == 0) {
#pragma omp simd
    for (int64_t i = 0; i < n; i++) param[i] -= lr * TYPED(descent)(grad[i], param[i], sign, decay);
    return;
  }
  T *buffer = data[2];
  const T momentum = (T)settings->momentum, share = (T)(1 - settings->dampening);
  const T first = settings->first_step, nesterov = settings->nesterov; /* flags as wide as T vectorise */
#pragma omp simd
  for (int64_t i = 0; i < n; i++) {
    T g = TYPED(descent)(grad[i], param[i], sign, decay), mixed = momentum * buffer[i] + share * g;
    T velocity = first != 0 ? g : mixed;
    buffer[i] = TYPED(flushed)(velocity);
    param[i] -= lr * (nesterov != 0 ? g + momentum * velocity : velocity);
  }
}

TY_INLINE void TYPED(adam_loop)(void *const *data, int64_t n, const ty_adam *settings, bool amsgrad) {
  T *param = data[0], *mean = data[2], *square = data[3], *peak = amsgrad ? data[4] : NULL;
  const T *grad = data[1];
  const T step_size = (T)settings->step_size, unbias = (T)(1 / settings->root_bias), eps = (T)settings->eps;
  const T share1 = (T)(1 - settings->beta1), beta2 = (T)settings->beta2, share2 = (T)(1 - settings->beta2);
  const T decay = (T)settings->weight_decay, shrink = (T)settings->shrink, sign = settings->maximize ? -1 : 1;
#pragma omp simd
  for (int64_t i = 0; i < n; i++) {
    T g = TYPED(descent)(grad[i], param[i], sign, decay);
    T m = mean[i] + share1 * (g - mean[i]), v = beta2 * square[i] + share2 * g * g;
    mean[i] = TYPED(flushed)(m);
    square[i] = TYPED(flushed)(v);
    if (amsgrad) peak[i] = v = peak[i] > v ? peak[i] : v;
    param[i] = shrink * param[i] - step_size * (m / (sqrt(v) * unbias + eps));
  }
}

static void TYPED(adam_row)(void *const *data, int64_t n, const void *context) {
  TYPED(adam_loop)(data, n, context, false);
}

static void TYPED(amsgrad_row)(void *const *data, int64_t n, const void *context) {
  TYPED(adam_loop)(data, n, context, true);
}

#undef T
#undef LEAST
#undef TYPED
