#include "cuda/driver.h"

#include "cuda/compiler.h"

#include <pthread.h>
#include <stdio.h>

enum { MAX_GPUS = 64, OLDEST_CUDA = 12, NEWEST_CUDA = 13 };

ty_driver_functions ty_driver;

static struct {
  pthread_once_t once;
  int count, major;
  char missing[512]; /* why the count is 0 */
  CUdevice devices[MAX_GPUS];
  ty_gpu_facts facts[MAX_GPUS];
} found = {.once = PTHREAD_ONCE_INIT};

ty_status ty_driver_status(CUresult result, const char *name) {
  if (result == CUDA_SUCCESS) return TY_OK;
  const char *code = NULL, *meaning = NULL;
  (void)ty_driver.cuGetErrorName(result, &code);
  (void)ty_driver.cuGetErrorString(result, &meaning);
  return ty_fail(result == CUDA_ERROR_OUT_OF_MEMORY ? TY_ENOMEM : TY_ESTATE, "CUDA's %s failed: %s (%s)", name,
                 meaning ? meaning : "an unknown error", code ? code : "no code");
}

static ty_status describe(int index) {
  ty_gpu_facts *facts = &found.facts[index];
  TY_TRY(TY_DRIVER(cuDeviceGet, &found.devices[index], index));
  CUdevice device = found.devices[index];
  TY_TRY(TY_DRIVER(cuDeviceGetName, facts->name, sizeof facts->name, device));
  TY_TRY(TY_DRIVER(cuDeviceGetAttribute, &facts->major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
  TY_TRY(TY_DRIVER(cuDeviceGetAttribute, &facts->minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
  TY_TRY(TY_DRIVER(cuDeviceGetAttribute, &facts->processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device));
  return TY_DRIVER(cuDeviceTotalMem, &facts->total, device);
}

/* A driver runs the code of its own major version and of older ones. The newest such toolkit is taken. */
static ty_status choose_toolkit(void) {
  int version = 0;
  TY_TRY(TY_DRIVER(cuDriverGetVersion, &version));
  if (version / 1000 < OLDEST_CUDA)
    return ty_fail(TY_ESTATE, "the NVIDIA driver is for CUDA %d: install one for %d or later", version / 1000,
                   OLDEST_CUDA);
  for (found.major = TY_MIN(version / 1000, NEWEST_CUDA); found.major >= OLDEST_CUDA; found.major--)
    if (ty_cuda_open_compiler(found.major) == TY_OK) return TY_OK;
  return ty_fail(TY_ESTATE, "no CUDA Toolkit of version %s was found: install one, or set CUDA_HOME; %s",
                 version / 1000 > OLDEST_CUDA ? "12 or 13" : "12", ty_last_error());
}

static ty_status discover(void) {
#define X(name) TY_SYMBOL(ty_driver, name)
  static const ty_symbol symbols[] = {TY_DRIVER_FUNCTIONS(X)};
  if (ty_cuda_open_library("libcuda.so.1", symbols, TY_COUNT(symbols)) != TY_OK)
    return ty_fail(TY_ESTATE, "no NVIDIA driver was found: %s", ty_last_error());
  int count = 0;
  TY_TRY(TY_DRIVER(cuInit, 0));
  TY_TRY(TY_DRIVER(cuDeviceGetCount, &count));
  if (count == 0) return ty_fail(TY_ESTATE, "the NVIDIA driver finds no GPU");
  count = TY_MIN(count, MAX_GPUS);
  for (int index = 0; index < count; index++) TY_TRY(describe(index));
  TY_TRY(choose_toolkit());
  found.count = count;
  return TY_OK;
}

static void start(void) {
  if (discover() != TY_OK) (void)snprintf(found.missing, sizeof found.missing, "%s", ty_last_error());
}

ty_status ty_cuda_count(int *out) {
  pthread_once(&found.once, start);
  *out = found.count;
  return found.count ? TY_OK : ty_fail(TY_ESTATE, "%s", found.missing);
}

int ty_cuda_major(void) { return found.major; }

const ty_gpu_facts *ty_cuda_facts(int index) { return &found.facts[index]; }

/* It is never released, since the kernels that are loaded into it stay. */
ty_status ty_cuda_context(CUcontext *out, int index) {
  return TY_DRIVER(cuDevicePrimaryCtxRetain, out, found.devices[index]);
}
