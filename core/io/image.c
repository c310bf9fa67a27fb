#include "io/image.h"

#include "ops/copy.h"

#include <stdlib.h>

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
  return compressed;
}

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#endif
#define STBI_ONLY_PNG
#define STBI_ONLY_JPEG
#define STBI_ONLY_BMP
#define STBI_ONLY_GIF
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_MALLOC(bytes) calloc(1, bytes) /* a damaged file may leave parts of a buffer unwritten */
#define STBI_REALLOC realloc
#define STBI_FREE free
#define STBI_ASSERT(condition) ((void)0)
#define STBI_WRITE_NO_STDIO
#define STBIW_ASSERT(condition) ((void)0)
#define STBIW_ZLIB_COMPRESS compress_rows
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

/* stb counts bytes in ints. */
enum { MAX_PIXELS = 1 << 28, MAX_FILE_BYTES = INT_MAX };

typedef struct {
  const unsigned char *data;
  size_t size;
} span;

static bool starts_with(span bytes, const char *prefix, size_t length) {
  return bytes.size >= length && memcmp(bytes.data, prefix, length) == 0;
}

/* An unsigned integer, whose bytes past the end count as 0. */
static uint32_t integer_at(span bytes, size_t offset, int size, bool big_endian) {
  uint32_t value = 0;
  for (int i = 0; i < size; i++) {
    size_t at = offset + (size_t)(big_endian ? i : size - 1 - i);
    value = value << 8 | (at < bytes.size ? bytes.data[at] : 0);
  }
  return value;
}

/* 1 to 8, from the first directory of an EXIF block. */
static int orientation_of(span exif) {
  enum { ORIENTATION_TAG = 0x112, ENTRY_BYTES = 12, VALUE_AT = 8 };
  bool big_endian = starts_with(exif, "MM", 2);
  size_t directory = integer_at(exif, 4, 4, big_endian);
  for (size_t i = 0, count = integer_at(exif, directory, 2, big_endian); i < count; i++) {
    size_t entry = directory + 2 + i * ENTRY_BYTES;
    uint32_t value = integer_at(exif, entry + VALUE_AT, 2, big_endian);
    if (integer_at(exif, entry, 2, big_endian) == ORIENTATION_TAG && value >= 1 && value <= 8) return (int)value;
  }
  return 1;
}

/* Before version 2.28, stb writes past a Huffman table that has too many codes. */
static ty_status check_huffman_tables(span file, size_t at, size_t end) {
  enum { CODE_LENGTHS = 16, MAX_CODES = 256 };
  for (size_t codes; at < end; at += 1 + CODE_LENGTHS + codes) {
    codes = 0;
    for (size_t i = 1; i <= CODE_LENGTHS; i++) codes += integer_at(file, at + i, 1, true);
    if (codes > MAX_CODES) return ty_fail(TY_EIO, "the file is damaged: a Huffman table has %zu codes", codes);
  }
  return TY_OK;
}

static ty_status inspect_jpeg(span *exif, span file) {
  enum { FIRST_SEGMENT = 0xFFC0, HUFFMAN = 0xFFC4, RESTART = 0xFFD0, END = 0xFFD9, EXIF = 0xFFE1, FILL = 0xFFFF };
  enum { LABEL_BYTES = 6 };
  for (size_t at = 2; at + 4 <= file.size;) {
    uint32_t marker = file.data[at] == 0xFF ? integer_at(file, at, 2, true) : 0;
    if (marker == END) break;
    if (marker < FIRST_SEGMENT || marker == FILL || (marker >= RESTART && marker < END)) { /* no length follows */
      at++;
      continue;
    }
    size_t start = at + 4;
    at += 2 + TY_MAX(integer_at(file, at + 2, 2, true), 2);
    span body = {file.data + start, TY_MIN(at, file.size) - start};
    if (marker == HUFFMAN) TY_TRY(check_huffman_tables(file, start, at));
    if (marker == EXIF && !exif->data && starts_with(body, "Exif\0", LABEL_BYTES))
      *exif = (span){body.data + LABEL_BYTES, body.size - LABEL_BYTES};
  }
  return TY_OK;
}

#define fail_truncated() ty_fail(TY_EIO, "the file is truncated: it ends before its image does")

/* stb skips the checksums. */
static ty_status inspect_png(span *exif, span file) {
  enum { SIGNATURE_BYTES = 8, FRAME_BYTES = 12 };
  for (size_t at = SIGNATURE_BYTES, length;; at += FRAME_BYTES + length) {
    length = integer_at(file, at, 4, true);
    if (at + FRAME_BYTES + length > file.size) return fail_truncated();
    span chunk = {file.data + at + 4, length + 4}; /* its type and its body */
    bool needed = !(chunk.data[0] & 0x20) || starts_with(chunk, "tRNS", 4) || starts_with(chunk, "eXIf", 4);
    if (needed && crc32_z(0, chunk.data, chunk.size) != integer_at(file, at + 8 + length, 4, true))
      return ty_fail(TY_EIO, "the file is damaged: the chunk at byte %zu fails its checksum", at);
    if (starts_with(chunk, "eXIf", 4)) *exif = (span){chunk.data + 4, length};
    if (starts_with(chunk, "IEND", 4)) return TY_OK;
  }
}

