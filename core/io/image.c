#include "io/image.h"

#include "io/image_checks.h"
#include "tensor/tensor.h"

#include <stdlib.h>

/* stb does not always say that it was memory that failed. */
static _Thread_local bool starved;

#ifndef __clang_analyzer__ /* stb is not ours to analyse */
#define STB_IMAGE_IMPLEMENTATION

static void *noted(void *block) {
  starved |= !block;
  return block;
}
#endif
#define STBI_ONLY_PNG
#define STBI_ONLY_JPEG
#define STBI_ONLY_BMP
#define STBI_ONLY_GIF
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_MALLOC(bytes) noted(calloc(1, bytes)) /* a damaged file may leave parts of a buffer unwritten */
#define STBI_REALLOC(block, bytes) noted(realloc(block, bytes))
#define STBI_FREE free
#define STBI_ASSERT(condition) ((void)0)
#include <stb/stb_image.h>

/* 1 to 8, from the first directory of an EXIF block. */
static int orientation_of(ty_span exif) {
  enum { ORIENTATION_TAG = 0x112, ENTRY_BYTES = 12, VALUE_AT = 8 };
  bool big_endian = ty_span_starts_with(exif, "MM", 2);
  size_t directory = ty_span_integer(exif, 4, 4, big_endian);
  for (size_t i = 0, count = ty_span_integer(exif, directory, 2, big_endian); i < count; i++) {
    size_t entry = directory + 2 + i * ENTRY_BYTES;
    uint32_t value = ty_span_integer(exif, entry + VALUE_AT, 2, big_endian);
    if (ty_span_integer(exif, entry, 2, big_endian) == ORIENTATION_TAG && value >= 1 && value <= 8) return (int)value;
  }
  return 1;
}

typedef struct {
  const char *name, *magic;
  int64_t pixels_per_byte; /* more than the format can reach */
  ty_status (*inspect)(ty_span *exif, ty_span file);
  ty_status (*check_size)(ty_span file);
} image_format;

static const image_format formats[] = {
    {"PNG", "\x89PNG", 8 * TY_MAX_DEFLATE_RATIO, ty_png_inspect, ty_png_check_size},
    {"JPEG", "\xFF\xD8\xFF", 2048, ty_jpeg_inspect},
    {"BMP", "BM", 8, NULL, ty_bmp_check_size},
    {"GIF", "GIF8", 1 << 16, NULL, ty_gif_check_size},
};

/* From memory, stb would read zeros past the end of a file, and say nothing. Through callbacks that is seen. */
typedef struct {
  ty_span file;
  size_t at;
  bool overrun;
} feed;

static int feed_read(void *context, char *out, int wanted) {
  feed *self = context;
  size_t bytes = TY_MIN((size_t)wanted, self->file.size - self->at);
  self->overrun |= bytes == 0 && wanted > 0;
  if (bytes > 0) memcpy(out, self->file.data + self->at, bytes);
  self->at += bytes;
  return (int)bytes;
}

static void feed_skip(void *context, int bytes) {
  feed *self = context;
  self->at += TY_MIN((size_t)bytes, self->file.size - self->at);
}

static int feed_ended(void *context) {
  feed *self = context;
  return self->at == self->file.size;
}

static const stbi_io_callbacks feed_callbacks = {feed_read, feed_skip, feed_ended};

static ty_status decoding_failure(const feed *source, const image_format *format) {
  if (source->overrun) return ty_fail_truncated_image();
  const char *reason = stbi_failure_reason() ? stbi_failure_reason() : "";
  if (starved || strcmp(reason, "outofmem") == 0) return ty_out_of_memory();
  if (strcmp(reason, "unknown image type") == 0) reason = "its header";
  return ty_fail(TY_EIO, "the file is truncated, damaged, too large, or a kind of %s that is not supported (%s)",
                 format->name, reason);
}

