/* What the file formats share: opening a file to read, and replacing one atomically. Messages leave out the path. */
#ifndef TY_IO_FILE_H
#define TY_IO_FILE_H

#include "base/status.h"

#include <stdio.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the file formats assume a little-endian processor");

/* Opens a regular file, and gives its size in bytes. The caller closes the descriptor. */
ty_status ty_file_open(int *descriptor, int64_t *size, const char *path);
/* Reads exactly `bytes` from `offset` on. */
ty_status ty_file_read(void *out, int descriptor, int64_t offset, int64_t bytes);

/* Makes the file at `path` hold what `produce` writes. Whatever fails, and whenever the process or the machine dies,
   the path holds the whole old file or the whole new one. A link is followed, and permissions are kept. A device or a
   pipe has no old contents, and is written directly. */
ty_status ty_file_replace(const char *path, ty_status (*produce)(FILE *stream, void *context), void *context);
ty_status ty_file_write(FILE *stream, const void *data, size_t bytes);

#endif
