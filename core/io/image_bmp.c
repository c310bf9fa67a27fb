#include "io/image_checks.h"

#include <stdlib.h>

enum { FILE_BYTES_AT = 2, OFFSET_AT = 10, HEADER_AT = 14, WIDTH_AT = 18, DATA_BYTES_AT = 34, PROFILE_BYTES_AT = 130 };
enum { OLDEST_HEADER = 12, HEADER_WITH_PROFILE = 124, ROW_ALIGNMENT = 4 };

static int64_t field(ty_span file, size_t offset, int size) {
  return (int32_t)ty_span_integer(file, offset, size, false);
}

/* Writers get the counts of bytes wrong in many ways, so one is believed only if the file does hold so many. */
ty_status ty_bmp_check_size(ty_span file) {
  int64_t header = field(file, HEADER_AT, 4), offset = field(file, OFFSET_AT, 4);
  int size = header == OLDEST_HEADER ? 2 : 4;
  int64_t width = field(file, WIDTH_AT, size), height = llabs(field(file, WIDTH_AT + size, size));
  int64_t bits = field(file, WIDTH_AT + 2 * size + 2, 2);
  int64_t needed = height * ((width * bits + 31) / 32 * ROW_ALIGNMENT);
  int64_t stated = header == OLDEST_HEADER ? 0 : field(file, DATA_BYTES_AT, 4);
  if (stated == 0)
    stated =
        field(file, FILE_BYTES_AT, 4) - offset - (header == HEADER_WITH_PROFILE ? field(file, PROFILE_BYTES_AT, 4) : 0);
  bool has_more = stated >= needed + ROW_ALIGNMENT && offset + stated <= (int64_t)file.size;
  return has_more ? ty_fail_image_size(width, height, true) : TY_OK;
}
