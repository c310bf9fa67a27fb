/* Opens NVIDIA's libraries at run time, so that one build serves machines with and without them. */
#ifndef TY_CUDA_LIBRARY_H
#define TY_CUDA_LIBRARY_H

#include "base/status.h"

/* A list of functions, X(a) X(b), makes a table of pointers to them and the ty_symbols that fill it. The headers' own
   macros have turned a name into that of its current version, such as cuMemAlloc_v2, by the time it is quoted. */
#define TY_POINTER(name) __typeof__(name) *name;
#define TY_SYMBOL(table, name) {TY_QUOTED(name), (void **)&(table).name},
#define TY_QUOTED(name) #name

typedef struct {
  const char *name;
  void **pointer;
} ty_symbol;

/* Looks for a file such as "libcublas.so.13" where the system does, then in the toolkit's folders. It stays open. */
ty_status ty_cuda_open_library(const char *file, const ty_symbol *symbols, int count);

#endif
