#include "io/image_checks.h"

enum { SIGNATURE_BYTES = 8, TYPE_BYTES = 4, FRAME_BYTES = 12 };

/* Takes the chunk at *at, as its type and its body. False if the file ends before it does. */
static bool next_chunk(ty_span *out, size_t *at, ty_span file) {
  size_t length = ty_span_integer(file, *at, 4, true);
  if (*at + FRAME_BYTES + length > file.size) return false;
  *out = (ty_span){file.data + *at + 4, TYPE_BYTES + length};
  *at += FRAME_BYTES + length;
  return true;
}

static bool is_type(ty_span chunk, const char *type) { return ty_span_starts_with(chunk, type, TYPE_BYTES); }
static ty_span body_of(ty_span chunk) { return (ty_span){chunk.data + TYPE_BYTES, chunk.size - TYPE_BYTES}; }

ty_status ty_png_inspect(ty_span *exif, ty_span file) {
  ty_span chunk;
  for (size_t at = SIGNATURE_BYTES, start = at; next_chunk(&chunk, &at, file); start = at) {
    bool needed = !(chunk.data[0] & 0x20) || is_type(chunk, "tRNS") || is_type(chunk, "eXIf");
    if (needed && crc32_z(0, chunk.data, chunk.size) != ty_span_integer(file, at - 4, 4, true))
      return ty_fail(TY_EIO, "the file is damaged: the chunk at byte %zu fails its checksum", start);
    if (is_type(chunk, "eXIf")) *exif = body_of(chunk);
    if (is_type(chunk, "IEND")) return TY_OK;
  }
  return ty_fail_truncated_image();
}

/* Of the inflated rows, each with the byte that names its filter. */
static int64_t bytes_of_rows(ty_span header, int64_t width, int64_t height) {
  enum { DEPTH_AT = 8, COLOR_AT = 9, INTERLACE_AT = 12 };
  static const int channels[8] = {[0] = 1, [2] = 3, [3] = 1, [4] = 2, [6] = 4};
  static const struct {
    int x, y, across, down;
  } passes[] = {{0, 0, 1, 1}, {0, 0, 8, 8}, {4, 0, 8, 8}, {0, 4, 4, 8},
                {2, 0, 4, 4}, {0, 2, 2, 4}, {1, 0, 2, 2}, {0, 1, 1, 2}};
  int64_t bits = ty_span_integer(header, DEPTH_AT, 1, true), bytes = 0;
  bits *= channels[ty_span_integer(header, COLOR_AT, 1, true) % TY_COUNT(channels)];
  bool interlaced = ty_span_integer(header, INTERLACE_AT, 1, true);
  for (int i = interlaced; i < (interlaced ? TY_COUNT(passes) : 1); i++) {
    int64_t columns = (width - passes[i].x + passes[i].across - 1) / passes[i].across;
    int64_t rows = (height - passes[i].y + passes[i].down - 1) / passes[i].down;
    if (columns > 0) bytes += rows * (1 + (columns * bits + 7) / 8);
  }
  return bytes;
}

/* Whether a further part of the stream inflates to anything after the rows, but the zeros that some writers add. */
static bool goes_on(z_stream *stream, ty_span part, int64_t row_bytes) {
  unsigned char buffer[1 << 14];
  stream->next_in = (Bytef *)part.data;
  stream->avail_in = (uInt)part.size;
  for (int code = Z_OK; code == Z_OK;) {
    int64_t first = row_bytes - (int64_t)stream->total_out;
    stream->next_out = buffer;
    stream->avail_out = sizeof buffer;
    code = inflate(stream, Z_NO_FLUSH);
    for (int64_t i = TY_MAX(first, 0); i < stream->next_out - buffer; i++)
      if (buffer[i]) return true;
  }
  return false;
}

/* stb itself refuses too few rows, and a stream that does not inflate. */
ty_status ty_png_check_size(ty_span file) {
  ty_span chunk;
  size_t at = SIGNATURE_BYTES;
  if (!next_chunk(&chunk, &at, file) || !is_type(chunk, "IHDR")) return TY_OK; /* Apple's variant */
  int64_t width = ty_span_integer(body_of(chunk), 0, 4, true), height = ty_span_integer(body_of(chunk), 4, 4, true);
  int64_t row_bytes = bytes_of_rows(body_of(chunk), width, height);
  z_stream stream = {0};
  if (inflateInit(&stream) != Z_OK) return ty_out_of_memory();
  bool has_more = false;
  while (!has_more && next_chunk(&chunk, &at, file) && !is_type(chunk, "IEND"))
    has_more = is_type(chunk, "IDAT") && goes_on(&stream, body_of(chunk), row_bytes);
  inflateEnd(&stream);
  return has_more ? ty_fail_image_size(width, height, true) : TY_OK;
}
