/* Reads a file, or a deflated range of one, straight into the caller's memory. Messages leave out the path. */
#ifndef TY_IO_INPUT_H
#define TY_IO_INPUT_H

#include "tensor/geometry.h"

#include <errno.h>
#include <string.h>
#include <zlib.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the file formats assume a little-endian processor");

#define ty_fail_with_errno() ty_fail(TY_EIO, "%s", strerror(errno))
#define ty_out_of_memory() ty_fail(TY_ENOMEM, "out of memory")

/* No deflated stream grows by more, so a few bad bytes cannot claim all of memory. */
enum { TY_MAX_DEFLATE_RATIO = 1032 };

typedef enum {
  TY_INFILE_PLAIN,
  TY_INFILE_STORED,   /* a member of a zip archive: summed in `crc` */
  TY_INFILE_DEFLATED, /* the same, compressed */
  TY_INFILE_GZIP,
} ty_infile_coding;

/* Starts zeroed, and must not move. */
typedef struct {
  bool open;
  int descriptor;
  int64_t size;        /* of the file */
  int64_t offset, end; /* what is left of the range */
  ty_infile_coding coding;
  uint32_t crc;
  z_stream inflater;
  bool inflated; /* the compressed stream has ended */
  unsigned char buffer[1 << 16];
} ty_infile;

/* Opens a regular file. The range is all of it. */
ty_status ty_infile_open(ty_infile *self, const char *path);
/* Accepts one that is not open. */
void ty_infile_close(ty_infile *self);
/* Moves to another range of the file. */
ty_status ty_infile_seek(ty_infile *self, int64_t offset, int64_t bytes, ty_infile_coding coding);
/* Moves to the start of the file, which is read through gzip if its first bytes ask for that. */
ty_status ty_infile_rewind(ty_infile *self);
/* Gives fewer than `bytes` only at the end of the range. */
ty_status ty_infile_read_some(size_t *got, ty_infile *self, void *out, size_t bytes);
/* Fails for fewer, with a message that names the `part` of the file. */
ty_status ty_infile_read(ty_infile *self, void *out, size_t bytes, const char *part);

/* How a file holds a tensor. */
typedef struct {
  ty_dtype dtype;
  ty_shape shape;
  bool big_endian;
  int unsigned_size; /* of an element, if they are unsigned integers that `dtype`, int32 or int64, stands in for */
} ty_stored_tensor;

/* Reads row-major elements into a new CPU tensor. Any nonzero byte is true. */
ty_status ty_infile_tensor(ty_tensor **out, ty_infile *self, ty_engine *engine, const ty_stored_tensor *stored);

#endif
