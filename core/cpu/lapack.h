/* The LAPACK routines of OpenBLAS, by Fortran's convention: every argument is a pointer, and the lengths of the
   strings follow them. */
#ifndef TY_CPU_LAPACK_H
#define TY_CPU_LAPACK_H

#include "base/status.h"

/* The routines for one dtype, which is that of every `void *`. A size of work space of -1 asks for the best one. */
typedef struct {
  void (*getrf)(const int *m, const int *n, void *a, const int *lda, int *pivots, int *info);
  void (*getrf2)(const int *m, const int *n, void *a, const int *lda, int *pivots, int *info);
  void (*getrs)(const char *form, const int *n, const int *columns, const void *a, const int *lda, const int *pivots,
                void *b, const int *ldb, int *info, size_t);
  void (*potrf)(const char *triangle, const int *n, void *a, const int *lda, int *info, size_t);
  void (*trsm)(const char *side, const char *triangle, const char *form, const char *diagonal, const int *m,
               const int *n, const void *alpha, const void *a, const int *lda, void *b, const int *ldb, size_t, size_t,
               size_t, size_t);
  void (*trsv)(const char *triangle, const char *form, const char *diagonal, const int *n, const void *a,
               const int *lda, void *x, const int *step, size_t, size_t, size_t);
  void (*geqrf)(const int *m, const int *n, void *a, const int *lda, void *tau, void *work, const int *size, int *info);
  void (*orgqr)(const int *m, const int *n, const int *k, void *a, const int *lda, const void *tau, void *work,
                const int *size, int *info);
  void (*syevd)(const char *job, const char *triangle, const int *n, void *a, const int *lda, void *values, void *work,
                const int *size, int *integers, const int *integer_count, int *info, size_t, size_t);
  void (*gesdd)(const char *job, const int *m, const int *n, void *a, const int *lda, void *values, void *u,
                const int *ldu, void *vt, const int *ldvt, void *work, const int *size, int *integers, int *info,
                size_t);
  long callers; /* how many threads may call them at once */
} ty_lapack;

/* The routines for float32 or float64. Fails, with the reason, if there is no OpenBLAS that is safe to call. Any
   thread may call it. */
ty_status ty_lapack_open(const ty_lapack **out, ty_dtype dtype);

#endif
