/* The header of a safetensors file, with the metadata that docs/files.md describes. Messages leave out the path. */
#ifndef TY_IO_SAFETENSORS_H
#define TY_IO_SAFETENSORS_H

#include "io/input.h"
#include "io/output.h"

enum { TY_MAX_HEADER_BYTES = 100 * 1000 * 1000 };

typedef struct {
  const char *name; /* UTF-8 */
  const ty_tensor *tensor;
} ty_named_tensor;

/* The elements of the tensors must follow, in this order. The names must differ from each other and from
   "__metadata__". `tree` is the text that arranges the tensors in tables, or NULL for a plain file. */
ty_status ty_safetensors_write_header(ty_outfile *output, const ty_named_tensor *tensors, size_t count,
                                      const char *tree);

/* What a header says of one tensor. */
typedef struct {
  const char *name;
  ty_stored_tensor stored;
  int64_t begin, end; /* in the data, which follows the header */
} ty_archive_entry;

/* Starts zeroed. */
typedef struct {
  size_t count;
  ty_archive_entry *entries; /* in the order in which their elements follow the header */
  const char *tree;          /* NULL for a plain file */
  size_t tree_length;
  struct json_t *header; /* owns the texts */
} ty_archive;

/* Checks the whole header against the file, and leaves the input at the first element. */
ty_status ty_safetensors_read_header(ty_archive *out, ty_infile *input);
/* Must follow, also after a failure. Leaves the archive zeroed. */
void ty_archive_clear(ty_archive *archive);

#endif
