#include "cuda/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static void *find(const char *file) {
  const char *toolkits[] = {getenv("CUDA_HOME"), TY_CUDA_HOME, "/usr/local/cuda"}, *folders[] = {"lib64", "lib"};
  void *library = dlopen(file, RTLD_LAZY | RTLD_LOCAL);
  if (!library) ty_set_error("cannot open %s (%s)", file, dlerror());
  for (int i = 0; i < TY_COUNT(toolkits); i++)
    for (int j = 0; j < TY_COUNT(folders) && !library && toolkits[i] && *toolkits[i]; j++) {
      char path[PATH_MAX];
      (void)snprintf(path, sizeof path, "%s/%s/%s", toolkits[i], folders[j], file);
      library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    }
  return library;
}

ty_status ty_cuda_open_library(const char *file, const ty_symbol *symbols, int count) {
  void *library = find(file);
  if (!library) return TY_ESTATE;
  for (int i = 0; i < count; i++) {
    *symbols[i].pointer = dlsym(library, symbols[i].name);
    if (!*symbols[i].pointer) return ty_fail(TY_ESTATE, "%s is too old: it has no %s", file, symbols[i].name);
  }
  return TY_OK;
}
