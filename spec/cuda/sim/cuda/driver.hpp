// The parts of the stand-in for the driver. One lock guards them all, and work runs on the thread that waits for it.
#pragma once

#include "prelude/abi.hpp"
#include "sim.hpp"

#include <cstdint>
#include <mutex>
#include <string>

// A device and its primary context.
struct CUctx_st {
  int device;
  bool retained;
  CUresult fault; // as on hardware, it stays for good
  size_t bytes_used;
};

namespace sim {

using Context = CUctx_st;

constexpr unsigned max_devices = 16, warp_size = 32, max_threads = 1024;
constexpr unsigned default_shared_bytes = 48 << 10, max_shared_bytes = 227 << 10;

struct Extent {
  unsigned x, y, z;
};
constexpr Extent max_block = {1024, 1024, 64}, max_grid = {0x7fffffff, 65535, 65535};

struct Range {
  uintptr_t start;
  size_t bytes;
  bool holds(uintptr_t address, size_t size) const {
    return address - start < bytes && size <= bytes - (address - start);
  }
};

// context.cpp

struct Settings {
  int devices, capability;
  size_t memory;
};
extern Settings settings;
extern std::recursive_mutex driver_lock;
extern bool initialised;

// Ends a call into the driver. The reason, if there is one, goes to standard error.
struct Refusal {
  CUresult code;
  std::string reason;
};

[[gnu::format(printf, 1, 2)]] std::string format(const char *pattern, ...);

inline void require(bool condition, const char *reason, CUresult code = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) throw Refusal{code, reason};
}

void report(const std::string &subject, const std::string &message);

// Runs the body of one of the driver's functions.
template <class Body> CUresult api(Body body, const char *name = __builtin_FUNCTION()) {
  std::lock_guard<std::recursive_mutex> guard(driver_lock);
  try {
    require(initialised, "cuInit has not succeeded", CUDA_ERROR_NOT_INITIALIZED);
    body();
    return CUDA_SUCCESS;
  } catch (const Refusal &refusal) {
    if (!refusal.reason.empty()) report(name, refusal.reason);
    return refusal.code;
  }
}

// These refuse a context that is missing or has faulted.
Context &usable(CUcontext context);
Context &current();

// The shared memory that a block may opt in to.
unsigned shared_bytes_limit();

// memory.cpp

constexpr size_t page_bytes = 4096;

// The addresses of one device, and for each of its pages how many bytes from the start belong to an allocation.
struct Region {
  Range range;
  uint16_t *live_bytes;
};

void reserve_memory();
const Region &region_of(int device);
bool is_device_address(uintptr_t address);
bool is_allocated(int device, uintptr_t address, size_t bytes);
bool is_mapped_host_memory(int device, uintptr_t address, size_t bytes);
// Where an address lies, in words.
std::string describe_address(uintptr_t address);
// Fills with what is a NaN in every floating-point type.
void fill_with_garbage(Range range);
void set_device_memory_open(bool open);

struct OpenDeviceMemory {
  OpenDeviceMemory();
  ~OpenDeviceMemory();
};

// streams.cpp

// Defers work, which may throw a Refusal to fault the context.
void submit(CUstream stream, std::function<void()> work);
void finish_device(int device);

// threads.cpp

struct Launch {
  const char *name;
  const __sim::Kernel *kernel;
  void *const *parameters;
  Extent grid, block;
  int device;
  Range module, static_shared, parameter_bytes;
  unsigned dynamic_shared_bytes;
  bool backwards; // the order in which blocks and threads start
};

// Throws a Refusal if the kernel faults.
void run(const Launch &launch);
bool kernel_is_running();
// Abandons the running kernel.
[[noreturn, gnu::format(printf, 2, 3)]] void fault(CUresult code, const char *pattern, ...);

// guards.cpp

void catch_signals();
// Sets what the kernel about to run may touch.
void allow_access(const Launch &launch, Range stacks, Range dynamic_shared);

} // namespace sim
