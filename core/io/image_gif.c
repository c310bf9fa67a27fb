#include "io/image_checks.h"

enum { SCREEN_FLAGS_AT = 10, SCREEN_BYTES = 13, EXTENSION = 0x21, FRAME = 0x2C, FRAME_BYTES = 10, MAX_CODE_BITS = 12 };

static uint32_t byte_at(ty_span file, size_t at) { return ty_span_integer(file, at, 1, false); }
static size_t palette_bytes(uint32_t flags) { return flags & 0x80 ? (size_t)6 << (flags & 7) : 0; }

/* A place in a chain of blocks, each of which starts with its length. */
typedef struct {
  ty_span file;
  size_t at, left_in_block;
  uint32_t bits;
  int count;
} codes;

/* -1 after the last. */
static int next_code(codes *self, int width) {
  for (; self->count < width; self->count += 8, self->left_in_block--) {
    if (self->left_in_block == 0) self->left_in_block = byte_at(self->file, self->at++);
    if (self->left_in_block == 0) return -1;
    self->bits |= byte_at(self->file, self->at++) << self->count;
  }
  int code = (int)(self->bits & ((1U << width) - 1));
  self->bits >>= width;
  self->count -= width;
  return code;
}

/* How many pixels the LZW data at `at` stands for. */
static int64_t count_pixels(ty_span file, size_t at) {
  int root_bits = (int)TY_MIN(byte_at(file, at), MAX_CODE_BITS), width = root_bits + 1;
  int clear = 1 << root_bits, first = clear + 2, next = first, last_length = 0;
  uint16_t lengths[1 << MAX_CODE_BITS];
  codes source = {file, at + 1};
  int64_t pixels = 0;
  for (int code; (code = next_code(&source, width)) >= 0 && code != clear + 1;) {
    if (code == clear) {
      width = root_bits + 1, next = first, last_length = 0;
      continue;
    }
    if (last_length && next < TY_COUNT(lengths)) lengths[next++] = (uint16_t)(last_length + 1);
    if (code >= next) break;
    if (next == 1 << width && width < MAX_CODE_BITS) width++;
    pixels += last_length = code < clear ? 1 : lengths[code];
  }
  return pixels;
}

/* Only the first frame has a size to check: the screen around it may be of any. */
ty_status ty_gif_check_size(ty_span file) {
  size_t at = SCREEN_BYTES + palette_bytes(byte_at(file, SCREEN_FLAGS_AT));
  while (byte_at(file, at) == EXTENSION) {
    for (at += 2; byte_at(file, at) > 0;) at += 1 + byte_at(file, at);
    at++;
  }
  if (byte_at(file, at) != FRAME) return TY_OK;
  int64_t width = ty_span_integer(file, at + 5, 2, false), height = ty_span_integer(file, at + 7, 2, false);
  int64_t surplus = count_pixels(file, at + FRAME_BYTES + palette_bytes(byte_at(file, at + 9))) - width * height;
  bool fits = surplus >= 0 && surplus < TY_MAX(TY_MIN(width, height), 1); /* some writers add a stray code */
  return fits ? TY_OK : ty_fail_image_size(width, height, surplus > 0);
}
