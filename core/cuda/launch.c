#include "cuda/launch.h"

#include "cuda/compiler.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BUCKETS = 2048, MAX_MACROS = 1024 };

typedef struct {
  int gpu;
  const char *file; /* "" if `text` is the whole source, and not macros */
  const char *name, *text;
} request;

typedef struct loaded {
  struct loaded *next;
  CUfunction function;
  request request; /* its strings follow */
} loaded;

/* The kernels of the process. They are never unloaded. */
static struct {
  pthread_mutex_t lock;
  loaded *buckets[BUCKETS];
} kernels = {.lock = PTHREAD_MUTEX_INITIALIZER};

static loaded **bucket_of(request wanted) {
  uint32_t hash = wanted.gpu;
  for (const char *at = wanted.name; *at; at++) hash = hash * 31 + (uint8_t)*at;
  for (const char *at = wanted.text; *at; at++) hash = hash * 31 + (uint8_t)*at;
  return &kernels.buckets[hash % BUCKETS];
}

static CUfunction recall(request wanted) {
  loaded **bucket = bucket_of(wanted);
  pthread_mutex_lock(&kernels.lock);
  const loaded *entry = *bucket; /* what is in a list never changes, so only its head needs the lock */
  pthread_mutex_unlock(&kernels.lock);
  for (; entry; entry = entry->next) {
    request own = entry->request;
    if (own.gpu == wanted.gpu && !strcmp(own.text, wanted.text) && !strcmp(own.name, wanted.name) &&
        !strcmp(own.file, wanted.file))
      return entry->function;
  }
  return NULL;
}

static ty_status remember(CUfunction function, request wanted) {
  loaded *entry = malloc(sizeof *entry + strlen(wanted.file) + strlen(wanted.name) + strlen(wanted.text) + 3);
  if (!entry) return ty_fail(TY_ENOMEM, "memory cannot hold another kernel");
  char *file = (char *)(entry + 1), *name = stpcpy(file, wanted.file) + 1, *text = stpcpy(name, wanted.name) + 1;
  (void)stpcpy(text, wanted.text);
  loaded **bucket = bucket_of(wanted);
  pthread_mutex_lock(&kernels.lock);
  *entry = (loaded){*bucket, function, {wanted.gpu, file, name, text}};
  *bucket = entry;
  pthread_mutex_unlock(&kernels.lock);
  return TY_OK;
}

static ty_status load(CUfunction *out, request wanted, const char *source) {
  char *image = NULL;
  CUmodule module = NULL;
  TY_TRY(ty_cuda_compile(&image, source, ty_cuda_facts(wanted.gpu)));
  ty_status status = TY_DRIVER(cuModuleLoadData, &module, image);
  free(image);
  TY_TRY(status);
  CUresult found = ty_driver.cuModuleGetFunction(out, module, wanted.name);
  if (found == CUDA_ERROR_NOT_FOUND)
    status = ty_fail(TY_EVALUE, "the source has no kernel '%s': declare it extern \"C\" __global__", wanted.name);
  else
    status = ty_driver_status(found, "cuModuleGetFunction");
  if (status == TY_OK) status = remember(*out, wanted);
  if (status != TY_OK) (void)ty_driver.cuModuleUnload(module);
  return status;
}

static ty_status load_file(CUfunction *out, request wanted) {
  char source[8 * MAX_MACROS], *end = stpcpy(source, "#include \"cuda/kernels/prelude.cuh\"\n");
  for (const char *macro = wanted.text; *macro;) {
    int length = (int)strcspn(macro, ";"), name = (int)strcspn(macro, "=");
    end += sprintf(end, "#define %.*s %.*s\n", name, macro, length - name - 1, macro + name + 1);
    macro += length + (macro[length] == ';');
  }
  (void)sprintf(end, "#include \"cuda/kernels/%s\"\n", wanted.file);
  return load(out, wanted, source);
}

ty_status ty_cuda_kernel(CUfunction *out, const char *file, const char *name, const char *macros, ...) {
  char text[MAX_MACROS];
  va_list args;
  va_start(args, macros);
  int length = vsnprintf(text, sizeof text, macros, args);
  va_end(args);
  if (length >= MAX_MACROS) return ty_fail(TY_ESTATE, "the macros of the kernel %s are too long", name);
  request wanted = {ty_cuda_queue()->index, file, name, text};
  *out = recall(wanted);
  return *out ? TY_OK : load_file(out, wanted);
}

ty_status ty_cuda_kernel_in(CUfunction *out, const char *source, const char *name) {
  request wanted = {ty_cuda_queue()->index, "", name, source};
  *out = recall(wanted);
  return *out ? TY_OK : load(out, wanted, source);
}

ty_status ty_cuda_launch(CUfunction kernel, ty_grid grid, const void **arguments) {
  return TY_DRIVER(cuLaunchKernel, kernel, grid.x, grid.y, 1, grid.threads, 1, 1, 0, ty_cuda_queue()->stream,
                   (void **)arguments, NULL);
}
