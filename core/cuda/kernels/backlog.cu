/* Does small jobs one after another, in a single block. */
#include "cuda/kernels/backlog.h"
#include "cuda/kernels/walk.cuh"
#include "formulas/formula.h"

typedef float T, U;
#include "formulas/real.h"

#define TY_OP TY_FORMULA
#define WHEN(is_wanted, name, inputs, parameters, statement)                                                           \
  case TY_FORMULA_##name:                                                                                              \
    if constexpr ((is_wanted) && (inputs) + (parameters) < TY_BACKLOG_OPERANDS) statement;                             \
    break;

/* These are long, so they are compiled once, and not for each element of a packet. */
__noinline__ T costly(int formula, T a, T b, T c) {
  [[maybe_unused]] const T d = 0, e = 0;
  switch (formula) {
#define TY_FORMULA(name, inputs, parameters, traits, expression)                                                       \
  WHEN(((traits)&COSTLY) != 0, name, inputs, parameters, return (T)(expression))
#include "formulas/common.def"
#include "formulas/real.def"
#undef TY_FORMULA
  }
  return 0;
}

template <class Formula> TY_INLINE packet<T> apply(const packet<T> *in, Formula formula) {
  packet<T> out;
  EACH_IN_PACKET(j) out.at[j] = formula(in[1].at[j], in[2].at[j], in[3].at[j]);
  return out;
}

TY_INLINE packet<T> evaluate(int formula, const packet<T> *in) {
  [[maybe_unused]] static constexpr T d = 0, e = 0;
  switch (formula) {
#define TY_FORMULA(name, inputs, parameters, traits, expression)                                                       \
  WHEN(((traits) & (COSTLY | TEST)) == 0, name, inputs, parameters,                                                    \
       return apply(in, [](T a, T b, T c) { return (T)(expression); }))
#include "formulas/common.def"
#include "formulas/real.def"
  }
  return apply(in, [=](T a, T b, T c) { return costly(formula, a, b, c); });
}

TY_INLINE void do_packet(const ty_small_job &job, int number) {
  const int row = (int)((uint64_t)number * job.reciprocal >> 31);
  const int column = (number - row * ((job.columns + TY_PACKET - 1) / TY_PACKET)) * TY_PACKET;
  const int count = least_of<int>(TY_PACKET, job.columns - column);
  auto first = [&](const ty_matrix_operand &of) { return of.data + (row * of.row + column * of.column); };
  packet<T> in[TY_BACKLOG_OPERANDS] = {};
#pragma unroll
  for (int k = 1; k < TY_BACKLOG_OPERANDS; k++) {
    const ty_matrix_operand &operand = job.operands[k];
    if (job.numbers >> k & 1) {
      EACH_IN_PACKET(j) in[k].at[j] = operand.number;
    } else if (k < job.count) {
      in[k] = load<T, T>(first(operand), operand.column * (int)sizeof(T), count, job.vectors >> k & 1);
    }
  }
  const ty_matrix_operand &out = job.operands[0];
  store<T>(first(out), out.column * (int)sizeof(T), count, job.vectors & 1, evaluate(job.formula, in));
}

extern "C" __global__ void __launch_bounds__(TY_BACKLOG_THREADS) do_jobs(CONSTANT ty_small_jobs given, int count) {
  /* Read where the launch put them, the jobs would miss the cache one by one. */
  __shared__ ty_small_jobs jobs;
  for (int i = threadIdx.x; i < count * (int)(sizeof(ty_small_job) / sizeof(int64_t)); i += blockDim.x)
    ((int64_t *)&jobs)[i] = ((const int64_t *)&given)[i];
  for (int turn = 0; turn < count; turn++) {
    __syncthreads();
    for (int i = threadIdx.x; i < jobs.at[turn].packets; i += blockDim.x) do_packet(jobs.at[turn], i);
  }
}
