// What the stand-in for the driver offers to stand-ins for other libraries, which link with the target `cuda`.
#pragma once

#include <cstddef>
#include <functional>

// A library includes NVIDIA's header for its own functions in the same way, which exports them.
#pragma GCC visibility push(default)
#include <cuda.h>

namespace sim {

// Runs `work` in its turn on a stream of the current context, with device memory open to the thread that runs it.
// That is after this call returns, so it captures by value. Its accesses are not checked, and it must not throw.
CUresult enqueue(CUstream stream, std::function<void()> work);

// Whether the bytes lie within one live allocation of the current context's device. True of an empty range.
bool is_device_memory(const void *start, size_t bytes);

// The device of the calling thread's context, or -1 if it has none.
int current_device();

} // namespace sim
#pragma GCC visibility pop
