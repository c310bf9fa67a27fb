/* safetensors files, with the metadata that docs/files.md describes. Messages leave out the path. */
#ifndef TY_IO_SAFETENSORS_H
#define TY_IO_SAFETENSORS_H

#include "tensor/tensor.h"

enum { TY_MAX_HEADER_BYTES = 100 * 1000 * 1000 };

typedef struct {
  const char *name; /* UTF-8 */
  ty_tensor *tensor;
} ty_named_tensor;

/* What a file holds. */
typedef struct {
  size_t count;
  ty_named_tensor *tensors;
  const char *tree; /* the text that arranges the tensors in tables, or NULL for a plain file */
  size_t tree_length;
  struct json_t *header; /* after a load, it owns the texts */
} ty_archive;

/* Borrows the archive, whose names must differ from each other and from "__metadata__". Atomic. */
ty_status ty_safetensors_save(const char *path, const ty_archive *archive);
/* Checks the whole header, then reads each tensor straight into its CPU memory. On failure *out is empty. */
ty_status ty_safetensors_load(ty_archive *out, ty_engine *engine, const char *path);
/* Releases what a load made, and leaves the archive empty. */
void ty_archive_clear(ty_archive *archive);

#endif
