#include "io/input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_STEP = 1 << 30, GZIP_WRAPPER = 16 };

ty_status ty_infile_open(ty_infile *self, const char *path) {
  self->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* so that a pipe with no writer does not hang */
  if (self->descriptor < 0) return ty_fail_with_errno();
  self->open = true;
  struct stat about;
  if (fstat(self->descriptor, &about) != 0) return ty_fail_with_errno();
  if (!S_ISREG(about.st_mode))
    return ty_fail(TY_EIO, "expected a file, got %s", S_ISDIR(about.st_mode) ? "a folder" : "a pipe or a device");
  self->size = about.st_size;
  return ty_infile_seek(self, 0, self->size, TY_INFILE_PLAIN);
}

static bool is_compressed(const ty_infile *self) { return self->coding >= TY_INFILE_DEFLATED; }

static void stop_inflating(ty_infile *self) {
  if (is_compressed(self)) inflateEnd(&self->inflater);
  self->coding = TY_INFILE_PLAIN;
}

void ty_infile_close(ty_infile *self) {
  stop_inflating(self);
  if (self->open) close(self->descriptor);
  self->open = false;
}

ty_status ty_infile_seek(ty_infile *self, int64_t offset, int64_t bytes, ty_infile_coding coding) {
  if (offset < 0 || bytes < 0 || bytes > self->size - offset)
    return ty_fail(TY_EIO, "the file is truncated or damaged: it points past its own %" PRId64 " bytes", self->size);
  stop_inflating(self);
  self->offset = offset;
  self->end = offset + bytes;
  self->crc = 0;
  self->inflater = (z_stream){0};
  self->inflated = false;
  int window = coding == TY_INFILE_GZIP ? MAX_WBITS + GZIP_WRAPPER : -MAX_WBITS;
  if (coding >= TY_INFILE_DEFLATED && inflateInit2(&self->inflater, window) != Z_OK) return ty_out_of_memory();
  self->coding = coding;
  return TY_OK;
}

ty_status ty_infile_rewind(ty_infile *self) {
  char magic[3] = {0};
  size_t got;
  TY_TRY(ty_infile_seek(self, 0, self->size, TY_INFILE_PLAIN));
  TY_TRY(ty_infile_read_some(&got, self, magic, sizeof magic));
  bool gzip = memcmp(magic, "\x1f\x8b\x08", sizeof magic) == 0;
  return ty_infile_seek(self, 0, self->size, gzip ? TY_INFILE_GZIP : TY_INFILE_PLAIN);
}

static ty_status read_raw(size_t *got, ty_infile *self, unsigned char *out, size_t bytes) {
  bytes = TY_MIN(bytes, (size_t)(self->end - self->offset));
  for (*got = 0; *got < bytes;) {
    ssize_t step = pread(self->descriptor, out + *got, TY_MIN(bytes - *got, MAX_STEP), self->offset);
    if (step == 0) return ty_fail(TY_EIO, "the file was truncated while it was being read");
    if (step < 0 && errno != EINTR) return ty_fail_with_errno();
    *got += TY_MAX(step, 0);
    self->offset += TY_MAX(step, 0);
  }
  return TY_OK;
}

static ty_status read_compressed(size_t *got, ty_infile *self, unsigned char *out, size_t bytes) {
  z_stream *stream = &self->inflater;
  const char *kind = self->coding == TY_INFILE_GZIP ? "gzip" : "deflate";
  for (*got = 0; *got < bytes;) {
    if (stream->avail_in == 0) {
      size_t filled;
      TY_TRY(read_raw(&filled, self, self->buffer, sizeof self->buffer));
      stream->next_in = self->buffer;
      stream->avail_in = (uInt)filled;
    }
    if (self->inflated) { /* gzip streams may follow each other; anything else after one is padding */
      if (self->coding != TY_INFILE_GZIP || stream->avail_in == 0 || *stream->next_in != 0x1f) break;
      inflateReset(stream);
    }
    stream->next_out = out + *got;
    stream->avail_out = (uInt)TY_MIN(bytes - *got, MAX_STEP);
    int code = inflate(stream, Z_NO_FLUSH);
    *got = (size_t)(stream->next_out - out);
    self->inflated = code == Z_STREAM_END;
    if (code == Z_MEM_ERROR) return ty_out_of_memory();
    if (code == Z_BUF_ERROR) return ty_fail(TY_EIO, "the file is truncated: its %s stream breaks off", kind);
    if (code != Z_OK && code != Z_STREAM_END)
      return ty_fail(TY_EIO, "the file is damaged: its %s stream does not decode, or fails its checksum", kind);
  }
  return TY_OK;
}

