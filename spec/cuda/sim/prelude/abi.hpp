// What a compiled kernel and the stand-in for the driver know of each other.
#pragma once

namespace __sim {

struct Parameter {
  unsigned size, alignment;
};

// A module exports one for each kernel, as __sim_kernel_NAME.
struct Kernel {
  void (*run_thread)(void *const *parameters);
  const Parameter *parameters; // ends with a size of 0
  unsigned max_threads;
};

enum class WarpOp { sync, shuffle, shuffle_up, shuffle_down, shuffle_xor, ballot, match };

#pragma GCC visibility push(default)
// Waits for the whole block, and returns how many of its threads voted true.
int barrier(bool vote, int line);
// Waits for the lanes of `mask`. `operand` and `width` choose the lane that a shuffle reads.
unsigned long long warp_op(WarpOp op, unsigned mask, unsigned long long value = 0, unsigned operand = 0,
                           int width = 32);
// Faults unless the running kernel may touch these bytes.
void check_access(const void *start, unsigned long bytes, bool writes);
[[noreturn]] void trap();
[[noreturn]] void fail_assertion(const char *condition, const char *file, int line);
void *dynamic_shared();
#pragma GCC visibility pop

} // namespace __sim