/* From H×W×C as stored to C×H×W as shown. */
static ty_status arrange(ty_tensor **out, ty_engine *engine, const stbi_uc *pixels, int64_t height, int64_t width,
                         int channels, int orientation) {
  bool transposed = orientation >= 5;
  int64_t down = width * channels, across = channels;
  if (orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7) { /* from the last row */
    pixels += (height - 1) * down;
    down = -down;
  }
  if (orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8) { /* from the last column */
    pixels += (width - 1) * across;
    across = -across;
  }
  int64_t shape[] = {channels, transposed ? width : height, transposed ? height : width};
  int64_t row_step = transposed ? across : down, column_step = transposed ? down : across;
  TY_AUTO ty_tensor *image = NULL;
  ty_array array;
  TY_TRY(ty_empty(&image, engine, TY_CPU_DEVICE, TY_UINT8, 3, shape));
  TY_TRY(ty_write(&array, image));
  uint8_t *next = array.data;
  for (int c = 0; c < channels; c++)
    for (int64_t y = 0; y < shape[1]; y++)
      for (int64_t x = 0; x < shape[2]; x++) *next++ = pixels[y * row_step + x * column_step + c];
  *out = ty_take(&image);
  return TY_OK;
}

static ty_status decode(ty_tensor **out, ty_engine *engine, ty_span file, const image_format *format, int channels,
                        bool upright) {
  ty_span exif = {0};
  if (format->inspect) TY_TRY(format->inspect(&exif, file));
  feed source = {file};
  starved = false;
  int width, height, stored_channels;
  if (!stbi_info_from_memory(file.data, (int)file.size, &width, &height, &stored_channels))
    return decoding_failure(&source, format);
  int64_t area = llabs((int64_t)width * height); /* a BMP's height may be negative */
  if (area < 1 || area > TY_MAX_PIXELS)
    return ty_fail(TY_EIO, "expected an image of 1 to %d pixels, got %d by %d", TY_MAX_PIXELS, width, height);
  if (area > (int64_t)file.size * format->pixels_per_byte) return ty_fail_truncated_image();
  if (format->check_size) TY_TRY(format->check_size(file));

  stbi_uc *pixels = stbi_load_from_callbacks(&feed_callbacks, &source, &width, &height, &stored_channels, channels);
  ty_status status = pixels && !source.overrun ? TY_OK : decoding_failure(&source, format);
  if (status == TY_OK)
    status = arrange(out, engine, pixels, height, width, channels ? channels : stored_channels,
                     upright ? orientation_of(exif) : 1);
  stbi_image_free(pixels);
  return status;
}

ty_status ty_image_read(ty_tensor **out, ty_engine *engine, ty_infile *input, int channels, bool upright) {
  *out = NULL;
  unsigned char start[4];
  ty_span file = {start};
  TY_TRY(ty_infile_seek(input, 0, input->size, TY_INFILE_PLAIN));
  TY_TRY(ty_infile_read_some(&file.size, input, start, sizeof start));
  const image_format *format = NULL;
  for (int i = 0; i < TY_COUNT(formats); i++)
    if (ty_span_starts_with(file, formats[i].magic, strlen(formats[i].magic))) format = &formats[i];
  if (!format)
    return ty_fail(TY_EIO, "expected a PNG, JPEG, BMP or GIF image, got %s",
                   file.size ? "another format" : "an empty file");
  if (input->size > INT_MAX)
    return ty_fail(TY_EIO, "expected an image of at most 2 GB, got %" PRId64 " bytes", input->size);

  TY_TRY(ty_infile_seek(input, 0, input->size, TY_INFILE_PLAIN));
  size_t size = (size_t)input->size;
  unsigned char *data = malloc(size);
  ty_status status = data ? ty_infile_read(input, data, size, "image") : ty_out_of_memory();
  if (status == TY_OK) status = decode(out, engine, (ty_span){data, size}, format, channels, upright);
  free(data);
  return status;
}
