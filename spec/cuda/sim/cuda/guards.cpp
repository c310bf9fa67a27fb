// Catches what a kernel or the host must not do. Kernels are compiled with g++'s sanitizer instrumentation, which calls
// the hooks here in place of a sanitizer's runtime.
#include "driver.hpp"

#include <csignal>

namespace sim {
namespace {

int device;
Region memory;
Range stacks, parameters, static_shared, dynamic_shared, module;
struct sigaction earlier_actions[NSIG];

[[gnu::noinline]] void check_slowly(uintptr_t address, size_t bytes, bool writes) {
  if (bytes == 0 || is_allocated(device, address, bytes) || is_mapped_host_memory(device, address, bytes)) return;
  std::string place = describe_address(address);
  for (Range shared : {static_shared, dynamic_shared})
    if (shared.start && address - shared.start < shared.bytes + page_bytes)
      place = format("offset %zu of %zu bytes of shared memory", address - shared.start, shared.bytes);
  fault(CUDA_ERROR_ILLEGAL_ADDRESS, "illegal %s of %zu bytes at %s", writes ? "write" : "read", bytes, place.c_str());
}

inline void check(uintptr_t address, size_t bytes, bool writes) {
  size_t offset = address - memory.range.start;
  if (offset < memory.range.bytes && offset % page_bytes + bytes <= memory.live_bytes[offset / page_bytes]) return;
  if ((!writes && parameters.holds(address, bytes)) || stacks.holds(address, bytes) ||
      static_shared.holds(address, bytes) || dynamic_shared.holds(address, bytes) || module.holds(address, bytes))
    return;
  check_slowly(address, bytes, writes);
}

void on_signal(int number, siginfo_t *details, void *) {
  if (kernel_is_running()) {
    set_device_memory_open(true); // a handler starts with protection keys closed, and this one does not return
    if (number == SIGFPE) fault(CUDA_ERROR_LAUNCH_FAILED, "an integer division by zero, or one that overflows");
    fault(CUDA_ERROR_ILLEGAL_ADDRESS, "illegal access at %p", details->si_addr);
  }
  auto address = reinterpret_cast<uintptr_t>(details->si_addr);
  if (number == SIGSEGV && is_device_address(address))
    report("the host touched device memory", describe_address(address));
  // The instruction runs again, and meets what would have happened without this handler.
  sigaction(number, &earlier_actions[number], nullptr);
}

// The start of what the compiler passes to each hook of the undefined-behaviour sanitizer.
struct Site {
  const char *file;
  unsigned line;
};

} // namespace

void catch_signals() {
  struct sigaction action = {};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_NODEFER;
  for (int number : {SIGSEGV, SIGFPE}) sigaction(number, &action, &earlier_actions[number]);
}

void allow_access(const Launch &launch, Range all_stacks, Range shared) {
  device = launch.device;
  memory = region_of(device);
  parameters = launch.parameter_bytes;
  stacks = all_stacks, static_shared = launch.static_shared, dynamic_shared = shared, module = launch.module;
}

} // namespace sim

using namespace sim;

void __sim::check_access(const void *start, size_t bytes, bool writes) {
  check(reinterpret_cast<uintptr_t>(start), bytes, writes);
}

void __sim::trap() { fault(CUDA_ERROR_LAUNCH_FAILED, "__trap was called"); }

void __sim::fail_assertion(const char *condition, const char *file, int line) {
  fault(CUDA_ERROR_ASSERT, "%s:%d: assertion failed: %s", file, line, condition);
}

// Kernels are linked with --wrap for each hook, so that they do not reach a sanitizer that the process has loaded.
#define HOOK(name) extern "C" [[gnu::visibility("default")]] void __wrap___##name
#define ACCESS_HOOKS(bytes)                                                                                            \
  HOOK(asan_load##bytes)(uintptr_t address) { check(address, bytes, false); }                                          \
  HOOK(asan_store##bytes)(uintptr_t address) { check(address, bytes, true); }

ACCESS_HOOKS(1)
ACCESS_HOOKS(2)
ACCESS_HOOKS(4)
ACCESS_HOOKS(8)
ACCESS_HOOKS(16)
HOOK(asan_loadN)(uintptr_t address, size_t bytes) { check(address, bytes, false); }
HOOK(asan_storeN)(uintptr_t address, size_t bytes) { check(address, bytes, true); }
HOOK(asan_handle_no_return)() {}
HOOK(asan_before_dynamic_init)() {}
HOOK(asan_after_dynamic_init)() {}

HOOK(ubsan_handle_type_mismatch_v1_abort)(const Site *site, uintptr_t address) {
  fault(CUDA_ERROR_MISALIGNED_ADDRESS, "%s:%u: misaligned access at %s", site->file, site->line,
        describe_address(address).c_str());
}

HOOK(ubsan_handle_out_of_bounds_abort)(const Site *site) {
  fault(CUDA_ERROR_ILLEGAL_ADDRESS, "%s:%u: an index is outside its array", site->file, site->line);
}

HOOK(ubsan_handle_shift_out_of_bounds_abort)(const Site *site) {
  fault(CUDA_ERROR_LAUNCH_FAILED, "%s:%u: a shift is negative or as wide as its type", site->file, site->line);
}
