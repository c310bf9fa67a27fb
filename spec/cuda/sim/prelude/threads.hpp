// Barriers, warp operations and atomics. Threads take turns only at the first two, so an atomic is a plain update.
#pragma once

inline void __syncthreads(int line = __builtin_LINE()) { __sim::barrier(false, line); }
inline int __syncthreads_count(int vote, int line = __builtin_LINE()) { return __sim::barrier(vote, line); }
inline int __syncthreads_or(int vote, int line = __builtin_LINE()) { return __sim::barrier(vote, line) != 0; }
inline int __syncthreads_and(int vote, int line = __builtin_LINE()) { return __sim::barrier(!vote, line) == 0; }

inline void __threadfence_block() {}
inline void __threadfence() {}
inline void __threadfence_system() {}

inline void __syncwarp(unsigned mask = ~0u) { __sim::warp_op(__sim::WarpOp::sync, mask); }
inline unsigned __ballot_sync(unsigned mask, int vote) {
  return __sim::warp_op(__sim::WarpOp::ballot, mask, vote != 0);
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

#define __SIM_SHUFFLE(name, op, T, Bits, Operand)                                                                      \
  inline T name(unsigned mask, T value, Operand operand, int width = 32) {                                             \
    return __sim::bits_as<T>(__sim::warp_op(__sim::WarpOp::op, mask, __sim::bits_as<Bits>(value), operand, width));    \
  }
#define __SIM_WARP_OPS(T, Bits)                                                                                        \
  __SIM_SHUFFLE(__shfl_sync, shuffle, T, Bits, int)                                                                    \
  __SIM_SHUFFLE(__shfl_up_sync, shuffle_up, T, Bits, unsigned)                                                         \
  __SIM_SHUFFLE(__shfl_down_sync, shuffle_down, T, Bits, unsigned)                                                     \
  __SIM_SHUFFLE(__shfl_xor_sync, shuffle_xor, T, Bits, int)                                                            \
  inline unsigned __match_any_sync(unsigned mask, T value) {                                                           \
    return __sim::warp_op(__sim::WarpOp::match, mask, __sim::bits_as<Bits>(value));                                    \
  }
__SIM_WARP_OPS(int, unsigned)
__SIM_WARP_OPS(unsigned, unsigned)
__SIM_WARP_OPS(float, unsigned)
__SIM_WARP_OPS(long, size_t)
__SIM_WARP_OPS(unsigned long, size_t)
__SIM_WARP_OPS(long long, size_t)
__SIM_WARP_OPS(unsigned long long, size_t)
__SIM_WARP_OPS(double, size_t)

#define __SIM_ATOMIC(name, T, update)                                                                                  \
  inline T name(T *address, T value) {                                                                                 \
    T old = *address;                                                                                                  \
    *address = update;                                                                                                 \
    return old;                                                                                                        \
  }
#define __SIM_ATOMIC_CAS(T)                                                                                            \
  inline T atomicCAS(T *address, T expected, T value) {                                                                \
    T old = *address;                                                                                                  \
    *address = old == expected ? value : old;                                                                          \
    return old;                                                                                                        \
  }
#define __SIM_ATOMIC_ORDER_AND_BITS(T)                                                                                 \
  __SIM_ATOMIC(atomicMin, T, value < old ? value : old)                                                                \
  __SIM_ATOMIC(atomicMax, T, value > old ? value : old)                                                                \
  __SIM_ATOMIC(atomicAnd, T, (old & value))                                                                            \
  __SIM_ATOMIC(atomicOr, T, old | value)                                                                               \
  __SIM_ATOMIC(atomicXor, T, old ^ value)
#define __SIM_ATOMIC_INTEGER(T)                                                                                        \
  __SIM_ATOMIC_ORDER_AND_BITS(T)                                                                                       \
  __SIM_ATOMIC_CAS(T)                                                                                                  \
  __SIM_ATOMIC(atomicAdd, T, old + value)                                                                              \
  __SIM_ATOMIC(atomicExch, T, value)
__SIM_ATOMIC_INTEGER(int)
__SIM_ATOMIC_INTEGER(unsigned)
__SIM_ATOMIC_INTEGER(unsigned long long)
__SIM_ATOMIC_ORDER_AND_BITS(long long)
__SIM_ATOMIC_CAS(unsigned short)
__SIM_ATOMIC(atomicAdd, float, old + value)
__SIM_ATOMIC(atomicAdd, double, old + value)
__SIM_ATOMIC(atomicExch, float, value)
__SIM_ATOMIC(atomicSub, int, old - value)
__SIM_ATOMIC(atomicSub, unsigned, old - value)
__SIM_ATOMIC(atomicInc, unsigned, old >= value ? 0 : old + 1)
__SIM_ATOMIC(atomicDec, unsigned, old == 0 || old > value ? value : old - 1)

#define atomicAdd_system atomicAdd
#define atomicCAS_system atomicCAS
#define atomicExch_system atomicExch
#define atomicMin_system atomicMin
#define atomicMax_system atomicMax
#define atomicOr_system atomicOr

template <class T> inline T __ldg(const T *address) { return *address; }
