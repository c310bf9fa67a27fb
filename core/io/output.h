/* Replaces a file atomically. Whatever fails, and whenever the process or the machine dies, the path holds the whole
   old file or the whole new one. Messages leave out the path. */
#ifndef TY_IO_OUTPUT_H
#define TY_IO_OUTPUT_H

#include "tensor/tensor.h"

#include <limits.h>
#include <stdio.h>
#include <zlib.h>

/* Starts zeroed, and must not move. */
typedef struct {
  FILE *stream;
  int64_t size; /* so far */
  bool in_member, deflating;
  uint32_t crc; /* of the member's bytes */
  z_stream deflater;
  char target[PATH_MAX], temporary[PATH_MAX + 32];
} ty_outfile;

/* A link is followed, and permissions are kept. A device or a pipe has no old contents, and is written directly. */
ty_status ty_outfile_open(ty_outfile *self, const char *path);
ty_status ty_outfile_write(ty_outfile *self, const void *data, size_t bytes);
/* Writes the elements of a tensor, little-endian and row-major. */
ty_status ty_outfile_tensor(ty_outfile *self, ty_tensor *tensor);
/* Overwrites bytes that were written before. */
ty_status ty_outfile_patch(ty_outfile *self, int64_t offset, const void *data, size_t bytes);
/* What is written between these two is a member of a zip archive: summed in `crc`, and deflated if asked. */
ty_status ty_outfile_begin_member(ty_outfile *self, bool deflated);
ty_status ty_outfile_end_member(ty_outfile *self);
/* Puts the new file in the place of the old one. */
ty_status ty_outfile_commit(ty_outfile *self);
/* Must follow in any case, and may be repeated. Without a commit, it leaves no trace of the new file. */
void ty_outfile_close(ty_outfile *self);

#endif
