/* How much of the machine this process may use. */
#ifndef TY_BASE_CPUS_H
#define TY_BASE_CPUS_H

/* TYCHO_NUM_THREADS, else OMP_NUM_THREADS, else the processors that the affinity mask and the CPU quota of the control
   group allow, shared out among `processes`. At least 1. A variable that holds no positive integer counts as unset. */
long ty_default_threads(long processes);

#endif
