/* Collectives over MPI_COMM_WORLD. One thread at a time may call these. */
#ifndef TY_MPI_COLLECTIVE_H
#define TY_MPI_COLLECTIVE_H

#include "base/collective.h"

#include <tycho.h>

enum { TY_MPI_TEXT = 512 };

typedef struct {
  ty_group_kind kind;
  int root;
  ty_dtype dtype; /* of a reduction: no bool, and no 16-bit float */
  void *data;
  int64_t count;
  char text[TY_MPI_TEXT]; /* what this rank does, as in "calls barrier" */
} ty_mpi_job;

/* Why the last call here failed. */
const char *ty_mpi_failure(void);
/* Gives whether an MPI function succeeded. */
bool ty_mpi_succeeded(int code);

/* The ranks first compare their texts. If any differ, it fails on all of them and moves nothing. While it waits for a
   late rank, it gives up its core: at once if it runs in the `background`. */
bool ty_mpi_run(const ty_mpi_job *job, bool background);
/* Stops for good a collective that another thread is running, so that this one may call MPI. */
void ty_mpi_suspend(void);

#endif
