#include "cuda/compiler.h"

#include "cuda/cache.h"
#include "cuda/library.h"

#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// clang-format off
#define FUNCTIONS(X)                                                                                                   \
  X(nvrtcVersion) X(nvrtcGetErrorString) X(nvrtcGetNumSupportedArchs) X(nvrtcGetSupportedArchs)                        \
  X(nvrtcCreateProgram) X(nvrtcDestroyProgram) X(nvrtcCompileProgram) X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog)  \
  X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN) X(nvrtcGetPTXSize) X(nvrtcGetPTX)
// clang-format on

enum { MAX_HEADERS = 32, MAX_ARCHITECTURES = 64, OLDEST_ARCHITECTURE = 70 };

static struct {
  FUNCTIONS(TY_POINTER)
  int version[2];
  int architectures[MAX_ARCHITECTURES], count; /* from the oldest */
} nvrtc;

#define NVRTC(name, ...) status_of(nvrtc.name(__VA_ARGS__), #name)

static ty_status status_of(nvrtcResult result, const char *name) {
  if (result == NVRTC_SUCCESS) return TY_OK;
  return ty_fail(TY_ESTATE, "CUDA's %s failed: %s", name, nvrtc.nvrtcGetErrorString(result));
}

ty_status ty_cuda_open_compiler(int major) {
#define X(name) TY_SYMBOL(nvrtc, name)
  static const ty_symbol symbols[] = {FUNCTIONS(X)};
  char file[64];
  (void)snprintf(file, sizeof file, "libnvrtc.so.%d", major);
  TY_TRY(ty_cuda_open_library(file, symbols, TY_COUNT(symbols)));
  TY_TRY(NVRTC(nvrtcVersion, &nvrtc.version[0], &nvrtc.version[1]));
  /* NVRTC opens this one by name, and does not look beside itself. If it is nowhere, a compilation will say so. */
  (void)snprintf(file, sizeof file, "libnvrtc-builtins.so.%d.%d", nvrtc.version[0], nvrtc.version[1]);
  (void)ty_cuda_open_library(file, NULL, 0);
  TY_TRY(NVRTC(nvrtcGetNumSupportedArchs, &nvrtc.count));
  if (nvrtc.count > MAX_ARCHITECTURES) return ty_fail(TY_ESTATE, "NVRTC lists %d architectures", nvrtc.count);
  return NVRTC(nvrtcGetSupportedArchs, nvrtc.architectures);
}

typedef struct {
  const char *source;
  const char *names[MAX_HEADERS], *texts[MAX_HEADERS];
  int headers;
  char target[48]; /* the option that names the architecture */
  bool is_ptx;     /* NVRTC does not know the GPU, so the driver finishes the work */
} unit;

static ty_status choose_target(unit *self, const ty_gpu_facts *gpu) {
  int own = 10 * gpu->major + gpu->minor, best = 0;
  for (int i = 0; i < nvrtc.count; i++)
    if (nvrtc.architectures[i] <= own) best = TY_MAX(best, nvrtc.architectures[i]);
  if (best < OLDEST_ARCHITECTURE)
    return ty_fail(TY_ESTATE, "%s, of compute capability %d.%d, is too old for Tycho with CUDA %d", gpu->name,
                   gpu->major, gpu->minor, nvrtc.version[0]);
  self->is_ptx = best != own;
  (void)snprintf(self->target, sizeof self->target, "--gpu-architecture=%s_%d", self->is_ptx ? "compute" : "sm", best);
  return TY_OK;
}

static void add_headers_named_in(unit *self, const char *text) {
  for (const ty_source *file = ty_cuda_sources; file->name && self->headers < MAX_HEADERS; file++) {
    bool known = false;
    for (int i = 0; i < self->headers; i++) known |= self->names[i] == file->name;
    if (known || !strstr(text, file->name)) continue;
    self->names[self->headers] = file->name;
    self->texts[self->headers++] = file->text;
  }
}

static ty_cache_key key_of(const unit *self) {
  ty_cache_key key = {0};
  ty_cache_key_add(&key, nvrtc.version, sizeof nvrtc.version);
  ty_cache_key_add(&key, TY_VERSION, sizeof TY_VERSION);
  ty_cache_key_add(&key, self->target, strlen(self->target) + 1);
  ty_cache_key_add(&key, self->source, strlen(self->source) + 1);
  for (int i = 0; i < self->headers; i++) ty_cache_key_add(&key, self->texts[i], strlen(self->texts[i]) + 1);
  return key;
}

static ty_status fail_with_log(nvrtcProgram program, nvrtcResult result) {
  size_t size = 0;
  char *log = nvrtc.nvrtcGetProgramLogSize(program, &size) == NVRTC_SUCCESS && size > 1 ? malloc(size) : NULL;
  bool has_log = log && nvrtc.nvrtcGetProgramLog(program, log) == NVRTC_SUCCESS;
  ty_set_error("the CUDA source does not compile:\n%s", has_log ? log : nvrtc.nvrtcGetErrorString(result));
  free(log);
  return TY_ESTATE;
}

static ty_status translate(char **image, size_t *size, nvrtcProgram program, const unit *self) {
  const char *options[] = {self->target, "-std=c++17", "-default-device"};
  nvrtcResult result = nvrtc.nvrtcCompileProgram(program, TY_COUNT(options), options);
  if (result != NVRTC_SUCCESS) return fail_with_log(program, result);
  TY_TRY(self->is_ptx ? NVRTC(nvrtcGetPTXSize, program, size) : NVRTC(nvrtcGetCUBINSize, program, size));
  *image = malloc(*size);
  if (!*image) return ty_fail(TY_ENOMEM, "memory cannot hold a compiled kernel");
  return self->is_ptx ? NVRTC(nvrtcGetPTX, program, *image) : NVRTC(nvrtcGetCUBIN, program, *image);
}

ty_status ty_cuda_compile(char **image, const char *source, const ty_gpu_facts *gpu) {
  unit self = {source};
  TY_TRY(choose_target(&self, gpu));
  add_headers_named_in(&self, source);
  for (int i = 0; i < self.headers; i++) add_headers_named_in(&self, self.texts[i]);
  ty_cache_key key = key_of(&self);
  *image = ty_cache_read(key);
  if (*image) return TY_OK;

  nvrtcProgram program = NULL;
  size_t size = 0;
  TY_TRY(NVRTC(nvrtcCreateProgram, &program, source, "source.cu", self.headers, self.texts, self.names));
  ty_status status = translate(image, &size, program, &self);
  (void)nvrtc.nvrtcDestroyProgram(&program);
  if (status == TY_OK) {
    ty_cache_write(key, *image, size);
  } else {
    free(*image);
    *image = NULL;
  }
  return status;
}
