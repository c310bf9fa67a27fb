// Initialisation, devices, contexts and the names of errors.
#include "driver.hpp"

#include <cstdarg>
#include <cstdio>
#include <cstdlib>

namespace sim {

Settings settings;
std::recursive_mutex driver_lock;
bool initialised;

namespace {

Context contexts[max_devices];
thread_local Context *current_context;

size_t setting(const char *name, size_t fallback, size_t limit) {
  const char *text = getenv(name);
  if (!text || !*text) return fallback;
  char *end;
  size_t value = strtoull(text, &end, 10);
  if (*end || value > limit)
    throw Refusal{CUDA_ERROR_INVALID_VALUE, format("%s: expected a number up to %zu, got '%s'", name, limit, text)};
  return value;
}

Context &context_of(CUdevice device) {
  require(device >= 0 && device < settings.devices, "no such device", CUDA_ERROR_INVALID_DEVICE);
  return contexts[device];
}

void require_retained(CUcontext context) {
  require(context >= contexts && context < contexts + settings.devices && context->retained,
          "the context is missing or invalid; each thread sets its own", CUDA_ERROR_INVALID_CONTEXT);
}

int attribute_value(CUdevice_attribute attribute) {
  switch (attribute) {
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return settings.capability / 10;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return settings.capability % 10;
  case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return 2;
  case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return warp_size;
  case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return max_threads;
  case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return 2 * max_threads;
  case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X: return max_block.x;
  case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: return max_block.y;
  case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: return max_block.z;
  case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return max_grid.x;
  case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y: return max_grid.y;
  case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return max_grid.z;
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return default_shared_bytes;
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return shared_bytes_limit();
  case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
  case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING: return 1;
  default: throw Refusal{CUDA_ERROR_INVALID_VALUE, format("the stand-in lacks attribute %d", attribute)};
  }
}

struct ErrorText {
  CUresult code;
  const char *name, *text;
};

#define ERROR(name, text)                                                                                              \
  { CUDA_##name, "CUDA_" #name, text }
constexpr ErrorText error_texts[] = {
    ERROR(SUCCESS, "no error"),
    ERROR(ERROR_INVALID_VALUE, "invalid argument"),
    ERROR(ERROR_OUT_OF_MEMORY, "out of memory"),
    ERROR(ERROR_NOT_INITIALIZED, "the driver is not initialised"),
    ERROR(ERROR_NO_DEVICE, "there is no device"),
    ERROR(ERROR_INVALID_DEVICE, "invalid device"),
    ERROR(ERROR_INVALID_IMAGE, "invalid kernel image"),
    ERROR(ERROR_INVALID_CONTEXT, "invalid context"),
    ERROR(ERROR_NO_BINARY_FOR_GPU, "the kernel image is for another architecture"),
    ERROR(ERROR_OPERATING_SYSTEM, "a call of the operating system failed"),
    ERROR(ERROR_INVALID_HANDLE, "invalid handle"),
    ERROR(ERROR_NOT_FOUND, "named symbol not found"),
    ERROR(ERROR_NOT_READY, "not ready"),
    ERROR(ERROR_ILLEGAL_ADDRESS, "an illegal memory access"),
    ERROR(ERROR_ASSERT, "an assertion failed on the device"),
    ERROR(ERROR_ILLEGAL_INSTRUCTION, "an illegal instruction"),
    ERROR(ERROR_MISALIGNED_ADDRESS, "misaligned address"),
    ERROR(ERROR_LAUNCH_FAILED, "the kernel failed"),
};

CUresult look_up(CUresult code, const char *ErrorText::*field, const char **result) {
  *result = nullptr;
  for (const ErrorText &error : error_texts)
    if (error.code == code) *result = error.*field;
  return *result ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

} // namespace

std::string format(const char *pattern, ...) {
  char text[1024];
  va_list arguments;
  va_start(arguments, pattern);
  vsnprintf(text, sizeof text, pattern, arguments);
  va_end(arguments);
  return text;
}

void report(const std::string &subject, const std::string &message) {
  fprintf(stderr, "cuda-sim: %s: %s\n", subject.c_str(), message.c_str());
}

Context &usable(CUcontext context) {
  require_retained(context);
  require(context->fault == CUDA_SUCCESS, "", context->fault);
  return *context;
}

Context &current() { return usable(current_context); }

int current_device() { return current_context ? current_context->device : -1; }

unsigned shared_bytes_limit() { return settings.capability == 90 ? max_shared_bytes : 99 << 10; }

} // namespace sim

using namespace sim;

CUresult cuInit(unsigned flags) {
  std::lock_guard<std::recursive_mutex> guard(driver_lock);
  if (flags != 0) return CUDA_ERROR_INVALID_VALUE;
  if (initialised) return CUDA_SUCCESS;
  initialised = true;
  CUresult result = api([] {
    settings.devices = setting("TYCHO_SIM_DEVICES", 2, max_devices);
    settings.capability = setting("TYCHO_SIM_CAPABILITY", 90, 999);
    settings.memory = setting("TYCHO_SIM_MEMORY", 4ul << 30, 64ul << 30);
    require(settings.devices > 0, "", CUDA_ERROR_NO_DEVICE);
    for (int device = 0; device < settings.devices; device++) contexts[device].device = device;
    reserve_memory();
    catch_signals();
  });
  initialised = result == CUDA_SUCCESS;
  return result;
}

CUresult cuDriverGetVersion(int *version) {
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult code, const char **name) { return look_up(code, &ErrorText::name, name); }

CUresult cuGetErrorString(CUresult code, const char **text) { return look_up(code, &ErrorText::text, text); }

CUresult cuDeviceGetCount(int *count) {
  return api([&] { *count = settings.devices; });
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  return api([&] { *device = context_of(ordinal).device; });
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
  return api([&] {
    context_of(device);
    require(size > 0, "no room for the name");
    snprintf(name, size, "CPU stand-in for CUDA");
  });
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  return api([&] {
    context_of(device);
    *value = attribute_value(attribute);
  });
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
  return api([&] {
    context_of(device);
    *bytes = settings.memory;
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  return api([&] {
    *context = &context_of(device);
    (*context)->retained = true;
  });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return api([&] {
    if (context) require_retained(context);
    current_context = context;
  });
}

CUresult cuCtxGetCurrent(CUcontext *context) {
  return api([&] { *context = current_context; });
}
