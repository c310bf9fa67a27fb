#include "io/output.h"

#include "io/input.h"
#include "ops/copy.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* The length of the path up to and with its last slash. */
static int folder_length(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? (int)(slash - path) + 1 : 0;
}

/* The path that `path` leads to through links, which need not exist. */
static ty_status follow_links(char out[PATH_MAX], const char *path) {
  enum { MAX_LINKS = 40 };
  int folder = 0;
  char link[PATH_MAX];
  for (int i = 0; i < MAX_LINKS; i++) {
    if (snprintf(out + folder, (size_t)(PATH_MAX - folder), "%s", path) >= PATH_MAX - folder)
      return ty_fail(TY_EIO, "%s", strerror(ENAMETOOLONG));
    ssize_t length = readlink(out, link, sizeof link - 1);
    if (length < 0) return TY_OK;
    link[length] = '\0';
    folder = link[0] == '/' ? 0 : folder_length(out);
    path = link;
  }
  return ty_fail(TY_EIO, "%s", strerror(ELOOP));
}

/* Creates a file beside `path`. Not by mkstemp, whose files ignore the user's umask. */
static ty_status create_temporary(ty_outfile *self) {
  enum { KEPT_OF_NAME = 200 }; /* leaves room for the suffix under NAME_MAX */
  int kept = folder_length(self->target) + KEPT_OF_NAME;
  for (unsigned attempt = 1;; attempt++) {
    (void)snprintf(self->temporary, sizeof self->temporary, "%.*s.%d-%u.tmp", kept, self->target, (int)getpid(),
                   attempt);
    self->stream = fopen(self->temporary, "wbxe");
    if (self->stream) return TY_OK;
    self->temporary[0] = '\0'; /* that file is not ours to remove */
    if (errno != EEXIST) return ty_fail_with_errno();
  }
}

/* Makes a rename in the folder of `path` last. Some file systems cannot, and the file is whole either way. */
static void sync_folder(const char *path) {
  char folder[PATH_MAX + 1];
  (void)snprintf(folder, sizeof folder, "%.*s.", folder_length(path), path);
  int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  (void)fsync(descriptor);
  close(descriptor);
}

ty_status ty_outfile_open(ty_outfile *self, const char *path) {
  struct stat old;
  bool exists = stat(path, &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    self->stream = fopen(path, "wbe");
    return self->stream ? TY_OK : ty_fail_with_errno();
  }
  if (exists && access(path, W_OK) != 0) return ty_fail_with_errno(); /* a rename would not ask */
  TY_TRY(follow_links(self->target, path));
  TY_TRY(create_temporary(self));
  if (exists) (void)fchmod(fileno(self->stream), old.st_mode & 0777); /* some file systems have no permissions */
  return TY_OK;
}

static ty_status write_raw(ty_outfile *self, const void *data, size_t bytes) {
  self->size += (int64_t)bytes;
  return fwrite(data, 1, bytes, self->stream) == bytes ? TY_OK : ty_fail_with_errno();
}

/* Deflates the input that the stream has been given. */
static ty_status drain(ty_outfile *self, int flush) {
  unsigned char buffer[1 << 14];
  do {
    self->deflater.next_out = buffer;
    self->deflater.avail_out = sizeof buffer;
    (void)deflate(&self->deflater, flush); /* it fails only if it is misused */
    TY_TRY(write_raw(self, buffer, sizeof buffer - self->deflater.avail_out));
  } while (self->deflater.avail_out == 0);
  return TY_OK;
}

ty_status ty_outfile_write(ty_outfile *self, const void *data, size_t bytes) {
  if (bytes == 0) return TY_OK;
  if (self->in_member) self->crc = (uint32_t)crc32_z(self->crc, data, bytes);
  if (!self->deflating) return write_raw(self, data, bytes);
  for (size_t done = 0, step; done < bytes; done += step) {
    step = TY_MIN(bytes - done, UINT_MAX);
    self->deflater.next_in = (Bytef *)data + done;
    self->deflater.avail_in = (uInt)step;
    TY_TRY(drain(self, Z_NO_FLUSH));
  }
  return TY_OK;
}

ty_status ty_outfile_tensor(ty_outfile *self, ty_tensor *tensor) {
  TY_AUTO ty_tensor *packed = NULL;
  ty_array array;
  TY_TRY(ty_packed_on(&packed, tensor, TY_CPU_DEVICE));
  TY_TRY(ty_read(&array, packed));
  return ty_outfile_write(self, array.data, (size_t)array.numel * (size_t)ty_dtype_size(array.dtype));
}

ty_status ty_outfile_patch(ty_outfile *self, int64_t offset, const void *data, size_t bytes) {
  bool done = fseeko(self->stream, offset, SEEK_SET) == 0 && fwrite(data, 1, bytes, self->stream) == bytes &&
              fseeko(self->stream, self->size, SEEK_SET) == 0;
  return done ? TY_OK : ty_fail_with_errno();
}

static void leave_member(ty_outfile *self) {
  if (self->deflating) deflateEnd(&self->deflater);
  self->in_member = self->deflating = false;
}

ty_status ty_outfile_begin_member(ty_outfile *self, bool deflated) {
  enum { MEMORY_LEVEL = 8 }; /* zlib's default */
  leave_member(self);
  self->deflater = (z_stream){0};
  if (deflated && deflateInit2(&self->deflater, Z_DEFAULT_COMPRESSION, Z_DEFLATED, -MAX_WBITS, MEMORY_LEVEL,
                               Z_DEFAULT_STRATEGY) != Z_OK)
    return ty_out_of_memory();
  self->in_member = true;
  self->deflating = deflated;
  self->crc = 0;
  return TY_OK;
}

ty_status ty_outfile_end_member(ty_outfile *self) {
  ty_status status = self->deflating ? drain(self, Z_FINISH) : TY_OK;
  leave_member(self);
  return status;
}

ty_status ty_outfile_commit(ty_outfile *self) {
  FILE *stream = self->stream;
  bool replaces = self->temporary[0] != '\0';
  if (fflush(stream) != 0 || (replaces && fsync(fileno(stream)) != 0)) return ty_fail_with_errno();
  self->stream = NULL;
  if (fclose(stream) != 0 || (replaces && rename(self->temporary, self->target) != 0)) return ty_fail_with_errno();
  self->temporary[0] = '\0';
  if (replaces) sync_folder(self->target);
  return TY_OK;
}

void ty_outfile_close(ty_outfile *self) {
  leave_member(self);
  if (self->stream) (void)fclose(self->stream);
  if (self->temporary[0]) unlink(self->temporary);
  self->stream = NULL;
  self->temporary[0] = '\0';
}