ty_status ty_infile_read_some(size_t *got, ty_infile *self, void *out, size_t bytes) {
  TY_TRY((is_compressed(self) ? read_compressed : read_raw)(got, self, out, bytes));
  if (*got > 0 && (self->coding == TY_INFILE_STORED || self->coding == TY_INFILE_DEFLATED))
    self->crc = (uint32_t)crc32_z(self->crc, out, *got);
  return TY_OK;
}

ty_status ty_infile_read(ty_infile *self, void *out, size_t bytes, const char *part) {
  size_t got;
  TY_TRY(ty_infile_read_some(&got, self, out, bytes));
  if (got == bytes) return TY_OK;
  return ty_fail(TY_EIO, "the file is truncated: expected %zu bytes of %s, got %zu", bytes, part, got);
}

static void swap_bytes(void *data, int64_t count, int size) {
#define SWAP(bits)                                                                                                     \
  for (uint##bits##_t *at = data; at < (uint##bits##_t *)data + count; at++) *at = __builtin_bswap##bits(*at)
  switch (size) {
  case 2: SWAP(16); break;
  case 4: SWAP(32); break;
  case 8: SWAP(64); break;
  default: break;
  }
#undef SWAP
}

/* Spreads unsigned integers of `size` bytes, which lie at the start of the array, over the whole of it. */
static ty_status widen(ty_array array, int size) {
  char *data = array.data;
  int wide = ty_dtype_size(array.dtype);
  for (int64_t i = array.numel - 1; i >= 0; i--) {
    uint64_t value = 0;
    memcpy(&value, data + i * size, (size_t)size);
    if (value > INT64_MAX) return ty_fail(TY_EIO, "the uint64 element %" PRIu64 " does not fit in int64", value);
    memcpy(data + i * wide, &value, (size_t)wide);
  }
  return TY_OK;
}

ty_status ty_infile_tensor(ty_tensor **out, ty_infile *self, ty_engine *engine, const ty_stored_tensor *stored) {
  *out = NULL;
  const ty_shape *shape = &stored->shape;
  int size = stored->unsigned_size ? stored->unsigned_size : ty_dtype_size(stored->dtype);
  int64_t numel, left = is_compressed(self) ? self->size : self->end - self->offset;
  TY_TRY(ty_count_elements(&numel, shape->ndim, shape->size));
  if (numel / (is_compressed(self) ? TY_MAX_DEFLATE_RATIO : 1) > left / size)
    return ty_fail(TY_EIO, "the file is truncated: its %" PRId64 " bytes cannot hold a %s tensor of shape %s",
                   self->size, ty_dtype_name(stored->dtype), ty_shape_text(shape->ndim, shape->size).text);

  TY_AUTO ty_tensor *tensor = NULL;
  ty_array array;
  TY_TRY(ty_empty(&tensor, engine, TY_CPU_DEVICE, stored->dtype, shape->ndim, shape->size));
  TY_TRY(ty_write(&array, tensor));
  TY_TRY(ty_infile_read(self, array.data, (size_t)numel * (size_t)size, "elements"));
  if (stored->big_endian && numel > 0) swap_bytes(array.data, numel, size);
  if (stored->unsigned_size) TY_TRY(widen(array, size));
  if (stored->dtype == TY_BOOL) { /* kernels rely on 0 and 1 */
    uint8_t *bytes = array.data;
    for (int64_t i = 0; i < numel; i++) bytes[i] = bytes[i] != 0;
  }
  *out = ty_take(&tensor);
  return TY_OK;
}
