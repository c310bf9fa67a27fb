#include "io/image.h"

#include "ops/copy.h"

#include <stdlib.h>

/* stb forgets these if it then has no memory for the file. */
static _Thread_local unsigned char *compressed_rows;

#ifndef __clang_analyzer__ /* stb is not ours to analyse */
/* stb's own compressor is weaker than zlib, and does not check its allocations. */
static unsigned char *compress_rows(unsigned char *data, int bytes, int *compressed_bytes, int quality) {
  (void)quality;
  uLongf size = compressBound((uLong)bytes);
  unsigned char *compressed = malloc(size);
  if (compressed && compress(compressed, &size, data, (uLong)bytes) != Z_OK) {
    free(compressed);
    return NULL;
  }
  *compressed_bytes = (int)size;
  return compressed_rows = compressed;
}

#define STB_IMAGE_WRITE_IMPLEMENTATION
#endif
#define STBI_WRITE_NO_STDIO
#define STBIW_ASSERT(condition) ((void)0)
#define STBIW_ZLIB_COMPRESS compress_rows
#include <stb/stb_image_write.h>

ty_status ty_png_write(ty_outfile *output, ty_tensor *pixels) {
  enum { MAX_WIDTH = 1 << 21 }; /* stb sums the bytes of a row in an int */
  if (pixels->dtype != TY_UINT8 || pixels->ndim != 3 || pixels->numel == 0 || pixels->shape[2] > 4)
    return ty_fail(TY_EVALUE, "expected uint8 pixels of 1 to 4 channels");
  int64_t height = pixels->shape[0], width = pixels->shape[1], channels = pixels->shape[2];
  if (height * width > TY_MAX_PIXELS || width > MAX_WIDTH)
    return ty_fail(TY_ESHAPE, "expected an image of at most %d pixels and %d columns, got %" PRId64 " by %" PRId64,
                   TY_MAX_PIXELS, MAX_WIDTH, width, height);
  TY_AUTO ty_tensor *packed = NULL;
  ty_array array;
  TY_TRY(ty_packed_on(&packed, pixels, TY_CPU_DEVICE));
  TY_TRY(ty_read(&array, packed));
  unsigned char *file;
  int size;
  TY_TRY(ty_png_encode(&file, &size, array.data, (int)width, (int)height, (int)channels));
  ty_status status = ty_outfile_write(output, file, (size_t)size);
  free(file);
  return status;
}

ty_status ty_png_encode(unsigned char **out, int *size, const uint8_t *pixels, int width, int height, int channels) {
#ifdef __clang_analyzer__ /* stb declares it only beside its definition */
  unsigned char *stbi_write_png_to_mem(const unsigned char *, int, int, int, int, int *);
#endif
  compressed_rows = NULL;
  *out = stbi_write_png_to_mem(pixels, 0, width, height, channels, size);
  if (!*out) free(compressed_rows);
  return *out ? TY_OK : ty_out_of_memory();
}
