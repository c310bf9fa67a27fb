/* The IDX format of the MNIST datasets. */
#ifndef TY_IO_IDX_H
#define TY_IO_IDX_H

#include "io/input.h"

/* Reads a plain or gzip-compressed file into a CPU tensor of the file's type. A message leaves out the path. */
ty_status ty_idx_read(ty_tensor **out, ty_engine *engine, ty_infile *input);

#endif
