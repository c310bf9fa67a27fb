#include "cpu/blas.h"

#include "cpu/lapack.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __APPLE__
#define LIBRARY "libopenblas.0.dylib"
#else
#define LIBRARY "libopenblas.so.0"
#endif

static struct {
  pthread_once_t once;
  bool usable;
  ty_blas blas;
  ty_lapack lapack[2];      /* for float32 and float64 */
  const char *lapack_fault; /* what keeps those from use, or NULL */
  char description[256];
} opened = {.once = PTHREAD_ONCE_INIT};

/* The library starts threads as it loads, and they must not take the host's signals. */
static void *load_library(void) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  void *library = dlopen("libopenblasp.so.0", RTLD_LAZY | RTLD_LOCAL); /* Fedora's name for the pthread build */
  if (!library) library = dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return library;
}

/* On a processor newer than itself, OpenBLAS falls back to kernels that are several times slower than ours. */
static bool knows_processor(const char *config) {
#ifdef __x86_64__
  static const char *const modern[] = {"Haswell", "Zen", "SkylakeX", "Cooperlake", "SapphireRapids"};
  int first = __builtin_cpu_supports("avx512vl") ? 2 : 0;
  for (int i = first; i < TY_COUNT(modern); i++)
    if (strcasestr(config, modern[i])) return true;
  return !__builtin_cpu_supports("avx2");
#else
  return config != NULL;
#endif
}

/* Returns what makes the library unsafe to call, or NULL. */
static const char *adopt(void *library, const char *config) {
  enum { ON_PTHREADS = 1 };
  int (*get_parallel)(void) = dlsym(library, "openblas_get_parallel");
  void (*set_threads)(int) = dlsym(library, "openblas_set_num_threads");
  const char *limit = strstr(config, "MAX_THREADS=");
  opened.blas = (ty_blas){dlsym(library, "cblas_sgemm"), dlsym(library, "cblas_dgemm"),
                          limit ? strtol(strchr(limit, '=') + 1, NULL, 10) : 1};
  if (!get_parallel || !set_threads || !opened.blas.sgemm || !opened.blas.dgemm) return "lacks the C interface";
  /* The serial build is wrong when two threads call it, and the OpenMP build starts a team from each of them. */
  if (get_parallel() != ON_PTHREADS) return "is not the pthread build";
  if (strstr(config, "USE64BITINT")) return "takes 64-bit integers";
  set_threads(1);
  return NULL;
}

/* `kind` is the letter of the dtype. Clears *whole if the routine is missing. */
static void *find_routine(void *library, char kind, const char *name, bool *whole) {
  char symbol[16];
  (void)snprintf(symbol, sizeof symbol, "%c%s_", kind, name);
  void *routine = dlsym(library, symbol);
  *whole &= routine != NULL;
  return routine;
}

/* Returns what is wrong with the library's LAPACK, or NULL. */
static const char *adopt_lapack(void *library) {
  bool whole = true;
  for (int i = 0; i < 2; i++) {
#define FIND(name) .name = find_routine(library, "sd"[i], #name, &whole)
    opened.lapack[i] = (ty_lapack){FIND(getrf),
                                   FIND(getrf2),
                                   FIND(getrs),
                                   FIND(potrf),
                                   FIND(trsm),
                                   FIND(trsv),
                                   FIND(geqrf),
                                   FIND(orgqr),
                                   FIND(syevd),
                                   FIND(gesdd),
                                   .callers = TY_MAX(opened.blas.callers, 1)};
#undef FIND
  }
  return whole ? NULL : "was built without it";
}

static void open_once(void) {
  void *library = load_library();
  const char *(*get_config)(void) = library ? dlsym(library, "openblas_get_config") : NULL;
  const char *config = get_config ? get_config() : LIBRARY;
  const char *fault = get_config ? adopt(library, config) : "was not found";
  opened.lapack_fault = fault ? fault : adopt_lapack(library);
  if (!fault && !knows_processor(config)) fault = "has no kernels for this processor";
  opened.usable = !fault;
  if (fault)
    (void)snprintf(opened.description, sizeof opened.description, "built-in kernels (%s %s)", config, fault);
  else
    (void)snprintf(opened.description, sizeof opened.description, "%s", config);
}

const ty_blas *ty_blas_open(void) {
  pthread_once(&opened.once, open_once);
  return opened.usable ? &opened.blas : NULL;
}

const char *ty_blas_describe(void) {
  pthread_once(&opened.once, open_once);
  return opened.description;
}

ty_status ty_lapack_open(const ty_lapack **out, ty_dtype dtype) {
  pthread_once(&opened.once, open_once);
  *out = &opened.lapack[dtype == TY_FLOAT64];
  if (!opened.lapack_fault) return TY_OK;
  return ty_fail(TY_ESTATE, "it needs LAPACK from the pthread build of OpenBLAS, but " LIBRARY " %s",
                 opened.lapack_fault);
}