typedef struct {
  const char *name, *magic;
  int64_t pixels_per_byte; /* more than the format can reach */
  ty_status (*inspect)(span *exif, span file);
} image_format;

static const image_format formats[] = {
    {"PNG", "\x89PNG", 8 * TY_MAX_DEFLATE_RATIO, inspect_png},
    {"JPEG", "\xFF\xD8\xFF", 2048, inspect_jpeg},
    {"BMP", "BM", 8},
    {"GIF", "GIF8", 1 << 16},
};

/* From memory, stb would read zeros past the end of a file, and say nothing. Through callbacks that is seen. */
typedef struct {
  span file;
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
  if (source->overrun) return fail_truncated();
  const char *reason = stbi_failure_reason() ? stbi_failure_reason() : "";
  if (strcmp(reason, "outofmem") == 0) return ty_out_of_memory();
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

static ty_status decode(ty_tensor **out, ty_engine *engine, span file, const image_format *format, int channels,
                        bool upright) {
  span exif = {0};
  if (format->inspect) TY_TRY(format->inspect(&exif, file));
  feed source = {file};
  int width, height, stored_channels;
  if (!stbi_info_from_memory(file.data, (int)file.size, &width, &height, &stored_channels))
    return decoding_failure(&source, format);
  int64_t area = llabs((int64_t)width * height); /* a BMP's height may be negative */
  if (area < 1 || area > MAX_PIXELS)
    return ty_fail(TY_EIO, "expected an image of 1 to %d pixels, got %d by %d", MAX_PIXELS, width, height);
  if (area > (int64_t)file.size * format->pixels_per_byte) return fail_truncated();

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
  span file = {start};
  TY_TRY(ty_infile_seek(input, 0, input->size, TY_INFILE_PLAIN));
  TY_TRY(ty_infile_read_some(&file.size, input, start, sizeof start));
  const image_format *format = NULL;
  for (int i = 0; i < TY_COUNT(formats); i++)
    if (starts_with(file, formats[i].magic, strlen(formats[i].magic))) format = &formats[i];
  if (!format)
    return ty_fail(TY_EIO, "expected a PNG, JPEG, BMP or GIF image, got %s",
                   file.size ? "another format" : "an empty file");
  if (input->size > MAX_FILE_BYTES)
    return ty_fail(TY_EIO, "expected an image of at most 2 GB, got %" PRId64 " bytes", input->size);

  TY_TRY(ty_infile_seek(input, 0, input->size, TY_INFILE_PLAIN));
  size_t size = (size_t)input->size;
  unsigned char *data = malloc(size);
  ty_status status = data ? ty_infile_read(input, data, size, "image") : ty_out_of_memory();
  if (status == TY_OK) status = decode(out, engine, (span){data, size}, format, channels, upright);
  free(data);
  return status;
}

typedef struct {
  ty_outfile *output;
  ty_status status;
} drain;

static void drain_write(void *context, void *data, int bytes) {
  drain *self = context;
  if (self->status == TY_OK) self->status = ty_outfile_write(self->output, data, (size_t)bytes);
}

ty_status ty_png_write(ty_outfile *output, ty_tensor *pixels) {
  enum { MAX_WIDTH = 1 << 21 }; /* stb sums the bytes of a row in an int */
  if (pixels->dtype != TY_UINT8 || pixels->ndim != 3 || pixels->numel == 0 || pixels->shape[2] > 4)
    return ty_fail(TY_EVALUE, "expected uint8 pixels of 1 to 4 channels");
  int64_t height = pixels->shape[0], width = pixels->shape[1], channels = pixels->shape[2];
  if (height * width > MAX_PIXELS || width > MAX_WIDTH)
    return ty_fail(TY_ESHAPE, "expected an image of at most %d pixels and %d columns, got %" PRId64 " by %" PRId64,
                   MAX_PIXELS, MAX_WIDTH, width, height);
  TY_AUTO ty_tensor *packed = NULL;
  ty_array array;
  TY_TRY(ty_packed_on(&packed, pixels, TY_CPU_DEVICE));
  TY_TRY(ty_read(&array, packed));
  drain sink = {output};
  if (!stbi_write_png_to_func(drain_write, &sink, (int)width, (int)height, (int)channels, array.data, 0))
    return ty_out_of_memory();
  return sink.status;
}

ty_status ty_png_encode(unsigned char **out, int *size, const uint8_t *pixels, int width, int height, int channels) {
#ifdef __clang_analyzer__ /* stb declares it only beside its definition */
  unsigned char *stbi_write_png_to_mem(const unsigned char *, int, int, int, int, int *);
#endif
  *out = stbi_write_png_to_mem(pixels, 0, width, height, channels, size);
  return *out ? TY_OK : ty_out_of_memory();
}
