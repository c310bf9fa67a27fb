/* What stb does not look at in an image file: checksums, EXIF, and whether the data is that of the size in the header.
   A header that makes no sense is left for stb to refuse. */
#ifndef TY_IO_IMAGE_CHECKS_H
#define TY_IO_IMAGE_CHECKS_H

#include "io/input.h"

typedef struct {
  const unsigned char *data;
  size_t size;
} ty_span;

static inline bool ty_span_starts_with(ty_span bytes, const char *prefix, size_t length) {
  return bytes.size >= length && memcmp(bytes.data, prefix, length) == 0;
}

/* An unsigned integer, whose bytes past the end count as 0. */
static inline uint32_t ty_span_integer(ty_span bytes, size_t offset, int size, bool big_endian) {
  uint32_t value = 0;
  for (int i = 0; i < size; i++) {
    size_t at = offset + (size_t)(big_endian ? i : size - 1 - i);
    value = value << 8 | (at < bytes.size ? bytes.data[at] : 0);
  }
  return value;
}

#define ty_fail_truncated_image() ty_fail(TY_EIO, "the file is truncated: it ends before its image does")

static inline ty_status ty_fail_image_size(int64_t width, int64_t height, bool has_more) {
  return ty_fail(TY_EIO, "the file is %sdamaged: its header says %" PRId64 " by %" PRId64 " pixels, and it holds %s",
                 has_more ? "" : "truncated or ", width, height, has_more ? "more" : "fewer");
}

/* These come before stb sees the file. They set *exif if it has such a block. */
ty_status ty_png_inspect(ty_span *exif, ty_span file);
ty_status ty_jpeg_inspect(ty_span *exif, ty_span file);

/* These take a file whose header stb has accepted. */
ty_status ty_png_check_size(ty_span file);
ty_status ty_bmp_check_size(ty_span file);
ty_status ty_gif_check_size(ty_span file);

#endif
