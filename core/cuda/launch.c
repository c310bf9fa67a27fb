#include "cuda/launch.h"

#include "cuda/compiler.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BUCKETS = 2048, MAX_MACROS = 1024, DIGITS = 11 };

typedef struct {
  int gpu;
  const char *file; /* "" if `text` is the key of a whole source, and not macros */
  const char *name, *text;
} request;

typedef struct loaded {
  struct loaded *next;
  CUfunction function;
  request request; /* its strings follow */
} loaded;

/* The kernels of the process. They are never unloaded, and what is in a list never changes. */
static _Atomic(loaded *) buckets[BUCKETS];

/* Eight bytes at a time, since every launch comes here. The kernels that share a text are few. */
static _Atomic(loaded *) *bucket_of(request wanted) {
  uint64_t hash = 0, word = 0;
  size_t length = strlen(wanted.text);
  for (size_t at = 0; at + sizeof word <= length; at += sizeof word) {
    memcpy(&word, wanted.text + at, sizeof word);
    hash = (hash + word) * UINT64_C(0x9E3779B97F4A7C15);
    hash ^= hash >> 32;
  }
  for (size_t at = length - length % sizeof word; at < length; at++) hash = hash * 31 + (uint8_t)wanted.text[at];
  return &buckets[(hash + wanted.gpu) % BUCKETS];
}

static CUfunction recall(request wanted) {
  for (const loaded *entry = atomic_load(bucket_of(wanted)); entry; entry = entry->next) {
    request own = entry->request;
    if (own.gpu == wanted.gpu && !strcmp(own.name, wanted.name) && !strcmp(own.text, wanted.text) &&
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
  _Atomic(loaded *) *bucket = bucket_of(wanted);
  *entry = (loaded){NULL, function, {wanted.gpu, file, name, text}};
  while (!atomic_compare_exchange_weak(bucket, &entry->next, entry)) continue;
  return TY_OK;
}

static ty_status load(CUfunction *out, request wanted, const char *source) {
  char *image = NULL;
  CUmodule module = NULL;
  TY_TRY(ty_cuda_compile(&image, source, ty_cuda_facts(wanted.gpu)));
  ty_status status = TY_DRIVER(cuModuleLoadData, &module, image);
  if (status == TY_ENOMEM && ty_cuda_empty_cache() == TY_OK) status = TY_DRIVER(cuModuleLoadData, &module, image);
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

static const char *decimal(char out[DIGITS], unsigned number) {
  char *first = out + DIGITS - 1;
  *first = '\0';
  do *--first = (char)('0' + number % 10);
  while (number /= 10);
  return first;
}

/* vsnprintf for just %s and %d, in a fraction of its time. Returns false if the text does not fit. */
static bool expand(char out[MAX_MACROS], const char *format, va_list args) {
  char *end = out, *last = out + MAX_MACROS - 1, digits[DIGITS];
  for (; *format && end < last; format++) {
    if (*format != '%') {
      *end++ = *format;
      continue;
    }
    const char *word = *++format == 's' ? va_arg(args, const char *) : decimal(digits, va_arg(args, int));
    while (*word && end < last) *end++ = *word++;
  }
  *end = '\0';
  return end < last;
}

ty_status ty_cuda_kernel(CUfunction *out, const char *file, const char *name, const char *macros, ...) {
  char text[MAX_MACROS];
  va_list args;
  va_start(args, macros);
  bool fits = expand(text, macros, args);
  va_end(args);
  if (!fits) return ty_fail(TY_ESTATE, "the macros of the kernel %s are too long", name);
  request wanted = {ty_cuda_queue()->index, file, name, text};
  *out = recall(wanted);
  return *out ? TY_OK : load_file(out, wanted);
}

CUfunction ty_cuda_known_kernel(const char *key, const char *name) {
  return recall((request){ty_cuda_queue()->index, "", name, key});
}

ty_status ty_cuda_kernel_in(CUfunction *out, const char *key, const char *source, const char *name) {
  *out = ty_cuda_known_kernel(key, name);
  return *out ? TY_OK : load(out, (request){ty_cuda_queue()->index, "", name, key}, source);
}

ty_status ty_cuda_launch(CUfunction kernel, ty_grid grid, const void **arguments) {
  TY_TRY(ty_cuda_flush());
  return TY_DRIVER(cuLaunchKernel, kernel, grid.x, grid.y, 1, grid.threads, 1, 1, 0, ty_cuda_queue()->stream,
                   (void **)arguments, NULL);
}
