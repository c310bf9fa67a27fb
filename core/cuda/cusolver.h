/* cuSOLVER, with a handle for each queue. Without its headers, TY_CUSOLVER_HEADERS is 0 and nothing is declared. */
#ifndef TY_CUDA_CUSOLVER_H
#define TY_CUDA_CUSOLVER_H

#include "cuda/cublas.h"

#if TY_CUBLAS_HEADERS && __has_include(<cusolverDn.h>)
#define TY_CUSOLVER_HEADERS 1
#include <cusolverDn.h>

/* These are the routines that count in ints. Unlike the 64-bit ones, they need no work space on the host. */
// clang-format off
#define TY_CUSOLVER_PAIR(X, name) X(cusolverDnS##name) X(cusolverDnD##name)
#define TY_CUSOLVER_SIZED(X, name) TY_CUSOLVER_PAIR(X, name) TY_CUSOLVER_PAIR(X, name##_bufferSize)
#define TY_CUSOLVER_FUNCTIONS(X)                                                                                       \
  X(cusolverDnCreate) X(cusolverDnDestroy) X(cusolverDnSetStream)                                                      \
  X(cusolverDnCreateSyevjInfo) X(cusolverDnDestroySyevjInfo)                                                           \
  X(cusolverDnCreateGesvdjInfo) X(cusolverDnDestroyGesvdjInfo)                                                         \
  TY_CUSOLVER_SIZED(X, getrf) TY_CUSOLVER_PAIR(X, getrs) TY_CUSOLVER_SIZED(X, potrf) TY_CUSOLVER_PAIR(X, potrfBatched) \
  TY_CUSOLVER_SIZED(X, geqrf) TY_CUSOLVER_SIZED(X, orgqr) TY_CUSOLVER_SIZED(X, syevd) TY_CUSOLVER_SIZED(X, gesvd)      \
  TY_CUSOLVER_SIZED(X, syevjBatched) TY_CUSOLVER_SIZED(X, gesvdjBatched)
// clang-format on

typedef struct {
  cusolverDnHandle_t handle; /* it works on the queue's stream */
  /* The default settings of the Jacobi methods, which work to the accuracy of the dtype and sort what they find. */
  syevjInfo_t syevj;
  gesvdjInfo_t gesvdj;
  TY_CUSOLVER_FUNCTIONS(TY_POINTER)
} ty_cusolver;

/* That of the current queue. The first call opens the library. */
ty_status ty_cuda_cusolver(const ty_cusolver **out);

/* Calls the form of a routine for float32 or float64 with the handle and the other arguments, and gives a status. */
#define TY_CUSOLVER(solver, dtype, name, ...)                                                                          \
  ty_cusolver_status((dtype) == TY_FLOAT32 ? (solver)->cusolverDnS##name((solver)->handle, __VA_ARGS__)                \
                                           : (solver)->cusolverDnD##name((solver)->handle, __VA_ARGS__),               \
                     #name)
ty_status ty_cusolver_status(cusolverStatus_t result, const char *name);

/* The work space that a routine asked for, in elements. */
ty_status ty_cusolver_work(ty_scratch *out, int size, ty_dtype dtype);

#else
#define TY_CUSOLVER_HEADERS 0
#endif

#endif
