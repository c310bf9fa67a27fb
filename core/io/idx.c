#include "io/idx.h"

static ty_status read_header(ty_dtype *dtype, ty_shape *shape, ty_infile *input) {
  static const struct {
    uint8_t code;
    ty_dtype dtype;
  } types[] = {{0x08, TY_UINT8}, {0x09, TY_INT8},    {0x0B, TY_INT16},
               {0x0C, TY_INT32}, {0x0D, TY_FLOAT32}, {0x0E, TY_FLOAT64}};
  uint8_t magic[4];
  TY_TRY(ty_infile_read(input, magic, sizeof magic, "header"));
  int type = 0;
  while (type < TY_COUNT(types) && types[type].code != magic[2]) type++;
  if (magic[0] || magic[1] || type == TY_COUNT(types))
    return ty_fail(TY_EIO, "not an IDX file: it starts with the bytes %02x %02x %02x", magic[0], magic[1], magic[2]);
  *dtype = types[type].dtype;
  shape->ndim = magic[3];
  if (shape->ndim > TY_MAX_DIMS) return ty_fail(TY_EIO, "expected at most %d dims, got %d", TY_MAX_DIMS, shape->ndim);
  uint32_t sizes[TY_MAX_DIMS];
  TY_TRY(ty_infile_read(input, sizes, (size_t)shape->ndim * sizeof *sizes, "sizes"));
  for (int i = 0; i < shape->ndim; i++) shape->size[i] = __builtin_bswap32(sizes[i]);
  return TY_OK;
}

ty_status ty_idx_read(ty_tensor **out, ty_engine *engine, ty_infile *input) {
  *out = NULL;
  ty_stored_tensor stored = {.big_endian = true};
  TY_AUTO ty_tensor *tensor = NULL;
  TY_TRY(ty_infile_rewind(input));
  TY_TRY(read_header(&stored.dtype, &stored.shape, input));
  TY_TRY(ty_infile_tensor(&tensor, input, engine, &stored));
  char next;
  size_t more;
  TY_TRY(ty_infile_read_some(&more, input, &next, 1)); /* this also makes zlib reach its checksum */
  if (more) return ty_fail(TY_EIO, "the file goes on after the elements of its shape %s", TY_SHAPE(tensor));
  *out = ty_take(&tensor);
  return TY_OK;
}
