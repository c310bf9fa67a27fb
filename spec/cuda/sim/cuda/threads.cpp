// Runs a grid, one block at a time. A fibre runs thread after thread until one has to wait, and only then does another
// take over: a kernel that never synchronises is a plain loop.
#include "driver.hpp"
#include "fibre.hpp"

#include <cstdarg>
#include <cstdio>
#include <sys/mman.h>
#include <utility>

#pragma GCC visibility push(default)
extern "C" {
sim::Extent threadIdx, blockIdx, blockDim, gridDim;
}
#pragma GCC visibility pop

namespace sim {
namespace {

using __sim::WarpOp;

constexpr size_t stack_bytes = 256 << 10;

struct Thread {
  Fibre *fibre;
  Extent index;
  WarpOp op;
  unsigned mask, source;
  uint64_t value, result;
};

Fibre host, fibres[max_threads], *idle[max_threads], *running;
unsigned fibre_count, idle_count;
char *stacks;
alignas(16) char shared_memory[max_shared_bytes];

const Launch *launch;
CUresult outcome;
char complaint[1024];

Thread threads[max_threads];
unsigned thread_count, self;
uint64_t blocks_left;

// The threads that may go on, in the order in which they were released.
uint16_t ready[max_threads];
unsigned ready_start, ready_end;

unsigned started, exited;
unsigned at_barrier, barrier_votes;
int barrier_line;
unsigned lanes_waiting[max_threads / warp_size];

[[noreturn]] void run_threads();

Fibre *new_fibre() {
  char *stack = stacks + fibre_count * stack_bytes + page_bytes; // above a guard page
  mprotect(stack, stack_bytes - page_bytes, PROT_READ | PROT_WRITE);
  // Staggered, so that the tops of the stacks do not share a set of the cache.
  fibres[fibre_count].prepare(stack, stack_bytes - page_bytes - fibre_count % 64 * 320, run_threads);
  return &fibres[fibre_count++];
}

// Suspends the running fibre and resumes `next`, or for null one that has no thread.
void switch_to(Fibre *next) {
  if (!next) next = idle_count ? idle[--idle_count] : new_fibre();
  swap(std::exchange(running, next), next);
}

void release(unsigned thread) { ready[ready_end++ % max_threads] = thread; }

Fibre *next_ready() { return ready_start == ready_end ? nullptr : threads[ready[ready_start++ % max_threads]].fibre; }

void become(unsigned thread) {
  self = thread;
  threadIdx = threads[thread].index;
}

[[noreturn]] void fault_deadlock() {
  for (unsigned warp = 0; warp * warp_size < thread_count; warp++) {
    if (!lanes_waiting[warp]) continue;
    become(warp * warp_size + __builtin_ctz(lanes_waiting[warp]));
    fault(CUDA_ERROR_LAUNCH_FAILED, "divergent warp: not all lanes of the mask %#x reach the same operation",
          threads[self].mask);
  }
  fault(CUDA_ERROR_LAUNCH_FAILED, "divergent barrier: only %u of %u threads reach the one on line %d", at_barrier,
        thread_count, barrier_line);
}

// Lets other threads run until this one is released.
void wait() {
  unsigned thread = self;
  threads[thread].fibre = running;
  Fibre *next = next_ready();
  if (!next && started == thread_count) fault_deadlock();
  if (next != running) switch_to(next);
  become(thread);
}

uint64_t volume(Extent extent) { return uint64_t{extent.x} * extent.y * extent.z; }

void start_block() {
  blocks_left--;
  uint64_t number = launch->backwards ? blocks_left : volume(gridDim) - 1 - blocks_left, row = number / gridDim.x;
  blockIdx = {unsigned(number % gridDim.x), unsigned(row % gridDim.y), unsigned(row / gridDim.y)};
  started = exited = 0;
  fill_with_garbage(launch->static_shared);
  fill_with_garbage({reinterpret_cast<uintptr_t>(shared_memory), launch->dynamic_shared_bytes});
}

void retire(Fibre *next) {
  idle[idle_count++] = running;
  switch_to(next);
}

void run_threads() {
  for (;;) {
    if (Fibre *next = next_ready()) {
      retire(next);
    } else if (started < thread_count) {
      become(launch->backwards ? thread_count - 1 - started : started);
      started++;
      launch->kernel->run_thread(launch->parameters);
      exited++;
    } else if (exited < thread_count) {
      fault_deadlock();
    } else if (blocks_left) {
      start_block();
    } else {
      retire(&host);
    }
  }
}

unsigned source_lane(WarpOp op, unsigned lane, unsigned operand, unsigned width) {
  unsigned first = lane & ~(width - 1), end = first + width;
  operand %= warp_size;
  switch (op) {
  case WarpOp::shuffle: return first + operand % width;
  case WarpOp::shuffle_up: return lane >= first + operand ? lane - operand : lane;
  case WarpOp::shuffle_down: return lane + operand < end ? lane + operand : lane;
  case WarpOp::shuffle_xor: return (lane ^ operand) < end ? lane ^ operand : lane;
  default: return lane;
  }
}

template <class Predicate> unsigned lanes_where(unsigned lanes, Predicate holds) {
  unsigned result = 0;
  for (; lanes; lanes &= lanes - 1) result |= unsigned(holds(__builtin_ctz(lanes))) << __builtin_ctz(lanes);
  return result;
}

// Gives each of the lanes its result, and releases them.
void complete(WarpOp op, unsigned first_thread, unsigned lanes) {
  Thread *warp = threads + first_thread;
  unsigned ballot = op == WarpOp::ballot ? lanes_where(lanes, [&](int lane) { return warp[lane].value != 0; }) : 0;
  for (unsigned i = 0; i < warp_size; i++) {
    unsigned lane = launch->backwards ? warp_size - 1 - i : i;
    if (!(lanes >> lane & 1)) continue;
    Thread &thread = warp[lane];
    if (op == WarpOp::ballot)
      thread.result = ballot;
    else if (op == WarpOp::match)
      thread.result = lanes_where(lanes, [&](int other) { return warp[other].value == thread.value; });
    else // a lane that takes no part gives garbage
      thread.result = lanes >> thread.source & 1 ? warp[thread.source].value : ~uint64_t{0};
    release(first_thread + lane);
  }
}

void number_threads() {
  Thread *thread = threads;
  for (unsigned z = 0; z < blockDim.z; z++)
    for (unsigned y = 0; y < blockDim.y; y++)
      for (unsigned x = 0; x < blockDim.x; x++) thread++->index = {x, y, z};
  thread_count = thread - threads;
}

// After a fault, fibres are left in the middle of their threads.
void forget_fibres() {
  fibre_count = idle_count = ready_start = ready_end = at_barrier = barrier_votes = 0;
  for (unsigned &lanes : lanes_waiting) lanes = 0;
}

} // namespace

void run(const Launch &request) {
  constexpr size_t all_stacks = max_threads * stack_bytes;
  if (!stacks) stacks = static_cast<char *>(mmap(nullptr, all_stacks, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  require(stacks != MAP_FAILED, "no memory for stacks", CUDA_ERROR_OUT_OF_MEMORY);
  allow_access(request, {reinterpret_cast<uintptr_t>(stacks), all_stacks},
               {reinterpret_cast<uintptr_t>(shared_memory), request.dynamic_shared_bytes});
  launch = &request;
  gridDim = request.grid, blockDim = request.block;
  number_threads();
  blocks_left = volume(gridDim);
  start_block();
  outcome = CUDA_SUCCESS;
  running = &host;
  switch_to(nullptr);
  launch = nullptr;
  if (outcome == CUDA_SUCCESS) return;
  forget_fibres();
  throw Refusal{outcome, format("kernel %s, block (%u, %u, %u), thread (%u, %u, %u): %s", request.name, blockIdx.x,
                                blockIdx.y, blockIdx.z, threadIdx.x, threadIdx.y, threadIdx.z, complaint)};
}

// Asked in a signal handler, which may run on a thread other than the kernel's.
bool kernel_is_running() {
  auto frame = static_cast<char *>(__builtin_frame_address(0));
  return stacks && frame >= stacks && frame < stacks + max_threads * stack_bytes;
}

void fault(CUresult code, const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  vsnprintf(complaint, sizeof complaint, pattern, arguments);
  va_end(arguments);
  outcome = code;
  switch_to(&host);
  __builtin_unreachable();
}

} // namespace sim

using namespace sim;

void *__sim::dynamic_shared() { return shared_memory; }

int __sim::barrier(bool vote, int line) {
  if (at_barrier > 0 && line != barrier_line)
    fault(CUDA_ERROR_LAUNCH_FAILED, "divergent barrier: threads wait on lines %d and %d", barrier_line, line);
  barrier_line = line;
  barrier_votes += vote;
  if (++at_barrier == thread_count) {
    for (unsigned i = 0; i < thread_count; i++) {
      threads[i].result = barrier_votes;
      release(launch->backwards ? thread_count - 1 - i : i);
    }
    at_barrier = barrier_votes = 0;
  }
  wait();
  return threads[self].result;
}

unsigned long long __sim::warp_op(WarpOp op, unsigned mask, unsigned long long value, unsigned operand, int width) {
  unsigned lane = self % warp_size, first = self - lane;
  if (!(mask >> lane & 1)) fault(CUDA_ERROR_ILLEGAL_INSTRUCTION, "the mask %#x leaves out the calling lane", mask);
  if (width < 1 || width > int(warp_size) || width & (width - 1))
    fault(CUDA_ERROR_ILLEGAL_INSTRUCTION, "expected a power of 2 up to 32 for a shuffle's width, got %d", width);
  Thread &thread = threads[self];
  thread.op = op, thread.mask = mask, thread.value = value;
  thread.source = source_lane(op, lane, operand, width);
  unsigned lanes = thread_count - first >= warp_size ? mask : mask & ((1u << (thread_count - first)) - 1);
  unsigned &waiting = lanes_waiting[first / warp_size];
  waiting |= 1u << lane;
  auto agrees = [&](int other) { return threads[first + other].op == op && threads[first + other].mask == mask; };
  if ((waiting & lanes) == lanes && lanes_where(lanes, agrees) == lanes) {
    waiting &= ~lanes;
    complete(op, first, lanes);
  }
  wait();
  return thread.result;
}
