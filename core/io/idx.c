#include "io/idx.h"

#include "io/file.h"
#include "tensor/geometry.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum { BUFFER_BYTES = 1 << 17, MAX_DEFLATE_RATIO = 1032 };

static ty_status check_stream(gzFile file) {
  int code;
  gzerror(file, &code);
  switch (code) {
  case Z_OK: return TY_OK;
  case Z_ERRNO: return ty_fail(TY_EIO, "%s", strerror(errno));
  case Z_MEM_ERROR: return ty_fail(TY_ENOMEM, "out of memory");
  case Z_BUF_ERROR: return ty_fail(TY_EIO, "the file is truncated: its gzip stream breaks off");
  default: return ty_fail(TY_EIO, "the file is damaged: its gzip stream does not decode, or fails its checksum");
  }
}

static ty_status read_part(void *out, gzFile file, size_t bytes, const char *part) {
  size_t got = gzfread(out, 1, bytes, file);
  TY_TRY(check_stream(file));
  if (got == bytes) return TY_OK;
  return ty_fail(TY_EIO, "the file is truncated: expected %zu bytes of %s, got %zu", bytes, part, got);
}

static ty_status read_header(ty_dtype *dtype, ty_shape *shape, gzFile file) {
  static const struct {
    uint8_t code;
    ty_dtype dtype;
  } types[] = {{0x08, TY_UINT8}, {0x09, TY_INT8},    {0x0B, TY_INT16},
               {0x0C, TY_INT32}, {0x0D, TY_FLOAT32}, {0x0E, TY_FLOAT64}};
  uint8_t magic[4];
  TY_TRY(read_part(magic, file, sizeof magic, "header"));
  int type = 0;
  while (type < TY_COUNT(types) && types[type].code != magic[2]) type++;
  if (magic[0] || magic[1] || type == TY_COUNT(types))
    return ty_fail(TY_EIO, "not an IDX file: it starts with the bytes %02x %02x %02x", magic[0], magic[1], magic[2]);
  *dtype = types[type].dtype;
  shape->ndim = magic[3];
  if (shape->ndim > TY_MAX_DIMS) return ty_fail(TY_EIO, "expected at most %d dims, got %d", TY_MAX_DIMS, shape->ndim);
  uint32_t sizes[TY_MAX_DIMS];
  TY_TRY(read_part(sizes, file, (size_t)shape->ndim * sizeof *sizes, "sizes"));
  for (int i = 0; i < shape->ndim; i++) shape->size[i] = __builtin_bswap32(sizes[i]);
  return TY_OK;
}

/* The elements of a file are big-endian. */
static void swap_bytes(ty_array array) {
#define SWAP(bits)                                                                                                     \
  for (uint##bits##_t *at = array.data; at < (uint##bits##_t *)array.data + array.numel; at++)                         \
  *at = __builtin_bswap##bits(*at)
  switch (ty_dtype_size(array.dtype)) {
  case 2: SWAP(16); break;
  case 4: SWAP(32); break;
  case 8: SWAP(64); break;
  default: break;
  }
#undef SWAP
}

static ty_status read_tensor(ty_tensor **out, ty_engine *engine, gzFile file, int64_t file_size) {
  ty_dtype dtype;
  ty_shape shape;
  int64_t numel;
  TY_TRY(read_header(&dtype, &shape, file));
  TY_TRY(ty_count_elements(&numel, shape.ndim, shape.size));
  /* A few bad bytes must not claim all of memory. */
  if (numel / (gzdirect(file) ? 1 : MAX_DEFLATE_RATIO) > file_size / ty_dtype_size(dtype))
    return ty_fail(TY_EIO, "the file is truncated: its %" PRId64 " bytes cannot hold a %s tensor of shape %s",
                   file_size, ty_dtype_name(dtype), ty_shape_text(shape.ndim, shape.size).text);

  TY_AUTO ty_tensor *tensor = NULL;
  ty_array array;
  TY_TRY(ty_empty(&tensor, engine, TY_CPU_DEVICE, dtype, shape.ndim, shape.size));
  TY_TRY(ty_write(&array, tensor));
  TY_TRY(read_part(array.data, file, (size_t)numel * (size_t)ty_dtype_size(dtype), "elements"));
  bool more = gzgetc(file) >= 0; /* this also makes zlib reach its checksum */
  TY_TRY(check_stream(file));
  if (more) return ty_fail(TY_EIO, "the file goes on after the elements of its shape %s", TY_SHAPE(tensor));
  if (numel > 0) swap_bytes(array);
  *out = ty_take(&tensor);
  return TY_OK;
}

ty_status ty_idx_load(ty_tensor **out, ty_engine *engine, const char *path) {
  *out = NULL;
  int descriptor;
  int64_t size;
  TY_TRY(ty_file_open(&descriptor, &size, path));
  gzFile file = gzdopen(descriptor, "rb");
  if (!file) {
    close(descriptor);
    return ty_fail(TY_ENOMEM, "out of memory");
  }
  gzbuffer(file, BUFFER_BYTES);
  ty_status status = read_tensor(out, engine, file, size);
  gzclose(file);
  return status;
}
