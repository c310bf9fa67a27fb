/* A thread that runs collectives in order while the engine computes. MPI moves data only inside its own calls. */
#ifndef TY_MPI_WORKER_H
#define TY_MPI_WORKER_H

#include "collective.h"

/* `held` keeps the job's data alive. False if no thread can take the job. */
bool ty_worker_add(const ty_mpi_job *job, void *held);
/* Waits for every job, and passes what they held to `release`; with NULL they keep it. False if one failed, as with
   ty_mpi_run: the later ones were then left out. */
bool ty_worker_wait(void (*release)(void *held));

#endif
